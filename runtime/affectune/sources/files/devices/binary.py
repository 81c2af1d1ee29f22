"""Exports that a library reads: EDF, BDF, WFDB, AcqKnowledge, XDF, FIT and NumPy. `kind` names the format."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError, log, require
from affectune.core.kinds import clean_unit
from affectune.sources.files.channels import Channel, Reading, in_blocks, join_axes, marker_channel
from affectune.sources.files.paths import File, check_file, open_bytes, reading, seekable
from affectune.sources.files.tables.cells import DATE, is_local, is_unix, parse_unix
from affectune.sources.limits import MAX_COLUMNS, MAX_LINE_CHARS, MAX_LOADED_BYTES
from affectune.sources.names import identify, identify_lead, without_amplifier

BLOCK_SAMPLES = 1 << 17
# EDF's first date, which also stands for a date that was removed.
FIRST_YEAR = 1985
# pyxdf fits one line through the stamps between breaks. By default it sees none in a gap under 500 samples.
XDF_BREAKS = {"jitter_break_threshold_seconds": 0.25, "jitter_break_threshold_samples": 3}
# Each field's signal. The temperature is that of the watch's case, so it is only listed.
FIT_FIELDS = {"heart_rate": "hr", "hrv": "rr", "temperature": "", "stored_hr": "hr", "stored_beats": "rr"}
FIT_UNITS = {"hr": "bpm", "rr": "s", "": "c"}
# FIT's beat intervals have no times. Their sum is set to the watch's clock once it is this far from it.
DRIFT_SECONDS = 3.0
# No feature rises through this many rows by chance, so a first column that does is the time.
RISING_ROWS = 20

logging.getLogger("pyxdf").addHandler(logging.NullHandler())


def _open_edf(path: File, kind: str) -> Any:
    edfio = require("edfio", "files")
    if kind == "BDF":
        check_file(path, MAX_LOADED_BYTES)
        return edfio.read_bdf(seekable(path), header_encoding="latin-1")
    return edfio.read_edf(seekable(path), lazy_load_data=isinstance(path, Path), header_encoding="latin-1")


def _remapped(path: File, kind: str, file: Any) -> Any:
    """Map an EDF file anew, which lets go of the pages already read."""
    return _open_edf(path, kind) if kind == "EDF" and isinstance(path, Path) else file


def _read_edf(path: File, kind: str, file: Any, index: int) -> Reading:
    rate = file.signals[index].sampling_frequency
    length = file.num_data_records * file.signals[index].samples_per_data_record
    for first in range(0, length, BLOCK_SAMPLES):
        with reading(path, kind):
            signal = _remapped(path, kind, file).signals[index]
            part = signal.get_data_slice(first / rate, min(first + BLOCK_SAMPLES, length) / rate)
        yield None, part


def edf(path: File, kind: str) -> list[Channel]:
    """Read EDF, EDF+ or BDF, with annotations as markers."""
    file = _open_edf(path, kind)
    start, found, marks = None, [], []
    if file.reserved.startswith(f"{kind}+D") and not file.is_continuous:
        raise AffectuneError(f"{path} is {kind}+D with interruptions; export it as continuous {kind}+C")
    with suppress(ValueError):
        if file.startdate.year > FIRST_YEAR:
            start = datetime.combine(file.startdate, file.starttime).timestamp()
    for index, signal in enumerate(file.signals):
        name, unit, rate = signal.label, clean_unit(signal.physical_dimension), signal.sampling_frequency
        read = partial(_read_edf, path, kind, file, index)
        found.append(Channel(path, kind, name, identify_lead(name), read, unit, start, True, rate))
    try:
        with reading(path, f"{kind} annotations"):
            notes = _remapped(path, kind, file).annotations
            marks = [(note.onset, note.text, note.duration) for note in notes]
    except AffectuneError as error:
        log.warning("going on without markers: %s", error)
    return [*join_axes(found), marker_channel(path, kind, marks, start, True)]


def _wfdb_files(path: Path) -> list[Path]:
    """List the files that a header names, which must lie beside it."""
    check_file(path, MAX_LINE_CHARS)
    lines = [line.split() for line in path.read_text("latin-1").split("\n") if line.strip()[:1] not in "#"]
    names = sorted({words[0] for words in lines[1:]} - {"~"})
    for name in names:
        if len(name.encode()) > 250 or name.startswith(".") or any(mark in name for mark in "/\\:*?["):
            raise AffectuneError(f"{path} names {name[:80]!r}, outside its folder; put the files beside it")
    return [path.with_name(name + ".hea" if "/" in lines[0][0] else name) for name in names]


def _read_wfdb(path: Path, frames: Any, index: int, length: int, step: int) -> Reading:
    """Read in ever smaller steps where the file ends before its header says."""
    first = 0
    while first < length and step:
        try:
            with reading(path, "WFDB"):
                part = frames(first, min(first + step, length), channels=[index]).e_p_signal[0]
        except AffectuneError:
            step //= 2
        else:
            first += step
            yield None, part
    if not step:
        log.warning("%s is cut off or damaged; it is read up to that point", path)


def wfdb(path: File, kind: str) -> list[Channel]:
    """Read a WFDB record by its header."""
    # The library is given an absolute name without "::", which it cannot take for a web address.
    if not isinstance(path, Path) or "::" in (record := str(path.absolute().with_suffix(""))):
        raise AffectuneError(f"{path} is WFDB; move it out of any zip, or folder with '::' in its name")
    files = _wfdb_files(path)
    files += [part for file in files if file.suffix == ".hea" for part in _wfdb_files(file)]
    for file in files:
        check_file(file)
    header, found = require("wfdb", "files").rdheader(record), []
    if not header.sig_len:
        raise AffectuneError(f"{path} does not state its length; add it to the header's first line")
    frames = partial(require("wfdb", "files").rdrecord, record, smooth_frames=False)
    first, start = frames(0, 1), header.base_datetime and header.base_datetime.timestamp()
    per_frame = first.samps_per_frame
    step = max(2 * BLOCK_SAMPLES // sum(per_frame), 1)
    for at, label in enumerate(first.sig_name):
        name, unit = label or str(at + 1), clean_unit(first.units[at] or "")
        read, rate = partial(_read_wfdb, path, frames, at, header.sig_len, step), first.fs * per_frame[at]
        found.append(Channel(path, kind, name, identify_lead(name), read, unit, start, True, rate))
        found[-1].files = tuple(files)
    return join_axes(found)


def biopac(path: File, kind: str) -> list[Channel]:
    """Read an AcqKnowledge file, with its markers."""
    check_file(path, MAX_LOADED_BYTES)
    bioread, found = require("bioread", "files"), []
    logging.getLogger("bioread").handlers = [logging.NullHandler()]
    file = bioread.read(str(path) if isinstance(path, Path) else seekable(path))
    start = file.earliest_marker_created_at and file.earliest_marker_created_at.timestamp()
    for each in (channel for channel in file.channels if len(channel.raw_data)):
        signal, read = identify(without_amplifier(each.name)), partial(in_blocks, None, each.raw_data)
        unit, rate = clean_unit(each.units), each.samples_per_second
        found.append(Channel(path, kind, each.name, signal, read, unit, start, rate=rate))
        # Scaled block by block, since bioread's own `data` makes the whole channel in doubles at once.
        if each.raw_data.dtype.kind != "f":
            found[-1].transfer = np.polynomial.Polynomial([each.raw_offset, each.raw_scale_factor])
    # AcqKnowledge itself marks where each segment begins.
    notes = (note for note in file.event_markers or () if not re.fullmatch(r"Segment \d+", note.text))
    marks = ((note.time_index, note.text or note.type, None) for note in notes)
    return [*join_axes(found), marker_channel(path, kind, marks, start, False)]


def _field(node: Any, *names: str) -> Any:
    """Walk down pyxdf's XML, where each child is a list that may be absent."""
    for name in names:
        node = (node.get(name) or [None])[0] if isinstance(node, dict) else None
    return node or ""


