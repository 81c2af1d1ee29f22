"""Files, opened as one recording on one clock."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from affectune.core.errors import AffectuneError, log
from affectune.core.items import Audio, Chunk, Event, Item, Samples, owned_name
from affectune.core.kinds import BODY_SIGNALS, FACE, KINDS
from affectune.core.labels import Labels
from affectune.core.text import name_key
from affectune.sources.files.alignment import Alignment
from affectune.sources.files.channels import VIDEO, Channel, first_time, samples, span_error
from affectune.sources.files.discover import NAMED, PRESUMED, Found, discover
from affectune.sources.files.paths import LimitError, on_disk
from affectune.sources.files.roles import unread_line
from affectune.sources.files.study import RatingOptions, split_ratings
from affectune.sources.files.tables.columns import TABLE
from affectune.sources.ingest import Ingest
from affectune.sources.limits import MAX_SECONDS
from affectune.sources.names import listed
from affectune.sources.playback import ROUND_SECONDS, SOUNDLESS_ROUND_SECONDS, Track, rounds
from affectune.sources.recording.journal import DAMAGE
from affectune.sources.source import Source, owned


def _sound(channel: Channel, offset: float) -> Iterator[Audio]:
    try:
        for chunk in channel.read():
            yield Audio(chunk.start + round(offset * chunk.rate) / chunk.rate, chunk.rate, chunk.values)
    except DAMAGE as error:
        raise AffectuneError(f"{channel} is damaged ({error}); save it again as WAV") from error


def _samples(channel: Channel, offset: float) -> Iterator[Samples]:
    # Its unit was judged before it was opened, by a longer look.
    ingest = Ingest(str(channel), judged=[channel.signal or ""])
    for times, values in samples(channel):
        if offset or channel.start is not None:  # Unix seconds are only exact to a microsecond.
            times = (times + offset).round(6)
        if chunk := ingest.samples(channel.signal or "", times, values, channel.columns):
            yield chunk


def _begins(channel: Channel) -> float | None:
    if channel.signal == Audio.signal:
        return channel.delay if next(_sound(channel, 0), None) else None
    if channel.kind == VIDEO:  # A photograph is refused at its second look.
        return channel.delay if list(islice(channel.read(), 2)) else None
    return first_time(channel)


class Recording(Source):
    """The signals, markers and ratings of some files.

    found: the files' channels.
    ratings: what the user says of the ratings.
    place: where it lies, which tells whose it is in a study's sheet of ratings.
    """

    def __init__(self, found: Found, ratings: RatingOptions, place: Path | None) -> None:
        self._found, self._ratings, self._place, self.unused = found, ratings, place, found.unused
        # Each channel in use, and its first time on its own clock.
        self._firsts: dict[Channel, float] = {}
        self._check_channels()
        # Movement and temperature only judge the other signals, so they do not move time 0.
        essential = {channel: first for channel, first in self._firsts.items() if not channel.optional}
        self._alignment = Alignment(essential or self._firsts, found.starts)
        self.utc = self._alignment.utc
        for channel, first in [*self._firsts.items()]:
            try:
                self._alignment.check(channel, first)
            except AffectuneError as error:
                if not (channel.optional or channel.rank == PRESUMED):
                    raise
                self._leave_out(channel, error)
        channels = {owned_name(channel.signal or "", channel.person): channel for channel in self._firsts}
        self.channels = {name: channels[name] for name in (*KINDS, *channels) if name in channels}
        self.signals = tuple(self.channels)
        self.markers = [marker for channel in found.markers if channels for marker in self._markers(channel)]
        files = [*found.opened, *filter(None, [found.labels, ratings.sheet])]
        files += [file for file, _ in found.owned_labels.values()]
        self.paths = tuple(sorted({on_disk(path) for path in files if path.is_file()}))

    def _check_channels(self) -> None:
        failed = self._found.failed
        for channel in self._found.used.values():
            try:
                if (first := _begins(channel)) is None:
                    log.warning("%s holds no samples", channel)
                else:
                    self._firsts[channel] = first
            except AffectuneError as error:
                failed[channel] = error
        # A table's columns share their times and their rows, so none is read if one is wrong.
        spoilt = {channel.path for channel in failed if channel.kind == TABLE and not channel.optional}
        self._firsts = {each: first for each, first in self._firsts.items() if each.path not in spoilt}
        for channel, failure in failed.items():
            self._leave_out(channel, failure)

    def _leave_out(self, channel: Channel, error: AffectuneError) -> None:
        """Go on without a channel that was merely found, as long as its source gives another signal."""
        self._firsts.pop(channel, None)
        others = any(other.source == channel.source and not other.optional for other in self._firsts)
        if channel.rank == NAMED or isinstance(error, LimitError) or not (others or channel.optional):
            raise error
        log.warning("going on without %s: %s", channel.signal or channel.path.name, error)

    def labels(self, person: str = "") -> Labels | None:
        owned, shared = self._found.owned_labels, (self._found.labels, self._found.labels_start)
        owners = {name_key(channel.person) for channel in self._firsts if channel.person}
        if owned and not person and len(owners) > 1:
            log.warning("several people are in this recording, so their own ratings are left out")
        file, start = owned.get(name_key(person) or (min(owners) if len(owners) == 1 else ""), shared)
        start = None if self._ratings.sheet else start
        if (labels := self._ratings.read(start or self.utc, file, self._place, person)) is None:
            return None
        shift = start - self.utc if start and self.utc else 0.0
        # Ratings that reach the signals' first time are on their clock.
        if (origin := self._alignment.origin) and labels.end.max() > origin:
            shift = -origin
        return replace(labels, start=labels.start + shift, end=labels.end + shift)

    def unidentified(self) -> list[str]:
        """Give a line for each file with unread channels, and each folder with unread files."""
        lines, unknown = [], (channel for channel in self.unused if not channel.signal)
        for (path, kind), group in groupby(unknown, lambda channel: (channel.path, channel.kind)):
            lines.append(
                f"{path} has channels that were not identified: {listed([each.name for each in group])}; "
                f"name one as SIGNAL=FILE:CHANNEL, where SIGNAL is one of {', '.join(BODY_SIGNALS)}"
                + (", and if need be its times with --time COLUMN[:UNIT]" if kind == TABLE else "")
            )
        folders = groupby(self._found.unread(), lambda path: path.parent)
        return lines + [unread_line(list(paths)) for _, paths in folders]

    def items(self) -> Iterator[Item]:
        """Yield rounds of every signal's next seconds, each round closed by a Tick."""
        if self.utc is not None:
            yield Event(0.0, "start", {"utc": self.utc})
        tracks = [Track(self._chunks(each)) for each in self.channels.values() if each in self._firsts]
        heavy = any(name.endswith((Audio.signal, FACE)) for name in self.signals)
        seconds = ROUND_SECONDS if heavy else SOUNDLESS_ROUND_SECONDS
        yield from rounds(tracks, markers=self.markers, seconds=seconds)

    def _markers(self, channel: Channel) -> list[Event]:
        """Place markers on the clock. One before the signals falls at 0, since it may open a condition."""
        times = [marker.time + channel.delay for marker in channel.markers]
        try:
            offset = self._alignment.offset(channel, min(times)) if times else 0.0
        except AffectuneError as error:
            self._leave_out(channel, error)
            return []
        if channel.start is None and max(times, default=0) < self._alignment.origin:
            offset = channel.delay  # They count from 0, unlike the signals.
        return [replace(each, time=max(round(each.time + offset, 6), 0.0)) for each in channel.markers]

    def _chunks(self, channel: Channel) -> Iterator[Chunk]:
        offset = self._alignment.offset(channel, self._firsts[channel])
        try:
            for chunk in (_sound if channel.signal == Audio.signal else _samples)(channel, offset):
                if chunk.end > MAX_SECONDS:
                    raise span_error(channel)
                yield owned(chunk, channel.person)
        except AffectuneError as error:
            self._leave_out(channel, error)


