"""One channel of a file, and how it becomes samples in our units on a rising clock."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import Event
from affectune.core.kinds import KINDS, kind_of
from affectune.sources import ingest
from affectune.sources.files.paths import File
from affectune.sources.files.tables.cells import DAY_SECONDS, UNIX_SECONDS
from affectune.sources.ingest import LARGEST
from affectune.sources.limits import MAX_BLANK_LINES, MAX_BODY_RATE, MAX_MARKERS, MAX_SECONDS
from affectune.sources.names import OTHER_QUANTITY, find_axes, identify
from affectune.sources.stamps import Block, mend_stamps

# How many of a channel's first blocks, and of its first seconds, are looked at before it is used.
FIRST_BLOCKS, FIRST_SECONDS = 50, 600
ENOUGH_STAMPS = 20
TIME_REMEDY = "check --rate, or state the unit of its times, as `time (ms)` or with --time COLUMN:ms"
SUMMARY_REMEDY = "these are summaries, so export the raw signal"
# What a channel of markers has in place of a signal.
MARKERS = "markers"
# The kind of a channel that measures the face in a video.
VIDEO = "video"
BLOCK_SAMPLES = 1 << 16

# Blocks of times and values. The times are None where a rate gives them, or beat intervals add up to them.
Reading = Iterator[tuple[np.ndarray | None, np.ndarray]]
# A marker's seconds after its file's start, its label, and its duration if it has one.
Mark = tuple[float, str, float | None]


@dataclass(eq=False)
class Channel:
    """One signal of a file, or its markers. Nothing is read until `read` is called."""

    path: File
    # The file format, for people to read.
    kind: str
    name: str
    # Empty or None while unidentified.
    signal: str | None
    # Gives a Reading, in seconds after `start` and in `unit`; for sound, chunks of Audio.
    read: Callable[[], Iterator[Any]] = lambda: iter(())
    unit: str = ""
    # Unix seconds, if the file has a date.
    start: float | None = None
    # The date had no time zone, so this computer's was used.
    local: bool = False
    # Samples a second, if it has no times of its own.
    rate: float | None = None
    # From what the file holds to `unit`, where that is counts.
    transfer: ingest.Conversion | None = None
    # When a container says that it was made, which may be its start, its end or the day it was edited.
    made: float | None = None
    # Seconds to add to its times, where the user or the file says when it began.
    delay: float = 0.0
    # Its times are those of a wall clock, without a date.
    time_of_day: bool = False
    columns: tuple[str, ...] = ()
    markers: tuple[Event, ...] = ()
    # Files that are read besides `path`.
    files: tuple[File, ...] = ()
    # What the user gave for it, and how firm a claim that is: of several for one signal, the lowest holds.
    source: str = ""
    rank: int = 0
    # Whose it is, where the user has said so.
    person: str | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.name}" if self.name else str(self.path)

    def __post_init__(self) -> None:
        if self.start is not None and not -DAY_SECONDS < self.start < UNIX_SECONDS[1]:
            raise AffectuneError(f"{self.path} has a date that is no recording's; correct it")

    @property
    def optional(self) -> bool:
        """Whether it only accompanies other signals: markers, movement or temperature."""
        return self.signal == MARKERS or (self.signal in KINDS and KINDS[self.signal].auxiliary)


def marker_channel(path: File, kind: str, marks: Iterable[Mark], start: float | None, local: bool) -> Channel:
    """Make the channel of a file's markers. `start` and `local` are as in Channel."""
    markers = []
    for time, label, seconds in islice(marks, MAX_MARKERS + 1):
        lasting = {"duration": seconds} if seconds and 0 < seconds < UNIX_SECONDS[1] else {}
        data = {"label": unicodedata.normalize("NFC", label), **lasting}
        markers.append(Event(float(time), "marker", data))
    if len(markers) > MAX_MARKERS:
        raise AffectuneError(f"{path} is over the limit of {MAX_MARKERS:,} markers; leave some out")
    timed = tuple(marker for marker in markers if abs(marker.time) < UNIX_SECONDS[1])
    return Channel(path, kind, MARKERS, MARKERS, start=start, local=local, markers=timed)


def in_blocks(times: np.ndarray | None, values: np.ndarray) -> Reading:
    """Cut arrays that were loaded whole into blocks."""
    for first in range(0, len(values), BLOCK_SAMPLES):
        part = slice(first, first + BLOCK_SAMPLES)
        yield None if times is None else times[part], values[part]


def join_axes(channels: Sequence[Channel], names: Sequence[str] | None = None) -> list[Channel]:
    """Make one channel of an accelerometer's three, which are known by `names` or else by their own."""
    axes = [channels[at] for at in find_axes(names or [channel.name for channel in channels])]
    rest = [channel for channel in channels if channel not in axes]
    rest = [replace(channel, signal=None) if channel.signal == "acc" else channel for channel in rest]
    if not axes:
        return rest
    joined = replace(axes[0], signal="acc", read=partial(_read_axes, *axes), columns=KINDS["acc"].channels)
    joined.name = "+".join(axis.name for axis in axes)
    joined.transfer = None  # Each axis has had its own.
    joined.files += tuple(axis.path for axis in axes)
    return [*rest, joined]


def _read_axes(first: Channel, *others: Channel) -> Reading:
    """Take the other axes at the first one's times, since each may have its own file and blocks."""
    readers, held = [_raw(other) for other in others], [np.empty((2, 0)) for _ in others]
    for times, values in _raw(first):
        columns = [values]
        for at, (other, reader) in enumerate(zip(others, readers, strict=True)):
            while not (held[at][0, -1:] >= times[-1]).any() and (block := next(reader, None)):
                shift = (other.start or 0) - (first.start or 0)
                held[at] = np.hstack([held[at], [block[0] + shift, block[1]]])
            stamps, known = held[at]
            columns.append(np.interp(times, stamps, known, np.nan, np.nan) if len(stamps) else times * np.nan)
            held[at] = held[at][:, max(np.searchsorted(stamps, times[-1]) - 1, 0) :]
        yield times, np.column_stack(columns)


