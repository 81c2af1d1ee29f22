"""One channel of a file, and how it becomes samples in our units on a rising clock."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import Audio, Event
from affectune.core.kinds import KINDS, kind_of
from affectune.sources.files.paths import File
from affectune.sources.files.tables.dates import DAY_SECONDS, UNIX_SECONDS
from affectune.sources.limits import MAX_BLANK_LINES, MAX_BODY_RATE, MAX_MARKERS, MAX_SECONDS
from affectune.sources.names import OTHER_QUANTITY, find_axes, identify
from affectune.sources.stamps import Block, mend_stamps
from affectune.sources.validator import (
    LARGEST,
    RESISTANCE_LEVEL,
    check_rate,
    conversion,
    median,
    misfit,
    misfit_message,
    possible,
    refuse_resistance,
)

# How many of a channel's first blocks, and of its first seconds, are looked at before it is used.
FIRST_BLOCKS, FIRST_SECONDS = 50, 600
ENOUGH_STAMPS = 20
TIME_REMEDY = "check --rate, or state the unit of its times, as `time (ms)` or with --time COLUMN:ms"
# What a channel of markers has in place of a signal.
MARKERS = "markers"
BLOCK_SAMPLES = 1 << 16

# Blocks of times and values. Beat intervals may come without times.
Reading = Iterator[tuple[np.ndarray | None, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Channel:
    path: File
    # The file format, for people to read.
    kind: str
    name: str
    # None while unidentified.
    signal: str | None
    # Seconds after `start`, and values in `unit`. Sound and markers are not read this way.
    read: Callable[[], Reading] = lambda: iter(())
    unit: str = ""
    # Unix seconds, if the file has a date.
    start: float | None = None
    # The date had no time zone, so this computer's was used.
    local: bool = False
    # When a container says that it was made, which may be its start, its end or the day it was edited.
    made: float | None = None
    # Seconds to add to its times, where the user or the file says when it began.
    delay: float = 0.0
    # Its times are those of a wall clock, without a date.
    time_of_day: bool = False
    # Its times come from a rate, so they need no mending.
    steady: bool = False
    # The --time that names its column of times.
    timed_by: str = ""
    columns: tuple[str, ...] = ()
    sound: Callable[[], Iterator[Audio]] | None = None
    markers: tuple[Event, ...] = ()
    # Files that are read besides `path`.
    files: tuple[File, ...] = ()

    def __str__(self) -> str:
        return f"{self.path}:{self.name}" if self.name else str(self.path)

    def __post_init__(self) -> None:
        if self.start is not None and not -DAY_SECONDS < self.start < UNIX_SECONDS[1]:
            raise AffectuneError(f"{self.path} has a date that is no recording's; correct it")


def marker_channel(
    path: File,
    kind: str,
    marks: Iterable[tuple[float, str, float | None]],
    start: float | None,
    local: bool = False,
) -> Channel:
    """`marks` are each marker's seconds after `start`, its label, and its duration if it has one."""
    markers = tuple(
        Event(
            float(time),
            "marker",
            {"label": unicodedata.normalize("NFC", label)}
            | ({"duration": seconds} if seconds and 0 < seconds < UNIX_SECONDS[1] else {}),
        )
        for time, label, seconds in islice(marks, MAX_MARKERS + 1)
        if abs(time) < UNIX_SECONDS[1]
    )
    if len(markers) > MAX_MARKERS:
        raise AffectuneError(f"{path} is over the limit of {MAX_MARKERS:,} markers; leave some out")
    return Channel(path, kind, MARKERS, MARKERS, start=start, local=local, markers=markers)


