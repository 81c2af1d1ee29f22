"""Playing a recorder's folder so that each row sees exactly the samples that it saw live."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import TABLE_SUFFIX, Audio, Chunk, Event, Item, Samples, split_owned
from affectune.core.kinds import BODY_SIGNALS
from affectune.core.labels import Labels
from affectune.sources.files.paths import visible
from affectune.sources.files.roles import LABELS, SOUND_SUFFIXES, is_ours, role, unread_line
from affectune.sources.files.study import RatingOptions
from affectune.sources.playback import Track, rounds
from affectune.sources.recording.journal import DAMAGE, LONGEST_SECONDS, Journal, read_events
from affectune.sources.recording.recorder import EVENTS_FILE, FORMAT, header_line, owned_file
from affectune.sources.source import Source, owned

BLOCK_BYTES = 1 << 16
SIGNAL_FILE = re.compile(
    rf"(audio|face)(@.*)?({'|'.join(map(re.escape, SOUND_SUFFIXES))})"
    rf"|({'|'.join(BODY_SIGNALS)}|markers|[^.].*\{TABLE_SUFFIX})\.(csv|tsv|txt|npy)",
    re.IGNORECASE,
)


def open_replay(folder: Path, ratings: RatingOptions) -> "Replay | None":
    """None for anything but a folder whose signal files are still those that the recorder wrote."""
    try:
        first = next(read_events(folder))
        if first["kind"] != "recording":
            return None
    except (AffectuneError, OSError, StopIteration, *DAMAGE):
        return None
    if first.get("format") not in range(1, FORMAT + 1):
        raise AffectuneError(f"{folder} is a recording of format {first.get('format')}; update affectune")
    try:
        replay = Replay(folder, ratings)
    except DAMAGE as error:
        raise _damaged(folder, error) from error
    if not replay.is_untouched():
        log.warning("%s was changed after it was recorded: reading it as plain files", folder)
        return None
    if replay.unread:
        log.info("%s", unread_line(replay.unread))
    return replay


def _damaged(folder: Path, error: Exception) -> AffectuneError:
    return AffectuneError(
        f"the recording {folder} is damaged ({error}); move its {EVENTS_FILE} away to read it as plain files"
    )


class Replay(Source):
    def __init__(self, folder: Path, ratings: RatingOptions) -> None:
        self.folder, self._ratings, self._journal = folder, ratings, Journal()
        self._journal.read(folder)
        self._files = {signal: folder / owned_file(signal) for signal in self._journal.columns}
        self.paths = tuple(path for path in folder.iterdir() if path.is_file())
        self._labels = next((path for path in sorted(self.paths) if role(path) == LABELS), None)
        read = {*self._files.values(), self._labels}
        self.unread = [path for path in visible(folder) if path not in read and not is_ours(path)]
        # A recorder that was killed may have announced a file and not begun it.
        self.signals = tuple(
            signal for signal, path in self._files.items() if path in self.paths and path.stat().st_size
        )

    def is_untouched(self) -> bool:
        if any(SIGNAL_FILE.fullmatch(path.name) for path in self.unread):
            return False
        for signal in (name for name in self.signals if split_owned(name)[0] != Audio.signal):
            header = header_line(signal, self._journal.columns[signal])
            with self._files[signal].open("rb") as file:
                if file.read(len(header)) != header:
                    return False
        return True

    def labels(self, person: str = "") -> Labels | None:
        return self._ratings.read(self._journal.utc, self._labels, self.folder, person)

    def items(self) -> Iterator[Item]:
        try:
            yield from self._items()
        except DAMAGE as error:
            raise _damaged(self.folder, error) from error

    def _items(self) -> Iterator[Item]:
        tracks = {name: Track(self._chunks(name)) for name in self.signals}
        reached = 0.0
        for fields in read_events(self.folder):
            if "seen" not in fields:
                continue
            time, kind, after, seen = (fields.pop(key) for key in ("time", "kind", "after", "seen"))
            if kind == "end" and not after:
                break
            for signal, track in tracks.items():
                track.limit = seen.get(signal, 0)
            yield from rounds(tracks.values(), reached, after)
            reached = max(reached, after)
            for track in tracks.values():
                yield from track.take(math.inf)
            if kind == "end":
                return
            if kind != "late":
                yield Event(time, kind, fields)
        # The recording was cut off, or no rows were made while it was written: play all that is left.
        for track in tracks.values():
            track.limit = math.inf
        yield from rounds(tracks.values(), reached)

    def _chunks(self, name: str) -> Iterator[Chunk]:
        signal, person = split_owned(name)
        chunks = self._journal.audio(self._files[name], name) if signal == Audio.signal else self._table(name)
        return (owned(chunk, person) for chunk in chunks)

    def _table(self, signal: str) -> Iterator[Samples]:
        columns, last = self._journal.columns[signal], -math.inf
        with self._files[signal].open("rb") as file:
            file.seek(len(header_line(signal, columns)))
            while lines := [line for line in file.readlines(BLOCK_BYTES) if line.endswith(b"\n")]:
                table = np.loadtxt(lines, delimiter=",", ndmin=2).reshape(-1, 1 + (len(columns) or 1))
                times = table[:, 0]
                if not ((np.diff(times, prepend=last) > 0).all() and times[-1] < LONGEST_SECONDS):
                    raise ValueError(f"the times of {signal} do not rise")
                last = times[-1]
                values = table[:, 1:] if columns else table[:, 1]
                yield Samples(split_owned(signal)[0], times, values, columns)
