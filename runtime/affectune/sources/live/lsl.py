"""A Lab Streaming Layer stream: body signals, feature vectors or markers."""

import math
import re
from types import ModuleType
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError, log, require
from affectune.core.items import ROW_SECONDS, TABLE_SUFFIX
from affectune.core.kinds import BODY_SIGNALS, KINDS
from affectune.core.text import printable
from affectune.sources.live.port import SILENCE_SECONDS, Port
from affectune.sources.live.units import conversions
from affectune.sources.names import find_axes, identify, split_unit
from affectune.sources.recording.recorder import file_name
from affectune.sources.source import Spec

SEARCH_SECONDS = 1.5
BUFFER_SECONDS = 30
# A corrected stamp further than this from its arrival was not taken from LSL's clock.
EARLIEST, LATEST = -5.0, 0.25
# Seconds by which stamps may run ahead of or behind their arrival, as in a backlog.
SLACK = 10.0
# More streams than any network has, so that a search takes its whole time.
EVERY = 1000
ANY_ID = "any"
# None, or the hash that pylsl makes up anew at each start.
MADE_UP_ID = re.compile(r"(-?\d{15,})?")
MARKER_TYPES = ("marker", "markers")
# One channel, several for a signal that has them, or all for a table.
Channels = int | list[int] | slice
# Infrared shows the pulse best. A Muse's first light is the ambient one.
INFRARED = re.compile(r".*(\b|_)(ir|infrared)(\b|_).*", re.IGNORECASE)
MUSE_LIGHTS = ("PPG1", "PPG2", "PPG3")


def library() -> ModuleType:
    """Import pylsl, or say what is missing."""
    try:
        return require("pylsl", "lsl")
    except RuntimeError as error:  # pylsl brings no library on ARM Linux.
        remedy = "install that library, and set PYLSL_LIB to the path of liblsl.so"
        raise AffectuneError(f"pylsl cannot find liblsl; {remedy}") from error


def find(seconds: float = SEARCH_SECONDS) -> list[tuple[str, str]]:
    """Search for so long, and give each stream's argument and description."""
    found = library().resolve_streams(seconds)
    return sorted((_argument(info, found), _summary(info)) for info in found)


def _summary(info: Any) -> str:
    return f"{info.type()}, {info.channel_count()} channel(s), {info.nominal_srate():g} Hz"


def _argument(info: Any, found: list[Any]) -> str:
    """What to type for this stream and no other."""
    argument, twins = f"lsl:{info.name()}", [other for other in found if other.name() == info.name()]
    if any(other.type() != info.type() for other in twins):
        argument += f",type={info.type()}"
    if info.source_id() and any(other.source_id() != info.source_id() for other in twins):
        argument += f",id={info.source_id()}"
    return argument


class Stamps:
    """Judges one connection's stamps: on LSL's clock, seconds on another clock, or of no use."""

    def __init__(self, port: Port) -> None:
        self._port = port
        self._first: tuple[float, float] | None = None
        self.trusted, self.in_seconds = True, True

    def usable(self, newest: float, sent: float) -> bool:
        """Whether the stamps can place samples. `sent` is the `newest`, corrected as if it were LSL's."""
        now, name = self._port.now(), self._port.name
        self.trusted = EARLIEST < sent - now < LATEST
        if self._first is None:
            self._first = newest, now
            if not self.trusted:
                log.info("%s: its stamps are not on LSL's clock, so their offset is estimated", name)
        advanced, elapsed = newest - self._first[0], now - self._first[1]
        if self.in_seconds and not self.trusted and not elapsed / 2 - SLACK < advanced < 2 * elapsed + SLACK:
            self.in_seconds = False
            cause = f"its stamps advanced by {advanced:.4g} in {elapsed:.2g} s, so they are not seconds"
            log.warning("%s: %s (milliseconds?); samples are placed as they arrive", name, cause)
        if self.in_seconds:
            self._port.observe(newest, sent if self.trusted else None)
        return self.in_seconds


