"""A diary as days and weeks: summed up in this computer's time zone, and as HTML in `diary.css`'s style."""

import itertools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from affectune.core.items import AXES, ROW_SECONDS
from affectune.core.records import STATES
from affectune.core.text import csv_bytes
from affectune.diary.store import NUMBERS, THOUSANDTHS, Note, opened, read_minutes, read_notes

HOURS = range(24)
STYLE = Path(__file__).with_name("diary.css")
# A mean of less reading than this is drawn faint.
THIN_SECONDS = 600
MOST_NOTES_A_DAY = 100
WEEK = timedelta(days=7)
CLOCK = "<p class=clock><span>0</span><span>6</span><span>12</span><span>18</span><span>24</span></p>"
HEADS = "<th>read</th><th>valence</th><th>arousal</th>"


@dataclass
class Tally:
    """Some readings, added up: the seconds `read` and in each state, and each number's integral and time."""

    seconds: Counter[str] = field(default_factory=Counter)
    integrals: Counter[str] = field(default_factory=Counter)

    def mean(self, number: str) -> float | None:
        return self.integrals[number] / self.seconds[number] if self.seconds[number] else None

    @property
    def state(self) -> str | None:
        """The commonest state."""
        return max(filter(self.seconds.get, STATES), key=self.seconds.__getitem__, default=None)


def total(tallies: Iterable[Tally]) -> Tally:
    whole = Tally()
    for tally in tallies:
        whole.seconds.update(tally.seconds)
        whole.integrals.update(tally.integrals)
    return whole


@dataclass
class Day:
    hours: list[Tally] = field(default_factory=lambda: [Tally() for _ in HOURS])
    notes: list[Note] = field(default_factory=list)


def _tallies(minutes: Iterable[tuple[Any, ...]], key: Callable[[float], Any]) -> Iterator[tuple[Any, Tally]]:
    """Add up each series of entries whose times have the same key."""
    for shared, entries in itertools.groupby(minutes, lambda entry: key(entry[0])):
        _, share, read, means, states = np.hsplit(np.array(list(entries), float), [1, 2, 3, 3 + len(NUMBERS)])
        seconds = ROW_SECONDS * share * np.hstack([read, read * ~np.isnan(means), states])
        integrals = np.nansum(seconds[:, :1] * means, axis=0) / THOUSANDTHS
        by_name = dict(zip(("read", *NUMBERS, *STATES), seconds.sum(axis=0).tolist(), strict=True))
        yield shared, Tally(Counter(by_name), Counter(dict(zip(NUMBERS, integrals.tolist(), strict=True))))


