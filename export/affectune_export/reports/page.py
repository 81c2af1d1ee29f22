"""What the page of `affectune report` says: of each recording, and of the study's conditions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from affectune.core.items import AXES, MEASURES
from affectune.core.kinds import BODY_SIGNALS
from affectune.sources.files.whose import RULE
from affectune_export.reports import conditions
from affectune_export.reports.charts import differences_chart, duration, local, moment, timeline_chart
from affectune_export.reports.conditions import QUANTITIES, ConditionMeans, Difference, Lines
from affectune_export.reports.report import Bold, Part, ResultTable, Section
from affectune_export.reports.timeline import RATINGS, Timeline, stretches
from affectune_export.wording import counted

# Beyond these, a list is cut short and says so.
MOST_LINES, MOST_PLACES = 40, 3
LEAST_SHARE = 0.005
TITLES = {name: name.replace("_", " ") for name in (*AXES, *RATINGS)}
FORMATS = dict.fromkeys(TITLES, "+.2f")
for _name, (_title, _spelling) in MEASURES.items():
    _number, _, _unit = _spelling.partition(" ")
    TITLES[_name], FORMATS[_name] = f"{_title.lower()} ({_unit})", _number.strip("{:}")
# The table of `--table` has the others.
MOST_CONDITIONS = 24
WHOSE = f"{RULE} If that is wrong here, give --people one or --people each."
METHOD = (
    "Each person's mean in a condition, minus their own mean in {reference}. Higher and lower count people. "
    "Intervals are Student's, at 95%; the corrected one holds for the {count} on this page together "
    "(Bonferroni), and the findings rest on it. The effect size dz is the mean difference over its standard "
    "deviation."
)


class Summary(NamedTuple):
    """What a report keeps of one person in one recording."""

    person: str
    recording: str
    # Whose head gave the reading, where "" is the generic model; and the page's words for that.
    head: str = ""
    read_by: str = "unreadable"
    inputs: Sequence[Path] = ()
    seconds: float = 0.0
    # The share of that time which has a reading.
    usable: float = 0.0
    # The Unix seconds of its start, if known.
    utc: float | None = None
    signals: Sequence[str] = ()
    lines: Sequence[ConditionMeans] = ()
    parts: Sequence[Part] = ()
    notes: Sequence[str] = ()
    # Why it could not be read.
    failure: str = ""


def described(summary: Summary, timeline: Timeline, notes: list[str], bins: int) -> Summary:
    """Add to a summary what its rows show, with `bins` points to a line of its chart."""
    person, lines = summary.person or f"a guest in {summary.recording}", conditions.condition_means(timeline)
    if outside := [line.condition for line in lines if not line.seconds]:
        notes.append(f"No row falls in {', '.join(outside[:10])}; check the times of the conditions.")
    if not timeline.usable.any():
        notes.append("No signal was usable, so there is no reading.")
        summary = summary._replace(head="", read_by="nothing was read")
    return summary._replace(
        person=person,
        seconds=timeline.seconds.sum(),
        usable=np.average(timeline.usable, weights=timeline.seconds),
        utc=timeline.utc and timeline.utc + timeline.start,
        signals=list(timeline.shares("signals")),
        lines=lines,
        parts=_parts(timeline, lines, heading(person, summary.recording), bins),
        notes=notes,
    )


def heading(person: str, recording: str) -> str:
    return person if recording == person else f"{person}, {recording}"


def _parts(timeline: Timeline, lines: Sequence[ConditionMeans], name: str, bins: int) -> list[Part]:
    """Give a recording's chart and its tables."""
    parts: list[Part] = [timeline_chart(timeline, name, bins)]
    if found := stretches(timeline.calibration):
        parts.append(
            f"Calibration rows: {duration(timeline.seconds[timeline.calibration].sum())} in all, from "
            f"{_span(timeline, found[0][0], found[-1][1])}; the head was fitted on their ratings."
        )
    shown = lines[:MOST_LINES]
    means = [([line.condition, duration(line.seconds), line.usable], line.means) for line in shown]
    markers = [[marker.label, moment(timeline, marker.time)] for marker in timeline.markers[:MOST_LINES]]
    tables = [
        _means_table(_first("Means", len(lines)), {"condition": "", "length": "", "usable": ".0%"}, means),
        _gaps(timeline),
        _signals(timeline),
        ResultTable(_first("Markers", len(timeline.markers)), ["marker", "time"], markers),
    ]
    return parts + [table for table in tables if table.rows]


