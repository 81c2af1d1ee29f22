"""How someone sounds: loudness, pitch, voice quality and spectral shape, over three spans of time."""

import numpy as np

from affectune.features.extractor import Rows
from affectune.features.voice_audio import DELAY, RATE, Timeline
from affectune.features.voice_frames import BANDS, BLOCK, FRAMES, HOP, TINY, WINDOW, Analyser
from affectune.signals import Audio

HOLD_ROWS = 5
_BATCH_ROWS = 16
_CEPSTRA = 10
_DCT = np.cos(np.pi * np.outer(np.arange(BANDS) + 0.5, np.arange(1, _CEPSTRA + 1)) / BANDS) / BANDS
_MEASURES = ("level", "pitch", "voicing", "glide", *(f"shape{n + 1}" for n in range(_CEPSTRA)))
_SPANS = {"now": 0.5, "recent": 1.5, "usual": 200.0}
_KEEP = np.exp(-HOP / RATE / np.array([*_SPANS.values()]))


class Voice:
    """An `Extractor` for `Audio`."""

    columns = tuple(
        f"{measure}_{kind}_{span}"
        for span in ("now", "recent")
        for kind in ("mean", "sd")
        for measure in _MEASURES
    )

    def __init__(self) -> None:
        self._timeline = Timeline()
        self._analyser = Analyser()
        self._overlap = np.zeros(WINDOW - HOP)
        self._pitch = 0.0
        self._sums = np.zeros((len(_SPANS), 1 + 2 * len(_MEASURES)))
        self._hold = 0

    def push(self, chunk: Audio) -> None:
        self._timeline.push(chunk)

    def rows(self, times: np.ndarray) -> Rows:
        start = round(times[0] * RATE) - DELAY - BLOCK
        oldest = self._timeline.oldest()
        # Sound that came after its own rows had gone is heard now, if it is still within the hold.
        late = 0 if oldest is None else min(max(0, start - oldest) // BLOCK, HOLD_ROWS)
        count = late + len(times)
        values, quality = np.empty((count, len(self.columns)), np.float32), np.empty(count)
        for first in range(0, count, _BATCH_ROWS):
            last = min(first + _BATCH_ROWS, count)
            sound = np.zeros(WINDOW - HOP + (last - first) * BLOCK)
            sound[: WINDOW - HOP] = self._overlap
            self._timeline.read(start + (first - late) * BLOCK, sound[WINDOW - HOP :])
            self._overlap = sound[HOP - WINDOW :]
            values[first:last], quality[first:last] = self._describe(sound)
        return Rows(values[late:], quality[late:], ["audio"] * len(times))

    def _describe(self, sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bands, noise, pitch, voicing = self._analyser.frames(sound)
        glide = np.abs(np.diff(pitch.ravel(), prepend=self._pitch)).reshape(pitch.shape)
        self._pitch = pitch[-1, -1]
        power = bands.sum(axis=2) + TINY
        weight = np.clip(4 * voicing - 2, 0, 1) * np.clip(2.5 - glide, 0, 1)
        spoken = (weight * (glide > 0.08)).sum(axis=1) > 2.5
        shape = np.log(bands + 0.5 * noise + 1e-3 * power[..., None]) @ _DCT
        measures = np.dstack([np.log(power), pitch, voicing, np.minimum(glide, 2.5), shape])
        moments = np.dstack([np.ones_like(pitch), measures, measures**2])
        sums = (weight[:, None] * _KEEP[:, None] ** np.arange(FRAMES)[::-1]) @ moments
        quality = np.empty(len(sums))
        for row in range(len(sums)):
            self._hold = HOLD_ROWS + 1 if spoken[row] else max(0, self._hold - 1)
            quality[row] = self._hold / (HOLD_ROWS + 1)
            if self._hold:
                self._sums = self._sums * _KEEP[:, None] ** FRAMES + sums[row]
            sums[row] = self._sums
        mean, square = np.split(sums[..., 1:] / (sums[..., :1] + TINY), 2, axis=2)
        spread = np.sqrt(np.maximum(square - mean**2, 0) + 1e-4)
        values = np.concatenate([mean[:, :2] - mean[:, 2:], spread[:, :2]], axis=2).reshape(len(sums), -1)
        return values * (quality > 0)[:, None], quality
