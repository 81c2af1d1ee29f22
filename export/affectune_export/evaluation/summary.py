"""A comparison's results as tables and plots."""

from collections.abc import Mapping, Sequence

import numpy as np

from affectune.core.items import AXES, ROW_SECONDS
from affectune_export.data.counters import dropped
from affectune_export.evaluation import figures
from affectune_export.evaluation.figures import People
from affectune_export.evaluation.subjects import (
    ALONE,
    CONSTANT,
    DEFAULT,
    DWA,
    FINE_TUNING,
    FULL,
    GENERIC,
    LENGTHS,
    NO_POOL,
    PUBLISHED,
    STARTER,
    STARTER_TUNED,
    TRACE_SECONDS,
    WITHOUT,
    Results,
    Subject,
    count_ratings,
)
from affectune_export.evaluation.verdict import encoders_in, verdict
from affectune_export.reports.report import Plot, Report, ResultTable, Section

BOUNDS = ["95% low", "95% high"]


def _harmed(methods: Mapping[str, People], name: str) -> figures.Figure:
    """Against the model that the method starts from; those that start from none, against the generic one."""
    if name in (PUBLISHED, GENERIC, STARTER):
        return figures.Figure(np.nan, np.nan, np.nan)
    start = {FINE_TUNING: PUBLISHED, DWA: PUBLISHED, STARTER_TUNED: STARTER}.get(name, GENERIC)
    return figures.harmed(methods[name], methods[start])


def _whole(methods: Mapping[str, People]) -> dict[str, People]:
    """Without those that take the model's encoders apart."""
    apart = {form.format(name) for name in encoders_in(methods) for form in (ALONE, WITHOUT)}
    return {name: people for name, people in methods.items() if name not in apart}


def encoders_table(methods: Mapping[str, People]) -> ResultTable:
    rows = []
    for name in encoders_in(methods):
        alone, added = (
            methods[ALONE.format(name)],
            figures.effect(methods[DEFAULT], methods[WITHOUT.format(name)]),
        )
        rows.append([name, figures.scores(alone).mean(), *figures.axis_scores(alone), *added])
    columns = ["encoder", "CCC alone", *AXES, "adds to the others", *BOUNDS]
    return ResultTable("Each encoder, calibrated", columns, rows, [".3f"] * 4 + ["+.3f"] * 3)


def methods_table(methods: Mapping[str, People], title: str = "Methods") -> ResultTable:
    rows = [
        [
            name,
            *figures.bootstrap(figures.scores(people)),
            *figures.axis_scores(people),
            figures.pooled(people).value,
            figures.rmse(people).value,
            _harmed(methods, name).value,
        ]
        for name, people in _whole(methods).items()
    ]
    columns = ["method", "CCC", *BOUNDS, *AXES, "pooled CCC", "RMSE", "harmed"]
    return ResultTable(title, columns, rows, [".3f"] * 8 + [".0%"])


def bounds_table(methods: Mapping[str, People]) -> ResultTable:
    rows = [
        [name, *figures.pooled(people)[1:], *figures.rmse(people)[1:], *_harmed(methods, name)[1:]]
        for name, people in methods.items()
    ]
    columns = [f"{figure} {side}" for figure in ("pooled", "RMSE", "harmed") for side in ("low", "high")]
    return ResultTable(
        "95% intervals of the other figures", ["method", *columns], rows, [".3f"] * 5 + [".0%"] * 2
    )


def lengths_table(results: Results) -> ResultTable:
    rows = [
        [name, *(figures.scores(results[length][name]).mean() for length in LENGTHS)]
        for name in _whole(results[FULL])
    ]
    return ResultTable("CCC by seconds of calibration", ["method", *LENGTHS], rows, ".3f")


def pool_table(results: Results) -> ResultTable:
    rows = [
        [length, *figures.effect(results[length][DEFAULT], results[length][NO_POOL])] for length in LENGTHS
    ]
    return ResultTable("The pool's paired effect on CCC", ["calibration", "effect", *BOUNDS], rows, "+.3f")