def _means_table(
    title: str, leading: Mapping[str, str], rows: Sequence[tuple[list[Any], np.ndarray]]
) -> ResultTable:
    """Tabulate the known QUANTITIES. `leading` has the columns before them, and their formats."""
    known = np.isfinite([means for _, means in rows]).reshape(-1, len(QUANTITIES)).any(axis=0)
    columns = {**leading, **{TITLES[name]: FORMATS[name] for name in np.array(QUANTITIES)[known]}}
    cells = [[*first, *means[known]] for first, means in rows]
    return ResultTable(title, list(columns), cells, list(columns.values()))


def _span(timeline: Timeline, first: int, after: int) -> str:
    start, end = timeline.times[first] - timeline.seconds[first], timeline.times[after - 1]
    return f"{moment(timeline, start)} to {moment(timeline, end)}"


def _first(title: str, count: int) -> str:
    return f"{title}: the first {MOST_LINES} of {count:,}" if count > MOST_LINES else title


def _gaps(timeline: Timeline) -> ResultTable:
    reasons, passed = timeline.reasons(), np.append(0, timeline.seconds.cumsum())
    # By reason, the seconds of each stretch.
    found: dict[str, dict[tuple[int, int], float]] = {}
    for first, after in stretches(reasons):
        found.setdefault(reasons[first], {})[first, after] = passed[after] - passed[first]
    rows = []
    for reason, own in sorted(found.items(), key=lambda pair: -sum(pair[1].values()))[:MOST_LINES]:
        longest, total = sorted(own, key=lambda place: -own[place])[:MOST_PLACES], sum(own.values())
        places = ", ".join(_span(timeline, *place) for place in sorted(longest))
        others = f", and {len(own) - MOST_PLACES:,} shorter" if len(own) > MOST_PLACES else ""
        rows.append([reason, duration(total), total / passed[-1], places + others])
    return ResultTable("No reading", ["why", "length", "share", "where"], rows, ".0%")


def _signals(timeline: Timeline) -> ResultTable:
    used = timeline.shares("signals")
    reasons: dict[str, list[str]] = {signal: [] for signal in used}
    for (signal, reason), share in timeline.shares("reasons").most_common():
        reasons.setdefault(signal, []).extend([f"{reason} ({share:.0%})"] if share >= LEAST_SHARE else [])
    rows = [[signal, float(used[signal]), ", ".join(own[:MOST_PLACES])] for signal, own in reasons.items()]
    return ResultTable("Signals", ["signal", "used", "left out for"], rows, ".0%")


def study_sections(
    summaries: Sequence[Summary], against: str | None, rest: str | None, notes: Iterable[str]
) -> list[Section]:
    """Give the page's sections. `against` and `rest` choose the reference; `notes` are on the whole study."""
    lines = [(summary.person, line) for summary in summaries for line in summary.lines]
    reference = conditions.reference_of(lines, against, rest)
    used = {signal for summary in summaries for signal in summary.signals}
    body_only = bool(used) and used <= set(BODY_SIGNALS)
    sections = [Section("Overview", [*_overview(summaries, body_only), *map("Note: {}".format, notes)])]
    if any(line.condition != reference for _, line in lines) and len(dict(lines)) > 1:
        parts = _comparison(lines, reference, ["arousal"] if body_only else AXES)
        sections.append(Section(f"Conditions against {reference}", parts))
    if len(summaries) > 1:
        sections.append(Section("Who is in it", [_roll(summaries), WHOSE]))
    return [*sections, *map(_recording, summaries)]


def _roll(summaries: Sequence[Summary]) -> ResultTable:
    rows = [
        [each.person, each.recording, local(each.utc), duration(each.seconds), each.usable, each.read_by]
        for each in summaries
    ]
    return ResultTable("", ["person", "recording", "date", "length", "usable", "head"], rows, ".0%")


def _overview(summaries: Sequence[Summary], body_only: bool) -> list[str]:
    read = [summary for summary in summaries if not summary.failure]
    seconds = sum(summary.seconds for summary in read)
    usable = sum(summary.seconds * summary.usable for summary in read) / seconds
    people = counted(len({summary.person for summary in read}), "person", "people")
    sentences = [
        f"{people}, {counted(len(read), 'recording')}, {duration(seconds)} in all. {usable:.0%} of it has a "
        "reading. Valence runs from unpleasant (-1) to pleasant (+1), and arousal from calm to activated."
    ]
    if failed := [heading(summary.person, summary.recording) for summary in summaries if summary.failure]:
        sentences.append(f"Left out, since they could not be read: {'; '.join(failed)}.")
    if body_only:
        sentences.append("Only the body was read. It says little about valence, so rely on arousal.")
    if fitted := np.nansum([line.calibration_seconds for summary in read for line in summary.lines]):
        sentences.append(
            f"The means include {duration(fitted)} of calibration rows. A head was fitted on their ratings, "
            "so their agreement with those ratings is no evidence."
        )
    return sentences