def _xdf_signals(stream: Any, origin: float, channel: partial[Channel]) -> list[Channel]:
    info, series, times = stream["info"], stream["time_series"], stream["time_stamps"] - origin
    title, listed, alone = _field(info, "name"), _field(info, "desc", "channels"), series.shape[1] == 1
    described, found, labels = dict(enumerate(listed.get("channel", []) if listed else [])), [], []
    for at in range(series.shape[1]):
        label, own_type, unit = (_field(described.get(at), name) for name in ("label", "type", "unit"))
        # Other channels of a stream named ECG may be counters or motion.
        names = [label, own_type, *([_field(info, "type"), title] if alone or not label else [])]
        signal = next(filter(None, map(identify, names)), None)
        name = title if alone else f"{title}/{label or at + 1}"
        found.append(channel(name, signal, partial(in_blocks, times, series[:, at]), clean_unit(unit)))
        labels.append(label)
    motion = len(found) == 3 and "acc" in map(identify, (_field(info, "type"), title))
    return found if alone else join_axes(found, ["acc"] * 3 if motion else labels)


def xdf(path: File, kind: str) -> list[Channel]:
    """Read XDF, as LabRecorder writes it. pyxdf puts every stream on one clock."""
    check_file(path, MAX_LOADED_BYTES)
    pyxdf = require("pyxdf", "files")
    described = pyxdf.resolve_streams(seekable(path))
    wanted = [stream["stream_id"] for stream in described if stream["channel_count"] <= MAX_COLUMNS]
    streams, header = pyxdf.load_xdf(seekable(path), wanted, **XDF_BREAKS) if wanted else ([], None)
    streams = [stream for stream in streams if len(stream["time_stamps"])]
    numeric = [stream for stream in streams if _field(stream["info"], "channel_format") != "string"]
    origin = min((stream["time_stamps"][0] for stream in numeric), default=0)
    date = _field(header and header["info"], "datetime")
    start, local = parse_unix(date) if DATE.fullmatch(date) else None, is_local(date)
    found, marks = [], []
    for stream in streams:
        is_text = _field(stream["info"], "channel_format") == "string"
        if is_text or _field(stream["info"], "type").lower().startswith("marker"):
            for time, cells in zip(stream["time_stamps"], stream["time_series"], strict=True):
                label = " ".join(cell if isinstance(cell, str) else f"{cell:g}" for cell in cells)
                marks.append((time - origin, label, None))
        else:
            found += _xdf_signals(stream, origin, partial(Channel, path, kind, start=start, local=local))
    # An EmotiBit sends each axis as a stream of its own.
    whole, single = [each for each in found if each.columns], [each for each in found if not each.columns]
    return [*whole, *join_axes(single), marker_channel(path, kind, marks, start, local)]


