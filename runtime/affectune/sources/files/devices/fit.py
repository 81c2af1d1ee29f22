"""FIT activities from Garmin and other sports watches, through fitdecode."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError, log, require
from affectune.sources.files.channels import Channel, read_arrays
from affectune.sources.files.devices import reading
from affectune.sources.files.paths import File, open_bytes
from affectune.sources.files.tables.dates import UNIX_SECONDS

KIND = "FIT"
# Each field's signal and unit. The temperature is that of the watch's case, so it is only listed.
FIELDS = {
    "heart_rate": ("hr", "bpm"),
    "hrv": ("rr", "s"),
    "temperature": (None, "c"),
    "filtered_bpm": ("hr", "bpm"),
    "event_timestamp": ("rr", "s"),
}
# Beat intervals have no times. Their sum is set to the watch's clock once it is this far from it.
DRIFT_SECONDS = 3.0


def _messages(path: File) -> Iterator[Any]:
    fitdecode, count = require("fitdecode", "files"), 0
    with open_bytes(path) as file:
        try:
            for count, frame in enumerate(fitdecode.FitReader(file, check_crc=fitdecode.CrcCheck.RAISE)):  # noqa: B007
                if frame.frame_type == fitdecode.FIT_FRAME_DATA:
                    yield frame
        except fitdecode.FitEOFError:
            if not count:
                raise
            log.warning("%s is cut off; it is read up to that point", path)


def _add_stored_beats(series: dict[str, list[tuple[float, float]]], message: Any) -> None:
    """A strap's memory, as after a swim: each beat's time, and the rate at it."""
    times = [
        field.value.timestamp()
        for field in message.get_fields("event_timestamp")
        if isinstance(field.value, datetime)
    ]
    rates, known = np.atleast_1d(message.get_value("filtered_bpm", fallback=())), series["filtered_bpm"]
    for time, rate in zip(times, rates, strict=False):
        if known and time <= known[-1][0]:  # The last message is padded with its last beat.
            continue
        if known:
            series["event_timestamp"].append((time, time - known[-1][0]))
        known.append((time, float(rate or 0)))


def _series(path: File) -> dict[str, list[tuple[float, float]]]:
    """Each field's values, with their Unix seconds or those since the watch was switched on."""
    series: dict[str, list[tuple[float, float]]] = defaultdict(list)
    beat = None
    for message in _messages(path):
        if message.name == "hr":
            _add_stored_beats(series, message)
        elif message.name == "record" and (date := message.get_value("timestamp", fallback=None)):
            now = date.timestamp() if isinstance(date, datetime) else date
            if beat is None or abs(beat - now) > DRIFT_SECONDS:
                beat = now if beat is None else max(now, beat - DRIFT_SECONDS)
            for field in FIELDS:
                if (value := message.get_value(field, fallback=None)) is not None:
                    series[field].append((now, float(value)))
        elif message.name == "hrv" and beat is not None:
            intervals = message.get_value("time", fallback=())
            for interval in filter(None, intervals if isinstance(intervals, tuple) else [intervals]):
                beat += interval
                series["hrv"].append((beat, interval))
    return series


def channels(path: File) -> list[Channel]:
    with reading(path, KIND):
        series = _series(path)
    series = {field: series[field] for field in FIELDS if series[field]}
    if not series.keys() - {"temperature"}:
        raise AffectuneError(f"{path} is a FIT file without a heart rate; export an activity that has one")
    start, found = min(pairs[0][0] for pairs in series.values()), []
    for field, pairs in series.items():
        times, values = np.array(pairs).T
        signal, unit = FIELDS[field]
        found.append(
            Channel(
                path,
                KIND,
                field,
                signal,
                partial(read_arrays, times - start, values),
                unit,
                start if start > UNIX_SECONDS[0] else None,
            )
        )
    return found
