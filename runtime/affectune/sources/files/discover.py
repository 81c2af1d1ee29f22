"""From what the user names to the one channel that gives each signal."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from affectune.core.errors import AffectuneError, log
from affectune.core.items import TABLE_SUFFIX, owned_name
from affectune.core.kinds import FACE, KINDS, clean_unit
from affectune.core.text import name_key
from affectune.sources.files import roles
from affectune.sources.files.alignment import set_start
from affectune.sources.files.channels import MARKERS, VIDEO, Channel, marker_channel
from affectune.sources.files.devices import binary, export_format
from affectune.sources.files.paths import File, check_file, open_zip, reading, visible
from affectune.sources.files.roles import LABELS, is_zip, refuse_other_formats, role
from affectune.sources.files.tables.cells import is_unix
from affectune.sources.files.tables.columns import MARKER_KEYS, TABLE, table_channels, table_markers
from affectune.sources.files.tables.reader import Table
from affectune.sources.files.tables.workbook import WORKBOOKS
from affectune.sources.names import as_names, column_key, identify, listed
from affectune.sources.recording.journal import DAMAGE, Journal
from affectune.sources.recording.recorder import EVENTS_FILE
from affectune.sources.source import split_owner

# A channel's rank. Where several give one signal, the lowest holds.
NAMED, IN_LAYOUT, RECOGNISED, PRESUMED = range(-2, 2)


def _is_export(path: File) -> bool:
    return is_zip(path) or (path.is_file() and bool(export_format(path)))


def own_files(folder: File) -> list[File]:
    """List the files of a folder that make it a recording."""
    return [path for path in visible(folder) if (role(path) and path.is_file()) or _is_export(path)]


def exports_below(folder: File) -> list[File]:
    """List the exports in a folder's own folders, where a device may keep them."""
    return [path for inner in visible(folder) for path in visible(inner) if _is_export(path)]


def _journal(folder: File) -> Journal:
    journal = Journal()
    if (folder / EVENTS_FILE).is_file():
        with suppress(*DAMAGE):
            journal.read(folder)
    return journal


def _sound_channel(path: File, part: str = "") -> Channel:
    from affectune.sources.files.audio import creation_time, read_audio

    made = creation_time(path) if path.suffix.lower() in roles.PACKED_SOUND else None
    return Channel(path, "audio", part, "audio", partial(read_audio, path, part), made=made)


def _face_channel(path: File) -> Channel:
    from affectune.core.face import COLUMNS
    from affectune.sources.face.landmarker import Landmarker
    from affectune.sources.face.tracker import read_video
    from affectune.sources.files.audio import creation_time

    read = partial(read_video, path, Landmarker())
    return Channel(path, VIDEO, FACE, FACE, read, made=creation_time(path), columns=COLUMNS)


def _choose(channels: list[Channel], signal: str, name: str | None) -> Channel:
    """Pick the channel that is meant as `signal`, by its `name` if the user gave one."""
    path = channels[0].path
    if name and signal == channels[0].signal == "audio":
        return _sound_channel(path, name.strip())
    if signal == MARKERS and not any(channel.markers for channel in channels):
        raise AffectuneError(f"{path} holds no markers; save them as a table with the columns time,label")
    channels = [channel for channel in channels if (channel.signal == MARKERS) == (signal == MARKERS)]
    matches = [each for each in channels if each.signal == signal or (len(channels) == 1 and not each.signal)]
    if name is not None:
        matches = [channel for channel in channels if column_key(channel.name) == column_key(name)]
    several = signal.endswith((TABLE_SUFFIX, FACE)) or (signal in KINDS and bool(KINDS[signal].channels))
    if matches and bool(matches[0].columns) == several:
        return replace(matches[0], signal=signal)
    names = listed([channel.name for channel in channels]) or "markers"
    if signal == "acc":
        raise AffectuneError(f"{path} has {names}, but acc needs three axes; name its columns x, y and z")
    if several or any(channel.signal == "audio" for channel in channels):
        raise AffectuneError(f"{path} cannot give {signal}; save that as a CSV table, and name it whole")
    remedy = f"name the one to use: {signal}={path}:CHANNEL"
    raise AffectuneError(f"{path} has no channel {name or signal!r}, only {names}; {remedy}")


