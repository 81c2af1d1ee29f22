"""A person's ratings over time."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Labels:
    """Ratings of the spans start < time <= end. Where spans overlap, the one listed later holds."""

    start: np.ndarray
    end: np.ndarray
    # Shape (n, 2): valence and arousal from -1 to 1, NaN where unrated.
    values: np.ndarray
    # For each span, the one encoder that it may teach (acted speech says nothing of the body), or "" for all.
    encoders: tuple[str, ...] = ()

    def at(self, times: np.ndarray, encoder: str = "") -> np.ndarray:
        """The ratings at rising times, shape (len(times), 2); with `encoder`, only those meant for it."""
        rated = np.full((len(times), 2), np.nan)
        first, last = (np.searchsorted(times, edge + 1e-6, "right") for edge in (self.start, self.end))
        known = ~np.isnan(self.values)
        for span in np.flatnonzero(last > first):
            if not (encoder and self.encoders) or self.encoders[span] in ("", encoder):
                np.copyto(rated[first[span] : last[span]], self.values[span], where=known[span])
        return rated
