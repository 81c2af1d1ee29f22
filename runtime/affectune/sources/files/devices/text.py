"""Exports in text. Each reader says where its table lies and what the columns mean; `kind` is its name."""

import csv
import json
import re
from datetime import datetime
from functools import partial
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.kinds import SECONDS, clean_unit
from affectune.sources.files.channels import Channel, Reading, join_axes, marker_channel
from affectune.sources.files.paths import File, first_lines, open_text, reading, visible
from affectune.sources.files.tables.cells import DATE, is_local, parse_unix
from affectune.sources.files.tables.clock import TimeColumn, time_column
from affectune.sources.files.tables.columns import MARKER_KEYS, column_channels, read_columns, table_markers
from affectune.sources.files.tables.layout import Layout
from affectune.sources.files.tables.reader import HEAD_LINES, Table
from affectune.sources.limits import MAX_LINE_CHARS, MAX_MARKERS, MAX_START_APART
from affectune.sources.names import find_axes, identify, without_amplifier

E4_NAME = re.compile(r"(?:.*[^a-z])?(bvp|eda|hr|ibi|acc|temp|tags)(?:[^a-z].*)?\.csv", re.IGNORECASE)
E4_UNITS = {"BVP": "", "EDA": "us", "HR": "bpm", "ACC": "g/64", "TEMP": "c"}
# In this order, since a file of intervals repeats the heart rate, which has its own file.
POLAR_SIGNALS = ("rr", "ecg", "ppg", "hr", "temp")
SHIMMER_CLOCKS = (r"Timestamp(Sync)?_Unix", r"Timestamp(Sync)?_FormattedUnix", r"Timestamp\w*")
# The best first. Temperature_BMP280 is that of the circuit board, so it is not among them.
SHIMMER_SENSORS = {
    r"GSR_Skin_Conductance": "eda",
    r"GSR(_Skin_Resistance)?": "eda",
    r"ECG_(LL.RA|LA.RA|LL.LA)(_\d+BIT)?": "ecg",
    r"ECG_RESP(_\d+BIT)?": "resp",
    r"PPG(_A\d+)?": "ppg",
    r"(PPG|ECG)_?to_?HR\w*": "hr",
    r"Skin_Temp\w*": "temp",
    **{rf"Accel_{sensor}_{axis}": f"acc {axis}" for sensor in ("WR", "LN") for axis in "XYZ"},
}
EMOTIBIT_CLOCKS = ("localtimestamp", "epochtimestamp", "emotibittimestamp")
# Each stream's signal. Of several for one signal, the first is the best.
EMOTIBIT_STREAMS = {"EA": "eda", "HR": "hr", "BI": "rr"} | dict.fromkeys(("PG", "PI", "PR"), "ppg")
EMOTIBIT_STREAMS |= dict.fromkeys(("TH", "T1", "T0"), "temp")
UNITS = {"eda": "us", "hr": "bpm", "rr": "ms", "acc": "g", "temp": "c"}
PLUX_SENSORS = {"XYZ": "acc", "TMP": "temp", "NTC": "temp"}
# The maker's transfer functions: 3 V / 0.12 on biosignalsplux, 3.3 V / 0.132 on BITalino (r)evolution.
EDA_FULL_SCALE = 25.0
# An accelerometer's counts at 0 g and in each g, as shares of full scale. Each sensor differs a little.
PLUX_ACC, BITALINO_ACC = (33_000 / 65_536, 5000 / 65_536), (0.5, 0.1)
# The thermistor's Steinhart-Hart coefficients, and the resistor in series with it.
NTC_A0, NTC_A1, NTC_A2, NTC_OHMS = 1.12764514e-3, 2.34282709e-4, 8.77303013e-8, 1e4
BIDS_MEANINGS = {"cardiac": "ppg", "pulse": "ppg", "respiratory": "resp"}
# The data set, the subject, the session and the type of data each have a folder.
BIDS_LEVELS = 4


def _e4_time(line: str) -> float:
    cell = line.partition(",")[0].strip()
    return parse_unix(cell, utc=True) if ":" in cell else float(cell)


def empatica(path: File, kind: str) -> list[Channel]:
    """Read one file of an E4: the start in row 1, the rate in row 2. In `tags`, each row is a press."""
    name = E4_NAME.sub(r"\1", path.name).upper()
    if name == "TAGS":
        times = [_e4_time(line) for line in first_lines(path, MAX_MARKERS) if line.strip()]
        marks = ((time - times[0], f"tag {number}", None) for number, time in enumerate(times, 1))
        return [marker_channel(path, kind, marks, times[0], False)] if times else []
    first, second = [*first_lines(path, 2), "", ""][:2]
    if not second:
        return []
    if name == "IBI":
        table = Table(path, layout=Layout(("time", name), ",", 1, units=("s", "s")))
        return column_channels(table, kind, {1: name}, TimeColumn(0, {}), start=_e4_time(first))
    header = (name,) * (3 if name == "ACC" else 1)
    table = Table(path, layout=Layout(header, ",", 2, units=(E4_UNITS[name],)))
    rate = float(second.partition(",")[0])
    return column_channels(table, kind, dict(enumerate(header)), rate, start=_e4_time(first))


