"""A strap's Bluetooth (GATT) services: the standard one for heart rate, and Polar's for measurements.

Polar's service (PMD) gives ECG, movement and skin temperature, and is read as polar-ble-sdk reads it.
"""

import asyncio
import struct
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from affectune.core.errors import log
from affectune.sources.live.port import Clock, Port

HEART_RATE_SERVICE = "0000180d-0000-1000-8000-00805f9b34fb"
HEART_RATE_MEASUREMENT = "00002a37-0000-1000-8000-00805f9b34fb"
# A strap that has given a rate this often without an interval has none to give.
PACKETS_TO_JUDGE = 10

# Polar's characteristics.
CONTROL = "fb005c81-02e7-f387-1cad-8acd2d8df0c8"
DATA = "fb005c82-02e7-f387-1cad-8acd2d8df0c8"
# Each signal's measurement type, which is also its bit among the device's features.
TYPES = {"ecg": 0, "acc": 2, "temp": 7}
GET_SETTINGS, START, STOP, RESPONSE = 1, 2, 3, 0xF0
RATE, RESOLUTION, RANGE, CHANNELS, FACTOR = 0, 1, 2, 4, 5
SETTING_FORMATS = {RATE: "H", RESOLUTION: "H", RANGE: "H", CHANNELS: "B", FACTOR: "f"}
ALREADY_STARTED = 6
REFUSALS = {2: "unknown to it", 3: "not supported", 12: "it is busy", 13: "it is charging"}
COMPRESSED = 0x80
HEADER = struct.Struct("<BQB")
ANSWER_SECONDS, STOP_SECONDS = 10.0, 1.0
# Enough for steps and shaking. Every sample more costs the strap's battery and our CPU.
LEAST_MOVEMENT_RATE = 25


def decode_heart_rate(packet: bytes) -> tuple[float, list[float]]:
    """A Heart Rate Measurement's rate and intervals in milliseconds; NaN and none when off the skin."""
    flags = packet[0]
    (rate,) = struct.unpack_from("<H" if flags & 1 else "<B", packet, 1)
    if flags & 0b110 == 0b100 or not rate:
        return np.nan, []
    first = 2 + (flags & 1) + (2 if flags & 8 else 0)
    ticks = struct.iter_unpack("<H", packet[first:]) if flags & 16 else ()
    return rate, [tick * 1000 / 1024 for (tick,) in ticks if tick]


class HeartRate:
    """Turns one connection's heart-rate packets into samples of `hr` and `rr`."""

    def __init__(self, port: Port) -> None:
        self._port = port
        # Packets carry no time, so the intervals themselves are the strap's clock.
        self._beats = Clock()
        self._last_beat = 0.0
        self._last_packet = self._last_interval = port.now()
        self._rates = 0

    def on_packet(self, _: Any, packet: bytearray) -> None:
        port, now = self._port, self._port.now()
        try:
            rate, intervals = decode_heart_rate(bytes(packet))
        except (IndexError, struct.error):
            return port.drop("malformed packets", 1)
        port.send_few("hr", [now], [rate])
        if intervals:
            self._send_beats(intervals, now)
        elif rate > 0 and "rr" not in port.ends:
            self._rates += 1
            if self._rates == PACKETS_TO_JUDGE:
                caveat = "An optical sensor may report one even when it is not worn"
                log.warning("%s sends no beat intervals, so only its rate is used. %s.", port.name, caveat)
        self._last_packet = now

    def _send_beats(self, intervals: list[float], now: float) -> None:
        unexplained = now - self._last_interval - sum(intervals) / 1000
        # Packets come each second, or with each beat. Missed beats must show as a gap.
        if unexplained > (0.6 if now - self._last_packet > 1.6 else 1.2):
            self._last_beat += unexplained
        beats = [self._last_beat + elapsed / 1000 for elapsed in accumulate(intervals)]
        self._last_beat, self._last_interval = beats[-1], now
        self._beats.observe(beats[-1], now)
        self._port.send_few("rr", [self._beats.times(beat) for beat in beats], intervals)


@dataclass
class Measurement:
    """A signal that a Polar device sends: its rate in Hz, its scale, and its last frame's time."""

    signal: str
    rate: float
    factor: float = 1.0
    last_stamp: float = -np.inf


def parse_settings(data: bytes) -> dict[int, tuple[Any, ...]]:
    """Each setting's values, up to the first setting whose size we do not know."""
    settings, at = {}, 0
    while at + 2 <= len(data) and data[at] in SETTING_FORMATS:
        layout = struct.Struct(f"<{data[at + 1]}{SETTING_FORMATS[data[at]]}")
        settings[data[at]] = layout.unpack_from(data, at + 2)
        at += 2 + layout.size
    return settings


def _integers(data: bytes, width: int) -> np.ndarray:
    if width == 3:  # NumPy has no such type: read each with the byte before it, and shift that out.
        return np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=3) >> 8
    return np.frombuffer(data, f"<i{width}")


