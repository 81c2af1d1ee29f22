"""The starter's voice with a part of its calibration taken away."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas

import affectune_export
from affectune.core.kinds import VOICE
from affectune.model.folder import STARTER, Model
from affectune.model.pipeline import Pipeline
from affectune.people.fitting import Tuner
from affectune_export.data.loading import load_recording
from affectune_export.writers.model_folder import ModelParts
from tools.bench.inputs import corpus_of
from tools.bench.readings import AXES, RATED, score
from tools.bench.suites import Bench, Figures, Row, each_person, means, suite
from tools.bench.voice import LENGTHS, read_test


def against_default(bench: Bench, methods: Mapping[str, Mapping[str, Any]]) -> Iterator[Row]:
    """Give RAVDESS's CCC by the seconds of ratings: the default's, and that of each set of options."""
    figures = {person: {} for person in bench.people("ravdess")}
    for person, own in figures.items():
        for seconds in LENGTHS:
            default = own[f"{seconds} s: affectune"] = score(read_test(person, seconds))
            for method, options in methods.items():
                other = own[f"{seconds} s: {method}"] = score(read_test(person, seconds, **options))
                own[f"{seconds} s: affectune's gain over {method}"] = default - other
    return means(figures)


@suite
def pool(bench: Bench) -> Iterator[Row]:
    """CCC on RAVDESS by the seconds of ratings, and what the pool adds."""
    basis = ModelParts.read(STARTER)
    basis.encoders[VOICE].entry["hyperparameters"]["retrieval"] = "random"
    basis.write(Path("random"))
    Path("no-pool.toml").write_text("pool_bytes = 0\n")
    return against_default(
        bench, {"borrowing at random": {"model": "random"}, "no pool": {"device": "no-pool.toml"}}
    )


@suite
def ridge(bench: Bench) -> Iterator[Row]:
    """CCC on RAVDESS of a ridge regression on the person alone, from `affectune evaluate`."""
    figures = {person: {} for person in bench.people("ravdess")}
    affectune_export.evaluate(corpus_of("ravdess", figures), model="starter", jobs=1)
    names = {f"ridge, person alone: {axis}": axis for axis in AXES}
    names |= {f"rated: {axis}": f"rated_{axis}" for axis in AXES}
    for seconds in LENGTHS:
        rows = pandas.read_csv(f"evaluation-predictions/calibrated-{seconds}s.csv").rename(columns=names)
        for person, own in figures.items():
            own[f"{seconds} s"] = score(rows[rows.person == person.name])
    return means(figures)


@each_person("ravdess")
def old_features(_: Bench, person: Path) -> Figures:
    """CCC on RAVDESS after calibrating from what format 1 stored: the features without the front end's."""
    tuner = Tuner(model := Model())
    whole, test = (load_recording(person / part, context=model.context) for part in ("calibration", "test"))
    old, middle = whole.without(model.context.front_ends), len(whole.times) // 2
    halves = [old.cut(slice(middle)), whole.cut(slice(middle, None))]
    for form, tables in {"today's": [whole], "format 1's": [old], "half of each": halves}.items():
        examples = {str(number): tuner.examples(table, whole.labels) for number, table in enumerate(tables)}
        rows = pandas.DataFrame(
            Pipeline(model, tuner.fit([], examples)).step(test).fused.estimates, columns=AXES
        )
        rows[RATED] = test.ratings()
        yield form, score(rows)