def intervals_table(results: Results) -> ResultTable:
    cases = {"uncalibrated": results[FULL][GENERIC], **{name: results[name][DEFAULT] for name in LENGTHS}}
    rows = []
    for name, people in cases.items():
        found = figures.intervals(people)
        rows.append([name, *found.coverage, found.score, found.constant_score, *found.gain])
    columns = ["condition", "coverage", *BOUNDS, "score", "constant width", "gain", "gain low", "gain high"]
    return ResultTable("80% intervals", columns, rows, [".0%"] * 4 + [".3f"] * 2 + ["+.3f"] * 3)


def _span(values: Sequence[float]) -> str:
    return " to ".join(f"{end:g}" for end in sorted({min(values), max(values)}))


def report(title: str, about: str, results: Results, subjects: Mapping[str, Subject]) -> Report:
    methods = _whole(results[FULL])
    each = {name: figures.scores(people) for name, people in methods.items()}
    people = list(methods[DEFAULT])
    seconds = [
        sum(int(part.rows.sum()) for part in subjects[person].calibrations[FULL]) * ROW_SECONDS
        for person in people
    ]
    taught = [count_ratings(subjects[person].calibrations[FULL]) for person in people]
    scored = [count_ratings(subjects[person].tests[FULL]) for person in people]
    rows = np.vstack([own.estimates for own in methods[DEFAULT].values()])
    lengths = lengths_table(results)
    changes = {DEFAULT: (each[GENERIC], each[DEFAULT])}
    if DWA in each:
        changes[DWA] = (each[PUBLISHED], each[DWA])
    means = {"per person": [scores.mean() for scores in each.values()]}
    means["pooled"] = [figures.pooled(own).value for own in methods.values()]
    if counters := subjects[people[0]].tests[FULL][0].recording.counters:
        about += f" {dropped(counters)}"
    overall: list[str | ResultTable | Plot] = [
        f"{about} Ratings for each person: {_span(taught)} to calibrate ({_span(seconds)} s), and "
        f"{_span(scored)} to score. A continuous trace counts as one rating in {TRACE_SECONDS:g} s. "
        f"The model gives no estimate for {np.isnan(rows).all(axis=1).mean():.0%} of the scored time, "
        "which counts as 0.",
        methods_table(methods),
        *([encoders_table(results[FULL])] if encoders_in(results[FULL]) else []),
        "CCC and RMSE are means over people. Pooled CCC joins everyone's rows, and so rewards merely "
        "knowing each person's mean: read it beside the constant's. Harmed is the share of people more than "
        f"{figures.HARM} below their uncalibrated score. Intervals come from a bootstrap over people.",
        bounds_table(methods),
        Plot(
            "CCC of each method", "bar", "", "CCC", {name: (list(each), own) for name, own in means.items()}
        ),
        Plot("Each person", "scatter", "CCC uncalibrated", "CCC calibrated", changes, diagonal=True),
    ]
    curves = {name: (list(LENGTHS.values()), scores) for name, *scores in lengths.rows[::-1]}
    curves = {
        name: curve for name, curve in curves.items() if name not in (CONSTANT, PUBLISHED, NO_POOL, STARTER)
    }
    by_length: list[str | ResultTable | Plot] = [
        lengths,
        "A person with fewer ratings than a length is calibrated on those that they have.",
        pool_table(results),
        Plot(lengths.title, "line", "seconds of ratings", "CCC", curves),
    ]
    doubt: list[str | ResultTable | Plot] = [
        intervals_table(results),
        "The interval score is the width plus ten times any miss; lower is better. The constant width "
        "covers 80% of other people's errors, and the gain is its score minus the model's.",
    ]
    personal = list(zip(people, seconds, *each.values(), taught, scored, strict=True))
    columns = ["person", "seconds", *each, "ratings to calibrate", "ratings scored"]
    table = ResultTable("CCC of each person", columns, personal, ["", "g", *[".2f"] * len(each), "", ""])
    sections: dict[str, list[str | ResultTable | Plot]] = {
        "Verdict": list(verdict(results[FULL], scored)),
        "Scores": overall,
        "Calibration length": by_length,
        "Uncertainty": doubt,
        "People": [table],
    }
    return Report(title, [Section(name, parts) for name, parts in sections.items()])
