"""A person's ratings over time."""

from dataclasses import dataclass, replace

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.items import AXES, ROW_SECONDS
from affectune.core.text import csv_bytes


@dataclass(frozen=True)
class Labels:
    """Ratings of the spans start < time <= end. Where spans overlap, the one listed later holds.

    start, end: for each span, in seconds from the recording's start.
    values: shape (spans, 2), valence and arousal from -1 to 1, NaN where unrated.
    encoders: for each span, the one encoder that it may teach, or "" for all. Acted speech says nothing of
        the body.
    conditions: for each span, what the person was doing, or "". A span may have a condition and no rating.
    """

    start: np.ndarray
    end: np.ndarray
    values: np.ndarray
    encoders: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if np.size(self.values) and np.shape(self.values)[-1:] != (2,):
            raise AffectuneError(f"ratings have shape {np.shape(self.values)}; give (valence, arousal) pairs")
        for name, shape in (("start", (-1,)), ("end", (-1,)), ("values", (-1, 2))):
            object.__setattr__(self, name, np.asarray(getattr(self, name), float).reshape(shape))
        if not len(self.start) == len(self.end) == len(self.values):
            raise AffectuneError("ratings need one start, one end and one (valence, arousal) for each span")
        if (outside := self.values[np.abs(self.values) > 1 + 1e-9]).size:
            raise AffectuneError(f"a rating of {outside[0]:g} lies outside -1 to 1; rescale the ratings")

    def then(self, later: "Labels") -> "Labels":
        """Join two sets of ratings; where they overlap, `later` holds. A repeated span stands once."""
        spans = [*self._spans(), *later._spans()]
        # By their text, since NaN equals nothing.
        kept = list({repr(span): span for span in reversed(spans)}.values())[::-1]
        numbers = np.array([span[0] for span in kept]).reshape(-1, 4)
        encoders, conditions = tuple(span[1] for span in kept), tuple(span[2] for span in kept)
        texts = (column if any(column) else () for column in (encoders, conditions))
        return Labels(numbers[:, 0], numbers[:, 1], numbers[:, 2:], *texts)

    def _spans(self) -> list[tuple[list[float], str, str]]:
        """List each span's start, end and rating; its encoder; and its condition."""
        numbers = np.column_stack([self.start, self.end, self.values]).tolist()
        unnamed = [""] * len(numbers)
        return list(zip(numbers, self.encoders or unnamed, self.conditions or unnamed, strict=True))

    def settled(self) -> "Labels":
        """Drop the first row of each long span, whose features still describe what came before."""
        start = self.start + ROW_SECONDS * (self.end - self.start > 2 * ROW_SECONDS + 1e-3)
        return replace(self, start=start)

    def at(self, times: np.ndarray, encoder: str = "") -> np.ndarray:
        """Give the ratings at rising times, shape (len(times), 2); with `encoder`, only those for it."""
        rated = np.full((len(times), 2), np.nan)
        first, last = self._rows(times)
        known = ~np.isnan(self.values)
        for span in np.flatnonzero(last > first):
            if not (encoder and self.encoders) or self.encoders[span] in ("", encoder):
                np.copyto(rated[first[span] : last[span]], self.values[span], where=known[span])
        return rated

    def unrated(self, encoder: str) -> list[tuple[float, float]]:
        """The stretches of all time in which nothing is rated for this encoder."""
        meant = np.isin(self.encoders or [""] * len(self.start), ["", encoder])
        rated = np.flatnonzero(meant & np.isfinite(self.values).any(axis=1))
        rated = rated[self.start[rated].argsort()]
        starts = np.append(-np.inf, np.maximum.accumulate(self.end[rated]))
        ends = np.append(self.start[rated], np.inf)
        return [(start, end) for start, end in zip(starts, ends, strict=True) if end > start + 1e-6]

    def conditions_at(self, times: np.ndarray) -> np.ndarray:
        """Name the condition at each of these rising times: the shortest of several, or an empty name."""
        names = np.full(len(times), "", object)
        first, last = self._rows(times)
        for span in np.lexsort((self.start, self.start - self.end)) if self.conditions else ():
            if self.conditions[span]:
                names[first[span] : last[span]] = self.conditions[span]
        return names

    def condition_rows(self, times: np.ndarray) -> dict[str, np.ndarray]:
        """Find each condition's places among these rising times, in order of onset. They may overlap."""
        parts: dict[str, list[np.ndarray]] = {}
        first, last = self._rows(times)
        reached: dict[str, int] = {}
        for span in np.lexsort((-self.end, self.start)) if self.conditions else ():
            if name := self.conditions[span]:
                begin = max(first[span], reached.get(name, 0))
                parts.setdefault(name, []).append(np.arange(begin, last[span]))
                reached[name] = max(last[span], reached.get(name, 0))
        return {name: np.concatenate(own) for name, own in parts.items()}

    def _rows(self, times: np.ndarray) -> list[np.ndarray]:
        """Find where each span begins and ends among these times."""
        return [np.searchsorted(times, edge + 1e-6, "right") for edge in (self.start, self.end)]


def labels_csv(labels: Labels) -> bytes:
    """Write ratings as the content of a `labels.csv`."""
    texts = {"encoder": labels.encoders, "condition": labels.conditions}
    texts = {name: column for name, column in texts.items() if column}
    numbers = np.vstack([labels.start, labels.end, labels.values.T]).tolist()
    return csv_bytes([["start", "end", *AXES, *texts], *zip(*numbers, *texts.values(), strict=True)])
