"""`audio=-`: 16-bit sound on standard input, as `arecord -t raw` or `ffmpeg -f s16le` write it."""

import os
from collections.abc import Iterator

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import Audio, Item, Tick
from affectune.sources.limits import AUDIO_RATES, MAX_AUDIO_CHANNELS
from affectune.sources.live.mic import FULL_SCALE, AudioClock
from affectune.sources.live.port import Port
from affectune.sources.source import Source, Spec

READ_BYTES = 1 << 16
CONTAINERS = (b"RIFF", b"OggS", b"fLaC", b"ID3")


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
