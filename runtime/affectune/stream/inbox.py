"""A host program's arrays, put on the stream's clock and held until their row is due.

Until then a span can still be muted, before it is read or stored.
"""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from affectune.core.errors import AffectuneError
from affectune.core.face import COLUMNS
from affectune.core.items import MAX_WAIT_SECONDS, TABLE_SUFFIX, Audio, Chunk, split_owned
from affectune.core.kinds import FACE, Kind, kind_of
from affectune.core.pacing import Pacer
from affectune.sources.ingest import JITTER_SECONDS, Ingest, check_rate, check_stamps
from affectune.sources.limits import AUDIO_RATES, MAX_AUDIO_CHANNELS
from affectune.sources.playback import count_until, cut
from affectune.sources.source import owned

NAME = "the push"
MAX_BYTES = 1 << 30
MAX_GAP_SECONDS = 86400.0
# Samples this far behind the last row are older than any extractor uses.
LATE_SECONDS = 5.0


@dataclass(slots=True)
class SteadyPushes:
    """Pushes that only follow on from one that was checked. They are stamped together, once a row."""

    rate: float
    # The array's type, its dimensions, the size of one sample, and its columns.
    form: tuple
    parts: list[np.ndarray] = field(default_factory=list)


class PushInbox:
    """Takes pushes from any thread. In its methods, `now` is the last row's time."""

    def __init__(self) -> None:
        self._lock, self._looking = threading.Lock(), threading.Lock()
        self._trackers: dict[str, Any] = {}
        self._ingests: dict[str | None, Ingest] = defaultdict(lambda: Ingest(NAME))
        self._pacer = Pacer()
        self._steady: dict[str, SteadyPushes] = {}
        self._waiting: dict[str, deque[Chunk]] = {}
        self._bytes = 0
        # Half a sample, which the next push completes.
        self._odd_bytes: dict[str, bytes] = {}
        # When each signal's next sample is due.
        self._due: dict[str, float] = {}
        # The Unix time of the stream's start, once a push has come with dates.
        self._epoch: float | None = None

    def push(
        self,
        signal: str,
        values: ArrayLike,
        times: ArrayLike | None,
        rate: float | None,
        columns: Sequence[str],
        now: float,
    ) -> None:
        """Take samples of a signal, or of an `owned_name`. Bytes are 16-bit sound; pictures are measured."""
        if isinstance(values, (bytes, bytearray)) and signal.endswith(Audio.signal):
            data = self._odd_bytes.pop(signal, b"") + values
            values = np.frombuffer(data, "<i2", len(data) // 2)
            self._odd_bytes[signal] = data[values.nbytes :]
        if signal.endswith(FACE) and (pictures := np.asarray(values)).dtype == np.uint8:
            values, times = self._look(signal, pictures, times, rate, now)
            rate = None
        samples = np.array(values)
        form = samples.dtype, samples.ndim, samples.shape[1:], tuple(columns)
        with self._lock:
            if self._bytes > MAX_BYTES:
                raise AffectuneError(f"over {MAX_BYTES:,} bytes are waiting; call poll() between pushes")
            steady, ends = self._steady.get(signal), self._pacer.ends
            follows = steady and times is None and rate == steady.rate and form == steady.form
            if steady and follows and ends[signal] >= now - MAX_WAIT_SECONDS:
                steady.parts.append(samples)
                ends[signal] += len(samples) / steady.rate
                self._bytes += samples.nbytes
                return
            self._stamp_steady(signal)
            self._steady.pop(signal, None)
            chunk = self._put(signal, samples, times, rate, columns, now)
            # Arrays can be joined only if their first dimension counts the samples.
            if chunk and rate and samples.ndim >= chunk.values.ndim and len(samples) == len(chunk.values):
                self._steady[signal] = SteadyPushes(rate, form)

    def go_on_from(self, time: float) -> None:
        """Let the next samples without times start here."""
        with self._lock:
            for name in self._waiting:
                self._stamp_steady(name)
            self._due, self._steady = {name: max(due, time) for name, due in self._due.items()}, {}

    def due(self, now: float, flush: bool) -> float:
        """Give the time up to which rows can be made."""
        with self._lock:
            return max([now, *self._pacer.ends.values()]) if flush else self._pacer.ready(now)

    def take(self, until: float) -> list[Chunk]:
        """Hand over the samples up to this time."""
        taken: list[Chunk] = []
        with self._lock:
            for signal, chunks in self._waiting.items():
                self._stamp_steady(signal)
                while chunks and chunks[0].end <= until:
                    taken.append(chunks.popleft())
                if chunks:
                    head, rest = cut(chunks[0], count_until(chunks[0], until))
                    chunks.popleft()
                    taken += [head] if head else []
                    chunks.extendleft([rest] if rest else [])
            self._bytes -= sum([chunk.values.nbytes for chunk in taken])
        return taken

    def _look(
        self, name: str, pictures: np.ndarray, times: ArrayLike | None, rate: float | None, now: float
    ) -> tuple[list[np.ndarray], list[float]]:
        """Give the measures of those pictures that are due, and their times. Other pushes do not wait."""
        from affectune.sources.face.landmarker import Landmarker
        from affectune.sources.face.tracker import Tracker, as_pictures

        pictures = as_pictures(pictures)
        with self._lock:
            stamps = self._stamps(name, len(pictures), times, rate, now).tolist()
            self._due[name] = stamps[-1] + (1 / rate if rate else 0)
        with self._looking:
            tracker = self._trackers[name] = self._trackers.get(name) or Tracker(Landmarker())
            pairs = zip(pictures, stamps, strict=True)
            looks = {time: tracker.look(pixels, time) for pixels, time in pairs if tracker.is_due(time)}
        return list(looks.values()), list(looks)

    def _stamp_steady(self, signal: str) -> None:
        if (steady := self._steady.get(signal)) and steady.parts:
            samples, steady.parts = np.concatenate(steady.parts), []
            self._bytes -= samples.nbytes
            # They were on time when they came, so they follow on whatever the time is now.
            self._put(signal, samples, None, steady.rate, (), now=0.0)

    def _put(
        self,
        name: str,
        values: np.ndarray,
        times: ArrayLike | None,
        rate: float | None,
        columns: Sequence[str],
        now: float,
    ) -> Chunk | None:
        signal, person = split_owned(name)
        kind, ingest = kind_of(signal), self._ingests[person]
        if not len(samples := _shaped(kind, values)):
            return None
        stamps = self._stamps(name, len(samples), times, rate, now)
        chunk: Chunk | None
        if signal == Audio.signal:
            chunk = self._audio(name, stamps.item(0), rate, samples)
        else:
            if rate:
                self._due[name] = stamps.item(-1) + 1 / rate
            elif signal == "rr" or not (kind.sparse or signal == FACE):
                stamps, samples = ingest.spread(signal, stamps, samples)
            chunk = ingest.samples(signal, stamps, samples, COLUMNS if signal == FACE else columns)
        if chunk:
            self._waiting.setdefault(name, deque()).append(chunk := owned(chunk, person))
            self._bytes += chunk.values.nbytes
            self._pacer.saw(chunk)
        return chunk

    def _stamps(
        self, name: str, count: int, times: ArrayLike | None, rate: float | None, now: float
    ) -> np.ndarray:
        """Give each sample's time in seconds; of sound at a rate, only the first and the last one's."""
        if rate is not None and not 0 < rate < math.inf:
            raise AffectuneError(f"{rate} is no rate; give samples a second")
        (signal, person), stamps = split_owned(name), None if times is None else self._seconds(times, now)
        if rate and (stamps is None or len(stamps) == 1):
            due = self._due.get(name, 0.0)
            # Otherwise the sensor paused or started late, so its samples are from just now.
            first = due if due + count / rate >= now - MAX_WAIT_SECONDS else now
            if signal != Audio.signal:
                check_rate(signal, rate, NAME, "give its rate in samples a second")
            numbers = np.array([0.0, count - 1.0]) if signal == Audio.signal else np.arange(float(count))
            stamps, even = numbers / rate + (first if stamps is None else stamps.item()), True
        elif stamps is not None and len(stamps) == count:
            even = bool(np.isfinite(stamps).all() and np.diff(stamps).max(initial=0) <= MAX_GAP_SECONDS)
            if even:
                check_stamps(signal, stamps, NAME, "give its times in seconds")
        else:
            raise AffectuneError(
                f"{signal} has {count} samples; give `rate`, or `times` with one stamp for each"
            )
        first, final, newest = stamps.item(0), stamps.item(-1), max([now, *self._pacer.ends.values()])
        if not (even and 0 <= first <= newest + MAX_GAP_SECONDS):
            raise AffectuneError(
                f"{signal} is stamped {first:.12g} to {final:.12g} s, at stream time {newest:g} s; "
                "give seconds from the stream's start, or with dates, push the earliest signal first"
            )
        if final < now - LATE_SECONDS:
            message = f"{signal} is stamped {now - first:.0f} s behind the other signals, too late to use."
            self._ingests[person].warn_once(signal, message)
        return stamps

    def _seconds(self, times: ArrayLike, now: float) -> np.ndarray:
        """Turn times into seconds. Of dates, the first that is ever pushed is taken as now."""
        given = np.array(times).ravel()
        if given.dtype.kind == "O" and isinstance(given[0], timedelta):
            return np.array([span.total_seconds() for span in given])
        if given.dtype.kind == "m":
            return given / np.timedelta64(1, "s")
        if given.dtype.kind == "O" and isinstance(given[0], datetime):
            unix = np.array([date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp() for date in given])
        elif given.dtype.kind == "M":
            unix = (given - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        else:
            return given.astype(float, copy=False)
        if self._epoch is None and np.isfinite(unix[0]):
            self._epoch = unix[0] - now
        return (unix - (self._epoch or 0.0)).round(6)

    def _audio(self, name: str, start: float, rate: float | None, samples: np.ndarray) -> Audio | None:
        """Place a block of sound. One stamped close to the last one's end follows it without a break."""
        if not rate or not AUDIO_RATES[0] <= rate <= AUDIO_RATES[1]:
            raise AffectuneError(f"audio needs its rate, from {AUDIO_RATES[0]} to {AUDIO_RATES[1]} Hz")
        due = self._due.get(name, -math.inf)
        if start < due - JITTER_SECONDS:
            samples = samples[round((due - start) * rate) :]
        chunk = Audio(due if start < due + JITTER_SECONDS else start, rate, samples)
        self._due[name] = chunk.end
        return chunk if len(samples) else None


def _shaped(kind: Kind, values: np.ndarray) -> np.ndarray:
    """Give the values as floats with one sample to a row, and sound as mono."""
    signal = kind.name
    if values.dtype.kind not in "fiu":
        raise AffectuneError(f"{signal} must be numbers, not {values.dtype}")
    if signal == Audio.signal:
        if values.dtype.kind != "f" and values.dtype not in (np.int16, np.int32):
            raise AffectuneError(f"audio must be floats from -1 to 1, int16 or int32, not {values.dtype}")
        if values.ndim not in (1, 2) or (values.ndim == 2 and values.shape[1] > MAX_AUDIO_CHANNELS):
            raise AffectuneError(f"audio has shape {values.shape}; give (samples,) or (samples, channels)")
        sound = values.astype(np.float32, copy=False)
        if values.dtype.kind != "f":
            sound /= -np.iinfo(values.dtype).min
        return sound.mean(axis=1) if sound.ndim == 2 else sound
    if signal == FACE and values.size and values.shape[1:] != (len(COLUMNS),):
        raise AffectuneError(f"face has {values.dtype} of shape {values.shape}; give RGB pictures as uint8")
    if signal.endswith((TABLE_SUFFIX, FACE)) and values.ndim <= 2:
        return np.atleast_2d(values).astype(float) if values.size else values
    if kind.channels:
        if values.size and values.shape[-1:] != (len(kind.channels),):
            raise AffectuneError(
                f"{signal} has shape {values.shape}; give a row of {', '.join(kind.channels)}"
            )
        return values.astype(float, copy=False).reshape(-1, len(kind.channels))
    if values.squeeze().ndim > 1:
        raise AffectuneError(f"{signal} has shape {values.shape}; give one channel")
    return values.astype(float, copy=False).ravel()