def trace(folder: Path, since: float, until: float, step: float) -> dict[int, Tally]:
    """The readings between two Unix times, by their step's number, `utc // step`. Empty steps are absent."""
    with opened(folder) as diary:
        return dict(_tallies(read_minutes(diary, since, until), lambda utc: int(utc // step)))


def read_days(folder: Path, first: date | None = None) -> dict[date, Day]:
    """The days that hold anything, in order, from `first` on."""
    # mktime also notices a zone that was changed while we ran.
    since = time.mktime(first.timetuple()) if first else -math.inf
    days: dict[date, Day] = defaultdict(Day)
    with opened(folder) as diary:
        minutes = read_minutes(diary, since, math.inf)
        for (*day, hour), tally in _tallies(minutes, lambda utc: time.localtime(utc)[:4]):
            # When summer time ends, an hour comes twice.
            hours = days[date(*day)].hours
            hours[hour] = total([hours[hour], tally])
        for note in read_notes(diary, since, math.inf):
            days[date.fromtimestamp(note.time)].notes.append(note)
    return {day: days[day] for day in sorted(days) if day >= (first or day)}


def days_csv(days: dict[date, Day]) -> bytes:
    """Write a row for each day: the seconds read, the means, the seconds in each state, and two counts."""
    rows: list[list[Any]] = [["date", "seconds", *AXES, *STATES, "ratings", "markers"]]
    for when, day in days.items():
        whole, ratings = total(day.hours), sum(note.is_rating for note in day.notes)
        means = [mean and round(mean, 3) for mean in map(whole.mean, AXES)]
        read, *states = (round(whole.seconds[name], 1) for name in ("read", *STATES))
        rows.append([when, read, *means, *states, ratings, len(day.notes) - ratings])
    return csv_bytes(rows)


def days_page(name: str, days: dict[date, Day]) -> str:
    """A page that stands alone."""
    return f"""<!doctype html><html lang=en class=report><meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(name)}: days and weeks</title><style>{STYLE.read_text()}</style>
<h1>{escape(name)}: days and weeks</h1>{fragment(days)}</html>"""


def recent(folder: Path) -> str:
    """This week and the last, from the diary in a person's folder."""
    return fragment(read_days(folder, _monday(date.today()) - WEEK))


def fragment(days: dict[date, Day]) -> str:
    """The weeks, the states, the times of day and the days, as one element."""
    if not days:
        return "<div class=diary><p>The diary holds nothing for these days.</p></div>"
    hours = [total(day.hours[hour] for day in days.values()) for hour in HOURS]
    whole, first, last = total(hours), min(days), max(days)
    shares = "".join(
        f"<li class={state}>{state} <b>{_duration(seconds)}</b> {seconds / whole.seconds['read']:.0%}</li>"
        for state in STATES
        if (seconds := whole.seconds[state])
    )
    return f"""<div class=diary>
<p>Read for <b>{_duration(whole.seconds["read"])}</b> on {len(days)} of {(last - first).days + 1} days,
from {first} to {last}, in the time zone {escape("/".join(dict.fromkeys(time.tzname)))}.
What is <span class=thin>faint and hollow</span> rests on less than {_duration(THIN_SECONDS)} of reading.</p>
<h2>Time in each state</h2><div class={_weight(whole)}>{_states(whole)}</div>
<ul class=key>{shares}<li class=read>no word</li></ul>
<h2>Weeks</h2><table><tr><th>from Monday</th><th>states</th>{HEADS}</tr>{"".join(_weeks(days))}</table>
<h2>Time of day</h2>{"".join(_by_hour(hours, axis) for axis in AXES)}
<h3>time read, by state</h3>{_strip(hours, _fullest(hours))}{CLOCK}
<h2>Days</h2><table><tr><th></th><th>{CLOCK}</th>{HEADS}</tr>{"".join(_days(days))}</table>
<p>Valence runs from unpleasant (-1) to pleasant (+1), and arousal from quiet to energetic. These are
estimates of how the person would rate their feeling, and often wrong. The body says little of valence.</p>
</div>"""


def _weeks(days: dict[date, Day]) -> Iterator[str]:
    this_week = _monday(date.today())
    names = {this_week: "This week", this_week - WEEK: "Last week"}
    weeks = defaultdict(list)
    for when, day in days.items():
        weeks[_monday(when)].append(total(day.hours))
    for monday, its_days in weeks.items():
        name, week = names.get(monday, monday), total(its_days)
        yield _row(f"{name} <small>{len(its_days)} of 7 days</small>", _states(week), week)


def _days(days: dict[date, Day]) -> Iterator[str]:
    fullest = _fullest([hour for day in days.values() for hour in day.hours])
    for earlier, when in itertools.pairwise([min(days), *days]):
        if (missing := (when - earlier).days - 1) > 0:
            yield f"<tr class=gap><td colspan=5>nothing read for {missing} day{'s' * (missing > 1)}</td></tr>"
        day = days[when]
        yield _row(f"{when:%a} {when}", _strip(day.hours, fullest), total(day.hours))
        if day.notes:
            notes = "".join(map(_note, day.notes[:MOST_NOTES_A_DAY]))
            if (more := len(day.notes) - MOST_NOTES_A_DAY) > 0:
                notes += f"<li>and {more} more</li>"
            yield f"<tr class=notes><td colspan=5><ul>{notes}</ul></td></tr>"


def _row(title: str, picture: str, tally: Tally) -> str:
    """A day or a week: its picture, how much was read, and each mean on a scale from -1 to 1."""
    cells = [picture, _duration(tally.seconds["read"])]
    for axis in AXES:
        mean = tally.mean(axis)
        dot = f'<circle cx="{50 + 50 * (mean or 0):.1f}%" cy="50%" r="4" />'
        scale = f'<svg class={axis}><line x1="50%" x2="50%" y2="100%" />{dot}</svg>'
        cells.append("" if mean is None else f"<span class=scale>{scale}{mean:+.2f}</span>")
    return f"<tr class={_weight(tally)}><th>{title}</th><td>{'</td><td>'.join(cells)}</td></tr>"


def _note(note: Note) -> str:
    rated = [f"{axis} {value:+.2f}" for axis in AXES if (value := getattr(note, axis)) is not None]
    text = f"<i>rated</i> {', '.join(rated)}" if rated else f"<i>marked</i> {escape(note.text)}"
    return f"<li>{time.strftime('%H:%M', time.localtime(note.time))} {text}</li>"


def _by_hour(hours: Sequence[Tally], axis: str) -> str:
    """An axis's mean in each hour of the day."""
    dots = "".join(
        f'<circle class={_weight(tally)} cx="{(hour + 0.5) / 24:.1%}" cy="{0.5 - mean / 2:.1%}" r="4">'
        f"<title>{hour}:00: {mean:+.2f}, from {_duration(tally.seconds['read'])}</title></circle>"
        for hour, tally in enumerate(hours)
        if (mean := tally.mean(axis)) is not None
    )
    scale = '<line x2="100%" y1="50%" y2="50%" /><text y="12">+1</text><text y="96%">-1</text>'
    return f'<h3>{axis}</h3><svg class="chart {axis}">{scale}{dots}</svg>'


def _states(tally: Tally) -> str:
    """A bar of the states' shares of the time read."""
    bars, left = [], 0.0
    for state in filter(tally.seconds.get, STATES):
        share = tally.seconds[state] / tally.seconds["read"]
        bars.append(f'<rect class={state} x="{left:.2%}" width="{share:.2%}" height="100%" />')
        left += share
    return f"<svg class=bar>{''.join(bars)}</svg>"


def _strip(hours: Sequence[Tally], fullest: float) -> str:
    """A column for each hour, as high as its time read, in the colours of its states."""
    paths: dict[str, str] = defaultdict(str)
    for hour, tally in enumerate(hours):
        floor = 100.0
        # The whole column comes first, and stays in sight for time without a word.
        for name in filter(tally.seconds.get, ("read", *STATES)):
            height = 100 * tally.seconds[name] / fullest
            paths[name] += f"M{hour} {floor:.1f}h.9v-{height:.1f}h-.9z"
            floor -= height if name in STATES else 0
    drawn = "".join(f'<path class={name} d="{path}" />' for name, path in paths.items())
    return f'<svg class=strip viewBox="0 0 24 100" preserveAspectRatio=none>{drawn}</svg>'


def _fullest(hours: Sequence[Tally]) -> float:
    return max(THIN_SECONDS, *(tally.seconds["read"] for tally in hours))


def _weight(tally: Tally) -> str:
    return "thin" if tally.seconds["read"] < THIN_SECONDS else "solid"


def _duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    return (
        f"{hours} h {minutes:02} min" if hours else f"{minutes} min" if seconds >= 60 else f"{seconds:.0f} s"
    )


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())
