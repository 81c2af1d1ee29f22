"""Rows as CSV or JSON lines, in a file or on standard output."""

import json
import os
import stat
import sys
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache

from affectune.core import records
from affectune.core.errors import AffectuneError
from affectune.core.files import refuse_overwrite, typed_path, write_all
from affectune.core.items import MEASURES, Estimate
from affectune.core.text import spreadsheet_text
from affectune.sinks.sink import Delivery

# The most that a power cut takes from a file.
SYNC_SECONDS = 5.0


@lru_cache(maxsize=256)
def _cell(text: str | None) -> str:
    """Text that no spreadsheet takes for a formula or splits."""
    text = spreadsheet_text(text or "")
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in ',;"\t\r\n') else text


def _decimals(values: Iterable[float | None]) -> str:
    return "".join(["," if value is None else f",{value:.5f}" for value in values])


class TableSink:
    """Writes CSV to standard output, or JSON lines if the target ends in `jsonl`."""

    def __init__(self, target: str, delivery: Delivery) -> None:
        self._encoders, self._last = delivery.stream.column_groups
        self._measures = MEASURES if delivery.measures else ()
        self._as_json = target.lower().endswith("jsonl")
        names = ["time", *records.number_names(self._encoders), "signals", "utc", *records.WORDS]
        names += [*self._measures, records.SPANS, "mood", *records.encoder_names(self._last)]
        names += ["start", "end", "reasons"] * delivery.stream.turns
        self._header = "" if self._as_json else ",".join(map(_cell, names)) + "\n"

    def write(self, rows: Sequence[Estimate]) -> None:
        text, self._header = self._header + "".join(map(self._line, rows)), ""
        self._send(text.encode(errors="replace"))

    def close(self) -> None:
        pass

    def _line(self, row: Estimate) -> str:
        if self._as_json:
            return json.dumps(records.as_record(row, bool(self._measures))) + "\n"
        reading = _decimals(records.numbers(row, self._encoders))
        words = ",".join(map(_cell, records.words(row).values()))
        text = f"{_cell('+'.join(row.signals))},{records.iso_time(row.utc)},{words}"
        spans = _cell(json.dumps(row.marker_spans, ensure_ascii=False)) if row.marker_spans else ""
        measures = _decimals(map(row.measures.get, self._measures))
        last = _decimals(records.encoder_numbers(row, self._last))
        if row.start is not None:
            last += f",{row.start:.2f},{row.end:.2f},{_cell(records.reasons_text(row))}"
        return f"{row.time:.1f}{reading},{text}{measures},{spans},{row.mood or ''}{last}\n"

    def _send(self, data: bytes) -> None:
        write_all(sys.stdout.fileno(), data)


class FileSink(TableSink):
    """Writes the table to a file, which is made at the first write, so that a failed start leaves nothing."""

    def __init__(self, target: str, delivery: Delivery) -> None:
        super().__init__(target, delivery)
        path = typed_path(target)
        self._path, self._force, self._synced = path, delivery.force, time.monotonic()
        self._file: int | None = None
        if path.is_dir():
            raise AffectuneError(f"{path} is a folder; name a file")
        refuse_overwrite(path, self._force)
        nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
        if not (os.access(nearest, os.W_OK) and (nearest == path or nearest.is_dir())):
            raise AffectuneError(f"cannot write {path}, as {nearest} is not writable; choose another place")

    def close(self) -> None:
        if self._file is not None:
            self._sync(self._file)
            os.close(self._file)

    def _send(self, data: bytes) -> None:
        try:
            if self._file is None:
                refuse_overwrite(self._path, self._force)
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
            write_all(self._file, data)
            if time.monotonic() - self._synced > SYNC_SECONDS:
                self._sync(self._file)
        except BrokenPipeError:
            raise
        except OSError as error:
            remedy = "make room, or choose another place"
            raise AffectuneError(f"cannot write {self._path} ({error.strerror}); {remedy}") from error

    def _sync(self, file: int) -> None:
        if stat.S_ISREG(os.fstat(file).st_mode):  # A pipe cannot be synced.
            os.fsync(file)
        self._synced = time.monotonic()