@dataclass
class Found:
    """What was found among the files that the user named. `rate` and `time` are the user's options."""

    rate: float | None
    time: Sequence[str] = ()
    used: dict[str, Channel] = field(default_factory=dict)
    unused: list[Channel] = field(default_factory=list)
    markers: list[Channel] = field(default_factory=list)
    # The files of folders that could not be opened, each as the channel that it would have given.
    failed: dict[Channel, AffectuneError] = field(default_factory=dict)
    # Everything in the folders that were searched, and the files and plain tables that were opened.
    entries: list[File] = field(default_factory=list)
    opened: set[File] = field(default_factory=set)
    tables: list[Table] = field(default_factory=list)
    labels: File | None = None
    # Unix seconds from which the ratings count, if their folder has a date.
    labels_start: float | None = None
    # The same two for the sources of each owner, by their `name_key`. These ratings are nobody else's.
    owned_labels: dict[str, tuple[File, float | None]] = field(default_factory=dict)
    # The start that each recorder's folder states, if it does.
    starts: list[float | None] = field(default_factory=list)

    def unread(self) -> list[File]:
        """List what lies in the folders and was not opened."""
        read = {*self.opened, self.labels, *(file for file, _ in self.owned_labels.values())}
        return [path for path in dict.fromkeys(self.entries) if path not in read and not roles.is_ours(path)]

    def offers(self, spec: str | Path) -> list[Channel]:
        """List every channel of one source: a folder, a zip, a file or SIGNAL[:UNIT]=FILE[:CHANNEL]."""
        spec, person = split_owner(spec)
        text, start = (str(spec), "") if Path(spec).exists() else roles.split_start(str(spec))
        path, channels, shared = Path(text), [], (self.labels, self.labels_start)
        self.labels = None if person else self.labels
        if re.match(r"[\w.-]+(:[^=]*)?=", text) and not path.exists():
            channels = self._named(text)
        elif path.is_dir() or is_zip(path):
            channels = self._folder(path)
        elif role(path) == LABELS:
            self.labels, self.labels_start = path, None
        elif role(path) == FACE and roles.is_sound(path):
            # Named by itself, any video gives its sound.
            channels = [*self._contents([path], Journal()), *self._channels(path, "audio", Journal())]
        else:
            channels = self._file(path, _journal(path.parent))
        if person:
            if self.labels:
                self.owned_labels.setdefault(name_key(person), (self.labels, self.labels_start))
            self.labels, self.labels_start = shared
        for channel in (*channels, *self.failed):
            if not channel.source:
                channel.source, channel.person = str(spec), person
        return set_start(channels, start)

    def _channels(self, path: File, signal: str, journal: Journal, in_company: bool = False) -> list[Channel]:
        """List one file's channels. `signal` is what it is said to hold, and `journal` is its folder's."""
        self.opened.add(path)
        if not path.is_file() or path.suffix in (".dat", ".mat"):  # A WFDB record goes by any of its names.
            headers = (path.parent / f"{name}.hea" for name in (path.name, path.stem) if name)
            path = next((header for header in headers if header.is_file()), path)
        check_file(path)
        recorded = path.stem in journal.columns and path.suffix in (".csv", ".wav")
        if signal == FACE and not roles.holds_face_measures(path):
            channels = [_face_channel(path)]
        elif signal == "audio" or roles.is_sound(path):
            channels = [_sound_channel(path)]
            if recorded and journal.leaves_out_gaps():
                channels[0].read = partial(journal.audio, path)
        elif export := export_format(path):
            with reading(path, export.name):
                channels = export.reader(path, export.name)
        elif path.suffix.lower() == ".npy" and signal.endswith(TABLE_SUFFIX):
            channels = [binary.vectors(path, signal, self.rate)]
        else:
            refuse_other_formats(path)
            marks = signal == MARKERS or path.name.endswith("_events.tsv")
            self.tables.append(table := Table(path, MARKER_KEYS if marks else (), None, recorded, self.time))
            channels = [table_markers(table)] if marks else table_channels(table, self.rate, signal)
        self.opened.update(file for channel in channels for file in (channel.path, *channel.files))
        return set_start(channels, roles.start_in_name(path, in_company))

    def _file(self, path: File, journal: Journal, in_company: bool = False) -> list[Channel]:
        """List a file's channels. One with exactly a signal's name, such as `eda.csv`, gives that alone."""
        signal = role(path) or ""
        channels = self._channels(path, signal, journal, in_company)
        exact = roles.split_start(path.stem)[0].lower() == signal.lower() != MARKERS
        if not (channels and exact and (channels[0].kind == TABLE or not channels[0].name)):
            return channels
        chosen = replace(_choose(channels, signal, None), rank=IN_LAYOUT)
        others = [channel for channel in channels if channel.name != chosen.name]
        return [chosen, *(each if each.optional else replace(each, signal=None) for each in others)]

    def _named(self, spec: str) -> list[Channel]:
        left, _, right = spec.partition("=")
        word, _, unit = left.partition(":")
        signal = word if re.fullmatch(rf"[\w.-]+\.features|audio|{FACE}|{MARKERS}", word) else identify(word)
        if not signal:
            signals = ", ".join([*KINDS, LABELS, MARKERS])
            raise AffectuneError(f"{word!r} is no signal; use {signals} or NAME{TABLE_SUFFIX}")
        path, name = roles.split_file(right)
        inside = Found(self.rate, self.time, tables=self.tables)
        if path.is_dir() or is_zip(path):
            channels = inside._folder(path)
            self.opened.add(path)
        else:
            channels = self._channels(path, signal, _journal(path.parent))
        if not channels:
            empty = AffectuneError(f"{path} holds no samples; check the export")
            raise next(iter(inside.failed.values()), empty)
        chosen = _choose(channels, signal, name)
        chosen.rank, chosen.unit = NAMED, clean_unit(unit) or chosen.unit
        return [chosen, *(channel for channel in channels if channel.signal == MARKERS)]

    def _folder(self, folder: File) -> list[Channel]:
        """List a folder's channels. Those without a date count from the folder's own start."""
        self.opened.add(folder)
        folder = folder if folder.is_dir() else open_zip(folder)
        self.entries += visible(folder)
        files, below, voice = own_files(folder), exports_below(folder), roles.lone_sound(folder)
        inner = [] if files else [path for path in visible(folder) if own_files(path) or exports_below(path)]
        if len(inner) == 1 and not (voice and below):
            return self._folder(inner[0])
        if inner and not below:
            raise AffectuneError(f"{folder} holds {len(inner)} recordings; name one, as in {inner[0]}")
        for subfolder in dict.fromkeys(path.parent for path in below):
            self.opened.add(subfolder)
            self.entries += visible(subfolder)
        labels = None if self.labels else next((file for file in files if role(file) == LABELS), None)
        channels = self._contents([*files, *below], journal := _journal(folder))
        if voice:
            (sound,) = self._channels(voice, "", journal, bool(channels))
            channels.append(replace(sound, rank=PRESUMED))
        dated = [channel for channel in channels if channel.start and channel.signal and not channel.optional]
        start, local = min(((channel.start, channel.local) for channel in dated), default=(None, False))
        if (events := folder / EVENTS_FILE).is_file():
            self.opened.add(events)
            channels.append(marker_channel(events, "recording", journal.markers, None, False))
            self.starts.append(journal.utc if is_unix(journal.utc or 0) else None)
            start, local = (self.starts[-1], False) if self.starts[-1] else (start, local)
        if labels:
            self.labels, self.labels_start = labels, start
        for channel in channels:
            if not (channel.start or channel.time_of_day):
                channel.start, channel.local = start, local
        return channels

    def _contents(self, files: list[File], journal: Journal) -> list[Channel]:
        stems, channels = {file.stem.lower() for file in files}, []
        texts = {file.stem.lower() for file in files if file.suffix.lower() not in WORKBOOKS}
        for file in files:
            holds, stem = role(file), file.stem.lower()
            # Beside ecg.csv, ecg_raw.csv and ecg.xlsx are copies.
            renamed = holds in stems and stem != holds and not _is_export(file)
            if holds == LABELS or renamed or (file.suffix.lower() in WORKBOOKS and stem in texts):
                continue
            try:
                if is_zip(file):
                    inside = self._folder(file)
                    channels += [replace(each, rank=max(each.rank, RECOGNISED)) for each in inside]
                else:
                    channels += self._file(file, journal, len(files) > 1)
            except AffectuneError as error:
                self.failed[Channel(file, "", "", holds)] = error
        return channels


