"""Saving a stream as an ordinary recording folder, with what an exact replay needs in `events.jsonl`."""

import json
import os
import re
import struct
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.files import sync, write_all, write_atomic
from affectune.core.items import TABLE_SUFFIX, Audio, Event, Item, Samples, Tick, owned_name, split_owned
from affectune.core.kinds import BODY_SIGNALS, KINDS, kind_of
from affectune.core.labels import Labels, labels_csv
from affectune.core.text import checked_name, csv_bytes

HEADER_BYTES = 80
PCM_FULL_SCALE = 32768
FORMAT = 2
EVENTS_FILE = "events.jsonl"
SYNC_SECONDS = 2.0
ROUNDING_SECONDS = 1e-6
# A longer gap in the sound is left out of its file.
MAX_SILENCE_SECONDS = 60.0


class GrowingFile:
    """Private and unbuffered. A write that fails, as on a full disk, leaves no part of itself."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self.file = open(path, "xb+", 0, opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115

    def append(self, data: bytes, skip: int = 0) -> None:
        try:
            self.file.seek(self.size + skip)
            write_all(self.file.fileno(), data)
            self.size += skip + len(data)
        except BaseException:  # Ctrl-C too, since the closing line is still to be written.
            self.file.truncate(self.size)
            raise


class GrowingWav(GrowingFile):
    """Mono and lossless: 16-bit until a sample needs more, then float. Past 4 GB it becomes RF64.

    libsndfile writes its lengths only on closing, which a power cut never does.
    """

    def __init__(self, path: Path, rate: int, width: int = 2) -> None:
        super().__init__(path)
        self.rate = rate
        self.width = width
        self.append(self._header())

    @property
    def frames(self) -> int:
        return max(self.size - HEADER_BYTES, 0) // self.width

    def write(self, values: np.ndarray, silence: int = 0) -> None:
        """Add `silence` frames of nothing, then the values."""
        if self.width == 2:
            scaled = values * PCM_FULL_SCALE
            with np.errstate(invalid="ignore"):
                whole = scaled.astype("<i2")
            if (whole == scaled).all():
                values = whole
            else:
                self._widen()
        self.append(values.astype("<i2" if self.width == 2 else "<f4").tobytes(), silence * self.width)
        self.file.seek(0)
        self.file.write(self._header())

    def _widen(self) -> None:
        wide = GrowingWav(self.path.with_name(".wider.tmp"), self.rate, width=4)
        self.file.seek(HEADER_BYTES)
        while block := self.file.read(1 << 20):
            wide.write(np.frombuffer(block, "<i2") / np.float32(PCM_FULL_SCALE))
        self.file.close()
        wide.path.replace(self.path)
        self.file, self.size, self.width = wide.file, wide.size, wide.width

    def _header(self) -> bytes:
        data = self.frames * self.width
        riff = data + HEADER_BYTES - 8
        large = riff >= 0xFFFFFFFF
        return b"".join(
            [
                struct.pack("<4sI4s", b"RF64" if large else b"RIFF", min(riff, 0xFFFFFFFF), b"WAVE"),
                struct.pack("<4sIQQQI", b"ds64" if large else b"JUNK", 28, riff, data, self.frames, 0),
                struct.pack("<4sIHH", b"fmt ", 16, 1 if self.width == 2 else 3, 1),
                struct.pack("<IIHH", self.rate, self.rate * self.width, self.width, 8 * self.width),
                struct.pack("<4sI", b"data", 0xFFFFFFFF if large else data),
            ]
        )


def owned_file(name: str) -> str:
    """Give the file for an `owned_name`."""
    signal, person = split_owned(name)
    return f"of {checked_name(person)}.{file_name(signal)}" if person else file_name(signal)


def file_name(signal: str) -> str:
    if signal == Audio.signal:
        return "audio.wav"
    table = signal.endswith(TABLE_SUFFIX) and re.fullmatch(r"[^./\\:\0][^/\\:\0]{0,200}", signal)
    if not (table or signal in KINDS):
        raise AffectuneError(
            f"{signal!r} cannot name a signal; use {', '.join(BODY_SIGNALS)} or NAME.features"
        )
    return f"{signal}.csv"


def header_line(signal: str, columns: Sequence[str]) -> bytes:
    return csv_bytes([["time", *(columns or split_owned(signal)[:1])]])


def refuse_used(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AffectuneError(f"{folder} already exists; choose a new folder for the recording")


class SoundFile(GrowingWav):
    """One microphone's sound. Short gaps are silent in it, so that any program finds it on time."""

    def __init__(self, path: Path, rate: float) -> None:
        super().__init__(path, round(rate))
        self._exact_rate, self._end, self._left_out = rate, 0.0, 0.0
        # The time and frame at which each unbroken run of sound begins and ends.
        self._edges: list[tuple[float, int]] = []

    def place(self, chunk: Audio) -> dict[str, Any]:
        """Give the `rate`, first `frame` and `silence` of a chunk that begins a run, or else nothing."""
        if chunk.rate != self._exact_rate:
            raise AffectuneError(
                f"the audio went from {self._exact_rate:g} to {chunk.rate:g} Hz; a recording holds one rate"
            )
        if self.frames and abs(chunk.start - self._end) <= ROUNDING_SECONDS:
            return {}
        if (gap := chunk.start - self._end) > MAX_SILENCE_SECONDS:
            self._left_out += gap
        silence = max(round((chunk.start - self._left_out) * self.rate) - self.frames, 0)
        self._edges += [(self._end, self.frames), (chunk.start, self.frames + silence)]
        self._end = chunk.start
        return {"rate": chunk.rate, "frame": self.frames + silence, "silence": silence}

    def add(self, chunk: Audio, silence: int) -> None:
        self.write(chunk.values, silence)
        self._end += len(chunk.values) / chunk.rate

    def erase(self, spans: Sequence[tuple[float, float]]) -> None:
        """Overwrite the sound between each start and end with silence."""
        times, frames = np.transpose([*self._edges, (self._end, self.frames)])
        for first, stop in np.interp(spans, times, frames).round().astype(int).tolist():
            self.file.seek(HEADER_BYTES + first * self.width)
            for frame in range(first, stop, self.rate):
                write_all(self.file.fileno(), bytes(min(self.rate, stop - frame) * self.width))