def _fit_messages(path: File) -> Iterator[Any]:
    fitdecode, frame = require("fitdecode", "files"), None
    with open_bytes(path) as file:
        try:
            for frame in fitdecode.FitReader(file, check_crc=fitdecode.CrcCheck.RAISE):
                if frame.frame_type == fitdecode.FIT_FRAME_DATA:
                    yield frame
        except fitdecode.FitEOFError:
            if frame is None:
                raise
            log.warning("%s is cut off; it is read up to that point", path)


def _fit_series(path: File) -> dict[str, list[tuple[float, float]]]:
    """Gather each field's values, with their Unix seconds or those since the watch was switched on."""
    series: dict[str, list[tuple[float, float]]] = defaultdict(list)
    beat, stored = None, series["stored_hr"]
    for message in _fit_messages(path):
        value = partial(message.get_value, fallback=None)
        if message.name == "hr":  # A strap's memory, as after a swim: each beat's time, and the rate at it.
            dates = (field.value for field in message.get_fields("event_timestamp"))
            times = [date.timestamp() for date in dates if isinstance(date, datetime)]
            for time, rate in zip(times, np.atleast_1d(value("filtered_bpm")), strict=False):
                if not stored or time > stored[-1][0]:  # The last message is padded with its last beat.
                    if stored:
                        series["stored_beats"].append((time, time - stored[-1][0]))
                    stored.append((time, rate or 0))
        elif message.name == "record" and (date := value("timestamp")):
            now = date.timestamp() if isinstance(date, datetime) else date
            if beat is None or abs(beat - now) > DRIFT_SECONDS:
                beat = now if beat is None else max(now, beat - DRIFT_SECONDS)
            for field in ("heart_rate", "temperature"):
                if (number := value(field)) is not None:
                    series[field].append((now, number))
        elif message.name == "hrv" and beat is not None:
            for interval in filter(None, np.atleast_1d(value("time"))):
                beat += interval
                series["hrv"].append((beat, interval))
    return series