def polar_logger(path: File, kind: str) -> list[Channel]:
    """Read one stream of Polar Sensor Logger, which is stamped in the phone's local time."""
    if not (table := Table(path)).head:
        return []
    clock, axes = time_column(table, 0), find_axes(table.header, expected=True)
    # Gyroscopes and magnetometers have an X, a Y and a Z too, in other units.
    if axes and table.units[axes[0]] == "mg":
        signal, groups = "acc", [axes]
    else:
        held = ["ppg" if key.startswith("channel") else identify(key) for key in table.keys]
        signal = next(filter(held.__contains__, POLAR_SIGNALS), "")
        groups = [[at] for at, each in enumerate(held) if at and (each or "") == signal]
    found = []
    for columns in groups:
        (channel,) = column_channels(table, kind, dict.fromkeys(columns, signal), clock)
        if signal in ("ecg", "ppg", "acc") and table.keys[1] == "sensor timestamp":
            channel.read = partial(_by_polars_clock, table, columns, clock)
        elif "blocker" in table.keys:
            channel.read = partial(_unblocked, table, [*columns, table.keys.index("blocker")], clock)
        found.append(channel)
    return found


def _unblocked(table: Table, columns: list[int], clock: TimeColumn) -> Reading:
    """Drop the pulse intervals that the sensor flags, in the last column, as measured during movement."""
    for times, values in read_columns(table, columns, clock):
        yield times, np.where(values[:, -1:] == 1, np.nan, values[:, :-1])


def _by_polars_clock(table: Table, columns: list[int], clock: TimeColumn) -> Reading:
    """Time samples by the sensor's steadier clock. Where that restarts, the phone's takes over."""
    before, time = None, 0.0
    for block in table.blocks([0, 1, *columns], clock.parsers, logged=True):
        if not len(block := block[(np.abs(block[:, :2]) < 1e20).all(axis=1)]):
            continue
        if before is None:
            before, time = block[:1, :2], block[0, 0] - (clock.start or 0)
        phone, sensor = (np.diff(block[:, :2], axis=0, prepend=before) * (1, 1e-9)).T
        times = time + np.cumsum(np.where(np.abs(sensor) < 1, sensor, phone))
        before, time = block[-1:, :2], times[-1]
        yield times, block[:, 2:]


def polar_intervals(path: File, kind: str) -> list[Channel]:
    """Read Polar Flow's list of beat intervals."""
    return column_channels(Table(path), kind, {0: "rr"}, None)


def polar_session(path: File, kind: str) -> list[Channel]:
    """Read a Polar Flow session: two lines about it, then a table whose times count from its start."""
    table = Table(path)
    lines = (line.lower() + "\n" for line in first_lines(path, table.layout.skip))
    rows = [[*map(str.strip, row)] for row in csv.reader(lines, delimiter=table.layout.separator) if any(row)]
    stated = next(dict(zip(*pair, strict=False)) for pair in pairwise(rows) if "start time" in pair[0])
    start = parse_unix(f"{stated['date']} {stated['start time']}", day_first=True)
    clock = time_column(table, table.keys.index("time"))
    return column_channels(table, kind, {table.keys.index("hr"): "hr"}, clock, start=start, local=True)


def shimmer(path: File, kind: str) -> list[Channel]:
    """Read Consensys' table, whose names are DEVICE_SENSOR_CAL, over a row of units."""
    table = Table(path)

    def columns(sensor: str) -> list[int]:
        return [at for at, name in enumerate(table.header) if re.search(f"(?i)_({sensor})_CAL$", name[-200:])]

    if not (clocks := [at for pattern in SHIMMER_CLOCKS for at in columns(pattern)]):
        raise table.error("has no calibrated timestamp; export it again with one")
    meanings = {at: meaning for sensor, meaning in SHIMMER_SENSORS.items() for at in columns(sensor)}
    meanings |= {at: name for at, name in enumerate(table.header) if name and at not in (*meanings, *clocks)}
    return column_channels(table, kind, meanings, time_column(table, clocks[0])) if table.head else []


def _emotibit_table(path: File) -> tuple[Table, int, str]:
    """Open a stream's table, and find its column of times and its tag, which also names its values."""
    table = Table(path, expect=EMOTIBIT_CLOCKS)
    table.units = ["ms" if key == EMOTIBIT_CLOCKS[-1] else "" for key in table.keys]
    at = next(table.keys.index(key) for key in EMOTIBIT_CLOCKS if key in table.keys)
    tag = path.stem.rpartition("_")[2]
    return table, at, tag if tag in table.header else next(filter(None, reversed(table.header)))


