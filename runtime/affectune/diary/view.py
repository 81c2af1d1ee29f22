"""Days and weeks as HTML, for the report and the live page. Its only style is `diary.css`."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from html import escape
from pathlib import Path

from affectune.core.items import AXES
from affectune.core.records import STATES
from affectune.diary.store import Note
from affectune.diary.summary import HOURS, Day, Tally, read_days, total

STYLE = Path(__file__).with_name("diary.css")
# A mean of less reading than this is drawn faint.
THIN_SECONDS = 600
MOST_NOTES_A_DAY = 100
WEEK = timedelta(days=7)
CLOCK = "<p class=clock><span>0</span><span>6</span><span>12</span><span>18</span><span>24</span></p>"
HEADS = "<th>read</th><th>valence</th><th>arousal</th>"


def report(name: str, days: dict[date, Day]) -> str:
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
