"""From what the user names to the one channel that gives each signal."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from affectune.core.errors import AffectuneError, log
from affectune.core.items import TABLE_SUFFIX
from affectune.core.kinds import BODY_SIGNALS, KINDS
from affectune.core.units import clean_unit
from affectune.sources.files.channels import MARKERS, Channel, marker_channel
from affectune.sources.files.devices import export_format
from affectune.sources.files.formats import choose_channel, file_channels, started_at
from affectune.sources.files.paths import SPREADSHEETS, File, LimitError, open_zip, visible
from affectune.sources.files.roles import (
    LABELS,
    is_ours,
    lone_sound,
    role,
    split_file,
    split_start,
    start_in_name,
)
from affectune.sources.files.tables.columns import TABLE
from affectune.sources.files.tables.dates import UNIX_SECONDS
from affectune.sources.names import as_names, identify
from affectune.sources.recording.journal import DAMAGE, Journal
from affectune.sources.recording.recorder import EVENTS_FILE

# Where several files give one signal, the lowest rank holds.
NAMED, IN_LAYOUT, RECOGNISED, PRESUMED = range(4)
Offer = tuple[int, Channel]


def is_zip(path: File) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def is_optional(signal: str | None) -> bool:
    """Whether a recording goes on without this if it was merely found, and cannot be read."""
    return signal == MARKERS or (signal in KINDS and KINDS[signal].auxiliary)


def _is_export(path: File) -> bool:
    return is_zip(path) or (path.is_file() and bool(export_format(path)))


def own_files(folder: File) -> list[File]:
    """The files of a folder that make it a recording."""
    return [path for path in visible(folder) if (role(path) and path.is_file()) or _is_export(path)]


def exports_below(folder: File) -> list[File]:
    """A device's export may keep its own folder inside the recording."""
    return [
        path for inner in visible(folder) if inner.is_dir() for path in visible(inner) if _is_export(path)
    ]


def _journal(folder: File) -> Journal:
    journal = Journal()
    if (folder / EVENTS_FILE).is_file():
        with suppress(*DAMAGE):
            journal.read(folder)
    return journal


