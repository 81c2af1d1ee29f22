"""Files, opened as one recording on one clock."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import Audio, Chunk, Event, Item, Samples
from affectune.core.kinds import BODY_SIGNALS, KINDS
from affectune.core.labels import Labels
from affectune.sources.files.alignment import Alignment
from affectune.sources.files.channels import Channel, first_time, samples, span_error
from affectune.sources.files.discover import Found, discover, is_optional
from affectune.sources.files.paths import LimitError, on_disk
from affectune.sources.files.roles import unread_line
from affectune.sources.files.study import RatingOptions, split_ratings
from affectune.sources.files.tables.columns import TABLE
from affectune.sources.limits import MAX_SECONDS
from affectune.sources.names import listed
from affectune.sources.recording.journal import DAMAGE
from affectune.sources.source import Source
from affectune.sources.tracks import ROUND_SECONDS, SOUNDLESS_ROUND_SECONDS, Track, rounds


def _sound(channel: Channel, offset: float) -> Iterator[Audio]:
    assert channel.sound
    try:
        for chunk in channel.sound():
            yield Audio(chunk.start + round(offset * chunk.rate) / chunk.rate, chunk.rate, chunk.values)
    except DAMAGE as error:
        raise AffectuneError(f"{channel} is damaged ({error}); save it again as WAV") from error


def _samples(channel: Channel, offset: float) -> Iterator[Samples]:
    before = -1e-9
    for times, values in samples(channel):
        if offset or channel.start is not None:  # Unix seconds are only exact to a microsecond.
            times = (times + offset).round(6)
        if not (kept := np.diff(times.clip(min=before), prepend=before) > 0).all():
            times, values = times[kept], values[kept]
        if len(times):
            before = times[-1]
            yield Samples(channel.signal or "", times, values, channel.columns)


def _begins(channel: Channel) -> float | None:
    if channel.sound:
        return channel.delay if next(_sound(channel, 0), None) else None
    return first_time(channel)


class Recording(Source):
    def __init__(self, found: Found, ratings: RatingOptions, place: Path | None) -> None:
        """`place` is where it lies, which tells whose it is in a study's sheet of ratings."""
        self._found, self._ratings, self._place = found, ratings, place
        self._failed: list[Channel] = []
        firsts = {}
        for channel in found.used.values():
            with self._excusing(channel):
                if (first := _begins(channel)) is None:
                    log.warning("%s holds no samples", channel)
                else:
                    firsts[channel] = first
        # A table's columns share their times and their rows, so none is read if one is wrong.
        spoilt = {each.path for each in self._failed if each.kind == TABLE and not is_optional(each.signal)}
        firsts = {channel: first for channel, first in firsts.items() if channel.path not in spoilt}
        # Movement and temperature only judge the other signals, so they do not move time 0.
        essential = {channel: first for channel, first in firsts.items() if not is_optional(channel.signal)}
        self._alignment = Alignment(essential or firsts, found.starts, recorded=bool(found.events))
        self.utc = self._alignment.utc
        self._offsets: dict[Channel, float] = {}
        for channel, first in firsts.items():
            with self._excusing(channel, fault_is_its_own=False):
                self._alignment.check(channel, first)
                self._offsets[channel] = self._alignment.offset(channel, first)
        order = {signal: place for place, signal in enumerate(KINDS)}
        ordered = sorted(self._offsets, key=lambda channel: order.get(channel.signal or "", len(order)))
        self.channels = {channel.signal or "": channel for channel in ordered}
        self.signals = tuple(self.channels)
        self.unused = found.unused
        self.markers = [marker for channel in found.markers if ordered for marker in self._markers(channel)]
        files = [*found.opened, *filter(None, [found.labels, ratings.sheet]), *found.events]
        self.paths = tuple(sorted({on_disk(path) for path in files if path.is_file()}))
        self._check_time_is_used()

    def _check_time_is_used(self) -> None:
        found = self._found
        tables = [
            each for each in (*found.used.values(), *found.unused, *found.markers) if each.kind == TABLE
        ]
        unused = [given for given in found.time if all(each.timed_by != given for each in tables)]
        if unused and tables and unused != [self._ratings.timed_by(found.labels, self._place)]:
            raise AffectuneError(
                f"--time {unused[0]} names no time column of {tables[0].path} or the other tables; "
                "give a column's name, and perhaps :s, :ms, :us, :ns, :min or :h"
            )

    def labels(self) -> Labels | None:
        start = None if self._ratings.sheet else self._found.labels_start
        labels = self._ratings.read(start or self.utc, self._found.labels, self._place)
        if labels is None:
            return None
        shift = start - self.utc if start and self.utc else 0.0
        # Ratings that reach the signals' first time are on their clock.
        if (origin := self._alignment.origin) and labels.end.max() > origin:
            shift = -origin
        return replace(labels, start=labels.start + shift, end=labels.end + shift)

    def unidentified(self) -> list[str]:
        """A line for each file with unread channels, and each folder with unread files."""
        unknown = (channel for channel in self.unused if not channel.signal)
        return [
            f"{path} has channels that were not identified: {listed([channel.name for channel in group])}; "
            f"name one as SIGNAL=FILE:CHANNEL, where SIGNAL is one of {', '.join(BODY_SIGNALS)}"
            + (", and if need be its times with --time COLUMN[:UNIT]" if kind == TABLE else "")
            for (path, kind), group in groupby(unknown, lambda channel: (channel.path, channel.kind))
        ] + [unread_line(list(paths)) for _, paths in groupby(self._found.unread(), lambda path: path.parent)]

    def items(self) -> Iterator[Item]:
        """Rounds of every signal's next seconds, each round closed by a Tick."""
        if self.utc is not None:
            yield Event(0.0, "start", {"utc": self.utc})
        tracks = [Track(self._chunks(channel)) for channel in self.channels.values()]
        seconds = ROUND_SECONDS if Audio.signal in self.channels else SOUNDLESS_ROUND_SECONDS
        yield from rounds(tracks, markers=self.markers, seconds=seconds)

    @contextmanager
    def _excusing(self, channel: Channel, fault_is_its_own: bool = True) -> Iterator[None]:
        """Go on without a channel that was merely found, while its source gives another signal."""
        try:
            yield
        except LimitError:
            raise
        except AffectuneError as error:
            found = self._found
            self._failed.append(channel)
            others = [
                other
                for other in found.used.values()
                if found.given[other] == found.given[channel]
                and not is_optional(other.signal)
                and not any(
                    other is each
                    or (other.path == each.path and each.kind == TABLE and not is_optional(each.signal))
                    for each in self._failed
                )
            ]
            spare = is_optional(channel.signal) or (
                others and (fault_is_its_own or channel.path == found.presumed)
            )
            if not spare or channel.signal in found.named:
                raise
            log.warning("going on without %s: %s", channel.signal, error)

    def _markers(self, channel: Channel) -> list[Event]:
        """One that comes before the signals falls in the first row, since it may open a condition."""
        times = [marker.time + channel.delay for marker in channel.markers]
        with self._excusing(channel):
            offset = self._alignment.offset(channel, min(times)) if times else 0.0
            if channel.start is None and max(times, default=0) < self._alignment.origin:
                offset = channel.delay  # They count from 0, unlike the signals.
            return [replace(each, time=max(round(each.time + offset, 6), 0.0)) for each in channel.markers]
        return []

    def _chunks(self, channel: Channel) -> Iterator[Chunk]:
        with self._excusing(channel):
            for chunk in (_sound if channel.sound else _samples)(channel, self._offsets[channel]):
                if chunk.end > MAX_SECONDS:
                    raise span_error(channel)
                yield chunk