def _unpack_deltas(data: bytes, channels: int, width: int) -> np.ndarray:
    """One whole sample, then blocks of differences: each has their bits, their count, and them."""
    at = channels * width
    parts = [_integers(data[:at], width).astype(np.int64)]
    while at < len(data):
        bits, count = data[at], data[at + 1] * channels
        size = -(-bits * count // 8)
        if bits > 32 or at + 2 + size > len(data):
            raise ValueError("the block is cut short")
        digits = np.unpackbits(np.frombuffer(data, np.uint8, size, at + 2), bitorder="little")
        weights = 1 << np.arange(bits)
        weights[-1:] *= -1
        parts.append(digits[: bits * count].reshape(count, bits) @ weights)
        at += 2 + size
    return np.concatenate(parts).reshape(-1, channels).cumsum(axis=0)


def decode_frame(signal: str, layout: int, data: bytes, factor: float) -> np.ndarray:
    """A frame's samples in the signal's unit; the ECG in microvolts."""
    if signal == "ecg" and layout == 0:
        return _integers(data, 3).astype(float)
    if signal == "acc" and layout in (0, 1, 2):
        return _integers(data, layout + 1).reshape(-1, 3) / 1000
    if signal == "acc" and layout in (COMPRESSED, COMPRESSED | 1):
        return _unpack_deltas(data, 3, 2) * (factor if layout == COMPRESSED else factor / 1000)
    if signal == "temp" and layout == 0:
        return np.frombuffer(data, "<f4").astype(float)
    if signal == "temp" and layout == COMPRESSED:
        return _unpack_deltas(data, 1, 4).astype("<i4").view("<f4")[:, 0].astype(float) * factor
    raise ValueError("an unknown layout")


class Polar:
    """Starts, reads and stops the measurements of one connection to a Polar device."""

    def __init__(self, client: Any, port: Port) -> None:
        self._client, self._port = client, port
        self._answers: asyncio.Queue[bytearray] = asyncio.Queue()
        self.running: dict[int, Measurement] = {}

    async def offered(self) -> list[str]:
        """Subscribe to the service, and give the signals that the device has."""
        features = await self._client.read_gatt_char(CONTROL)
        await self._client.start_notify(CONTROL, lambda _, answer: self._answers.put_nowait(answer))
        await self._client.start_notify(DATA, self.on_frame)
        return [signal for signal, kind in TYPES.items() if features[1] >> kind & 1]

    async def start(self, signal: str) -> Measurement:
        kind = TYPES[signal]
        offered = parse_settings(await self._ask(GET_SETTINGS, kind))
        chosen = {name: max(values) for name, values in offered.items() if values and name != FACTOR}
        if signal == "acc":
            chosen[RATE] = min((r for r in offered[RATE] if r >= LEAST_MOVEMENT_RATE), default=chosen[RATE])
        settings = b"".join(struct.pack(f"<BB{SETTING_FORMATS[k]}", k, 1, v) for k, v in chosen.items())
        # Noted first, so that it is stopped even if we are interrupted before the answer.
        self.running[kind] = measurement = Measurement(signal, chosen[RATE])
        (measurement.factor,) = parse_settings(await self._ask(START, kind, settings)).get(FACTOR, (1.0,))
        return measurement

    async def stop(self) -> None:
        """Stop every measurement. An H10 that is never told so goes on until it is flat."""
        for kind in self.running:
            with suppress(Exception):  # The link may be gone.
                await asyncio.wait_for(self._ask(STOP, kind), STOP_SECONDS)

    def on_frame(self, _: Any, frame: bytearray) -> None:
        try:
            kind, nanoseconds, layout = HEADER.unpack_from(frame)
            if not (measurement := self.running.get(kind)):
                return
            values = decode_frame(measurement.signal, layout, bytes(frame[HEADER.size :]), measurement.factor)
            # The stamp is the last sample's. Two in a row give the true period, unless a frame was lost.
            stamp = nanoseconds / 1e9
            period = (stamp - measurement.last_stamp) / len(values)
        except (ValueError, IndexError, ZeroDivisionError, struct.error):
            return self._port.drop("malformed packets", 1)
        if not 0.9 < period * measurement.rate < 1.1:
            period = 1 / measurement.rate
        measurement.last_stamp = stamp
        self._port.send_frame(measurement.signal, values, stamp, period)

    async def _ask(self, operation: int, kind: int, settings: bytes = b"", retry: bool = True) -> bytes:
        await self._client.write_gatt_char(CONTROL, bytes([operation, kind]) + settings, response=True)
        answer = bytearray()
        while answer[:3] != bytes([RESPONSE, operation, kind]):
            answer = await asyncio.wait_for(self._answers.get(), ANSWER_SECONDS)
        if operation == START and answer[3] == ALREADY_STARTED and retry:  # By a run that was killed.
            await self._ask(STOP, kind)
            return await self._ask(START, kind, settings, retry=False)
        if answer[3]:
            raise OSError(REFUSALS.get(answer[3], f"error {answer[3]}"))
        return bytes(answer[5:])
