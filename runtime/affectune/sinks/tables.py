"""Rows as CSV or JSON lines, in a file or on standard output."""

import json
import os
import stat
import sys
import time
from collections.abc import Sequence
from datetime import datetime, timezone
from functools import lru_cache
from pathlib import Path
from typing import Any

from affectune.errors import AffectuneError
from affectune.files import refuse_overwrite
from affectune.signals import AXES, Estimate

DECIMALS = 5
# The most that a power cut takes from a file.
SYNC_SECONDS = 5.0


def number_names(encoders: Sequence[str]) -> list[str]:
    own = [f"{encoder}_{axis}" for encoder in encoders for axis in AXES]
    return [*AXES, "valence_sd", "arousal_sd", *own]


def numbers(row: Estimate, encoders: Sequence[str]) -> list[float | None]:
    values = [row.valence, row.arousal, row.valence_sd, row.arousal_sd]
    for encoder in encoders:
        values += row.encoders.get(encoder, (None, None))
    return values


def as_record(row: Estimate) -> dict[str, Any]:
    """A row as JSON holds it."""
    return {
        "time": float(row.time),
        **dict(zip(number_names(()), map(_rounded, numbers(row, ())), strict=True)),
        "encoders": {
            name: {"valence": _rounded(valence), "arousal": _rounded(arousal)}
            for name, (valence, arousal) in row.encoders.items()
        },
        "signals": {name: _rounded(quality) for name, quality in row.signals.items()},
        "utc": _iso(row.utc) or None,
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), DECIMALS)


def _iso(utc: float | None) -> str:
    if utc is None:
        return ""
    return datetime.fromtimestamp(round(utc, 3), timezone.utc).isoformat(timespec="milliseconds")[:-6] + "Z"


@lru_cache(maxsize=256)
def _cell(text: str) -> str:
    """Text that no spreadsheet takes for a formula or splits."""
    if text.lstrip().startswith(("=", "+", "-", "@")):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"\t\r\n') else text


class CsvFormat:
    def __init__(self, encoders: Sequence[str]) -> None:
        self._encoders = encoders
        self.header = ",".join(map(_cell, ["time", *number_names(encoders), "signals", "utc"])) + "\n"

    def line(self, row: Estimate) -> str:
        cells = ",".join(["" if value is None else f"{value:.5f}" for value in numbers(row, self._encoders)])
        return f"{row.time:.1f},{cells},{_cell('+'.join(row.signals))},{_iso(row.utc)}\n"


class JsonFormat:
    header = ""

    def line(self, row: Estimate) -> str:
        return json.dumps(as_record(row)) + "\n"


def write_all(descriptor: int, data: bytes) -> None:
    """Unbuffered, so that a thread stuck here holds no lock that Python needs in order to exit."""
    while data:
        data = data[os.write(descriptor, data) :]


class StandardOutput:
    def __init__(self, layout: CsvFormat | JsonFormat) -> None:
        self._layout, self._header = layout, layout.header

    def write(self, rows: Sequence[Estimate]) -> None:
        text, self._header = self._header + "".join(map(self._layout.line, rows)), ""
        write_all(self._descriptor(), text.encode(errors="replace"))

    def _descriptor(self) -> int:
        return sys.stdout.fileno()

    def close(self) -> None:
        pass


class FileSink(StandardOutput):
    """Checks its path at once but makes the file at the first write, so a failed start leaves nothing."""

    def __init__(self, path: Path, layout: CsvFormat | JsonFormat, force: bool) -> None:
        super().__init__(layout)
        self._path, self._force = path, force
        self._file: int | None = None
        self._synced = time.monotonic()
        if path.is_dir():
            raise AffectuneError(f"{path} is a folder; name a file")
        refuse_overwrite(path, force)
        nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
        if not (os.access(nearest, os.W_OK) and (nearest == path or nearest.is_dir())):
            raise AffectuneError(f"cannot write {path}, as {nearest} is not writable; choose another place")

    def write(self, rows: Sequence[Estimate]) -> None:
        try:
            super().write(rows)
            if time.monotonic() - self._synced > SYNC_SECONDS:
                self._sync()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise AffectuneError(
                f"cannot write {self._path} ({error.strerror}); make room, or choose another place"
            ) from error

    def _descriptor(self) -> int:
        if self._file is None:
            refuse_overwrite(self._path, self._force)
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        return self._file

    def _sync(self) -> None:
        if self._file is not None and stat.S_ISREG(os.fstat(self._file).st_mode):
            os.fsync(self._file)
        self._synced = time.monotonic()

    def close(self) -> None:
        if self._file is not None:
            self._sync()
            os.close(self._file)
