"""XDF, as LabRecorder writes it, through pyxdf, which puts every stream on one clock."""

import logging
from contextlib import suppress
from functools import partial
from typing import Any

from affectune.core.errors import require
from affectune.core.units import clean_unit
from affectune.sources.files.channels import Channel, join_axes, marker_channel, read_arrays
from affectune.sources.files.devices import reading
from affectune.sources.files.paths import File, check_file, seekable
from affectune.sources.files.tables.dates import parse_date
from affectune.sources.limits import MAX_COLUMNS, MAX_LOADED_BYTES
from affectune.sources.names import identify

KIND = "XDF"
# pyxdf fits one line through the stamps between breaks. By default it sees none in a gap under 500 samples.
BREAKS = {"jitter_break_threshold_seconds": 0.25, "jitter_break_threshold_samples": 3}

logging.getLogger("pyxdf").addHandler(logging.NullHandler())


def _field(node: Any, *names: str) -> Any:
    """Walk down pyxdf's XML, where each child is a list that may be absent."""
    for name in names:
        node = (node.get(name) or [None])[0] if isinstance(node, dict) else None
    return node or ""


def _is_markers(stream: Any) -> bool:
    info = stream["info"]
    return _field(info, "channel_format") == "string" or _field(info, "type").lower().startswith("marker")


def _signals(path: File, stream: Any, origin: float, start: float | None, local: bool) -> list[Channel]:
    info, series, times = stream["info"], stream["time_series"], stream["time_stamps"] - origin
    title, listed = _field(info, "name"), _field(info, "desc", "channels")
    described = dict(enumerate(listed.get("channel", []) if listed else []))
    alone, found, meanings = series.shape[1] == 1, [], []
    motion = "acc" in map(identify, (_field(info, "type"), title))
    for index in range(series.shape[1]):
        label, unit = (_field(described.get(index), name) for name in ("label", "unit"))
        names = [label, _field(described.get(index), "type")]
        # Other channels of a stream named ECG may be counters or motion.
        names += [_field(info, "type"), title] if alone or not label else []
        signal = next(filter(None, map(identify, names)), None)
        name = title if alone else f"{title}/{label or index + 1}"
        read = partial(read_arrays, times, series[:, index])
        found.append(Channel(path, KIND, name, signal, read, clean_unit(unit), start, local))
        meanings.append("acc" if motion and series.shape[1] == 3 else label)
    return found if alone else join_axes(found, meanings)


def channels(path: File) -> list[Channel]:
    check_file(path, MAX_LOADED_BYTES)
    pyxdf = require("pyxdf", "files")
    with reading(path, KIND):
        described = pyxdf.resolve_streams(seekable(path))
        wanted = [stream["stream_id"] for stream in described if stream["channel_count"] <= MAX_COLUMNS]
        streams, header = pyxdf.load_xdf(seekable(path), wanted, **BREAKS) if wanted else ([], None)
        streams = [stream for stream in streams if len(stream["time_stamps"])]
        sampled = [stream for stream in streams if not _is_markers(stream)]
        numeric = (stream for stream in streams if _field(stream["info"], "channel_format") != "string")
        origin = min((stream["time_stamps"][0] for stream in numeric), default=0)
        start, local = None, False
        with suppress(ValueError):
            date = parse_date(_field(header["info"], "datetime") if header else "")
            start, local = date.timestamp(), date.tzinfo is None
        marks = (
            (time - origin, " ".join(cell if isinstance(cell, str) else f"{cell:g}" for cell in cells), None)
            for stream in filter(_is_markers, streams)
            for time, cells in zip(stream["time_stamps"], stream["time_series"], strict=True)
        )
        found = [channel for stream in sampled for channel in _signals(path, stream, origin, start, local)]
        # An EmotiBit sends each axis as a stream of its own.
        whole = [channel for channel in found if channel.columns]
        single = join_axes([channel for channel in found if not channel.columns])
        return [*whole, *single, marker_channel(path, KIND, marks, start, local)]