def _emotibit_stream(path: File, kind: str, signal: str, unit: str) -> Channel:
    table, at, tag = _emotibit_table(path)
    table.units[table.header.index(tag)] = unit
    return column_channels(table, kind, {table.header.index(tag): signal}, time_column(table, at))[0]


def emotibit(path: File, kind: str) -> list[Channel]:
    """Read one of the files NAME_TAG.csv that EmotiBit's DataParser writes."""
    table, at, tag = _emotibit_table(path)

    def beside(other: str) -> File:
        return path.parent / f"{path.stem.removesuffix(tag)}{other}{path.suffix}"

    if tag in ("UN", "LM"):
        # A note may hold commas, and is not quoted. A marker from LSL follows its clocks' readings.
        rows = [line.strip().split(",", len(table.header) - 1) for line in first_lines(path, MAX_MARKERS)[1:]]
        notes = [(float(row[at]) * SECONDS.get(table.units[at], 1), row[-1]) for row in rows if any(row)]
        start = notes[0][0] if notes and not table.units[at] else None
        marks = ((time - (start or 0), re.sub("^L[RMC],.*?,LD,", "", note), None) for time, note in notes)
        return [marker_channel(path, kind, marks, start, False)]
    axes = [beside(axis) for axis in ("AX", "AY", "AZ")]
    if path in axes and all(axis.is_file() for axis in axes):
        return join_axes([_emotibit_stream(axis, kind, "", "g") for axis in axes]) if tag == "AX" else []
    signal = EMOTIBIT_STREAMS.get(tag, "")
    rivals = (other for other, gives in EMOTIBIT_STREAMS.items() if gives == signal)
    if any(beside(better).is_file() for better in takewhile(tag.__ne__, rivals)):
        signal = ""
    try:
        return [_emotibit_stream(path, kind, signal, UNITS.get(signal, ""))]
    except AffectuneError:
        if signal:
            raise
        return [Channel(path, kind, tag, None)]  # The logs of commands and messages hold rows of any width.


def apple(path: File, kind: str) -> list[Channel]:
    """Read an Apple Watch's ECG, as Health exports it: lines of names and values, then one column."""
    lines = first_lines(path, HEAD_LINES)
    skip = next(at for at, line in enumerate(lines) if line.startswith("Unit,")) + 1
    stated = {name: value.strip('", ') for name, _, value in (line.partition(",") for line in lines[:skip])}
    rate, date = float(stated["Sample Rate"].split()[0].replace(",", ".")), stated["Recorded Date"]
    # A phone that is set to another region writes decimal commas. A spreadsheet adds an empty column.
    separator, decimal = ";," if any(re.search(r"\d,\d", line) for line in lines[skip:]) else ",."
    table = Table(path, layout=Layout((stated["Lead"],), separator, skip, decimal))
    return column_channels(table, kind, {0: "ecg"}, rate, start=parse_unix(date), local=is_local(date))


def biopac(path: File, kind: str) -> list[Channel]:
    """Read AcqKnowledge's text: the step, each channel's name and unit, a row of counts, then samples."""
    lines = [line.rstrip() for line in first_lines(path, 3 * HEAD_LINES)]
    rate = 1000 / float(next(line for line in lines if "msec/sample" in line).split()[0].replace(",", "."))
    dates = (line.removeprefix("Recording on: ") for line in lines if line.startswith("Recording on: "))
    start = next((parse_unix(date) for date in dates if DATE.fullmatch(date)), None)
    top = next(at for at, line in enumerate(lines) if re.match(r"\d+ channels?", line)) + 1
    end = top + 2 * int(lines[top - 1].split()[0])
    names, units, (short_names, counts, *rows) = lines[top:end:2], lines[top + 1 : end : 2], lines[end:]
    separator = next((mark for mark in "\t, " if mark in short_names), "\t")
    # The row of counts has no time. Without a column of times, only its whole numbers show it.
    timed = len([*filter(None, short_names.split(separator))]) - len(names)
    counted = counts.startswith(separator) if timed else bool(re.fullmatch(r"[\d\s,]+", counts))
    if timed not in (0, 1) or not (counted or (timed and counts[:1].isdigit())):
        raise ValueError("its header is not whole")
    decimal = "," if separator != "," and "," in "".join(rows) else "."
    table = Table(path, layout=Layout((*["time"] * timed, *names), separator, end + 1 + counted, decimal))
    table.units[timed:] = map(clean_unit, units)
    meanings = dict(enumerate(map(without_amplifier, names), timed))
    return column_channels(table, kind, meanings, rate, start=start, local=True)


