"""What a comparison found: in words, as tables and plots, and every estimate behind them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from affectune.core.items import AXES, ROW_SECONDS
from affectune.core.records import DECIMALS
from affectune_export.data.corpus import dropped
from affectune_export.evaluation import figures, scoring
from affectune_export.evaluation.figures import People
from affectune_export.evaluation.scoring import FULL, LENGTHS, Method, Results, Subject
from affectune_export.reports.report import Plot, Report, ResultTable, Section
from affectune_export.wording import counted

# The least CCC for each word.
AGREEMENT = {"closely": 0.7, "moderately": 0.4, "weakly": 0.0}
# With fewer people a bootstrap's interval is too narrow, and with fewer ratings a person's CCC is rough.
ENOUGH_PEOPLE, ENOUGH_RATINGS = 5, 10
BOUNDS = ["95% low", "95% high"]
# Better, unclear and worse; then the same, where there are too few people to be sure.
EFFECTS = (
    ("helps", "makes no clear difference", "harms"),
    ("seems to help", "changes little", "seems to harm"),
)
STANDINGS = (
    ("is better than", "is not clearly different from", "is worse than"),
    ("seems better than", "seems level with", "seems worse than"),
)
# The model that each calibrated method starts from.
UNCALIBRATED = {
    Method.DEFAULT: Method.GENERIC,
    Method.FINE_TUNING: Method.PUBLISHED,
    Method.DWA: Method.PUBLISHED,
    Method.STARTER_TUNED: Method.STARTER,
}
RIVALS = {
    Method.RIDGE: "a ridge regression on the person alone",
    Method.FINE_TUNING: "the published fine-tuning",
    Method.DWA: "the published DWA",
    Method.STARTER_TUNED: "the starter, calibrated",
}


def encoders_in(methods: Mapping[str, People]) -> list[str]:
    """Name the encoders that were scored alone and left out."""
    ending = Method.ALONE.format("")
    names = (method.removesuffix(ending) for method in methods if method.endswith(ending))
    return [name for name in names if Method.WITHOUT.format(name) in methods]


def verdict(methods: Mapping[str, People], ratings: Sequence[int]) -> list[str]:
    """Say in sentences what was found. `ratings` has the number that each person was scored on."""
    default, count = methods[Method.DEFAULT], len(ratings)

    def compared(other: str, words: Sequence[Sequence[str]] = EFFECTS, than: str = "") -> str:
        value, low, high = figures.effect(default, methods[other])
        figure = f"{value:+.2f}; 95% from {low:+.2f} to {high:+.2f}"
        if few := count < ENOUGH_PEOPLE:
            low, high, figure = value - figures.HARM, value + figures.HARM, f"{value:+.2f}"
        better, unclear, worse = words[few]
        return f"{better if low > 0 else worse if high < 0 else unclear}{than} ({figure})"

    score = figures.bootstrap(figures.scores(default))
    how = next((word for word, least in AGREEMENT.items() if score.value > least and not score.low <= 0), "")
    follows = f"follows the ratings {how}" if how else "is not shown to follow the ratings"
    sentences = [
        f"Calibrated, the reading {follows}: CCC {score.value:.2f}, where 1 is perfect and 0 no "
        f"better than a constant. That is for {counted(count, 'person', 'people')} and "
        f"{counted(sum(ratings), 'rating')}.",
        f"Calibration {compared(Method.GENERIC)}. It harms "
        f"{round(figures.harmed(default, methods[Method.GENERIC]).value * count)} of {count}.",
    ]
    for name in filter(methods.__contains__, RIVALS):
        sentences.append(f"The reading {compared(name, STANDINGS, f' {RIVALS[name]}')}.")
    for name in encoders_in(methods):
        alone = figures.scores(methods[Method.ALONE.format(name)]).mean()
        added = compared(Method.WITHOUT.format(name))
        sentences.append(f"The {name} encoder scores {alone:.2f} alone. Adding it to the others {added}.")
    if count < ENOUGH_PEOPLE:
        sentences.append(f"With fewer than {ENOUGH_PEOPLE} people, no difference can be called clear.")
    if (usual := np.median(ratings)) < ENOUGH_RATINGS:
        sentences.append(f"A typical person is scored on only {usual:g} ratings, so every figure is rough.")
    return sentences


def _harmed(methods: Mapping[str, People], name: str) -> figures.Figure:
    """Give the share harmed, against the model that a method starts from, or else the generic one."""
    if name in (Method.PUBLISHED, Method.GENERIC, Method.STARTER):
        return figures.Figure(np.nan, np.nan, np.nan)
    return figures.harmed(methods[name], methods[UNCALIBRATED.get(name, Method.GENERIC)])


def _whole(methods: Mapping[str, People]) -> dict[str, People]:
    """Leave out the methods that take the model's encoders apart."""
    apart = {form.format(name) for name in encoders_in(methods) for form in (Method.ALONE, Method.WITHOUT)}
    return {name: people for name, people in methods.items() if name not in apart}


