"""The page of `affectune report`: the conditions compared, each recording, and how it was all made."""

from collections.abc import Mapping, Sequence

import numpy as np

from affectune.core.items import AXES
from affectune.core.kinds import BODY_SIGNALS
from affectune_export.reports.charts import condition_colours, differences_chart, duration
from affectune_export.reports.conditions import (
    QUANTITIES,
    Difference,
    Means,
    by_condition,
    paired_difference,
    reference_of,
)
from affectune_export.reports.reading import Summary
from affectune_export.reports.recording_part import FORMATS, MOST_LINES, TITLES, means_table
from affectune_export.reports.report import Bold, Part, Report, ResultTable, Section
from affectune_export.wording import counted

# The table of `--table` has the others.
MOST_CONDITIONS = 24
NOT_SAVED = "not saved with the rows"
KEY = (
    "In a recording's chart, blue is the reading, and the band its 80% interval; orange is the person's own "
    "rating. A point is the mean of the rows under it. Point at a strip or a marker for its name."
)


def study_page(
    title: str, summaries: Sequence[Summary], against: str | None, rest: str | None, settings: Sequence[str]
) -> str:
    """Give the page as HTML. `against` and `rest` choose the reference; `settings` are its last lines."""
    lines = [(summary.person, line) for summary in summaries for line in summary.lines]
    means, reference = by_condition(lines), reference_of(lines, against, rest)
    used = {signal for summary in summaries for signal in summary.signals}
    body_only = bool(used) and used <= set(BODY_SIGNALS)
    sections = [Section("Overview", _overview(summaries, body_only))]
    if len(means) > 1 and len(dict(lines)) > 1:
        parts = _comparison(means, reference, ["arousal"] if body_only else AXES)
        sections.append(Section(f"Conditions against {reference}", parts))
    sections += [*map(_recording, summaries), Section("How this was made", settings)]
    return Report(title, sections).html(condition_colours(means))


def _overview(summaries: Sequence[Summary], body_only: bool) -> list[str]:
    read = [summary for summary in summaries if not summary.failure]
    seconds = sum(summary.seconds for summary in read)
    usable = sum(summary.seconds * summary.usable for summary in read) / seconds
    people = counted(len({summary.person for summary in read}), "person", "people")
    sentences = [
        f"{people}, {counted(len(read), 'recording')}, {_length(seconds)} in all. {usable:.0%} of it has a "
        "reading. Valence runs from unpleasant (-1) to pleasant (+1), and arousal from calm to activated."
    ]
    if failed := [f"{summary.person} ({summary.recording})" for summary in summaries if summary.failure]:
        sentences.append(f"Left out, since they could not be read: {', '.join(failed)}.")
    if body_only:
        sentences.append("No voice was read. The body alone says little about valence, so rely on arousal.")
    if fitted := np.nansum([line.calibration_seconds for summary in read for line in summary.lines]):
        sentences.append(
            f"The means include {_length(fitted)} of calibration rows. A head was fitted on their ratings, "
            "so their agreement with those ratings is no evidence."
        )
    return [*sentences, KEY]


def _length(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:g} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"


def _comparison(means: Means, reference: str, trusted: Sequence[str]) -> list[Part]:
    others = [name for name in means if name != reference]
    commonest = set(sorted(others, key=lambda name: -len(means[name]))[:MOST_CONDITIONS])
    shown = [name for name in others if name in commonest]
    verdicts: list[Part] = []
    figures: list[Part] = []
    for quantity in QUANTITIES:
        own = {name: paired_difference(means[name], means[reference], quantity) for name in shown}
        if any(len(difference.each) for difference in own.values()):
            table = _differences_table(quantity, own)
            verdicts += [_verdict(quantity, own)] if quantity in trusted else []
            figures += [differences_chart(table.title, own), table] if quantity in AXES else [table]
    about = (
        f"Each person's mean in a condition, minus their own mean in {reference}. A dot is a person; the bar "
        "is the mean with its 95% interval, from Student's t, not corrected for the number of comparisons."
    )
    if len(shown) < len(others):
        about += f" These are the {len(shown)} commonest of {len(others):,} conditions."
    each = {name: np.ma.masked_invalid(list(means[name].values())) for name in (reference, *shown)}
    rows = [([name, len(people)], people.mean(axis=0).filled(np.nan)) for name, people in each.items()]
    overall = means_table("Means over people", {"condition": "", "people": ""}, rows)
    return [*verdicts, about if figures else "Nobody has a reading in both.", *figures, overall]


def _verdict(axis: str, differences: Mapping[str, Difference]) -> Bold:
    higher = ", ".join(name for name, difference in differences.items() if difference.low > 0)
    lower = ", ".join(name for name, difference in differences.items() if difference.high < 0)
    clauses = ", and ".join(filter(None, [higher and f"higher in {higher}", lower and f"lower in {lower}"]))
    finding = f"reads {clauses}" if clauses else "differs clearly in no condition"
    return Bold(f"{axis.capitalize()} {finding}.")


def _differences_table(quantity: str, differences: Mapping[str, Difference]) -> ResultTable:
    rows = [[name, len(each), *figures] for name, (each, *figures) in differences.items()]
    columns = ["condition", "people", "difference", "95% low", "95% high"]
    spelling = "+.1f" if FORMATS[quantity] == ".0f" else "+.2f"
    return ResultTable(f"Difference in {TITLES[quantity]}", columns, rows, spelling)


def _recording(summary: Summary) -> Section:
    name = ", ".join(dict.fromkeys([summary.person, summary.recording]))
    if summary.failure:
        return Section(name, [f"It could not be read: {summary.failure}"])
    heads = " and ".join(f"tuned to {head}" if head else "the generic model" for head in summary.heads)
    about = f"{duration(summary.seconds)}, {summary.usable:.0%} usable; head: {heads or NOT_SAVED}."
    return Section(name, [about, *summary.parts, *(f"Note: {note}" for note in summary.notes[:MOST_LINES])])
