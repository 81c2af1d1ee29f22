"""How one person sounds: loudness, pitch, voice quality and timbre, over the rows in which they speak."""

from collections.abc import Mapping, Sequence

import numpy as np

from affectune.core.items import ANOTHER_VOICE, ROW_SECONDS, Audio
from affectune.features.catalogue import EMBEDDING, SPEAKER, TIMBRE
from affectune.features.extractor import Context, Extractor, Rated, Rows
from affectune.features.voice.hearing import Heard
from affectune.features.voice.measures import COLUMNS, PHRASE, SUMS_SHAPE, USUAL, WEIGHT, columns_of
from affectune.features.voice.speaker import Whose
from affectune.features.voice.voiceprint import voiceprint


class Voice(Extractor):
    """Averages what a `Hearing` hears of one person. No column depends on the microphone's gain."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.columns = {"voice": COLUMNS}
        if learned := context.front_ends.get(TIMBRE):
            for block in (TIMBRE, SPEAKER):
                self.columns[block] = tuple(f"{block}{n + 1}" for n in range(learned.facts["widths"][block]))
        if own := context.front_ends.get(EMBEDDING):
            self.columns[EMBEDDING] = tuple(map(str, range(own.arrays["known_vectors"].shape[-1])))
        self._waiting: list[tuple[Heard, Whose]] = []
        self._sums = np.zeros(SUMS_SHAPE)
        # The usual voice as it was when the speaker was last beyond doubt.
        self._sure_usual = self._sums[USUAL].copy()
        # The phrase's mean timbre, in which a row weighs and fades as it does in the measured columns.
        self._timbre, self._timbre_weight = np.zeros(len(self.columns.get(TIMBRE, ()))), 0.0

    @classmethod
    def traits(cls, calibrations: Sequence[Rated], context: Context) -> dict[str, np.ndarray]:
        return voiceprint(calibrations) if TIMBRE in context.front_ends else {}

    def push(self, chunk: list[tuple[Heard, Whose]]) -> None:
        self._waiting = chunk

    def rows(self, times: np.ndarray, earlier: Mapping[str, Rows]) -> dict[str, Rows]:
        count = len(self._waiting)
        values = {name: np.zeros((count, len(names)), np.float32) for name, names in self.columns.items()}
        quality, voiced_share = np.zeros(count), np.zeros(count)
        reasons, sums = [], {}
        for row, (heard, whose) in enumerate(self._waiting):
            reasons.append(heard.reason or (ANOTHER_VOICE if whose is Whose.OTHER else ""))
            if reasons[row]:
                self._pause(take_back=heard.fade > 0)
                continue
            sums[row], quality[row] = self._add(heard, whose), heard.fade
            if TIMBRE in values:
                values[TIMBRE][row] = self._timbre
            if heard.voiced:
                values[SPEAKER][row] = heard.voiced.speaker
                voiced_share[row] = heard.voiced.seconds / ROW_SECONDS
            if heard.embedding is not None:
                values[EMBEDDING][row] = heard.embedding
        if spoken := list(sums):
            values["voice"][spoken], clarity = columns_of(np.array(list(sums.values())))
            quality[spoken] *= clarity
        own, signals = slice(count - len(times), None), [Audio.signal] * len(times)
        return {
            name: Rows(whole[own], (voiced_share if name == SPEAKER else quality)[own], signals, reasons[own])
            for name, whole in values.items()
        }

    def _add(self, heard: Heard, whose: Whose) -> np.ndarray:
        """Add a row of the person's speech to each span, and give their sums."""
        assert heard.sums
        added, kept = heard.sums
        self._sums = self._sums * kept + added
        self._timbre_weight *= kept[PHRASE, 0]
        if heard.voiced:
            self._timbre_weight += added[PHRASE, WEIGHT]
            self._timbre += added[PHRASE, WEIGHT] / self._timbre_weight * (heard.voiced.timbre - self._timbre)
            if whose is Whose.SURELY_OWN and heard.voiced.speech > 0:
                self._sure_usual = self._sums[USUAL].copy()
        return self._sums.copy()

    def _pause(self, take_back: bool) -> None:
        self._sums[:USUAL], self._timbre_weight = 0, 0.0
        # A refusal can come a few rows into a sound or another's turn. Those rows leave the usual voice.
        if take_back:
            self._sums[USUAL] = self._sure_usual
