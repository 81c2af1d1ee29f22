"""From corpora to a model folder, starting from the front ends and any model that is fine-tuned."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from affectune.core.arrays import npz_bytes, read_npz
from affectune.core.errors import AffectuneError, log
from affectune.core.files import checksum
from affectune.core.kinds import BODY, FACE, VOICE
from affectune.features.catalogue import EMBEDDING, encoder_of
from affectune.features.extractor import Context, FrontEnd
from affectune.features.voice.hearing import window_of
from affectune.model.engines import load_onnx_graph
from affectune.model.files import MAX_FILE_BYTES, network_file, refuse_target
from affectune.model.folder import STARTER, Model
from affectune.sources.files.roles import unread_said_once
from affectune_export.data.augmentation import varied
from affectune_export.data.corpus import Corpus, RatedRecording, corpus_of, recordings_in
from affectune_export.data.loading import load_corpora
from affectune_export.training.encoder_training import encoder_part, train_encoder
from affectune_export.training.settings import Settings, settings_for, voice_settings
from affectune_export.wording import counted
from affectune_export.writers.model_folder import ModelPart, ModelParts, named_model

MAX_COLUMNS = 4096
# By encoder: its settings; and the recordings that can teach it, then their varied copies.
Lessons = dict[str, tuple[Settings, list[Corpus]]]


@unread_said_once()
def train(
    corpora: str | Path | Sequence[str | Path],
    out: str | Path,
    settings: Mapping[str, Any] | None = None,
    *,
    start: str | Path | None = None,
    force: bool = False,
    **reading: Any,
) -> Path:
    """Train a model on one or more corpora, as `affectune train` does, and give its folder.

    out: the model folder to write. With `force`, a model that is there is replaced.
    settings: the keys of the settings file, with a dictionary for each `[ENCODER]`.
    start: a model's folder, or "starter", to fine-tune.
    reading: `rate` in hertz, `time`, `scale` and `span` in seconds, as for `affectune.read`.
    """
    refuse_target(out := Path(out), force)
    model = None if start is None else named_model(start)
    earlier = starting_point(model, settings)
    folders = [Path(each) for each in ([corpora] if isinstance(corpora, str | Path) else corpora)]
    corpus = load_corpora(folders, context_of(earlier), **reading)
    blocks = {block for each in recordings_in(corpus) for block in each.features}
    if model and FACE in model.blocks and FACE not in blocks and FACE in map(encoder_of, blocks):
        log.info("face is trained afresh on face.features, and no longer reads a camera.")
        earlier = replace(earlier, encoders={k: part for k, part in earlier.encoders.items() if k != FACE})
    parts = {}
    for name, (own, copies) in training_sets(corpus, settings or {}, earlier).items():
        basis = model if name in earlier.encoders else None
        parts[name] = encoder_part(train_encoder(name, copies, own, basis))
        if size := parts[name].entry["pool_segments"]:
            what = "means of the training people's features and ratings"
            log.info("%s: the pool holds %d %s; --no-pool leaves it out.", name, size, what)
    for name in earlier.encoders.keys() - parts.keys():
        log.info("%s keeps its network.", name)
    earlier.with_encoders(parts).write(out)
    log.info("Wrote %s", out)
    return out


def training_sets(corpus: Corpus, given: Mapping[str, Any], start: ModelParts) -> Lessons:
    """Give each encoder that a corpus can teach its lesson."""
    stored = {name: part.entry["settings"] for name, part in start.encoders.items()}
    corpora = ", ".join(sorted(set(map(corpus_of, corpus))))
    found = {}
    for name, settings in settings_for(encoders_in(corpus), given, stored).items():
        if unknown := sorted(settings.weights.keys() - map(corpus_of, corpus)):
            raise AffectuneError(f"the settings weigh a corpus {unknown[0]!r}; choose from {corpora}")
        copies = [teaching(corpus, name)]
        if name == VOICE and settings.augment:
            log.info("%s: making up to %s", name, counted(settings.augment, "varied copy", "varied copies"))
            copies += varied(copies[0], settings.augment, settings.seed, context_of(start))
        found[name] = settings, copies
    return found


def teaching(corpus: Corpus, encoder: str) -> Corpus:
    """Keep the recordings that are rated while one of the encoder's signals is usable."""
    useful = {person: [each for each in own if _teaches(each, encoder)] for person, own in corpus.items()}
    return {person: own for person, own in useful.items() if own}


def encoders_in(corpus: Corpus) -> list[str]:
    """Name the encoders that at least two people can teach, since one must be held out."""
    blocks = {block for recording in recordings_in(corpus) for block in recording.features}
    found = {name for name in map(encoder_of, blocks) if name}
    taught = {name for name in found if len(teaching(corpus, name)) > 1}
    if not taught:
        raise AffectuneError(
            "training needs two or more people with ratings while the same signal is usable; "
            "check a recording with `affectune inspect`, or for one person use `affectune calibrate`"
        )
    for name in sorted(found - taught):
        log.warning("%s is not trained: fewer than two people have it usable and rated.", name)
    return sorted(taught, key=lambda name: (name != VOICE, name != BODY, name))


def _teaches(recording: RatedRecording, encoder: str) -> bool:
    rated = ~np.isnan(recording.ratings(encoder)).all(axis=1) & recording.in_clips()
    own = (rows for block, rows in recording.features.items() if encoder_of(block) == encoder)
    return any(rows.quality[rated].any() for rows in own)


def starting_point(start: Model | None = None, given: Mapping[str, Any] | None = None) -> ModelParts:
    """Take all of the model `start`, or else the starter's front end; and any that the settings name."""
    settings = voice_settings(given := given or {})
    if start is None:
        parts = replace(ModelParts.read(STARTER), encoders={})
    else:
        parts = ModelParts.read(start.folder, given.get("pool_bytes"))
    if not settings.front_end:
        return parts
    own = own_front_end(Path(settings.front_end), settings.front_end_seconds)
    if start and parts.front_ends.get(EMBEDDING, own).entry != own.entry:
        raise AffectuneError(f"{start.folder} reads another front end; leave out --from, or front_end")
    return replace(parts, front_ends={**parts.front_ends, EMBEDDING: own})


def context_of(parts: ModelParts) -> Context:
    """Load the front ends, with which a corpus's features are computed."""
    front_ends = {}
    for name, part in parts.front_ends.items():
        graph = part.files[part.entry.get("graph") or network_file(name, "onnx", parts.precisions[0])]
        arrays = read_npz(io.BytesIO(part.files[f"{name}.npz"]))
        front_ends[name] = FrontEnd(load_onnx_graph(graph), part.entry["version"], arrays, part.entry)
    return Context(front_ends)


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