def in_blocks(values: np.ndarray) -> Iterator[np.ndarray]:
    step = max(BLOCK_SAMPLES // max(values[:1].size, 1), 1)
    return (values[first : first + step] for first in range(0, len(values), step))


def read_arrays(times: np.ndarray, values: np.ndarray) -> Reading:
    return zip(in_blocks(times), in_blocks(values), strict=True)


def join_axes(channels: Sequence[Channel], names: Sequence[str] | None = None) -> list[Channel]:
    """The channels, with an accelerometer's three as one. They are known by `names`, or by their own."""
    axes = find_axes(names or [channel.name for channel in channels])
    rest = [
        replace(channel, signal=None) if channel.signal == "acc" else channel
        for at, channel in enumerate(channels)
        if at not in axes
    ]
    if not axes:
        return rest
    x, y, z = (channels[at] for at in axes)
    name, read = f"{x.name}+{y.name}+{z.name}", partial(_read_axes, x, y, z)
    files = (*x.files, y.path, z.path)
    return [*rest, replace(x, name=name, signal="acc", read=read, columns=KINDS["acc"].channels, files=files)]


def _read_axes(first: Channel, *others: Channel) -> Reading:
    """The other axes are taken at the first one's times, since each may have its own file and blocks."""
    readers = [other.read() for other in others]
    held = [np.empty((2, 0)) for _ in others]
    for times, values in first.read():
        assert times is not None
        columns = [values]
        for at, (other, reader) in enumerate(zip(others, readers, strict=True)):
            while not (held[at][0, -1:] >= times[-1]).any() and (block := next(reader, None)):
                assert block[0] is not None
                shift = (other.start or 0) - (first.start or 0)
                held[at] = np.hstack([held[at], [block[0] + shift, block[1]]])
            stamps, known = held[at]
            columns.append(np.interp(times, stamps, known, np.nan, np.nan) if len(stamps) else times * np.nan)
            held[at] = held[at][:, max(np.searchsorted(stamps, times[-1]) - 1, 0) :]
        yield times, np.column_stack(columns)


def at_rate(parts: Iterable[np.ndarray], rate: float) -> Iterator[Block]:
    if not 1e-3 <= rate <= MAX_BODY_RATE:
        raise AffectuneError(f"a rate of {rate:g} Hz is outside the limits, 0.001 to {MAX_BODY_RATE:,} Hz")
    done = 0
    for values in parts:
        yield np.arange(done, done + len(values)) / rate, values
        done += len(values)


def _unit_remedy(channel: Channel) -> str:
    return f"convert it as the maker says, or state the true unit: {channel.signal}:UNIT={channel.path}"


def _stamped(channel: Channel) -> Iterator[Block]:
    signal, elapsed, untimed = channel.signal or "", 0.0, 0
    kind = kind_of(signal)
    if (
        kind.unit
        and not channel.unit
        and OTHER_QUANTITY.search(channel.name)
        and identify(channel.name) != signal
    ):
        raise AffectuneError(
            f"{channel} names another quantity, and {signal} needs {kind.unit}; {_unit_remedy(channel)}"
        )
    convert = conversion(signal, channel.unit, str(channel), _unit_remedy(channel))
    for times, raw in channel.read():
        values = convert(np.where(np.abs(raw) < LARGEST, raw, np.nan).astype(float, copy=False))
        if signal in ("hr", "rr"):  # Straps send zero when they have lost the pulse.
            values[values <= 0] = np.nan
        if times is None:
            times = elapsed + np.nancumsum(values) / 1000
            elapsed = times[-1]
        if not (stamped := np.isfinite(times)).all():
            times, values = times[stamped], values[stamped]
            if (untimed := untimed + len(stamped) - len(times)) > MAX_BLANK_LINES:
                raise AffectuneError(
                    f"{channel} has over {MAX_BLANK_LINES:,} rows without a time; remove them"
                )
        if len(times):
            if np.abs(times).max() > LARGEST:
                raise span_error(channel)
            yield times, values


def span_error(channel: Channel) -> AffectuneError:
    return AffectuneError(
        f"{channel} runs past the limit of {MAX_SECONDS // 86_400} days; "
        "correct its times, state their unit with --time COLUMN:ms, or split it"
    )


def _mended(channel: Channel) -> Iterator[Block]:
    intervals = channel.signal == "rr"
    if channel.steady and not intervals and channel.signal in KINDS:
        return _stamped(channel)
    return mend_stamps(_stamped(channel), str(channel), intervals)


def samples(channel: Channel) -> Iterator[Block]:
    """The channel in our units, with strictly rising times. No block is empty."""
    for times, values in _mended(channel):
        if values.ndim == 1:
            there = ~np.isnan(values)
            # A slow signal in a fast table has a value in only some rows. That is no loss.
            if 2 * np.count_nonzero(there[1:] & there[:-1]) + 1 < np.count_nonzero(there):
                times, values = times[there], values[there]
        yield times, possible(channel.signal or "", values)


def first_time(channel: Channel) -> float | None:
    """When the channel's samples begin, None if it has none. Refuses a unit or rate that cannot be true."""
    signal, first, odd, sound = channel.signal or "", np.empty(0), 0.0, False
    start = None
    # Sensors often give nonsense until they are on the skin, so one sound block among the first will do.
    for times, values in islice(_mended(channel), FIRST_BLOCKS):
        start = float(times[0]) if start is None else start
        if len(first) < ENOUGH_STAMPS:
            first = np.concatenate([first, times if values.ndim > 1 else times[~np.isnan(values)]])
        # In a stated unit, a level wholly below zero is an amplifier's offset, which the extractor reports.
        if (
            not sound
            and not (channel.unit and (values < 0).all())
            and not np.isnan(typical := misfit(signal, values))
        ):
            odd, sound = typical, not typical
        if sound and len(first) >= ENOUGH_STAMPS:
            break
    if odd:
        # The usual remedy is for numbers in another unit, and no unit makes beat intervals too long.
        failed = channel.unit or (signal == "rr" and odd > 1000)
        remedy = f"the sensor may have failed, or the unit is wrong: {signal}:UNIT={channel.path}"
        raise AffectuneError(
            misfit_message(signal, odd, str(channel), remedy if failed else kind_of(signal).remedy)
        )
    if len(first) > 2:
        summary = "these are summaries, so export the raw signal"
        dated = channel.start is not None and not channel.steady
        check_rate(
            signal,
            1 / median(np.diff(first)),
            str(channel),
            summary if dated and median(np.diff(first)) > 1 else TIME_REMEDY,
        )
    if signal == "eda" and not channel.unit:
        _refuse_resistance(channel)
    return None if start is None else start + channel.delay


def _refuse_resistance(channel: Channel) -> None:
    blocks: list[Block] = []
    for times, values in islice(_mended(channel), FIRST_BLOCKS):
        blocks.append((times, values))
        if times[-1] - blocks[0][0][0] > FIRST_SECONDS or (values < RESISTANCE_LEVEL).all():
            break
    if blocks:
        times, values = map(np.concatenate, zip(*blocks, strict=True))
        remedy = f"eda:kohm={channel.path}, or eda:uS={channel.path}"
        refuse_resistance(times, values, f"{channel.path.stem} {channel.name}", str(channel), remedy)
