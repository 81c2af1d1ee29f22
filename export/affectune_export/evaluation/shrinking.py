"""Cutting a model down to a profile's precision and pool, and measuring what that costs. Needs no torch."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from affectune.board.bench import CALIBRATION_SECONDS, signals
from affectune.core.labels import Labels
from affectune.core.profiles import Profile
from affectune.features.bank import extract
from affectune.head.scores import mean_ccc
from affectune.model.files import MANIFEST
from affectune.model.folder import Model
from affectune.people.fitting import Tuner
from affectune.sources.sim import SimulatedWearer
from affectune_export.data.corpus import Corpus, RatedRecording, split, unseen
from affectune_export.evaluation.scoring import Part, outcome_under, ratings_in
from affectune_export.wording import counted
from affectune_export.writers.model_folder import ModelParts

STATES = ("uncalibrated", "calibrated")


def open_whole(folder: Path | None) -> Model:
    """Open a model, or the starter, with all of its pool."""
    return Model(folder, profile=Profile(pool_bytes=sys.maxsize))


def shrink(whole: Model, profile: Profile, out: Path) -> Model:
    """Write a model in a profile's precision and with its room for a pool. Both engines' networks stay."""
    precisions = whole.manifest["precisions"]
    precision = profile.precision if profile.precision in precisions else precisions[0]
    replace(ModelParts.read(whole.folder, profile.pool_bytes), precisions=(precision,)).write(out)
    return Model(out, whole.engine, replace(whole.profile, name=profile.name))


def describe(whole: Model, small: Model) -> list[str]:
    """Say what was saved."""

    def facts(model: Model) -> tuple[str, ...]:
        size = sum((model.folder / name).stat().st_size for name in [*model.manifest["files"], MANIFEST])
        segments = sum(entry["pool_segments"] for entry in model.manifest["encoders"].values())
        return f"{size / 1000:,.0f} kB", model.precision, f"{segments:,}"

    rows = zip(("size", "weights", "pool segments"), facts(whole), facts(small), strict=True)
    return [f"Wrote {small.folder}, for {small.profile.name}.", *(_line(*row) for row in rows)]


def score(whole: Model, small: Model, corpus: Corpus) -> list[str]:
    """Say how accurate both models are. Each person calibrates on two minutes, and is scored on the rest."""
    if not (corpus := unseen(whole, corpus)):
        return ["The model was trained on all of these people, who cannot score it.", *deviate(whole, small)]
    tuners, scores = (Tuner(whole), Tuner(small)), []
    for recordings in corpus.values():
        calibration, test = (list(map(Part, recordings, masks)) for masks in split(recordings))
        ratings, readings = ratings_in(test), [_read(tuner, calibration, test) for tuner in tuners]
        if not np.isnan(readings).all():
            scores.append([[mean_ccc(estimates, ratings) for estimates in model] for model in readings])
    if not scores:
        return ["Nobody has over two minutes of rated signals that this model reads.", *deviate(whole, small)]
    lines = [f"Accuracy, as mean CCC over {counted(len(scores), 'person', 'people')}:"]
    for state, old, new in zip(STATES, *np.mean(scores, axis=0), strict=True):
        lines.append(_line(state, f"{old:.3f}", f"{new:.3f}") + f"  ({new - old:+.4f})")
    return lines


def deviate(whole: Model, small: Model) -> list[str]:
    """Say how far the two models' readings lie apart on a simulated wearer."""
    rated = _simulated(whole, 0, SimulatedWearer().labels(CALIBRATION_SECONDS))
    later = _simulated(whole, CALIBRATION_SECONDS, None)
    before, after = (np.array(_read(Tuner(model), [rated], [later])) for model in (whole, small))
    lines = ["How far the reading moves on a simulated wearer (give --corpus for accuracy on real people):"]
    for state, moved in zip(STATES, np.abs(after - before), strict=True):
        lines.append(f"  {state:<15}mean {np.nanmean(moved):.4f}, at most {np.nanmax(moved):.4f}")
    return lines


def _read(tuner: Tuner, calibration: Sequence[Part], test: Sequence[Part]) -> list[np.ndarray]:
    """Estimate a test's rows, without and with calibration."""
    return [outcome_under(tuner, taught, test).estimates for taught in ([], calibration)]


def _simulated(model: Model, start: float, labels: Labels | None) -> Part:
    table = extract(signals(model, CALIBRATION_SECONDS, start), model.context)
    return Part(RatedRecording(**vars(table), name="", path=Path(), labels=labels), table.times > 0)


def _line(name: str, before: str, after: str) -> str:
    return f"  {name:<15}{before:>10} -> {after}"
