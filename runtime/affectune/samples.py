"""A host program's arrays, made into chunks on the stream's clock."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from affectune.errors import AffectuneError
from affectune.pacing import SPARSE
from affectune.signals import BODY_SIGNALS, TABLE_SUFFIX, Audio, Chunk, Samples
from affectune.sources.live.clock import Spacer, place_beats

MAX_GAP_SECONDS = 86400.0
AUDIO_RATES = (4000, 384_000)


class Stamper:
    def __init__(self) -> None:
        # For each signal: when its next sample is due, and the last stamp that it used.
        self._due: dict[str, float] = {}
        self._last: dict[str, float] = {}
        self._spacers: dict[str, Spacer] = defaultdict(Spacer)

    def chunk(
        self,
        signal: str,
        values: ArrayLike,
        times: ArrayLike | None,
        rate: float | None,
        columns: Sequence[str],
    ) -> Chunk | None:
        samples = _shaped(signal, np.array(values))
        if not len(samples):
            return None
        stamps = self._stamps(signal, len(samples), times, rate)
        newest = max(self._last.values(), default=0.0)
        if (
            not np.isfinite(stamps).all()
            or stamps[0] < 0
            or np.diff(stamps, prepend=newest).max() > MAX_GAP_SECONDS
        ):
            raise AffectuneError(
                f"{signal} is stamped {stamps[0]:.12g} to {stamps[-1]:.12g} s while the stream is at {newest:g} s; "
                "give seconds from the stream's start"
            )
        if signal == Audio.signal:
            if not rate or not AUDIO_RATES[0] <= rate <= AUDIO_RATES[1]:
                raise AffectuneError(f"audio needs its rate, from {AUDIO_RATES[0]} to {AUDIO_RATES[1]} Hz")
            chunk = Audio(float(stamps[0]), rate, samples)
            self._due[signal] = self._last[signal] = chunk.end
            return chunk
        if rate:
            self._due[signal] = stamps[-1] + 1 / rate
        elif signal == "rr":
            stamps = place_beats(stamps, samples)
        elif signal not in SPARSE:
            stamps, samples = self._spacers[signal].spread(stamps, samples)
            if not len(stamps):
                return None
        # Any stamp that still does not rise is put just after the one before.
        nudge = np.arange(len(stamps) + 1) * 1e-6
        rising = np.maximum.accumulate(np.append(self._last.get(signal, -1.0), stamps) - nudge) + nudge
        stamps = np.where(rising[1:] - stamps > 1e-7, rising[1:], stamps)
        self._last[signal] = stamps[-1]
        return Samples(signal, stamps, samples, tuple(columns))

    def _stamps(self, signal: str, count: int, times: ArrayLike | None, rate: float | None) -> np.ndarray:
        stamps = np.array(self._due.get(signal, 0.0) if times is None else times, float).ravel()
        if rate is not None and not 0 < rate < np.inf:
            raise AffectuneError(f"{rate} is no rate; give samples a second")
        if rate and len(stamps) == 1:
            return stamps if signal == Audio.signal else stamps + np.arange(count) / rate
        if times is None or len(stamps) != count:
            raise AffectuneError(
                f"{signal} has {count} samples; give `rate`, or `times` with one stamp for each"
            )
        return stamps


def _shaped(signal: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "fiu":
        raise AffectuneError(f"{signal} must be numbers, not {values.dtype}")
    if signal == Audio.signal:
        if values.dtype.kind != "f" and values.dtype not in (np.int16, np.int32):
            raise AffectuneError(f"audio must be floats from -1 to 1, int16 or int32, not {values.dtype}")
        if values.ndim not in (1, 2) or (values.ndim == 2 and values.shape[1] > 64):
            raise AffectuneError(f"audio has shape {values.shape}; give (samples,) or (samples, channels)")
        full_scale = 1 if values.dtype.kind == "f" else -np.iinfo(values.dtype).min
        sound = values.astype(np.float32) / np.float32(full_scale)
        return sound.mean(axis=1) if sound.ndim == 2 else sound
    if signal.endswith(TABLE_SUFFIX) and values.ndim <= 2:
        return np.atleast_2d(values).astype(float) if values.size else values
    if signal not in BODY_SIGNALS:
        raise AffectuneError(
            f"there is no signal {signal!r}; use audio, {', '.join(BODY_SIGNALS)} or NAME.features"
        )
    if np.squeeze(values).ndim > 1:
        raise AffectuneError(f"{signal} has shape {values.shape}; give one channel")
    return values.astype(float).ravel()
