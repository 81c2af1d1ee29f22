"""What one microphone hears in each row, whoever speaks: the costly part of the voice, done once for all."""

import math
from dataclasses import dataclass

import numpy as np

from affectune.core.items import NO_SIGNAL, ROW_SECONDS, Audio
from affectune.features.catalogue import EMBEDDING, SPEAKER, TIMBRE
from affectune.features.extractor import FrontEnds
from affectune.features.voice.audio import DELAY, RATE, SoundTimeline
from affectune.features.voice.frames import BLOCK, FRAMES, HOP, TINY, WINDOW, Analyser
from affectune.features.voice.measures import SPOKEN_FRAMES, Measured, Meter, row_sums
from affectune.features.voice.mel import log_mel, mel_power

NO_SPEECH, NOT_SPEECH = "no speech", "not speech"
# Rows stay usable, with falling quality, for this long after the last row with speech.
HOLD_SECONDS = 2.5
_HOLD_ROWS = round(HOLD_SECONDS / ROW_SECONDS)
_BATCH_ROWS = 5
_OVERLAP = WINDOW - HOP
# A row's log-odds of speech count in full once it has this many seconds of voiced sound.
_FULL_SECONDS = 0.25
# Earlier rows' log-odds count within these bounds, and fade to 1/e in a pause of so many seconds.
_LOWEST, _HIGHEST, _PAUSE_SECONDS = -6.0, 10.0, 4.0


@dataclass(slots=True)
class Voiced:
    """What the learned front end makes of a row with voiced sound."""

    # Of voiced sound in the row, and since the last such row.
    seconds: float
    pause: float
    # The log-odds that this row alone is speech.
    speech: float
    timbre: np.ndarray
    # Of length 1.
    speaker: np.ndarray
    # How much nearer than usual the speaker's vector should lie to its owner's mean.
    reliability: float


@dataclass(slots=True)
class Heard:
    """One row of sound."""

    # When its sound begins, in seconds.
    start: float
    # Why it is not speech, or "".
    reason: str = NO_SPEECH
    # 1 in a row with speech, falling to 0 in the pause that follows.
    fade: float = 0.0
    # What the row adds to each span's sums, and the share of the earlier sums that it keeps.
    sums: tuple[np.ndarray, np.ndarray] | None = None
    # How surely each frame is voiced, and the seconds that they sum to. None in a pause, and for other sound.
    voiced_frames: np.ndarray | None = None
    seconds: float = 0.0
    voiced: Voiced | None = None
    # The mean square of its samples.
    power: float = 0.0
    # From a user's own front end.
    embedding: np.ndarray | None = None

    def spoken_span(self) -> tuple[float, float]:
        """Give the times of the first and the last voiced frame."""
        assert self.voiced_frames is not None
        frames = np.flatnonzero(self.voiced_frames >= self.voiced_frames.max() / 2).tolist()
        return self.start + (frames[0] - 1) * HOP / RATE, self.start + (frames[-1] + 1) * HOP / RATE


def window_of(seconds: float) -> np.ndarray:
    """Silence in the shape that a user's own front end takes."""
    return np.zeros((1, round(seconds * RATE)), np.float32)


class Hearing:
    """Detects voice activity in one microphone's sound, and measures it. It knows nothing of any person."""

    def __init__(self, front_ends: FrontEnds) -> None:
        self._timeline, self._analyser, self._meter = SoundTimeline(), Analyser(), Meter()
        self._learned, self._own = front_ends.get(TIMBRE), front_ends.get(EMBEDDING)
        self._window = window_of(self._own.facts["seconds"] if self._own else 0)
        self._overlap = np.zeros(_OVERLAP, np.float32)
        self._hold = 0
        # The log-odds that the sound of late is speech, and when it was last voiced.
        self._speech, self._voiced_at = 0.0, -math.inf

    def push(self, chunk: Audio) -> None:
        self._timeline.push(chunk)

    def rows(self, times: np.ndarray) -> list[Heard]:
        """Hear the next rows. Sound that missed its own rows comes before them, if still within the hold."""
        start = round(times.item(0) * RATE) - DELAY - BLOCK
        oldest = self._timeline.oldest()
        late = 0 if oldest is None else min(max(0, math.ceil((start - oldest - DELAY) / BLOCK)), _HOLD_ROWS)
        rows: list[Heard] = []
        for first in range(-late, len(times), _BATCH_ROWS):
            rows += self._batch(start + first * BLOCK, min(_BATCH_ROWS, len(times) - first))
        return rows

    def _batch(self, position: int, count: int) -> list[Heard]:
        sound = np.zeros(_OVERLAP + count * BLOCK, np.float32)
        sound[:_OVERLAP] = self._overlap
        self._timeline.read(position, sound[_OVERLAP:])
        self._overlap = sound[-_OVERLAP:]
        blocks, spectra = sound[_OVERLAP:].reshape(-1, BLOCK), self._analyser.spectra(sound)
        if self._hold or not self._meter.pass_over(spectra):
            rows = self._measured(self._meter.measure(spectra), blocks, position / RATE)
        else:
            rows = [Heard(position / RATE + row * ROW_SECONDS) for row in range(count)]
        for row, block in zip(rows, blocks, strict=True):
            row.power = float(block.dot(block)) / BLOCK
            if self._own:
                self._window = np.concatenate([self._window[:, BLOCK:], block[None]], axis=1)
                if not row.reason:
                    vectors = self._own.run(self._window)
                    mean = vectors.reshape(-1, vectors.shape[-1]).mean(axis=0)
                    row.embedding = np.nan_to_num(mean, posinf=0, neginf=0)
            if row.reason == NO_SPEECH and block.item(0) == block.item(-1) and block.min() == block.max():
                row.reason = NO_SIGNAL
        return rows

    def _measured(self, measured: Measured, blocks: np.ndarray, start: float) -> list[Heard]:
        added, kept = row_sums(measured)
        frames = measured.voiced.reshape(-1, FRAMES)
        rows = []
        for row, count in enumerate(frames.sum(axis=1).tolist()):
            rows.append(heard := Heard(start + row * ROW_SECONDS))
            self._hold = _HOLD_ROWS + 1 if measured.spoken[row] else max(0, self._hold - 1)
            if not self._hold:
                continue
            if count > SPOKEN_FRAMES:
                heard.seconds = count * HOP / RATE
                heard.voiced = self._listen(blocks[row], heard.start, heard.seconds)
            heard.reason = NOT_SPEECH if self._speech < 0 else ""
            heard.fade, heard.sums = self._hold / (_HOLD_ROWS + 1), (added[row], kept[row])
            heard.voiced_frames = frames[row] if heard.seconds and not heard.reason else None
        return rows

    def _listen(self, block: np.ndarray, time: float, seconds: float) -> Voiced | None:
        """Run the learned front end, if the model has one, on a row with so many seconds of voiced sound."""
        if not self._learned:
            return None
        vector = self._learned.run(log_mel(mel_power(block))[None])[0]
        edge = 1 + self._learned.facts["widths"][SPEAKER]
        speech, speaker, timbre = float(vector[0]), vector[1:edge], vector[edge:-1]
        pause, self._voiced_at = max(0, time - self._voiced_at - ROW_SECONDS), time
        carried = min(max(self._speech, _LOWEST), _HIGHEST) * math.exp(-pause / _PAUSE_SECONDS)
        self._speech = carried + speech * min(1, seconds / _FULL_SECONDS)
        speaker = speaker / math.sqrt(speaker @ speaker + TINY)
        return Voiced(seconds, pause, speech, timbre, speaker, float(vector[-1]))
