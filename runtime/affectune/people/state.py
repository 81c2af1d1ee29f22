"""Words for the reading: a steady `state`, and a slow `mood`, the state that has lately lasted longest.

Each other word gathers evidence against the present state, row by row, and takes over once it has enough:
a cumulative-sum test (Page, Biometrika 41, 1954). A wide interval gives little evidence, so it is slower.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from affectune.core.items import ROW_SECONDS
from affectune.core.kinds import BODY

# The reading, as (valence, arousal), that each word leads one to expect.
PLANE_WORDS = {
    "neutral": (0.0, 0.0),
    "content": (0.3, -0.3),
    "excited": (0.3, 0.3),
    "tense": (-0.3, 0.3),
    "low": (-0.3, -0.3),
}
AROUSAL_WORDS = {"calm": (-0.25,), "activated": (0.45,)}
# In log likelihood times seconds: what the first word needs, what another needs to take over, and the most
# that a second can give.
FIRST_EVIDENCE, ENOUGH_EVIDENCE, MOST_A_SECOND = 0.5, 2.5, 0.5
# After this long without a reading, the last word counts for nothing.
FORGET_SECONDS = 30.0
# The time constant with which the seconds spent in a state fade.
FADING_SECONDS = 360.0
# A state becomes the mood with so many of those seconds, and so many times the present mood's.
ENOUGH_SECONDS, LEAD = 30.0, 1.5
# The mood ends when its own have faded to this: a quarter to half an hour after it was last read.
FADED_SECONDS = 2.5


class Chooser:
    """Chooses among words, each with the reading that it leads one to expect."""

    def __init__(self, words: Mapping[str, Sequence[float]]) -> None:
        self._words = words
        self._evidence = dict.fromkeys(words, 0.0)
        self._word: str | None = None
        self._time = -math.inf

    def word_at(self, time: float) -> str | None:
        return self._word if time - self._time <= FORGET_SECONDS else None

    def hear(self, time: float, reading: Sequence[float], deviations: Sequence[float]) -> None:
        if time - self._time > FORGET_SECONDS:
            self._take(None)
        self._time = time
        precisions = [0.5 / sd**2 for sd in deviations]
        fit = dict.fromkeys(self._words, 0.0)
        for axis, value in enumerate(reading):
            for word, means in self._words.items():
                fit[word] -= precisions[axis] * (value - means[axis]) ** 2
        # The first word must beat the next best, and any later one the present word.
        rival = fit[self._word] if self._word else sorted(fit.values())[-2]
        # One wild row must not decide, yet the word that it fits best gains most.
        scale = MOST_A_SECOND / max(max(fit.values()) - rival, MOST_A_SECOND)
        for word, evidence in self._evidence.items():
            gain = max(scale * (fit[word] - rival), -MOST_A_SECOND)
            self._evidence[word] = max(evidence + gain * ROW_SECONDS, 0.0)
        if max(self._evidence.values()) >= (ENOUGH_EVIDENCE if self._word else FIRST_EVIDENCE):
            self._take(max(self._evidence, key=self._evidence.__getitem__))

    def _take(self, word: str | None) -> None:
        self._word, self._evidence = word, dict.fromkeys(self._words, 0.0)


class State:
    """Follows one person's word: from both axes where valence is read, and else from arousal."""

    def __init__(self) -> None:
        self._plane, self._arousal = Chooser(PLANE_WORDS), Chooser(AROUSAL_WORDS)

    def follow(self, row: Mapping[str, Any]) -> str | None:
        """Give the word for the next row, which is given as the fields of its `Estimate`."""
        time, arousal, arousal_sd = row["time"], row["arousal"], row["arousal_sd"]
        if arousal is None:
            return None
        # The body's valence is little but its arousal turned over: it cannot tell joy from fear.
        valence_read = [name != BODY and own[0] is not None for name, own in row["encoders"].items()]
        if any(valence_read):
            self._plane.hear(time, (row["valence"], arousal), (row["valence_sd"], arousal_sd))
        if not all(valence_read):
            self._arousal.hear(time, (arousal,), (arousal_sd,))
        return self._plane.word_at(time) or self._arousal.word_at(time)


class Mood:
    def __init__(self) -> None:
        self._seconds: dict[str | None, float] = defaultdict(float)
        self._word: str | None = None
        self._time = 0.0

    def follow(self, time: float, state: str | None) -> str | None:
        """The mood after a row with this state, or with none."""
        left, self._time = math.exp((self._time - time) / FADING_SECONDS), time
        for word in self._seconds:
            self._seconds[word] *= left
        if self._seconds[self._word] < FADED_SECONDS:
            self._word = None
        if state:
            self._seconds[state] += ROW_SECONDS
            if self._seconds[state] >= max(ENOUGH_SECONDS, LEAD * self._seconds[self._word]):
                self._word = state
        return self._word