class Recorder(ExitStack):
    """Each write reaches the operating system at once, and the disk within SYNC_SECONDS.

    A row depends only on which samples had come when it was released. So each event, and each `late` line
    before samples that missed their row, notes the last row (`after`) and each signal's count (`seen`).
    """

    def __init__(self, folder: str | Path) -> None:
        super().__init__()
        self.folder = Path(folder)
        refuse_used(self.folder)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.seen: dict[str, int] = {}
        self._after = self._noted = self._ticked = 0.0
        self._marked = False
        self._events = GrowingFile(self.folder / EVENTS_FILE)
        self._tables: dict[str, GrowingFile] = {}
        self._sounds: dict[str, SoundFile] = {}
        self._line({"time": 0, "kind": "recording", "format": FORMAT})
        self._closed = threading.Event()
        # An SD card can take a second to sync, which no row should wait for.
        threading.Thread(target=self._keep_syncing, name="affectune recorder", daemon=True).start()
        self.callback(self._finish)

    def write(self, item: Item, after: float = 0.0) -> None:
        """`after` is the time of the last row that was released before this item came."""
        self._after = after
        try:
            if isinstance(item, Tick):
                self._ticked = item.time
            elif isinstance(item, Event):
                self._marked |= item.kind == "marker"
                self._note(item)
            else:
                if after > self._noted and item.start <= after + ROUNDING_SECONDS:
                    self._note(Event(after, "late"))
                name = owned_name(item.signal, item.person)
                if isinstance(item, Audio):
                    self._write_audio(name, item)
                else:
                    self._write_samples(name, item)
                self.seen[name] = self.seen.get(name, 0) + len(item.values)
        except OSError as error:
            raise AffectuneError(
                f"cannot write to {self.folder} ({error.strerror}); what came before is kept. "
                "Free some space, or record elsewhere"
            ) from error

    def erase_sound(self, spans: Sequence[tuple[float, float]]) -> None:
        """Silence what was recorded between each start and end."""
        for sound in self._sounds.values():
            sound.erase(spans)

    def write_labels(self, labels: Labels) -> None:
        write_atomic(self.folder / "labels.csv", labels_csv(labels), private=True)

    def _finish(self) -> None:
        self._closed.set()
        self._after = max(self._after, self._ticked)
        with suppress(OSError):  # Without its last line, a recording replays as one that was cut off.
            self._note(Event(self._after, "end"))
        for file in self._files():
            file.file.close()
        # A sensor that would not open leaves the folder free for another try.
        if not (self.seen or self._marked):
            self._events.path.unlink(missing_ok=True)
        self._sync()

    def _write_audio(self, name: str, chunk: Audio) -> None:
        if name not in self._sounds:
            self._line({"time": chunk.start, "kind": "signal", "signal": name})
            self._sounds[name] = SoundFile(self.folder / owned_file(name), chunk.rate)
        if place := self._sounds[name].place(chunk):
            self._line({"time": chunk.start, "kind": "audio", **place, "signal": name})
        self._sounds[name].add(chunk, place.get("silence", 0))

    def _write_samples(self, name: str, chunk: Samples) -> None:
        values = chunk.values.reshape(len(chunk.times), -1)
        if name not in self._tables:
            path = self.folder / owned_file(name)
            columns = chunk.columns
            if chunk.values.ndim == 2 and not columns:
                columns = kind_of(chunk.signal).channels or tuple(map(str, range(values.shape[1])))
            self._line({"time": chunk.start, "kind": "signal", "signal": name, "columns": columns})
            self._tables[name] = GrowingFile(path)
            self._tables[name].append(header_line(name, columns))
        line = "%r" + (",%.9g" if values.dtype == np.float32 else ",%r") * values.shape[1] + "\n"
        cells = np.column_stack([chunk.times, values]).ravel().tolist()
        self._tables[name].append((line * len(values) % tuple(cells)).encode())

    def _note(self, event: Event) -> None:
        self._noted = self._after
        head = {"time": event.time, "kind": event.kind}
        self._line({**head, **event.data, **head, "after": self._after, "seen": self.seen})

    def _line(self, fields: dict[str, Any]) -> None:
        self._events.append(json.dumps(fields, default=lambda value: value.tolist()).encode() + b"\n")

    def _files(self) -> list[GrowingFile]:
        return [self._events, *self._tables.values(), *self._sounds.values()]

    def _sync(self) -> None:
        for path in [*(file.path for file in self._files()), self.folder, self.folder.parent]:
            with suppress(FileNotFoundError, PermissionError):  # Moved, or inside a folder we cannot list.
                sync(path)

    def _keep_syncing(self) -> None:
        while not self._closed.wait(SYNC_SECONDS):
            with suppress(OSError):  # The next write meets the same fault, and reports it.
                self._sync()