def encoders_table(methods: Mapping[str, People]) -> ResultTable:
    rows = []
    for name in encoders_in(methods):
        alone = methods[Method.ALONE.format(name)]
        added = figures.effect(methods[Method.DEFAULT], methods[Method.WITHOUT.format(name)])
        rows.append([name, figures.scores(alone).mean(), *figures.axis_scores(alone), *added])
    columns = ["encoder", "CCC alone", *AXES, "adds to the others", *BOUNDS]
    return ResultTable("Each encoder, calibrated", columns, rows, [".3f"] * 4 + ["+.3f"] * 3)


def methods_tables(methods: Mapping[str, People]) -> tuple[ResultTable, ResultTable]:
    """Tabulate each method's figures, and apart from them the intervals of all but its CCC."""
    rows, bounds = [], []
    for name, people in methods.items():
        others = figures.pooled(people), figures.rmse(people), _harmed(methods, name)
        mean = figures.bootstrap(figures.scores(people))
        rows.append([name, *mean, *figures.axis_scores(people), *(each.value for each in others)])
        bounds.append([name, *(end for each in others for end in each[1:])])
    columns = ["method", "CCC", *BOUNDS, *AXES, "pooled CCC", "RMSE", "harmed"]
    ends = [f"{figure} {side}" for figure in ("pooled", "RMSE", "harmed") for side in ("low", "high")]
    table = ResultTable("Methods", columns, rows, [".3f"] * 8 + [".0%"])
    title = "95% intervals of the other figures"
    return table, ResultTable(title, ["method", *ends], bounds, [".3f"] * 5 + [".0%"] * 2)


def length_section(results: Results) -> Section:
    """Show what a longer calibration gains, and what the pool does."""
    names = _whole(results[FULL])
    rows = [[name, *(figures.scores(results[each][name]).mean() for each in LENGTHS)] for name in names]
    table = ResultTable("CCC by seconds of calibration", ["method", *LENGTHS], rows, ".3f")
    pairs = {each: (results[each][Method.DEFAULT], results[each][Method.NO_POOL]) for each in LENGTHS}
    effects = [[length, *figures.effect(*pair)] for length, pair in pairs.items()]
    pool = ResultTable("The pool's paired effect on CCC", ["calibration", "effect", *BOUNDS], effects, "+.3f")
    undrawn = Method.CONSTANT, Method.PUBLISHED, Method.NO_POOL, Method.STARTER
    curves = {name: (list(LENGTHS.values()), scores) for name, *scores in rows[::-1] if name not in undrawn}
    note = "A person with fewer ratings than a length is calibrated on those that they have."
    plot = Plot(table.title, "line", "seconds of ratings", "CCC", curves)
    return Section("Calibration length", [table, note, pool, plot])


def uncertainty_section(results: Results) -> Section:
    cases = {"uncalibrated": results[FULL][Method.GENERIC]}
    cases |= {length: results[length][Method.DEFAULT] for length in LENGTHS}
    found = zip(cases, map(figures.intervals, cases.values()), strict=True)
    rows = [[name, *own.coverage, own.score, own.constant_score, *own.gain] for name, own in found]
    columns = ["condition", "coverage", *BOUNDS, "score", "constant width", "gain", "gain low", "gain high"]
    table = ResultTable("80% intervals", columns, rows, [".0%"] * 4 + [".3f"] * 2 + ["+.3f"] * 3)
    note = (
        "The interval score is the width plus ten times any miss; lower is better. The constant width "
        "covers 80% of other people's errors, and the gain is its score minus the model's."
    )
    return Section("Uncertainty", [table, note])


