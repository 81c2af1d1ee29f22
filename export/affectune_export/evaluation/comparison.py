"""Every method on a corpus: in folds by person, or with a model that exists."""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.model.folder import Model
from affectune_export.data.corpus import Corpus, only, recordings_in, seen_by
from affectune_export.data.splits import folds, others
from affectune_export.evaluation.methods import Alone, Device
from affectune_export.evaluation.search import Search
from affectune_export.evaluation.subjects import (
    FULL,
    Family,
    Outcome,
    Results,
    Subject,
    merge,
    subject_of,
    try_all,
)
from affectune_export.evaluation.tasks import Arrays, Tasks
from affectune_export.training.inputs import blind_to_counters
from affectune_export.training.settings import Settings

if TYPE_CHECKING:
    from affectune_export.training.basis import Basis


class TrainingFold(NamedTuple):
    # For each encoder, its settings and the training people's recordings, then their varied copies.
    lessons: dict[str, tuple[Settings, list[Corpus]]]
    basis: "Basis"
    training: Corpus
    subjects: dict[str, Subject]


def subjects_in(corpus: Corpus) -> dict[str, Subject]:
    found = {person: subject for person, recordings in corpus.items() if (subject := subject_of(recordings))}
    if not found:
        raise AffectuneError("nobody has enough ratings to be both calibrated and scored; rate more of each")
    if missing := [person for person in corpus if person not in found]:
        log.warning("Not scored, for lack of different ratings: %s", ", ".join(missing))
    return found


def compare(
    model: Path | None, subjects: Mapping[str, Subject], training: Corpus, search: Search | None
) -> Results:
    """With a `search`, the published method is trained on `training` and joins in."""
    tested = (part.recording for subject in subjects.values() for part in subject.tests[FULL])
    device = Device(model, {block for recording in tested for block in recording.features})
    families: list[Family] = [Alone(device.encoders), device]
    if search:
        from affectune_export.evaluation.rivals import Published

        families.append(Published(device.encoders, training, search))
    return try_all(families, subjects)


def deal(
    corpus: Corpus,
    subjects: Mapping[str, Subject],
    count: int,
    given: dict[str, Any],
    basis: "Basis | None" = None,
) -> list[TrainingFold]:
    """Each fold's people are in none of its training, scalers or pools. Load it in the basis's context."""
    from affectune_export.training.basis import Basis
    from affectune_export.training.train import training_sets

    if len(corpus) < 3:
        raise AffectuneError(
            "folds need three or more people, two to train on and one to score; for fewer, give --model"
        )
    basis = basis or Basis.of()
    sets = training_sets(corpus, given, basis)
    dealt = []
    for group in folds(list(subjects), count):
        rest = others(corpus, group)
        lessons = {name: (own, [only(copy, rest) for copy in copies]) for name, (own, copies) in sets.items()}
        lessons = {name: lesson for name, lesson in lessons.items() if len(lesson[1][0]) > 1}
        if not lessons:
            raise AffectuneError(
                f"without {', '.join(group)}, fewer than two people are left to train on; "
                "give more --folds, more people with ratings, or --model"
            )
        dealt.append(
            TrainingFold(lessons, basis, only(corpus, rest), {person: subjects[person] for person in group})
        )
    return dealt


def run_fold(fold: TrainingFold, search: Search | None, scorer: Callable[..., Results]) -> Arrays:
    """The fold's model is exported as `train` would, so that what is scored is what a device runs."""
    from affectune_export.training.encoder_training import train_encoder
    from affectune_export.training.model_writer import encoder_part

    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model"
        trained = (
            train_encoder(name, copies, own, fold.basis) for name, (own, copies) in fold.lessons.items()
        )
        fold.basis.write(model, {each.encoder.name: encoder_part(each) for each in trained})
        results = scorer(model, fold.subjects, fold.training, search)
    outcomes = {
        (condition, method, person): outcome
        for condition, methods in results.items()
        for method, people in methods.items()
        for person, outcome in people.items()
    }
    return {
        "names": np.frombuffer(json.dumps(list(outcomes)).encode(), np.uint8),
        **{str(number): np.array(outcome) for number, outcome in enumerate(outcomes.values())},
    }


def _results(arrays: Arrays) -> Results:
    results: Results = {}
    for number, (condition, method, person) in enumerate(json.loads(arrays["names"].tobytes())):
        results.setdefault(condition, {}).setdefault(method, {})[person] = Outcome(*arrays[str(number)])
    return results


def run_folds(
    dealt: Sequence[TrainingFold],
    search: Search | None,
    workers: int | Tasks | None,
    scorer: Callable[..., Results] = compare,
) -> Results:
    tasks = workers if isinstance(workers, Tasks) else Tasks(workers)
    jobs = {tuple(fold.subjects): (fold, search, scorer) for fold in dealt}
    return merge(list(map(_results, tasks.run(run_fold, jobs, "Folds").values())))


def unseen_by(model: Model, corpus: Corpus) -> Corpus:
    """The people whom a model can read and was not trained on. One known recording gives a person away."""
    seen = seen_by(model, corpus)
    if len(seen) == len(corpus):
        raise AffectuneError(
            f"{model.folder} was trained on all of these people; "
            "give others, or leave out --model to score in folds"
        )
    if seen:
        log.warning("Not scored, since the model was trained on them: %s", ", ".join(seen))
    read = {name for encoder in model.encoders.values() for name in encoder.columns}
    given = {
        name for recordings in corpus.values() for recording in recordings for name in recording.features
    }
    if not read & given:
        raise AffectuneError(
            f"{model.folder} reads {', '.join(sorted(read))}, "
            f"and the corpus gives {', '.join(sorted(given))}; "
            "give another model, or leave out --model to train on the corpus"
        )
    for encoder in model.encoders.values():
        if (blind_to_counters(encoder, recordings_in(corpus)).gain != encoder.gain).any():
            raise AffectuneError(
                f"{model.folder} learnt from a column that only counts time, so its score would mislead; "
                "train it again, or leave out --model"
            )
    return {person: recordings for person, recordings in corpus.items() if person not in seen}