def fit(path: File, kind: str) -> list[Channel]:
    """Read the heart rate and beat intervals of a sports watch's activity."""
    series = {field: np.array(pairs, float).T for field, pairs in _fit_series(path).items() if pairs}
    if not series.keys() - {"temperature"}:
        raise AffectuneError(f"{path} is a FIT file without a heart rate; export an activity that has one")
    start = float(min(times[0] for times, _ in series.values()))
    date, found = start if is_unix(start) else None, []
    for field in filter(series.__contains__, FIT_FIELDS):
        signal, read = FIT_FIELDS[field], partial(in_blocks, series[field][0] - start, series[field][1])
        found.append(Channel(path, kind, field, signal, read, FIT_UNITS[signal], date))
    return found


def _load_vectors(path: File) -> Any:
    with reading(path, "NumPy"):
        return np.load(seekable(path), "r" if isinstance(path, Path) else None, allow_pickle=False)


def _read_vectors(path: File, timed: bool, start: float) -> Reading:
    rows = _load_vectors(path)
    step = max(BLOCK_SAMPLES // rows.shape[1], 1)
    for first in range(0, len(rows), step):
        with np.errstate(invalid="ignore"):  # Some NaNs signal when they are widened.
            block = np.array(rows[first : first + step], float)
        yield (block[:, 0] - start, block[:, 1:]) if timed else (None, block)
        if isinstance(path, Path):  # Mapping the file anew lets go of the pages already read.
            rows = _load_vectors(path)


def vectors(path: File, signal: str, rate: float | None) -> Channel:
    """Read `NAME.features.npy`: a row for each moment, timed by its first column or by `rate`, in Hz."""
    rows = _load_vectors(path)
    if not isinstance(rows, np.ndarray) or rows.dtype.kind not in "fiu" or rows.ndim != 2 or not rows.size:
        raise AffectuneError(f"{path} is no table of numbers; save one array with a row for each moment")
    if rows.shape[1] > MAX_COLUMNS:
        raise AffectuneError(f"{path} has over {MAX_COLUMNS:,} columns; save a row for each moment")
    first = rows[: 10 * RISING_ROWS, 0]
    rises = rows.shape[1] > 1 and bool((first[1:] > first[:-1]).all())
    timed = rises and (len(first) >= RISING_ROWS or not rate)
    if not (timed or rate):
        raise AffectuneError(f"{path} has no times; put seconds in its first column, or give --rate HZ")
    start = float(first[0]) if timed and is_unix(float(first[0])) else None
    read, rate = partial(_read_vectors, path, timed, start or 0), None if timed else rate
    columns = tuple(map(str, range(rows.shape[1] - timed)))
    return Channel(path, "NumPy", "", signal, read, start=start, rate=rate, columns=columns)