def open_files(
    specs: Sequence[str | Path],
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
    quiet: bool = False,
    span: float | None = None,
    time: Sequence[str] = (),
) -> Recording:
    """Open files as one recording.

    specs: folders, zips, exports, sound files, tables, `SIGNAL[:UNIT]=FILE[:CHANNEL]` and `labels=FILE`.
    rate: samples a second, for tables without a time column.
    scale: the two ends of the rating scale.
    quiet: do not log what was not read.
    span: the seconds that a rating of one moment looks back on.
    time: a time column as COLUMN[:UNIT], or a list of them.
    """
    signals, ratings = split_ratings(specs, scale, span, time)
    place = next((Path(spec) for spec in signals if Path(spec).exists()), None)
    found = discover(signals, rate, time)
    unused = set(ratings.time) - {table.named_time for table in found.tables}
    if unused and found.tables and (unused := unused - {ratings.named_time(found.labels, place)}):
        remedy = "give a column's name, and perhaps :s, :ms, :us, :ns, :min or :h"
        raise AffectuneError(f"--time {min(unused)} names no time column of these tables; {remedy}")
    recording = Recording(found, ratings, place)
    lines = recording.unidentified()
    if not recording.signals:
        # A table under an unknown name may have a fault that naming it would not mend.
        for path in [path for path in found.unread() if isinstance(path, Path) and path.suffix == ".csv"][:1]:
            open_files([path], rate, quiet=True, time=time)
        usual = "a recording holds files such as audio.wav, ecg.csv or eda.csv, or a device's export"
        empty = f"no samples in {', '.join(map(str, specs))}; {usual}; name any other file as SIGNAL=FILE"
        raise AffectuneError(lines[0] if lines else empty)
    for line in () if quiet else lines:
        log.info("%s", line)
    return recording
