"""A user's ONNX graph from sound to vectors, as a part of a model."""

from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from affectune.core.arrays import npz_bytes
from affectune.core.errors import AffectuneError
from affectune.core.files import checksum
from affectune.features.catalogue import EMBEDDING
from affectune.features.voice.hearing import window_of
from affectune.model.engines import load_onnx_graph
from affectune.model.files import MAX_FILE_BYTES
from affectune_export.writers.model_folder import ModelPart

MAX_COLUMNS = 4096


def _with_its_weights(path: Path) -> bytes:
    """The graph as one file. Exporters often leave its weights in others beside it."""

    def check_size(*files: Path) -> None:
        if sum(file.stat().st_size for file in files) > MAX_FILE_BYTES:
            raise AffectuneError(
                f"{path} is over {MAX_FILE_BYTES:,} bytes; export fewer layers, or quantise it"
            )

    try:
        check_size(path)
        bare = onnx.load(path, "protobuf", load_external_data=False)
        notes = (note for tensor in bare.graph.initializer for note in tensor.external_data)
        check_size(path, *{path.parent / note.value for note in notes if note.key == "location"})
        whole = onnx.load(path, "protobuf")
    except (DecodeError, OSError, ValueError, onnx.checker.ValidationError) as error:
        raise AffectuneError(
            f"{path} is no whole ONNX graph ({error}); export it again, and keep its weights beside it"
        ) from error
    return path.read_bytes() if whole == bare else whole.SerializeToString()


def own_front_end(path: Path, seconds: float) -> ModelPart:
    """The graph is copied whole, and ONNX Runtime runs it whichever engine runs the rest."""
    if not path.is_file():
        raise AffectuneError(f"there is no front end {path}; give an ONNX file, relative to the settings")
    content, shape = _with_its_weights(path), window_of(seconds).shape
    noise = np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32)
    try:
        vectors = np.asarray(load_onnx_graph(content)(noise), np.float32)
    # ONNX Runtime's errors share no class.
    except Exception as error:
        raise AffectuneError(
            f"{path} does not run on sound ({' '.join(str(error).split())}); export a graph whose "
            f"only input is float32 samples at 16 kHz, of shape {shape}"
        ) from error
    if not (
        vectors.ndim and vectors.shape[-1] <= MAX_COLUMNS and np.isfinite(vectors).all() and vectors.any()
    ):
        raise AffectuneError(
            f"{path} gives no usable vectors, but shape {vectors.shape}; its first output must be finite, "
            f"and of shape (1, columns) or (1, frames, columns) with at most {MAX_COLUMNS:,} columns"
        )
    graph, version = f"{EMBEDDING}.onnx", f"{checksum(content)[:16]}-{seconds:g}"
    known = npz_bytes({"known_inputs": noise, "known_vectors": vectors})
    return ModelPart(
        {"version": version, "seconds": seconds, "graph": graph}, {graph: content, f"{EMBEDDING}.npz": known}
    )