def _span(values: Sequence[float]) -> str:
    return " to ".join(f"{end:g}" for end in sorted({min(values), max(values)}))


def comparison_report(title: str, about: str, results: Results, subjects: Mapping[str, Subject]) -> Report:
    """Put a comparison's report together. `about` says what was compared."""
    methods = _whole(results[FULL])
    each = {name: figures.scores(people) for name, people in methods.items()}
    people = [subjects[person] for person in methods[Method.DEFAULT]]
    seconds = [len(scoring.ratings_in(own.calibrations[FULL])) * ROW_SECONDS for own in people]
    taught = [scoring.count_ratings(own.calibrations[FULL]) for own in people]
    scored = [scoring.count_ratings(own.test) for own in people]
    estimates = np.vstack([own.estimates for own in methods[Method.DEFAULT].values()])
    empty = np.isnan(estimates).all(axis=1).mean()
    drawn = [name for name in (Method.DEFAULT, Method.DWA) if name in each]
    changes = {name: (each[UNCALIBRATED[name]], each[name]) for name in drawn}
    table, bounds = methods_tables(methods)
    bars = {"per person": (list(each), [scores.mean() for scores in each.values()])}
    bars["pooled"] = list(each), [figures.pooled(own).value for own in methods.values()]
    if counters := people[0].test[0].recording.counters:
        about += f" {dropped(counters)}"
    overall: list[str | ResultTable | Plot] = [
        f"{about} Ratings for each person: {_span(taught)} to calibrate ({_span(seconds)} s), and "
        f"{_span(scored)} to score. A continuous trace counts as one rating in {scoring.TRACE_SECONDS:g} s. "
        f"The model gives no estimate for {empty:.0%} of the scored time, which counts as 0.",
        table,
        *([encoders_table(results[FULL])] if encoders_in(results[FULL]) else []),
        "CCC and RMSE are means over people. Pooled CCC joins everyone's rows, and so rewards merely "
        "knowing each person's mean: read it beside the constant's. Harmed is the share of people more than "
        f"{figures.HARM} below their uncalibrated score. Intervals come from a bootstrap over people.",
        bounds,
        Plot("CCC of each method", "bar", "", "CCC", bars),
        Plot("Each person", "scatter", "CCC uncalibrated", "CCC calibrated", changes, diagonal=True),
    ]
    rows = list(zip(methods[Method.DEFAULT], seconds, *each.values(), taught, scored, strict=True))
    header = ["person", "seconds", *each, "ratings to calibrate", "ratings scored"]
    personal = ResultTable("CCC of each person", header, rows, ["", "g", *[".2f"] * len(each), "", ""])
    sections = [Section("Verdict", verdict(results[FULL], scored)), Section("Scores", overall)]
    sections += [length_section(results), uncertainty_section(results), Section("People", [personal])]
    return Report(title, sections)


def prediction_files(results: Results, subjects: Mapping[str, Subject]) -> Iterator[tuple[str, list[list]]]:
    """Give a file's name and cells for each length: a line for each scored row, and methods in columns."""
    keys = [
        (person, recording.name, time, number)
        for person, subject in subjects.items()
        for recording, rows in subject.test
        for time, number in zip(recording.times[rows], scoring.rating_numbers(recording)[rows], strict=True)
    ]
    for length in LENGTHS:
        joined = {
            name: scoring.Outcome(*map(np.vstack, zip(*(people[person] for person in subjects), strict=True)))
            for name, people in results[length].items()
        }
        means = {"rated": joined[Method.DEFAULT].ratings}
        means |= {name: own.estimates for name, own in joined.items()}
        spread = {name: own.deviations for name, own in joined.items() if np.isfinite(own.deviations).any()}
        header = ["person", "recording", "time", "rating"]
        header += [f"{name}: {axis}" for name in means for axis in AXES]
        header += [f"{name}: {axis}_sd" for name in spread for axis in AXES]
        numbers = np.hstack([*means.values(), *spread.values()]).round(DECIMALS)
        cells = [[*key, *values] for key, values in zip(keys, numbers.tolist(), strict=True)]
        yield f"calibrated-{length.replace(' ', '')}.csv", [header, *cells]
