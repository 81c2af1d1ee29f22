"""Live sound: a microphone through PortAudio, or with `audio=-`, 16-bit sound on standard input."""

import ctypes
import math
import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError, require
from affectune.core.items import ROW_SECONDS, Audio, Item, Tick
from affectune.sources.files.audio import mono
from affectune.sources.limits import AUDIO_RATES, MAX_AUDIO_CHANNELS
from affectune.sources.live.port import Port
from affectune.sources.source import Source, Spec

READ_BYTES = 1 << 16
CONTAINERS = (b"RIFF", b"OggS", b"fLaC", b"ID3")
# The card fills its buffer a block at a time, and a row waits for the block that completes it.
BLOCK_SECONDS, BUFFER_SECONDS = 0.04, 2.0
# On Linux, PortAudio cuts a buffer into this many blocks unless it is told otherwise.
USUAL_BLOCKS = 4
# A sound server offers this many channels or more, and mixes them itself.
SERVER_CHANNELS = 32
FULL_SCALE = np.float32(32768)
RATES = (48000, 44100, 16000)
# The least delay of this window shows drift, or when it is larger, lost sound.
WINDOW_SECONDS = 2.0
DRIFT_SECONDS, GAP_SECONDS = 0.02, 0.2
# More than any sound card's crystal is off.
MAX_DRIFT = 2e-4


class RawSound(Source):
    """Alone it is its own clock, and loses nothing. Beside a sensor it is a microphone like any other."""

    signals: tuple[str, ...] = (Audio.signal,)

    def __init__(self, spec: Spec) -> None:
        self.name = str(spec)
        self._rate, self._channels = round(spec.number("rate", 0)), round(spec.number("channels", 1))
        if not (AUDIO_RATES[0] <= self._rate <= AUDIO_RATES[1] and 0 < self._channels <= MAX_AUDIO_CHANNELS):
            raise AffectuneError(
                f"{spec} needs its rate, as in {spec},rate=16000, and for stereo ,channels=2"
            )

    def items(self) -> Iterator[Item]:
        count = 0
        for values in self._blocks():
            yield Audio(count / self._rate, self._rate, values)
            count += len(values)
            yield Tick(count / self._rate)

    def capture(self, port: Port) -> None:
        port.connected(f"sound at {self._rate} Hz")
        clock = AudioClock(port, self._rate)
        for values in self._blocks():
            # A file comes faster than time passes.
            if port.stop.wait(clock.end + len(values) / self._rate - port.now()):
                return
            clock.deliver(values, port.now())

    def _blocks(self) -> Iterator[np.ndarray]:
        held, first = b"", True
        while data := os.read(0, READ_BYTES):
            if first and data.startswith(CONTAINERS):
                raise AffectuneError(
                    "standard input holds a sound file; name the file, or send raw 16-bit samples"
                )
            held, first = held + data, False
            if whole := len(held) - len(held) % (2 * self._channels):
                frames = np.frombuffer(held[:whole], "<i2").reshape(-1, self._channels)
                yield frames.mean(axis=1, dtype=np.float32) / FULL_SCALE
                held = held[whole:]
        if first:
            raise AffectuneError("standard input is empty; send it 16-bit sound")


def _sounddevice() -> ModuleType:
    try:
        return require("sounddevice", "mic")
    except OSError as error:
        raise AffectuneError(f"{error}; run: sudo apt install libportaudio2") from error
    except AffectuneError:
        raise
    except Exception as error:  # Its own error class cannot be named, as the import has failed.
        raise AffectuneError(
            f"PortAudio will not start ({error}); check that the sound server is running"
        ) from error


def _inputs(audio: ModuleType) -> list[dict[str, Any]]:
    return [device for device in audio.query_devices() if device["max_input_channels"]]


def _set_blocks_buffered(audio: ModuleType, count: int) -> None:
    """Tell PortAudio how to cut ALSA's buffers. sounddevice has no call for it, and other systems no need."""
    with suppress(AttributeError, OSError):
        ctypes.CDLL(audio._libname).PaAlsa_SetNumPeriods(count)


def find() -> list[tuple[str, str]]:
    audio = _sounddevice()
    return [
        (
            "mic" if device["index"] == audio.default.device[0] else f"mic:{device['name']}",
            f"{device['name']}, {device['default_samplerate']:g} Hz",
        )
        for device in _inputs(audio)
    ]


def _stretched(values: np.ndarray, longer: bool) -> np.ndarray:
    """Repeat or skip a few samples, each where its part of the wave is flattest, so that it is not heard."""
    count = math.ceil(len(values) * MAX_DRIFT)
    size = (len(values) - 1) // count
    steps = np.abs(np.diff(values))[: count * size].reshape(count, size)
    at = steps.argmin(axis=1) + size * np.arange(count)
    return np.insert(values, at, values[at]) if longer else np.delete(values, at)


