"""One encoder: cross-validated on people that it never saw, trained on everyone, and exported."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from affectune.core.arrays import npz_bytes
from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES
from affectune.head.head import LEAST_DEVIATION
from affectune.head.prior import ARRAYS, Prior
from affectune.model.encoder import Encoder
from affectune.model.engines import ENGINES
from affectune.model.files import network_file
from affectune.model.folder import Model, disagreement
from affectune.model.signatures import known_signatures, trained_on
from affectune_export.data.corpus import Corpus, corpus_of, folds, only, others, recordings_in
from affectune_export.training import inputs
from affectune_export.training.cross_validation import Fold, fit_prior
from affectune_export.training.inputs import Stretch, stretches
from affectune_export.training.network import Ensemble, learn, scores_alone, with_network
from affectune_export.training.settings import Settings
from affectune_export.wording import counted
from affectune_export.writers.model_folder import ModelPart, checked_networks, with_pool
from affectune_export.writers.onnx_file import from_onnx, to_onnx
from affectune_export.writers.tflite_file import to_tflite

# At most this many of a fold's people choose its number of steps, and weigh its signals.
JUDGES = 24
SAMPLE_ROWS = 32
WRITERS = {"onnx": to_onnx, "tflite": to_tflite}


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