class LslStream:
    """Reads the LSL stream that a spec names, and after a dropout only that one."""

    def __init__(self, spec: Spec) -> None:
        if not spec.name:
            raise AffectuneError("lsl needs a stream's name, as in lsl:ECG; `affectune devices` lists them")
        self.name, self._spec = str(spec), spec
        named = spec.options.get("signal", "")
        self._signal = named if named.endswith(TABLE_SUFFIX) else named.lower()
        self.signals: tuple[str, ...] = () if self._signal in ("", "marker") else (self._signal,)
        for signal in self.signals:
            file_name(signal)
        identity = None if spec.options.get("id") == ANY_ID else spec.options.get("id")
        wanted = {"name": spec.name, "type": spec.options.get("type"), "source_id": identity}
        self._wanted = {field: value for field, value in wanted.items() if value}
        self._lsl = library()

    def capture(self, port: Port) -> None:
        # Recovery would hide a lost sender, and the inlet's own correction would be a second one.
        inlet = self._lsl.StreamInlet(self._resolve(port), BUFFER_SECONDS, recover=False, processing_flags=0)
        try:
            self._read(inlet, port)
        finally:
            inlet.close_stream()

    def _resolve(self, port: Port) -> Any:
        """Find the one stream that is wanted."""
        quoted = {field: f'"{text}"' if "'" in text else f"'{text}'" for field, text in self._wanted.items()}
        query = " and ".join(f"{field}={value}" for field, value in quoted.items())
        certain = "source_id" in self._wanted and "type" in self._wanted
        found = self._lsl.resolve_bypred(query, 1 if certain else EVERY, SEARCH_SECONDS)
        found = [info for info in found if identify(info.type()) == self._signal] or found
        if not found:
            stays = f"; it stays with id={self._wanted.get('source_id')} unless you add ,id={ANY_ID}"
            pinned = "source_id" in self._wanted and "id" not in self._spec.options
            raise OSError(f"there is no such stream (`affectune devices` lists them{stays * pinned})")
        if len(found) > 1:
            listed = printable("; ".join(sorted(_argument(info, found) for info in found)))
            several = f"{len(found)} streams have that name; rename them, or give one of: {listed}"
            raise OSError(several) if port.tried.is_set() else AffectuneError(f"{self.name}: {several}")
        # After a dropout, the next stream of that name may be on someone else.
        self._wanted["type"] = found[0].type()
        if "id" not in self._spec.options and not MADE_UP_ID.fullmatch(found[0].source_id()):
            self._wanted["source_id"] = found[0].source_id()
        return found[0]

    def _read(self, inlet: Any, port: Port) -> None:
        info = inlet.info(SILENCE_SECONDS)
        (labels, units), rate = describe(info), info.nominal_srate()
        channels = self._channels(info, labels)
        stated = {name: "" if isinstance(at, slice) else units[np.min(at)] for name, at in channels.items()}
        convert = conversions(self._spec, stated)
        inlet.time_correction(SILENCE_SECONDS)
        inlet.open_stream(SILENCE_SECONDS)
        self.signals, judge = tuple(convert), Stamps(port)
        port.connected(", ".join(convert) or "markers", regular=rate > 0)
        # Streams without a rate may be silent for minutes; a closed one still raises.
        patience = max(SILENCE_SECONDS, 3 / rate) if rate and channels else math.inf
        most = max(16, min(1024, 65536 // len(labels)))
        while port.is_open(patience):
            row, stamp = inlet.pull_sample(ROW_SECONDS)
            if row is None:
                continue
            rows, stamps = inlet.pull_chunk(0.0, most)
            rows, stamps = [row, *rows], [stamp, *stamps]
            to_stream = inlet.time_correction(SILENCE_SECONDS) + port.now() - self._lsl.local_clock()
            usable = judge.usable(stamps[-1], stamps[-1] + to_stream)
            if not channels:
                port.heard()
                for row, stamp in zip(rows, stamps, strict=True):
                    time = stamp + to_stream if judge.trusted else None
                    port.event("marker", time, label=" ".join(map(str, row)))
                continue
            table = np.array(rows, float)
            for signal, conversion in convert.items():
                columns = labels if isinstance(channels[signal], slice) else ()
                values = conversion(table[:, channels[signal]])
                port.send(signal, values, np.array(stamps, float) if usable else None, columns)
            if len(rows) <= most:
                port.rest(timed=judge.trusted)

    def _channels(self, info: Any, labels: tuple[str, ...]) -> dict[str, Channels]:
        """Choose the channels of each signal; none for a stream of markers."""
        text = info.channel_format() == self._lsl.cf_string
        if self._signal == "marker" or (not self._signal and (text or info.type().lower() in MARKER_TYPES)):
            return {}
        if text:
            raise AffectuneError(f"{self.name} carries text, not {self._signal}; leave out signal=")
        channel = self._spec.options.get("channel", "")
        return choose_channels(info.name(), info.type(), labels, self._signal, channel)


def describe(info: Any) -> tuple[tuple[str, ...], list[str]]:
    """Each channel's label and unit."""
    labels, units, channel = [], [], info.desc().child("channels").child("channel")
    for number in range(info.channel_count()):
        labels.append(channel.child_value("label") or str(number))
        units.append(channel.child_value("unit") or split_unit(labels[-1])[1])
        channel = channel.next_sibling()
    return tuple(labels), units


def choose_channels(
    name: str, kind: str, labels: tuple[str, ...], signal: str = "", channel: str = ""
) -> dict[str, Channels]:
    """Say which channels carry which signal, by the stream's own words and `signal=` and `channel=`."""
    if not signal and (kind.lower() == "features" or name.endswith(TABLE_SUFFIX)):
        signal = re.sub(r"[^\w -]", "_", name.removesuffix(TABLE_SUFFIX)) + TABLE_SUFFIX
    if signal.endswith(TABLE_SUFFIX):
        return {signal: slice(None)}
    labelled = {found: at for found, at in _labelled(labels).items() if signal in ("", found)}
    if labelled and not channel:
        return {found: _one_signal(name, found, at, labels) for found, at in labelled.items()}
    signal = signal or identify(kind) or identify(name) or ""
    if signal in BODY_SIGNALS:
        width = len(KINDS[signal].channels) or 1
        first = 0 if len(labels) == width and not channel else _index(channel, labels)
        if 0 <= first <= len(labels) - width:
            return {signal: list(range(first, first + width)) if KINDS[signal].channels else first}
    raise AffectuneError(
        f"cannot tell what lsl:{name} carries (channels: {_listed(labels)}); add "
        f",signal={'|'.join(BODY_SIGNALS)} and ,channel=NUMBER (from 1), or ,signal=NAME.features"
    )


def _labelled(labels: tuple[str, ...]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for index, label in enumerate(labels):
        if (signal := identify(label)) and not KINDS[signal].channels:
            found.setdefault(signal, []).append(index)
    return {**found, "acc": axes} if (axes := find_axes(labels)) else found


def _one_signal(name: str, signal: str, indices: list[int], labels: tuple[str, ...]) -> Channels:
    kind = KINDS[signal]
    if kind.channels:
        return indices
    if signal == "ppg" and "muse" in name.lower() and labels == MUSE_LIGHTS:
        return 1
    infrared = [index for index in indices if INFRARED.fullmatch(labels[index])]
    # Any lead has the beats, but two skin or pulse sensors may be on two people.
    if len(indices := infrared or indices) == 1 or signal == "ecg" or kind.auxiliary:
        return indices[0]
    raise AffectuneError(
        f"lsl:{name} has {signal} in several channels ({_listed(tuple(labels[at] for at in indices))}); "
        f"add ,signal={signal},channel={labels[indices[0]]} or another of them"
    )


def _index(channel: str, labels: tuple[str, ...]) -> int:
    """The place of a channel that is named by its label, or by counting from 1; -1 if there is none."""
    return int(channel) - 1 if channel.isdecimal() else labels.index(channel) if channel in labels else -1


def _listed(labels: tuple[str, ...]) -> str:
    return ", ".join(str(int(label) + 1) if label.isdecimal() else label for label in labels[:12])