def _comparison(lines: Lines, reference: str, trusted: Sequence[str]) -> list[Part]:
    others = Counter(line.condition for _, line in lines if line.condition != reference)
    commonest = dict(others.most_common(MOST_CONDITIONS))
    means = conditions.by_condition(lines, [reference, *filter(commonest.get, others)])
    differences: dict[str, dict[str, Difference]] = {}
    for (at, quantity), name in product(enumerate(QUANTITIES), list(means)[1:]):
        if len((found := conditions.paired_difference(means[name][:, at], means[reference][:, at])).each):
            differences.setdefault(quantity, {})[name] = found
    count = max(sum(len(each.each) > 1 for own in differences.values() for each in own.values()), 1)
    parts: list[Part] = [_verdict(axis, differences[axis], count) for axis in trusted if axis in differences]
    about = METHOD.format(reference=reference, count=counted(count, "comparison"))
    if len(commonest) < len(others):
        about += f" These are the {len(commonest)} commonest of {len(others):,} conditions."
    parts.append(about if differences else f"Nobody has a reading in {reference} and in another condition.")
    for quantity, own in differences.items():
        if quantity in AXES:
            parts.append(differences_chart(f"Difference in {quantity} from {reference}", own, count))
        parts.append(_differences_table(quantity, own, count))
    rows = []
    for name, everyone in means.items():
        read = np.ma.masked_invalid(everyone[np.isfinite(everyone[:, : len(AXES)]).any(axis=1)])
        rows.append(([name, len(read)], read.mean(axis=0).filled(np.nan)))
    parts.append(_means_table("Means over the people with a reading", {"condition": "", "people": ""}, rows))
    compared = {name: means[name] for name in chain([reference], *differences.values())}
    if lacking := [[name, why] for at, name in enumerate(dict(lines)) if (why := _lacks(at, compared))]:
        parts.append(ResultTable("Left out of a comparison", ["person", "why"], lacking))
    return parts


def _lacks(place: int, means: Mapping[str, np.ndarray]) -> str:
    """Say what the person at this place lacks, of all that others have in each condition."""
    found: dict[str, list[str]] = {}
    for name, everyone in means.items():
        lacks = np.array(QUANTITIES)[np.isnan(everyone[place]) & np.isfinite(everyone).any(axis=0)]
        what = "reading" if np.isnan(everyone[place, : len(AXES)]).all() else " or ".join(lacks)
        found.setdefault(what.replace("_", " "), []).append(name)
    return "; ".join(f"no {what} in {', '.join(names)}" for what, names in found.items() if what)


def _verdict(axis: str, differences: Mapping[str, Difference], comparisons: int) -> Bold:
    clear, unsure = [], []
    for name, difference in differences.items():
        way, sign = ("higher", 1) if difference.mean > 0 else ("lower", -1)
        moved = f"{way} in {name} ({(sign * difference.each > 0).sum()} of {len(difference.each)} people)"
        if np.prod(difference.interval(comparisons)) > 0:
            clear.append(moved)
        elif np.prod(difference.interval()) > 0:
            unsure.append(moved)
    finding = f"reads {', and '.join(clear)}" if clear else "differs clearly in no condition"
    doubt = f" Only before correction is it {', and '.join(unsure)}." if unsure else ""
    return Bold(f"{axis.capitalize()} {finding}.{doubt}")


def _differences_table(quantity: str, differences: Mapping[str, Difference], comparisons: int) -> ResultTable:
    spelling, rows = "+.1f" if FORMATS[quantity] == ".0f" else "+.2f", []
    for name, own in differences.items():
        ends = own.interval(), own.interval(comparisons)
        bounds = [f"{low:{spelling}} to {high:{spelling}}" if low <= high else None for low, high in ends]
        size = own.mean / own.deviation if own.deviation > 1e-9 else None
        rows.append([name, own.mean, *bounds, size, len(own.each), sum(own.each > 0), sum(own.each < 0)])
    columns = ["condition", "mean", "95%", "corrected", "dz", "people", "higher", "lower"]
    formats = ["", spelling, "", "", "+.2f", "", "", ""]
    return ResultTable(f"Difference in {TITLES[quantity]}", columns, rows, formats)


def _recording(summary: Summary) -> Section:
    name = heading(summary.person, summary.recording)
    if summary.failure:
        return Section(name, [f"It could not be read: {summary.failure}"])
    start = f" from {local(summary.utc, '%Y-%m-%d %H:%M:%S %z')}" if summary.utc else ""
    about = f"{duration(summary.seconds)}{start}, {summary.usable:.0%} usable; head: {summary.read_by}."
    return Section(name, [about, *summary.parts, *(f"Note: {note}" for note in summary.notes)])
