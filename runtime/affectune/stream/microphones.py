"""Who is speaking: each row of each microphone goes to one person at most."""

import heapq
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from affectune.core.items import ROW_SECONDS, Audio
from affectune.features.extractor import FrontEnds
from affectune.features.voice.hearing import Heard, Hearing
from affectune.features.voice.speaker import NOBODY, Speaker, Turns, Voiceprints


class GivenTurns:
    """Someone else's diarisation: who spoke from when to when."""

    def __init__(self) -> None:
        self._ahead: list[tuple[float, float, str]] = []
        self._open: list[tuple[float, float, str]] = []
        self._last = NOBODY

    def add(self, start: float, end: float, name: str) -> None:
        heapq.heappush(self._ahead, (start, end, name))

    def follow(self, heard: Heard) -> Speaker:
        """Give whose turn holds most of the next row. Where two people talk at once, it is nobody's."""
        first, last = heard.spoken_span() if heard.voiced_frames is not None else (heard.start, heard.start)
        while self._ahead and self._ahead[0][0] < heard.start + ROW_SECONDS:
            self._open.append(heapq.heappop(self._ahead))
        self._open = [turn for turn in self._open if turn[1] > heard.start]
        if heard.voiced_frames is not None:
            shares: dict[str, float] = {}
            for start, end, name in self._open:
                overlap = max(min(end, last) - max(start, first), 0)
                shares[name] = shares.get(name, 0) + overlap / (last - first)
            ranked = sorted((name for name in shares if shares[name]), key=shares.__getitem__, reverse=True)
            alone = len(ranked) == 1 or (ranked and shares[ranked[1]] < 0.5)
            self._last = Speaker(ranked[0]) if alone else NOBODY
        return self._last


class Microphones:
    """Hears each microphone once, and tells whose each row is.

    A microphone with an owner gives them the rows in which it is the loudest of all that have one. The shared
    microphone's rows go by `given` turns if there are any, and else by the voiceprints.

    Args:
        front_ends: the model's.
        voiceprints: gives those that compete for a turn, by name. It is called when sound first needs them.
    """

    def __init__(self, front_ends: FrontEnds, voiceprints: Callable[[], Voiceprints]) -> None:
        self._front_ends, self._voiceprints = front_ends, voiceprints
        self.given: GivenTurns | None = None
        self.reset()

    def reset(self) -> None:
        """Forget all sound."""
        self._hearings: dict[str | None, Hearing] = {}
        self.forget_turns()

    def forget_turns(self) -> None:
        """Judge voices afresh, as the people or their voiceprints have changed."""
        self._turns: dict[str | None, Turns] = {}

    def push(self, chunk: Audio) -> None:
        if chunk.person not in self._hearings:
            self._hearings[chunk.person] = Hearing(self._front_ends)
        self._hearings[chunk.person].push(chunk)

    def rows(
        self, times: np.ndarray, people: Sequence[str | None]
    ) -> Mapping[str | None, list[tuple[Heard, Speaker]]]:
        """Give each microphone's next rows with their speakers, by its owner. `people` are being read."""
        heard = {owner: hearing.rows(times) for owner, hearing in self._hearings.items()}
        worn = {owner: rows for owner, rows in heard.items() if owner is not None}
        found = {}
        for owner, rows in heard.items():
            if owner is None and self.given:
                speakers = list(map(self.given.follow, rows))
            elif owner is not None and len(worn) > 1:
                speakers = self._loudest(owner, worn)
            else:
                speakers = self._recognised(owner, rows, [owner] if owner else people)
            found[owner] = list(zip(rows, speakers, strict=True))
        return found

    def _recognised(
        self, microphone: str | None, rows: list[Heard], people: Sequence[str | None]
    ) -> list[Speaker]:
        if microphone not in self._turns:
            self._turns[microphone] = Turns(self._voiceprints(), people)
        return list(map(self._turns[microphone].follow, rows))

    @staticmethod
    def _loudest(owner: str, worn: Mapping[str, list[Heard]]) -> list[Speaker]:
        powers = {name: {row.start: row.power for row in rows} for name, rows in worn.items()}

        def loudest(start: float) -> str:
            return max(worn, key=lambda name: powers[name].get(start, 0))

        return [Speaker(owner if row.voiced_frames is None else loudest(row.start)) for row in worn[owner]]
