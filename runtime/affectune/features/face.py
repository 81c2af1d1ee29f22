"""The expression that a face holds, apart from its speaking and blinking; or why it cannot be read."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.face import BLENDSHAPES, COLUMNS, CONDITIONS, SHAPE
from affectune.core.items import NO_SIGNAL, Samples
from affectune.core.kinds import FACE, KINDS
from affectune.features.extractor import Context, Extractor, Rows

# Below these, in levels of 255 and in pixels, or above this many degrees, FER's faces lose over 0.05 CCC.
LEAST_LIGHT, LEAST_WIDTH, MOST_TURN = 24, 20, 45
# No living face in front of a working camera gives the same pixels for so long.
FROZEN_SECONDS = 4.0
FACES, TURN, LIPS_ABOVE, LIPS_BELOW, BLINK = map(
    COLUMNS.index, ("faces", "turn", "y13", "y14", "eyeBlinkLeft")
)
# Shut eyes count as much as lips that are this many widths apart, as in an open vowel.
BLINK_WEIGHT = 0.2
# Where the eyes look says where the screen is, and nothing of a feeling.
EXPRESSIVE = tuple(name for name in BLENDSHAPES[1:] if not name.startswith("eyeLook"))
EXPRESSIVE_AT, SHAPE_AT = ([COLUMNS.index(name) for name in names] for names in (EXPRESSIVE, SHAPE))


def fault_of(looks: np.ndarray) -> str:
    """Say why the newest of these looks gives no reading, or give an empty text."""
    faces, width, turn, light, unchanged = looks[-1, : len(CONDITIONS)].tolist()
    faults = {
        "too dark": light < LEAST_LIGHT,
        "several faces": (looks[:, FACES] > 1).any(),
        "no face": not (faces and np.isfinite(looks[-1]).all()),
        "frozen picture": unchanged > FROZEN_SECONDS,
        "too small": width < LEAST_WIDTH,
        "turned away": turn > MOST_TURN,
    }
    return next((reason for reason, found in faults.items() if found), "")


def held_expression(looks: np.ndarray) -> np.ndarray:
    """Give the median features of the half of these looks in which the lips are closest and the eyes open.

    Speech parts the lips and a blink shuts the eyes for a moment only. What a feeling does to them lasts.
    """
    passing = looks[:, LIPS_BELOW] - looks[:, LIPS_ABOVE] + BLINK_WEIGHT * looks[:, BLINK]
    calm = np.sort(looks[passing.argsort(kind="stable")[: (len(looks) + 1) // 2]], axis=0)
    median = (calm[len(calm) // 2] + calm[(len(calm) - 1) // 2]) / 2
    # A blendshape's first hundredths matter most.
    return np.concatenate([np.sqrt(median[EXPRESSIVE_AT].clip(0)), median[SHAPE_AT]])


class Face(Extractor):
    """Reads each row from the looks of the last second and a half."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.columns = {FACE: (*EXPRESSIVE, *SHAPE)}
        self._waiting: deque[tuple[float, np.ndarray]] = deque()
        # Each look that has had its row: its time, its measures, and whether it was usable.
        self._recent: list[tuple[float, np.ndarray, bool]] = []

    def push(self, chunk: Samples) -> None:
        if chunk.columns != COLUMNS:
            raise AffectuneError("the face's measures were changed; give such a table as face.features=FILE")
        self._waiting.extend(zip(chunk.times.tolist(), chunk.values, strict=True))

    def rows(self, times: np.ndarray, earlier: Mapping[str, Rows]) -> dict[str, Rows]:
        values, quality = np.zeros((len(times), len(self.columns[FACE])), np.float32), np.zeros(len(times))
        reasons = []
        for row, time in enumerate((times + 1e-6).tolist()):
            while self._waiting and self._waiting[0][0] <= time:
                stamp, look = self._waiting.popleft()
                self._recent.append((stamp, look, not fault_of(look[None])))
            self._recent = [each for each in self._recent if each[0] > time - KINDS[FACE].max_age]
            looks = np.array([look for _, look, _ in self._recent])
            reasons.append(fault_of(looks) if len(looks) else NO_SIGNAL)
            if not reasons[row]:
                usable = looks[[usable for _, _, usable in self._recent]]
                values[row] = held_expression(usable)
                quality[row] = (np.cos(np.radians(usable[:, TURN])) ** 2).sum() / len(looks)
        return {FACE: Rows(values, quality, [FACE] * len(times), reasons)}
