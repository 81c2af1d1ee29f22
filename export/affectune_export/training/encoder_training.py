"""One encoder: cross-validated on people that it never saw, and then trained on everyone."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES
from affectune.head.head import LEAST_DEVIATION
from affectune.head.prior import Prior
from affectune.model.encoder import Encoder
from affectune.model.signatures import known_signatures, trained_on
from affectune_export.data.corpus import Corpus, corpus_of, only, recordings_in
from affectune_export.data.splits import folds, others
from affectune_export.training.basis import Basis
from affectune_export.training.cross_validation import fit_prior
from affectune_export.training.inputs import LEAST_SHARE, blind_to_counters, stretches, untrained, widened
from affectune_export.training.learning import Fold, learn, scores_alone, with_network
from affectune_export.training.network import Ensemble
from affectune_export.training.settings import Settings
from affectune_export.training.windows import Stretch, main_blocks
from affectune_export.wording import counted

# At most this many of a fold's people choose its number of steps, and weigh its signals.
JUDGES = 24
SAMPLE_ROWS = 32


class Trained(NamedTuple):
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


def train_encoder(name: str, copies: Sequence[Corpus], settings: Settings, basis: Basis) -> Trained:
    """`copies` is the corpus, then its varied copies."""
    corpus = copies[0]
    blank, weights = untrained(name, recordings_in(*copies)), None
    if name in basis.encoders:
        earlier, weights, earlier_skill = basis.start(name)
        blank, weights = widened(earlier, weights, blank)
    blank = blind_to_counters(blank, recordings_in(corpus))
    plain = {person: stretches(blank, own) for person, own in corpus.items()}
    data = {
        person: own + stretches(blank, [each for copy in copies[1:] for each in copy.get(person, ())])
        for person, own in plain.items()
    }
    taught = _taught_axes(name, [stretch for own in plain.values() for stretch in own])
    # Those who gave one rating throughout, such as readers of plain text, cannot be scored or calibrated.
    scored = [person for person, own in plain.items() if _varying_axes(own).any()]
    scored = scored if len(scored) > 1 else list(plain)

    corpora = _by_corpus(scored)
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
        network, step, score = learn(
            blank, {each: data[each] for each in training}, judges, settings, weights
        )
        log.info(
            "%s: fold %d of %d has CCC %.3f after %s", name, number, len(groups), score, counted(step, "step")
        )
        rest = [person for person in training if person in scored] or training
        tried.append(Fold(with_network(blank, network), rest, held_out, unseen_corpus))
        best_steps.append(step)
        alone.append(scores_alone(blank, network, judges))

    last = dataclasses.replace(settings, steps=round(np.mean(best_steps)))
    network, _, _ = learn(blank, data, [], last, weights)
    encoder = with_network(blank, network)
    if weights is None or blank.columns != earlier.columns:
        encoder = dataclasses.replace(encoder, shares=_shares(blank, np.array(alone)))
    prior = fit_prior(encoder, tried, [only(copy, scored) for copy in copies], settings, unconfirmed.tolist())

    skill, known = (
        np.where(taught, prior.skill, np.nan),
        set().union(*(each.signatures for each in recordings_in(corpus))),
    )
    scores, versions = "held-out CCC", {}
    if weights is not None:
        entry = basis.encoders[name].entry
        skill, known = np.where(taught, skill, earlier_skill), known | known_signatures(entry)
        versions = {block: entry.get("versions", {}).get(block, 1) for block in earlier.columns}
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
    return Trained(
        encoder, network, dataclasses.replace(prior, skill=skill), settings, versions, known, sample
    )


def _by_corpus(people: Sequence[str]) -> list[list[str]]:
    corpora: dict[str, list[str]] = {}
    for person in people:
        corpora.setdefault(corpus_of(person), []).append(person)
    return list(corpora.values())


def _shares(encoder: Encoder, alone: np.ndarray) -> tuple[float, ...]:
    """By what each signal scored alone in the folds. A signal's further blocks add nothing to its quality."""
    main = main_blocks(encoder)
    scores = np.nansum(alone, axis=0) / np.isfinite(alone).sum(axis=0).clip(min=1)
    worth = scores.clip(min=LEAST_SHARE) * (main == np.arange(len(main)))
    return tuple((worth / worth.sum()).tolist())


def _varying_axes(data: Sequence[Stretch]) -> np.ndarray:
    ratings = np.vstack([stretch.ratings for stretch in data])
    known = [column[np.isfinite(column)] for column in ratings.T]
    return np.array([len(values) > 0 and values.std() >= LEAST_DEVIATION for values in known])


def _taught_axes(name: str, data: Sequence[Stretch]) -> np.ndarray:
    taught = _varying_axes(data)
    if not taught.any():
        raise AffectuneError(
            f"the ratings for {name} hardly vary, so there is nothing to learn; check --scale"
        )
    if not taught.all():
        log.warning("%s: %s is unrated or constant, so it is not learnt.", name, AXES[taught.argmin()])
    return taught