@dataclass
class Found:
    """What was found among the files that the user named."""

    rate: float | None
    time: Sequence[str] = ()
    used: dict[str, Channel] = field(default_factory=dict)
    unused: list[Channel] = field(default_factory=list)
    markers: list[Channel] = field(default_factory=list)
    # The signals that the user asked for by name.
    named: set[str] = field(default_factory=set)
    # For each channel, the source that the user gave for it.
    given: dict[Channel, str] = field(default_factory=dict)
    # A sound file that is used only because it is its folder's only one.
    presumed: File | None = None
    # Everything in the folders that were searched, and the files that were opened.
    entries: list[File] = field(default_factory=list)
    opened: set[File] = field(default_factory=set)
    labels: File | None = None
    # Unix seconds from which the ratings count, if their folder has a date.
    labels_start: float | None = None
    # The recorder's files, and the starts that they state.
    events: list[File] = field(default_factory=list)
    starts: list[float] = field(default_factory=list)

    def unread(self) -> list[File]:
        read = {*self.opened, self.labels}
        return [path for path in dict.fromkeys(self.entries) if path not in read and not is_ours(path)]

    def offers(self, spec: str | Path) -> list[Offer]:
        text, start = (str(spec), "") if Path(spec).exists() else split_start(str(spec))
        path = Path(text)
        if re.match(r"[\w.-]+(:[^=]*)?=", text) and not path.exists():
            offers = self._named(text)
        elif path.is_dir() or is_zip(path):
            offers = self._folder(path)
        elif role(path) == LABELS:
            self.labels, self.labels_start, offers = path, None, []
        else:
            offers = self._file(path, _journal(path.parent))
        offers = [(rank, started_at(channel, start)) for rank, channel in offers]
        self.given.update((channel, str(spec)) for _, channel in offers)
        return offers

    def _channels(
        self, path: File, signal: str | None, journal: Journal, among_others: bool = False
    ) -> list[Channel]:
        self.opened.add(path)
        channels = file_channels(path, self.rate, signal, journal, self.time)
        self.opened.update(file for channel in channels for file in (channel.path, *channel.files))
        return [started_at(channel, start_in_name(path, among_others)) for channel in channels]

    def _file(self, path: File, journal: Journal, among_others: bool = False) -> list[Offer]:
        signal = role(path)
        channels = self._channels(path, signal, journal, among_others)
        exact = split_start(path.stem)[0].lower() == (signal or "").lower()
        if not (
            channels
            and exact
            and signal
            and signal != MARKERS
            and (channels[0].kind == TABLE or not channels[0].name)
        ):
            return [(RECOGNISED, channel) for channel in channels]
        chosen = choose_channel(channels, signal, None)
        others = [channel for channel in channels if channel.name != chosen.name]
        others = [each if is_optional(each.signal) else replace(each, signal=None) for each in others]
        return [(IN_LAYOUT, chosen), *((RECOGNISED, channel) for channel in others)]

    def _named(self, spec: str) -> list[Offer]:
        """SIGNAL[:UNIT]=FILE[:CHANNEL]"""
        left, _, right = spec.partition("=")
        word, _, unit = left.partition(":")
        signal = word if re.fullmatch(rf"[\w.-]+\.features|audio|{MARKERS}", word) else identify(word)
        if not signal:
            raise AffectuneError(
                f"{word!r} is no signal; use audio, {', '.join(BODY_SIGNALS)}, "
                f"{LABELS}, {MARKERS} or NAME{TABLE_SUFFIX}"
            )
        path, name = split_file(right)
        if path.is_dir() or is_zip(path):
            channels = [channel for _, channel in Found(self.rate, self.time)._folder(path)]
            self.opened.add(path)
        else:
            channels = self._channels(path, signal, _journal(path.parent))
        if not channels:
            raise AffectuneError(f"{path} holds no samples; check the export")
        chosen = choose_channel(channels, signal, name)
        self.named.add(signal)
        markers = [(RECOGNISED, channel) for channel in channels if channel.signal == MARKERS]
        return [(NAMED, replace(chosen, unit=clean_unit(unit) or chosen.unit)), *markers]

    def _folder(self, folder: File) -> list[Offer]:
        """Files without a date count from the folder's own start, even beside a device that began earlier."""
        self.opened.add(folder)
        folder = folder if folder.is_dir() else open_zip(folder)
        self.entries += visible(folder)
        files, below, voice = own_files(folder), exports_below(folder), lone_sound(folder)
        if not files:
            inner = [
                path for path in visible(folder) if path.is_dir() and (own_files(path) or exports_below(path))
            ]
            if len(inner) == 1 and not (voice and below):
                return self._folder(inner[0])
            if inner and not below:
                raise AffectuneError(
                    f"{folder} is no recording, but holds {len(inner)}; name one, as in {inner[0]}"
                )
        for subfolder in dict.fromkeys(path.parent for path in below):
            self.opened.add(subfolder)
            self.entries += visible(subfolder)
        labels = None if self.labels else next((file for file in files if role(file) == LABELS), None)
        self.labels = self.labels or labels
        journal = _journal(folder)
        offers = list(self._contents([*files, *below], journal, bool(voice)))
        if voice:
            offers += [(PRESUMED, channel) for channel in self._channels(voice, None, journal, bool(offers))]
        dated = [channel for _, channel in offers if channel.start and channel.signal]
        essential = [channel for channel in dated if not is_optional(channel.signal)]
        start, local = min(((each.start, each.local) for each in essential), default=(None, False))
        if (events := folder / EVENTS_FILE).is_file():
            self.events.append(events)
            offers.append((RECOGNISED, marker_channel(events, "recording", journal.markers, None)))
            if journal.utc and UNIX_SECONDS[0] < journal.utc < UNIX_SECONDS[1]:
                start, local = journal.utc, False
                self.starts.append(journal.utc)
        if labels:
            self.labels_start = start
        return [
            (
                rank,
                channel
                if channel.start or channel.time_of_day
                else replace(channel, start=start, local=local),
            )
            for rank, channel in offers
        ]

    def _contents(self, files: list[File], journal: Journal, has_voice: bool) -> Iterator[Offer]:
        """A file that cannot be read is named and left out, unless nothing else gives a signal."""
        stems, failures, gives_signal = {file.stem.lower() for file in files}, [], False
        texts = {file.stem.lower() for file in files if file.suffix.lower() not in SPREADSHEETS}
        for file in files:
            holds, export = role(file), _is_export(file)
            # A copy such as ecg_raw.csv beside ecg.csv is one of the other files.
            if holds == LABELS or (holds in stems and file.stem.lower() != holds and not export):
                continue
            if file.suffix.lower() in SPREADSHEETS and file.stem.lower() in texts:
                continue
            try:
                if is_zip(file):
                    offers = [(max(rank, RECOGNISED), channel) for rank, channel in self._folder(file)]
                else:
                    offers = self._file(file, journal, len(files) > 1)
            except LimitError:
                raise
            except AffectuneError as error:
                failures.append((file, error))
                continue
            gives_signal |= any(each.signal and not is_optional(each.signal) for _, each in offers)
            yield from offers
        for file, failure in failures:
            if not (gives_signal or has_voice or is_optional(role(file))):
                raise failure
            log.warning("%s is left out: %s", file.name, failure)


def discover(specs: Sequence[str | Path], rate: float | None, time: Sequence[str] = ()) -> Found:
    found = Found(rate, as_names(time))
    offers = [offer for spec in specs for offer in found.offers(spec)]
    # Movement and temperature judge the sensors on the skin, so they best come from the same device.
    on_skin = {channel.kind for _, channel in offers if channel.signal in ("ppg", "eda")}
    offers.sort(key=lambda offer: (offer[0], is_optional(offer[1].signal) and offer[1].kind not in on_skin))
    ranks, taken = {}, set()
    for rank, channel in offers:
        signal = channel.signal or ""
        if (rank != NAMED or signal == MARKERS) and (channel.path, channel.name) in taken:
            continue
        if signal == MARKERS or (signal and signal not in found.used):
            taken.add((channel.path, channel.name))
            if signal == MARKERS:
                found.markers.append(channel)
            else:
                found.used[signal], ranks[signal] = channel, rank
            continue
        found.unused.append(channel)
        first = found.used.get(signal)
        if first is None or (first.path == channel.path and rank != NAMED):
            continue
        if ranks[signal] == rank and (
            rank == NAMED or (first.kind == channel.kind and not is_optional(signal))
        ):
            raise AffectuneError(
                f"{first} and {channel} both give {signal}; "
                f"use one recording at a time, or choose with {signal}=FILE"
            )
        if ranks[signal] != NAMED:
            log.info("%s comes from %s, not from %s", signal, first.path, channel.path)
    if ranks.get("audio") == PRESUMED:
        found.presumed = found.used["audio"].path
        log.info("%s is the only sound file, so it is taken for this person's voice", found.presumed)
        if start := start_in_name(found.presumed, len(found.used) > 1):
            log.info("sound starts at %s, as its name says", start)
        elif len(found.used) > 1:
            log.info("sound starts with the other signals, unless its name gives a time, as in memo@90.m4a")
    return found