def _check_second(first: Channel, second: Channel) -> None:
    """Refuse two equal claims to one signal, and say which holds where the user has not chosen."""
    signal, alike = first.signal, first.kind == second.kind and not first.optional
    if first.rank == second.rank and (first.rank == NAMED or alike):
        remedy = f"use one recording at a time, choose with {signal}=FILE, or add ,person=NAME"
        raise AffectuneError(f"{first} and {second} both give {signal}; {remedy}")
    if first.rank != NAMED:
        log.info("%s comes from %s, not from %s", signal, first.path, second.path)


def discover(specs: Sequence[str | Path], rate: float | None, time: Sequence[str] = ()) -> Found:
    """Find each signal's one channel among these sources. `rate` and `time` are as --rate and --time."""
    found, taken = Found(rate, as_names(time)), set()
    channels = [channel for spec in specs for channel in found.offers(spec)]
    # Movement and temperature judge the sensors on the skin, so they best come from the same device.
    on_skin = {channel.kind for channel in channels if channel.signal in ("ppg", "eda")}
    for channel in sorted(channels, key=lambda each: (each.rank, each.optional and each.kind not in on_skin)):
        signal, named = channel.signal or "", channel.rank == NAMED
        key = signal and owned_name(signal, channel.person)
        if (channel.path, channel.name) in taken and (signal == MARKERS or not named):
            continue
        if signal == MARKERS:
            found.markers.append(channel)
        elif signal and key not in found.used:
            found.used[key] = channel
        else:
            found.unused.append(channel)
            if signal and (named or found.used[key].path != channel.path):
                _check_second(found.used[key], channel)
            continue
        taken.add((channel.path, channel.name))
    if (voice := found.used.get("audio")) and voice.rank == PRESUMED:
        log.info("%s is the only sound file, so it is taken for this person's voice", voice.path)
        if len(found.used) > 1:
            start = roles.start_in_name(voice.path, True) or 0
            log.info("sound starts at %s; its name may give that time, as in memo@90.m4a", start)
    return found