def open_files(
    specs: Sequence[str | Path],
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
    quiet: bool = False,
    span: float | None = None,
    time: Sequence[str] = (),
) -> Recording:
    """Open recording folders, device exports, audio files and `SIGNAL[:UNIT]=FILE[:CHANNEL]` as one.

    `rate` is for tables without a time column. `scale` gives the two ends of the rating scale, and `span`
    the seconds that a rating of one moment looks back on. `time` names time columns as COLUMN[:UNIT].
    What is not read is logged, unless `quiet`.
    """
    signals, ratings = split_ratings(specs, scale, span, time)
    place = next((Path(spec) for spec in signals if Path(spec).exists()), None)
    found = discover(signals, rate, time)
    recording = Recording(found, ratings, place)
    if not recording.signals:
        # A table under an unknown name may have a fault that naming it would not mend.
        for path in [path for path in found.unread() if path.suffix.lower() == ".csv"][:1]:
            if isinstance(path, Path):
                open_files([path], rate, quiet=True, time=time)
        raise AffectuneError(
            next(iter(recording.unidentified()), "")
            or f"no samples in {', '.join(map(str, specs))}; a recording holds files such as audio.wav, "
            "ecg.csv or eda.csv, or a device's export; name any other file as SIGNAL=FILE"
        )
    for line in () if quiet else recording.unidentified():
        log.info("%s", line)
    return recording