def _plux_transfer(signal: str, sensor: str, bitalino: bool, bits: int, counts: np.ndarray) -> np.ndarray:
    """Convert counts to microsiemens, g or degrees Celsius."""
    share = counts / 2.0 ** min(max(bits, 1), 32)
    if signal == "eda":
        return share * EDA_FULL_SCALE
    if signal == "acc":
        zero, one_g = BITALINO_ACC if bitalino else PLUX_ACC
        return (share - zero) / one_g
    if bitalino and sensor != "NTC":
        return (3.3 * share - 0.5) * 100
    share = np.where((share > 0) & (share < 1), share, np.nan)
    log_ohms = np.log(NTC_OHMS * share / (1 - share))
    return 1 / (NTC_A0 + NTC_A1 * log_ohms + NTC_A2 * log_ohms**3) - 273.15


def opensignals(path: File, kind: str) -> list[Channel]:
    """Read OpenSignals' text, from BITalino or biosignalsplux: a JSON header, then rows of counts."""
    devices = json.loads(first_lines(path, 2)[1].lstrip("# ")).values()
    devices = sorted(devices, key=lambda device: device.get("position", 0))
    header = tuple(
        f"{number}/{name}" if len(devices) > 1 else str(name)
        for number, device in enumerate(devices, 1)
        for name in device["column"]
    )
    table, end, found = Table(path, layout=Layout(header, "\t", 3)), 0, []
    for device in devices:
        end, count, model = end + len(device["column"]), len(device["sensor"]), device["device"]
        start = datetime.strptime(f"{device['date']} {device['time']}", "%Y-%m-%d %H:%M:%S.%f").timestamp()
        # A device's sensors are its last columns.
        described = zip(device["sensor"], device["label"], device["resolution"][-count:], strict=False)
        for at, (sensor, label, bits) in enumerate(described, end - count):
            sensor, rate = sensor.removesuffix("REV").removesuffix("BIT"), float(device["sampling rate"])
            signal = PLUX_SENSORS.get(sensor) or identify(sensor) or identify(label) or ""
            read = partial(read_columns, table, [at], rate)
            channel = Channel(path, kind, header[at], signal, read, "counts", start, True, rate)
            if device.get("convertedValues"):
                channel.unit = UNITS.get(signal, "counts")
            # The first BITalino's skin sensor follows another curve.
            elif signal in ("acc", "temp") or (signal == "eda" and model != "bitalino"):
                channel.unit = UNITS[signal]
                channel.transfer = partial(_plux_transfer, signal, sensor, "bitalino" in model, bits)
            found.append(channel)
    return join_axes(found, [channel.signal or "" for channel in found])


def _inherited(path: File, ending: str) -> list[File]:
    """List the BIDS files whose names have only parts of this run's name, the most particular last."""
    parts, folders = set(path.name.split("_")[:-1]), [path.parent]
    above = path.parent.absolute() if isinstance(path, Path) else path.parent
    while len(folders) < BIDS_LEVELS and {above.name[:4], above.parent.name[:4]} & {"sub-", "ses-"}:
        folders.insert(0, above := above.parent)
    named = (file for folder in folders for file in sorted(visible(folder), key=lambda file: len(file.name)))
    return [file for file in named if file.name.endswith(ending) and set(file.name.split("_")[:-1]) <= parts]


def bids(path: File, kind: str) -> list[Channel]:
    """Read a BIDS physiological recording: a table without a header, its JSON sidecars, and its events."""
    stated: dict[str, Any] = {}
    if not (sidecars := tuple(_inherited(path, "physio.json"))):
        raise AffectuneError(f"{path} is BIDS without its _physio.json; put that file beside it")
    with reading(path, kind, "its _physio.json needs SamplingFrequency, StartTime and Columns"):
        for sidecar in sidecars:
            with open_text(sidecar) as file:
                stated |= json.loads(file.read(MAX_LINE_CHARS))
        header = tuple(map(str, stated["Columns"]))
        rate, delay = float(stated["SamplingFrequency"]), float(stated["StartTime"])
        if not (rate > 0 and abs(delay) < MAX_START_APART and header):
            raise ValueError("the rate, the start or the columns cannot be")
    units = tuple(clean_unit(stated.get(name, {}).get("Units", "")) for name in header)
    is_ecg = re.search("(?i)ecg|electrocardio", str(stated.get("cardiac")))
    usual = BIDS_MEANINGS | ({"cardiac": "ecg"} if is_ecg else {})
    meanings = {at: usual.get(name.lower(), name) for at, name in enumerate(header)}
    table = Table(path, layout=Layout(header, "\t", 0, units=units))
    found = column_channels(table, kind, meanings, rate, delay=delay, files=sidecars)
    events = _inherited(path, "events.tsv")[-1:]
    return found + [table_markers(Table(file, MARKER_KEYS), kind) for file in events]
