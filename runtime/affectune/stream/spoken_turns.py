"""One row for each spoken turn, in place of one every half second."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from affectune.core.items import ANOTHER_VOICE, NO_SIGNAL, Audio, Estimate
from affectune.core.records import number_names
from affectune.features.voice.hearing import NO_SPEECH, Heard
from affectune.features.voice.speaker import Whose

# A turn ends with a pause this long, or when someone else speaks.
PAUSE_SECONDS = 0.8
# Fewer rows than this beside a longer turn, and read as nobody's or beside nobody's, are a moment of doubt.
LEAST_ROWS = 3


@dataclass
class Turn:
    """The voiced rows of one speaker. `rows` is empty if they are not read."""

    start: float
    end: float
    weights: list[float] = field(default_factory=list)
    rows: list[Estimate] = field(default_factory=list)


class SpokenTurns:
    """Gathers rows into turns. A turn of someone who is not read has no estimate, and the reason."""

    def __init__(self) -> None:
        self._turn: Turn | None = None
        self._last: Estimate | None = None
        self._markers: list[str] = []
        # Why the sound since the last answer has had none, if not for want of speech.
        self._unanswered: str | None = None
        self._answered_until = -np.inf

    def add(self, rows: Sequence[Estimate], sounds: Sequence[tuple[Heard, Whose] | None]) -> list[Estimate]:
        """Take each person's row and sound for the next half second. Gives the turns that it ends."""
        spoken = [
            (row, sound[0], sound[1] is not Whose.OTHER and Audio.signal in row.signals)
            for row, sound in zip(rows, sounds, strict=True)
            if sound and sound[0].voiced_frames is not None
        ]
        row, speech, is_read = max(spoken, key=lambda each: each[2], default=(rows[0], None, False))
        self._last, turn, ended = row, self._turn, []
        self._markers += [row.marker] if row.marker else []
        if not speech:
            reason = row.reasons.get(Audio.signal, NO_SPEECH)
            self._unanswered = self._unanswered if reason in (NO_SPEECH, NO_SIGNAL) else reason
            return self.close() if turn and row.time - turn.end >= PAUSE_SECONDS else []
        start, end = speech.spoken_span()
        if turn and start - turn.end >= PAUSE_SECONDS:
            ended = self.close()
        elif turn and (turn.rows[0].person if turn.rows else False) != (row.person if is_read else False):
            if len(turn.weights) < LEAST_ROWS and not (turn.rows and is_read):
                start, self._turn = turn.start, None
            ended = self.close()
        self._turn = turn = self._turn or Turn(max(start, 0.0), end)
        turn.end = end
        turn.weights.append(speech.seconds)
        turn.rows += [row] if is_read else []
        return ended

    def close(self) -> list[Estimate]:
        """End the turn that is under way, and give its row."""
        turn, self._turn = self._turn, None
        if not (turn and self._last):
            return []
        doubt = len(turn.weights) < LEAST_ROWS and turn.start - self._answered_until < PAUSE_SECONDS
        if doubt and not turn.rows:
            return []
        row = _mean(turn.rows, turn.weights) if turn.rows else _refusal(self._last, ANOTHER_VOICE)
        marker, self._markers, self._answered_until = "; ".join(self._markers) or None, [], turn.end
        return [replace(row, marker=marker, start=round(turn.start, 2), end=round(turn.end, 2))]

    def end_clip(self, start: float, end: float) -> list[Estimate]:
        """Give a row with the reason if the sound between these times has had no answer."""
        reason, self._unanswered = self._unanswered, None
        if self._answered_until > start or not self._last or end <= start:
            return []
        return [replace(_refusal(self._last, reason or NO_SPEECH), start=start, end=round(end, 2))]


def _refusal(row: Estimate, reason: str) -> Estimate:
    return Estimate(row.time, None, None, None, None, {}, {}, row.utc, reasons={Audio.signal: reason})


def _mean(rows: list[Estimate], weights: list[float]) -> Estimate:
    """Average the rows, each by its seconds of voiced sound. The words and the time are the last row's."""

    def mean(values: Iterable[float | None]) -> float | None:
        known = [(value, weight) for value, weight in zip(values, weights, strict=True) if value is not None]
        total = sum(weight for _, weight in known)
        return sum(value * weight for value, weight in known) / total if known else None

    def means(field: str) -> dict:
        names = dict.fromkeys(name for row in rows for name in getattr(row, field))
        return {name: mean(getattr(row, field).get(name) for row in rows) for name in names}

    axes = {name: mean(getattr(row, name) for row in rows) for name in number_names(())}
    encoders = {
        name: tuple(mean(row.encoders.get(name, (None, None))[axis] for row in rows) for axis in range(2))
        for name in dict.fromkeys(name for row in rows for name in row.encoders)
    }
    return replace(rows[-1], **axes, encoders=encoders, signals=means("signals"), measures=means("measures"))  # type: ignore[arg-type]
