"""The voice's figures that need its training corpora: no GRU, the published method, each corpus left out."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas
import torch

import affectune
from affectune.core.kinds import VOICE
from affectune.model.folder import Model
from affectune_export.data.corpus import Corpus, corpus_of, only, others, recordings_in
from affectune_export.data.loading import load_corpora
from affectune_export.evaluation.folds import Published
from affectune_export.evaluation.published import Search
from affectune_export.evaluation.scoring import subjects_in, try_all
from affectune_export.training.cross_validation import Fold, fit_prior
from affectune_export.training.network import Ensemble, with_network
from affectune_export.training.settings import Settings
from affectune_export.training.train import (
    Trained,
    context_of,
    encoder_part,
    starting_point,
    train_encoder,
    training_sets,
)
from tools.bench.ablations import against_default
from tools.bench.readings import AXES, RATED, before_and_after, ccc, load, score
from tools.bench.suites import Bench, Row, means, suite
from tools.bench.verdict import promises, slips
from tools.bench.voice import read_test
from tools.build_starter import ACTED, SETTINGS, voice_corpus

SEARCH = Search(widths=(32, 64), learning_rates=(0.002, 0.005), tuning_rates=(0.0005, 0.002), epochs=50)
# Of a corpus that is left out, at most so many people are scored.
MOST_SCORED = 34


@functools.cache
def lessons(bench: Bench) -> tuple[Settings, list[Corpus]]:
    """Give what the starter's voice is made from: its settings, and its corpus and their varied copies."""
    basis = starting_point()
    return training_sets(voice_corpus(bench.data, context_of(basis)), SETTINGS[VOICE], basis)[VOICE]


def people_of(corpus: Corpus, *names: str) -> list[str]:
    return [person for person in corpus if corpus_of(person) in names]


def written(name: str, trained: Trained) -> Path:
    starting_point().with_encoders({VOICE: encoder_part(trained)}).write(Path(name))
    return Path(name)


@suite
def no_gru(bench: Bench) -> Iterator[Row]:
    """CCC on RAVDESS if the network gives zero throughout, with the head and pool chosen afresh for that."""
    settings, copies = lessons(bench)
    copies = [only(copy, people_of(copies[0], *ACTED)) for copy in copies]
    encoder = Model().encoders[VOICE]
    silent = Ensemble(len(encoder.centre), settings)
    for parameter in silent.parameters():
        torch.nn.init.zeros_(parameter)
    encoder, groups = with_network(encoder, silent), [people_of(copies[0], name) for name in ACTED]
    folds = [Fold(encoder, others(copies[0], held_out), held_out, unseen_corpus=True) for held_out in groups]
    prior, sample = (
        fit_prior(encoder, folds, copies, settings),
        np.zeros((1, len(encoder.centre)), np.float32),
    )
    versions = {block: Model().blocks[block] for block in encoder.columns}
    model = written("no-gru", Trained(encoder, silent, prior, settings, versions, set(), sample))
    return against_default(bench, {"no GRU": {"model": model}})


@suite
def published(bench: Bench) -> Iterator[Row]:
    """CCC on RAVDESS of the published method, given the same features, actors and varied copies."""
    model, copies = Model(), lessons(bench)[1]
    actors = people_of(copies[0], *ACTED)
    training = {person: recordings_in(*(only(copy, [person]) for copy in copies)) for person in actors}
    figures = {person: {} for person in bench.people("ravdess")}
    scored = list(load_corpora([bench.data / "ravdess"], context=model.context).values())
    subjects = subjects_in(dict(zip(figures, scored, strict=False)))
    for length, methods in try_all(
        [Published({VOICE: model.encoders[VOICE]}, training, SEARCH)], subjects
    ).items():
        for method, people in methods.items():
            for person, own in people.items():
                rows = pandas.DataFrame(np.hstack([own.estimates, own.ratings]), columns=AXES + RATED)
                figures[person][f"{length}: {method}"] = score(rows)
    return means(figures)


def without_each_corpus(bench: Bench) -> Iterator[tuple[str, Path]]:
    """Give each acted corpus's name, and a model that was trained without it."""
    settings, copies = lessons(bench)
    for corpus in ACTED:
        rest = [only(copy, others(copies[0], people_of(copies[0], corpus))) for copy in copies]
        yield corpus, written(corpus, train_encoder(VOICE, rest, settings))


@suite
def verdicts(bench: Bench) -> Iterator[Row]:
    """The figures of `verdict.ravdess` and `verdict.running`, for each corpus left out."""
    figures = {}
    for corpus, model in without_each_corpus(bench):
        for person in bench.people(corpus)[:MOST_SCORED]:
            figures[person] = dict([*promises(person, model=model), *slips(person, model=model)])
    return means(figures)


@suite
def left_out(bench: Bench) -> Iterator[Row]:
    """Each corpus scored by a model that was trained without it, and CREMA-D also against its listeners."""
    for corpus, model in without_each_corpus(bench):
        figures = {}
        for person in bench.people(corpus)[:MOST_SCORED]:
            own = before_and_after(read_test(person, 0, model=model), read_test(person, model=model))
            figures[person] = {f"{corpus}: {name}": figure for name, figure in own}
        yield from means(figures)
        if corpus == "cremad":
            recordings = [recording for person in figures for recording in sorted(person.iterdir())]
            found = pandas.DataFrame(
                [each for recording in recordings for each in _utterances(recording, model)]
            )
            for name in ("read", "meant"):
                for axis in AXES:
                    agreement = ccc(found[name, axis], found["heard", axis])
                    yield f"{corpus}: {axis} as {name}, against the listeners'", {"everyone": agreement}


def _utterances(recording: Path, model: Path) -> Iterator[dict[tuple[str, str], float]]:
    """Give each utterance's mean reading, the point that was meant, and the mean point of the votes."""
    labels, rows = load(recording)[1].settled(), affectune.read(recording, model=model)
    points, votes = (
        dict(zip(labels.conditions, labels.values, strict=True)),
        pandas.read_csv(recording / "votes.csv"),
    )
    for start, end, meant, own in zip(labels.start, labels.end, labels.values, votes.to_numpy(), strict=True):
        inside = rows[AXES][(rows.time > start) & (rows.time <= end)].fillna(0)
        if len(inside) and points.keys() >= set(votes):
            heard = np.average([points[name] for name in votes], 0, own)
            found = {"read": inside.mean().to_numpy(), "meant": meant, "heard": heard}
            yield {(name, axis): point[at] for name, point in found.items() for at, axis in enumerate(AXES)}
