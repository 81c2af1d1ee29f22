"""From corpora to a model folder: each encoder is cross-validated, trained on everyone, and exported."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from affectune.core.arrays import npz_bytes, read_npz
from affectune.core.errors import AffectuneError, log
from affectune.core.files import checksum
from affectune.core.items import AXES
from affectune.core.kinds import BODY, FACE, VOICE
from affectune.features.catalogue import EMBEDDING, encoder_of
from affectune.features.extractor import Context, FrontEnd
from affectune.features.voice.hearing import window_of
from affectune.head.head import LEAST_DEVIATION
from affectune.head.prior import ARRAYS, Prior
from affectune.model.encoder import Encoder
from affectune.model.engines import ENGINES, load_onnx_graph
from affectune.model.files import MAX_FILE_BYTES, network_file, refuse_target
from affectune.model.folder import STARTER, Model, disagreement
from affectune.model.signatures import known_signatures, trained_on
from affectune.sources.files.roles import unread_said_once
from affectune_export.data.augmentation import varied
from affectune_export.data.corpus import Corpus, RatedRecording, corpus_of, folds, only, others, recordings_in
from affectune_export.data.loading import load_corpora
from affectune_export.training import inputs
from affectune_export.training.cross_validation import Fold, fit_prior
from affectune_export.training.inputs import Stretch, stretches
from affectune_export.training.network import Ensemble, learn, scores_alone, with_network
from affectune_export.training.settings import Settings, settings_for, voice_settings
from affectune_export.wording import counted
from affectune_export.writers.model_folder import (
    ModelPart,
    ModelParts,
    checked_networks,
    named_model,
    with_pool,
)
from affectune_export.writers.onnx_file import from_onnx, to_onnx
from affectune_export.writers.tflite_file import to_tflite

MAX_COLUMNS = 4096
# By encoder: its settings; and the recordings that can teach it, then their varied copies.
Lessons = dict[str, tuple[Settings, list[Corpus]]]
# At most this many of a fold's people choose its number of steps, and weigh its signals.
JUDGES = 24
SAMPLE_ROWS = 32
WRITERS = {"onnx": to_onnx, "tflite": to_tflite}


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


class Trained(NamedTuple):
    """An encoder before it is exported."""

    encoder: Encoder
    network: Ensemble
    prior: Prior
    settings: Settings
    # Of each block that it reads.
    versions: Mapping[str, int | str]
    # Of every recording that it has learnt from.
    signatures: set[str]
    # Real scaled inputs, on which the exported networks are compared with torch.
    sample: np.ndarray


def train_encoder(
    name: str, copies: Sequence[Corpus], settings: Settings, start: Model | None = None
) -> Trained:
    """Train an encoder, afresh or from the one in `start`. `copies` is the corpus, then its varied copies."""
    corpus = copies[0]
    blank, weights = inputs.untrained(name, recordings_in(*copies)), None
    if start and name in start.encoders:
        graph = start.read(network_file(name, "onnx", start.manifest["precisions"][0]))
        blank, weights = inputs.widened(start.encoders[name], from_onnx(graph), blank)
    blank = inputs.blind_to_counters(blank, recordings_in(corpus))
    plain = {person: stretches(blank, own) for person, own in corpus.items()}
    data = {
        person: own + stretches(blank, [each for copy in copies[1:] for each in copy.get(person, ())])
        for person, own in plain.items()
    }
    taught = _taught_axes(name, [stretch for own in plain.values() for stretch in own])
    # Those who gave one rating throughout, such as readers of plain text, cannot be scored or calibrated.
    scored = [person for person, own in plain.items() if _varying_axes(own).any()]
    scored = scored if len(scored) > 1 else list(plain)

    corpora = [list(own) for _, own in groupby(scored, corpus_of)]
    rated_in = sum(_varying_axes([each for person in own for each in plain[person]]) for own in corpora)
    unconfirmed = np.equal(rated_in, 1) & (len(corpora) > 1)
    # A model looks best in its own corpus, so each is left out in turn, unless an axis would go with it.
    unseen_corpus = len(corpora) > 1 and not unconfirmed.any()
    groups = corpora if unseen_corpus else folds(scored, settings.folds)
    for axis in np.flatnonzero(unconfirmed):
        log.info("%s: only one corpus rates %s, so no skill is claimed for it.", name, AXES[axis])
    tried, best_steps, alone = [], [], []
    for number, held_out in enumerate(groups, 1):
        training = others(corpus, held_out)
        judges = [plain[person] for person in held_out[:: 1 + len(held_out) // (JUDGES + 1)]]
        lessons = {person: data[person] for person in training}
        network, step, score = learn(blank, lessons, judges, settings, weights)
        steps = counted(step, "step")
        log.info("%s: fold %d of %d has CCC %.3f after %s", name, number, len(groups), score, steps)
        rest = [person for person in training if person in scored] or training
        tried.append(Fold(with_network(blank, network), rest, held_out, unseen_corpus))
        best_steps.append(step)
        alone.append(scores_alone(blank, network, judges))

    last = replace(settings, steps=round(np.mean(best_steps)))
    network, _, _ = learn(blank, data, [], last, weights)
    encoder = with_network(blank, network)
    if not (start and weights and blank.columns == start.encoders[name].columns):
        encoder = replace(encoder, shares=inputs.shares_of(blank, np.array(alone)))
    prior = fit_prior(encoder, tried, [only(copy, scored) for copy in copies], settings, unconfirmed.tolist())

    skill = np.where(taught, prior.skill, np.nan)
    known = set().union(*(each.signatures for each in recordings_in(corpus)))
    scores, versions = "held-out CCC", {}
    if start and weights:
        entry, earlier_skill = start.manifest["encoders"][name], start.priors[name].skill
        skill, known = np.where(taught, skill, earlier_skill), known | known_signatures(entry)
        versions = {block: start.blocks[block] for block in start.encoders[name].columns}
        if any(trained_on({"encoders": {name: entry}}, each) for each in recordings_in(corpus)):
            log.warning("%s: the model that it starts from was trained on some of these people.", name)
            scores, skill = "CCC, not held out, is", np.fmin(skill, earlier_skill)
    log.info(
        "%s: %s %.3f without calibration and %.3f with it, leaving out %s",
        *(name, scores, *prior.skill[:, taught].mean(axis=1), "each corpus" if unseen_corpus else "people"),
    )
    for recording in recordings_in(corpus):
        versions |= {block: own for block, own in recording.versions.items() if block in blank.columns}
    sample = plain[scored[0]][0].inputs[:SAMPLE_ROWS]
    return Trained(encoder, network, replace(prior, skill=skill), settings, versions, known, sample)


def _varying_axes(data: Sequence[Stretch]) -> np.ndarray:
    ratings = np.vstack([stretch.ratings for stretch in data])
    return np.ma.masked_invalid(ratings).std(axis=0).filled(0) >= LEAST_DEVIATION


def _taught_axes(name: str, data: Sequence[Stretch]) -> np.ndarray:
    taught = _varying_axes(data)
    if not taught.any():
        raise AffectuneError(f"the ratings for {name} hardly vary, so nothing can be learnt; check --scale")
    if not taught.all():
        log.warning("%s: %s is unrated or constant, so it is not learnt.", name, AXES[taught.argmin()])
    return taught


def encoder_part(trained: Trained) -> ModelPart:
    """Export a trained encoder, provided that every engine agrees with torch."""
    encoder, network, prior = trained.encoder, trained.network, trained.prior
    state = np.zeros(encoder.state_shape, np.float32)
    # The input that ships is noise, so that a model without a pool holds nobody's data.
    noise = np.random.default_rng(0).normal(0, 0.5, (8, len(encoder.centre))).astype(np.float32)
    known = [
        {"known_inputs": rows, "known_state": state, "known_ratings": network.run(rows, state)[0]}
        for rows in (noise, trained.sample)
    ]
    arrays = {"centre": encoder.centre, "gain": encoder.gain, **{key: getattr(prior, key) for key in ARRAYS}}
    files = {f"{encoder.name}.npz": npz_bytes(arrays | known[0])} | checked_networks(
        encoder.name,
        lambda engine, int8: WRITERS[engine](network.weights(), int8),
        lambda engine, content: max(disagreement(ENGINES[engine](content), each) for each in known),
    )
    settings = asdict(trained.settings)
    # The names of folders may be people's.
    del settings["weights"], settings["front_end"]
    entry = {
        "versions": trained.versions,
        "hyperparameters": asdict(prior.hyperparameters),
        "settings": settings,
        "shares": encoder.shares,
        "signatures": sorted(trained.signatures),
        "columns": list(encoder.columns.items()),
    }
    return with_pool(encoder.name, ModelPart(entry, files), prior.pool)
