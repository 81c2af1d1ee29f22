"""What training starts from: the front ends that give its features, and any model that it fine-tunes."""

import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from affectune.core.arrays import npz_bytes, read_npz
from affectune.core.errors import AffectuneError
from affectune.core.files import checksum
from affectune.features.catalogue import EMBEDDING
from affectune.features.extractor import Context, FrontEnd
from affectune.features.voice.hearing import window_of
from affectune.model.encoder import Encoder
from affectune.model.engines import load_onnx_graph
from affectune.model.files import MAX_FILE_BYTES, network_file
from affectune.model.folder import STARTER
from affectune_export.training.settings import voice_settings
from affectune_export.writers.model_folder import ModelPart, ModelParts, named_model
from affectune_export.writers.onnx_file import from_onnx
from affectune_export.writers.weights import Weights

MAX_COLUMNS = 4096


def starting_point(start: str | Path | None = None, given: Mapping[str, Any] | None = None) -> ModelParts:
    """Take all of the model `start`, or else the starter's front end; and any that the settings name."""
    settings = voice_settings(given := given or {})
    if start is None:
        parts = replace(ModelParts.read(STARTER), encoders={})
    else:
        parts = ModelParts.read(named_model(start).folder, given.get("pool_bytes"))
    if not settings.front_end:
        return parts
    own = own_front_end(Path(settings.front_end), settings.front_end_seconds)
    if parts.front_ends.get(EMBEDDING, own).entry != own.entry:
        raise AffectuneError(f"{start} reads another front end; leave out --from, or front_end")
    return replace(parts, front_ends={**parts.front_ends, EMBEDDING: own})


def context_of(parts: ModelParts) -> Context:
    """Load the front ends, with which a corpus's features are computed."""
    front_ends = {}
    for name, part in parts.front_ends.items():
        graph, arrays = _graph_and_arrays(name, part, parts.precisions[0])
        front_ends[name] = FrontEnd(load_onnx_graph(graph), part.entry["version"], arrays, part.entry)
    return Context(front_ends)


def earlier_encoder(parts: ModelParts, name: str) -> tuple[Encoder, Weights, np.ndarray]:
    """Load an encoder to fine-tune: its columns and scaling, its weights, and its skill."""
    part = parts.encoders[name]
    graph, arrays = _graph_and_arrays(name, part, parts.precisions[0])
    columns = {block: tuple(own) for block, own in part.entry["columns"]}
    encoder = Encoder(name, columns, arrays["centre"], arrays["gain"], tuple(part.entry["shares"]))
    return encoder, from_onnx(graph), arrays["skill"]


def _graph_and_arrays(name: str, part: ModelPart, precision: str) -> tuple[bytes, dict[str, np.ndarray]]:
    graph = part.files[part.entry.get("graph") or network_file(name, "onnx", precision)]
    return graph, read_npz(io.BytesIO(part.files[f"{name}.npz"]))


def _with_its_weights(path: Path) -> bytes:
    """Read a graph as one file. Exporters often leave its weights in others beside it."""
    try:
        if (size := path.stat().st_size) <= MAX_FILE_BYTES:
            bare = onnx.load(path, "protobuf", load_external_data=False)
            notes = (note for tensor in bare.graph.initializer for note in tensor.external_data)
            beside = {path.parent / note.value for note in notes if note.key == "location"}
            size += sum(file.stat().st_size for file in beside)
        if size > MAX_FILE_BYTES:
            raise AffectuneError(
                f"{path} is over {MAX_FILE_BYTES:,} bytes; export fewer layers, or quantise it"
            )
        whole = onnx.load(path, "protobuf")
    except (DecodeError, OSError, ValueError, onnx.checker.ValidationError) as error:
        raise AffectuneError(f"{path} is no whole ONNX graph ({error}); export it again") from error
    return path.read_bytes() if whole == bare else whole.SerializeToString()


def own_front_end(path: Path, seconds: float) -> ModelPart:
    """Make a part of a user's graph from sound to vectors. ONNX Runtime runs it, whatever the engine."""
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
    usable = vectors.ndim and np.isfinite(vectors).all() and vectors.any()
    if not usable or vectors.shape[-1] > MAX_COLUMNS:
        raise AffectuneError(
            f"{path} gives no usable vectors, but shape {vectors.shape}; its first output must be finite, "
            f"and of shape (1, columns) or (1, frames, columns) with at most {MAX_COLUMNS:,} columns"
        )
    graph, version = f"{EMBEDDING}.onnx", f"{checksum(content)[:16]}-{seconds:g}"
    known = npz_bytes({"known_inputs": noise, "known_vectors": vectors})
    files = {graph: content, f"{EMBEDDING}.npz": known}
    return ModelPart({"version": version, "seconds": seconds, "graph": graph}, files)