def _raw(channel: Channel) -> Iterator[tuple[Any, np.ndarray]]:
    """Read a channel in its own unit, with the times that its rate gives."""
    if (rate := channel.rate) is not None and not 1e-3 <= rate <= MAX_BODY_RATE:
        raise AffectuneError(f"{channel}: {rate:g} Hz is outside the limits, 0.001 to {MAX_BODY_RATE:,} Hz")
    done = 0
    for times, raw in channel.read():
        if rate and times is None:
            times, done = np.arange(done, done + len(raw)) / rate, done + len(raw)
        values = np.where(np.abs(raw) < LARGEST, raw, np.nan).astype(float, copy=False)
        values = values if channel.columns else values.ravel()
        yield times, channel.transfer(values) if channel.transfer else values


def span_error(channel: Channel) -> AffectuneError:
    remedy = "correct its times, state their unit with --time COLUMN:ms, or split it"
    return AffectuneError(f"{channel} runs past the limit of {MAX_SECONDS // DAY_SECONDS} days; {remedy}")


def _converted(channel: Channel) -> Iterator[Block]:
    """Read a channel in its signal's unit, without the rows that have no time."""
    signal, elapsed, untimed = channel.signal or "", 0.0, 0
    remedy = f"convert it as the maker says, or state the true unit: {signal}:UNIT={channel.path}"
    unit = kind_of(signal).unit
    if unit and not channel.unit and OTHER_QUANTITY.search(channel.name) and identify(channel.name) != signal:
        raise AffectuneError(f"{channel} names another quantity, and {signal} needs {unit}; {remedy}")
    convert = ingest.conversion(signal, channel.unit, str(channel), remedy)
    for times, raw in _raw(channel):
        values = convert(raw)
        if signal in ("hr", "rr"):  # Straps send zero when they have lost the pulse.
            values[values <= 0] = np.nan
        if times is None:
            times = elapsed + np.nancumsum(values) / 1000
            elapsed = times[-1]
        if not (stamped := np.isfinite(times)).all():
            times, values = times[stamped], values[stamped]
            if (untimed := untimed + len(stamped) - len(times)) > MAX_BLANK_LINES:
                raise AffectuneError(f"{channel} has over {MAX_BLANK_LINES:,} untimed rows; remove them")
        if np.abs(times).max(initial=0) > LARGEST:
            raise span_error(channel)
        if len(times):
            yield times, values


def _mended(channel: Channel) -> Iterator[Block]:
    if channel.rate and channel.signal in KINDS and channel.signal != "rr":
        return _converted(channel)
    return mend_stamps(_converted(channel), str(channel), intervals=channel.signal == "rr")


def samples(channel: Channel) -> Iterator[Block]:
    """Read a channel in our units, with strictly rising times. No block is empty."""
    for times, values in _mended(channel):
        if values.ndim == 1:
            there = ~np.isnan(values)
            # A slow signal in a fast table has a value in only some rows. That is no loss.
            if 2 * np.count_nonzero(there[1:] & there[:-1]) + 1 < np.count_nonzero(there):
                times, values = times[there], values[there]
        yield times, values


def first_time(channel: Channel) -> float | None:
    """Find when a channel's samples begin, None if it has none. Refuse a unit or rate that cannot be true."""
    signal, stamps, odd, sound = channel.signal or "", np.empty(0), 0.0, False
    may_be_ohms = signal == "eda" and not channel.unit
    blocks: list[Block] = []
    # Sensors often give nonsense until they are on the skin, so one sound block among the first will do.
    for times, values in islice(_mended(channel), FIRST_BLOCKS):
        if may_be_ohms or not blocks:
            blocks.append((times, values))
        if len(stamps) < ENOUGH_STAMPS:
            stamps = np.concatenate([stamps, times if values.ndim > 1 else times[~np.isnan(values)]])
        # In a stated unit, a level wholly below zero is an amplifier's offset, which the extractor reports.
        offset = channel.unit and (values < 0).all()
        if not sound and not offset and not np.isnan(typical := ingest.misfit(signal, values)):
            odd, sound = typical, not typical
        high = may_be_ohms and not (values < ingest.RESISTANCE_LEVEL).all()
        if sound and len(stamps) >= ENOUGH_STAMPS and not (high and times[-1] - stamps[0] <= FIRST_SECONDS):
            break
    if odd:
        # The usual remedy is for numbers in another unit, and no unit makes beat intervals too long.
        failed = f"the sensor may have failed, or the unit is wrong: {signal}:UNIT={channel.path}"
        remedy = failed if channel.unit or (signal == "rr" and odd > 1000) else kind_of(signal).remedy
        raise AffectuneError(ingest.misfit_message(signal, odd, str(channel), remedy))
    if len(stamps) > 2:
        step = ingest.median(np.diff(stamps))
        remedy = SUMMARY_REMEDY if channel.start and step > 1 else TIME_REMEDY
        ingest.check_rate(signal, 1 / step, str(channel), remedy)
    if may_be_ohms and blocks:
        times, values = map(np.concatenate, zip(*blocks, strict=True))
        remedy = f"eda:kohm={channel.path}, or eda:uS={channel.path}"
        name = f"{channel.path.stem} {channel.name}"
        ingest.refuse_resistance(times, values, name, str(channel), remedy)
    return float(blocks[0][0][0]) + channel.delay if blocks else None