class AudioClock:
    """Counts samples, and keeps the count in step with the stream's clock."""

    def __init__(self, port: Port, rate: int, end: float = 0.0) -> None:
        self.port, self.rate, self.end = port, rate, end
        self._start: float | None = None
        self._count = 0
        self._delays: deque[tuple[float, float]] = deque()

    def deliver(self, values: np.ndarray, arrival: float, overflowed: bool = False) -> None:
        delay = arrival - self.end - len(values) / self.rate
        self._delays.append((arrival, delay))
        least = 0.0
        while self._delays[0][0] < arrival - WINDOW_SECONDS:
            self._delays.popleft()
            if arrival - self._delays[0][0] > WINDOW_SECONDS / 2:
                least = min(delay for _, delay in self._delays)
        if self._start is None or overflowed or least > GAP_SECONDS:
            gap = max(least if least > GAP_SECONDS and not overflowed else delay, 0.0)
            if self._start is not None:
                self.port.drop("audio samples that the sound card lost", max(round(gap * self.rate), 1))
            self._start, self._count = self.end + gap, 0
            self._delays.clear()
        elif delay < -GAP_SECONDS:  # A backlog that came faster than time passes.
            self.port.drop("audio samples ahead of the clock", len(values))
            return
        elif abs(least) > DRIFT_SECONDS:
            values = _stretched(values, longer=least > 0)
        chunk = Audio(self._start + self._count / self.rate, self.rate, values)
        self._count += len(values)
        self.end = chunk.end
        self.port.heard()
        self.port.put(chunk)


class Microphone:
    """The sensor `mic[:NAME]`."""

    signals: tuple[str, ...] = (Audio.signal,)

    def __init__(self, spec: Spec) -> None:
        self.name, self._wanted = str(spec), spec.name
        if (block := spec.number("block", BLOCK_SECONDS)) > ROW_SECONDS:
            raise AffectuneError(f"{spec}: block={block:g} would hold rows up; give {ROW_SECONDS} s at most")
        self._block = block
        self._audio = _sounddevice()
        self._clock: AudioClock | None = None

    def capture(self, port: Port) -> None:
        try:
            self._capture(port)
        except self._audio.PortAudioError as error:  # Its full text asks the sound server, which may be gone.
            raise OSError(error.args[0]) from error

    def _capture(self, port: Port) -> None:
        if port.was_connected:  # PortAudio lists devices only when it starts.
            if self._audio._initialized:  # It cannot start while the sound server is down.
                self._audio._terminate()
            self._audio._initialize()
        try:
            _set_blocks_buffered(self._audio, round(BUFFER_SECONDS / self._block))
            stream, name = self._open()
        except (self._audio.PortAudioError, LookupError) as error:
            if port.was_connected:
                raise
            raise AffectuneError(
                f"cannot open {self.name} ({error.args[0]}); close other programs that use it, "
                "or pick another from `affectune devices`"
            ) from error
        finally:  # A host program may open streams of its own.
            _set_blocks_buffered(self._audio, USUAL_BLOCKS)
        try:
            rate = round(stream.samplerate)
            self._clock = AudioClock(port, rate, self._clock.end if self._clock else 0.0)
            port.connected(f"{name} at {rate} Hz")
            self._listen(stream, self._clock)
        finally:
            stream.close()

    def _listen(self, stream: Any, clock: AudioClock) -> None:
        """Read the card's buffer just after each row's end: waking for every block would cost too much."""
        # A card may grant a shorter buffer than it was asked for.
        port, longest_wait = clock.port, max(stream.latency / 2, BLOCK_SECONDS)
        while port.is_open():
            if not stream.active:
                raise OSError("the microphone has stopped")
            count, arrival = stream.read_available, port.now()
            if count > self._block * clock.rate / 2:
                data, overflowed = stream.read(count)
                # A stereo input may have its microphone on either side.
                values = mono(np.frombuffer(data, np.int16).reshape(-1, stream.channels) / FULL_SCALE)
                clock.deliver(values, arrival, overflowed)
            row_end = (clock.end // ROW_SECONDS + 1) * ROW_SECONDS
            port.stop.wait(min(max(row_end - port.now(), 0) + self._block, longest_wait))

    def _open(self) -> tuple[Any, str]:
        device = self._device()
        # Its own rate first, since ALSA's resampling is crude. A recording keeps the rate that it began with.
        rates = [self._clock.rate] if self._clock else [round(device["default_samplerate"]), *RATES]
        # Asked for one channel of a card that has only two, PortAudio gives the left.
        most = device["max_input_channels"]
        counts = [1 if most >= SERVER_CHANNELS else min(most, 2), 1, most]
        failures = []
        for rate in dict.fromkeys(rates):
            for channels in dict.fromkeys(counts):
                try:
                    stream = self._audio.RawInputStream(
                        rate, 0, device["index"], channels, "int16", BUFFER_SECONDS
                    )
                    stream.start()
                    return stream, device["name"]
                except self._audio.PortAudioError as error:
                    failures.append(error)
        raise failures[0]

    def _device(self) -> dict[str, Any]:
        inputs, wanted = _inputs(self._audio), self._wanted.lower()
        if wanted:
            found = [device for device in inputs if wanted == device["name"].lower()]
            found += [device for device in inputs if wanted in device["name"].lower()]
        else:
            # A Pi's default device cannot record, so its USB microphone comes next.
            found = sorted(inputs, key=lambda device: device["index"] != self._audio.default.device[0])
        if not found:
            raise LookupError("no such microphone" if wanted else "no microphone is plugged in")
        return found[0]
