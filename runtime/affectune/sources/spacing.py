"""Evening out the stamps of samples as they come, which tell arrival more than they tell the true time."""

from itertools import pairwise

import numpy as np

WINDOW_SECONDS = 10.0
# A larger disagreement between two clocks is a jump, not drift or a slow link.
JUMP_SECONDS = 1.5
MAX_HELD = 10_000


class Spacer:
    """Spreads stamps that come in bursts, repeated or slightly backward. Sound stamps pass untouched."""

    def __init__(self, regular: bool = False) -> None:
        """A `regular` sender has promised a steady rate, so any unevenness lies in its stamps."""
        self._regular = regular
        self._run = np.empty(0)  # The latest stamps since the last gap, as they came.
        self._last = -np.inf
        self._period = 0.0
        self._held: tuple[np.ndarray, np.ndarray] | None = None

    def spread(self, stamps: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the samples with even times. A burst that starts a run waits: only the next shows its rate."""
        if self._held:
            stamps, values = np.r_[self._held[0], stamps], np.concatenate([self._held[1], values])
        return self._spread(stamps, values, may_hold=len(stamps) < MAX_HELD)

    def flush(self) -> tuple[np.ndarray, np.ndarray] | None:
        return self._spread(*self._held, may_hold=False) if self._held else None

    def _spread(
        self, stamps: np.ndarray, values: np.ndarray, may_hold: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        known = len(self._run)
        joined = np.concatenate([self._run, stamps])
        steps = joined[1:] - joined[:-1]
        short = steps[np.abs(steps) < 2 * JUMP_SECONDS]
        span = float(short.sum())
        period = span / max(len(short), 1)
        crowded, backward = np.count_nonzero(short <= 0.3 * period), np.count_nonzero(short <= 0)
        bursts = bool(crowded > 0.3 * len(short) or backward > 0.1 * len(short))
        if span >= 0.5:
            self._period = period
        period = self._period or max(period, 1e-3)
        breaks = [index for index in self._breaks(joined, steps, period, bursts) if index >= known]
        undecided = not self._period or (breaks == [known] and stamps[-1] - stamps[0] < 0.05)
        self._held = (stamps, values) if may_hold and bursts and undecided else None
        if self._held:
            return stamps[:0], values[:0]

        # Lost samples make only long steps. Chunks stamped on arrival make short ones too.
        jitter = self._regular and np.count_nonzero(short < 0.5 * period) >= 2
        place = self._even if bursts else self._fit if jitter else self._mend
        parts = []
        for first, stop in pairwise([0, *breaks, len(joined)]):
            if first:
                self._last = -np.inf
            self._run = joined[first:stop]
            if count := stop - max(first, known):
                parts.append(place(count, period))
                self._last = parts[-1][-1]
        self._run = self._run[-max(int(WINDOW_SECONDS / period), 8) :]
        return np.concatenate(parts), values

    @staticmethod
    def _breaks(stamps: np.ndarray, steps: np.ndarray, period: float, bursts: bool) -> list[int]:
        """Find where the sender's clock jumped back, or samples are missing and not merely delayed."""
        found = []
        for index in np.flatnonzero((steps > max(0.3, 4 * period)) | (steps < -JUMP_SECONDS)).tolist():
            step = steps[index]
            # A delay ends in a burst of the samples that it held up.
            half = index + 1 + int(min(0.5 * step / period, len(stamps)))
            if not (
                bursts and step > 0 and half < len(stamps) and stamps[half] - stamps[index + 1] < step / 4
            ):
                found.append(index + 1)
        return found

    def _even(self, count: int, period: float) -> np.ndarray:
        """Place the newest samples on the line through the ends of the bursts."""
        ends = np.flatnonzero(np.diff(self._run) > period)
        last = len(self._run) - 1
        if len(ends) < 3:  # The newest burst may be incomplete, so it counts only while there are few.
            ends = np.r_[ends, last]
        end = self._run[last]
        if len(ends) > 1:
            index, stamps = ends - ends.mean(), self._run[ends] - end
            period = max(index @ stamps / (index @ index), period / 2)
            end += stamps.mean() + period * (last - ends.mean())
        return self._up_to(end, count, period)

    def _fit(self, count: int, period: float) -> np.ndarray:
        """Place the newest samples on the line through all the stamps."""
        index, stamps = np.arange(len(self._run)) - (len(self._run) - 1) / 2, self._run - self._run[-1]
        if len(index) * period > 1:
            period = max(index @ stamps / (index @ index), period / 2)
        return self._up_to(self._run[-1] + stamps.mean() + period * index[-1], count, period)

    def _up_to(self, end: float, count: int, period: float) -> np.ndarray:
        if self._last == -np.inf:
            return end - period * np.arange(count - 1, -1, -1)
        return np.linspace(self._last, max(end, self._last + count * period / 2), count + 1)[1:]

    def _mend(self, count: int, period: float) -> np.ndarray:
        """Put each stamp that does not rise between its sound neighbours."""
        stamps = self._run[-count:]
        before = max(self._last, stamps[0] - 2 * JUMP_SECONDS)
        sound = stamps > np.maximum.accumulate(np.concatenate([[before], stamps[:-1]])) + 1e-6
        if sound.all():
            return stamps
        index, known = np.r_[-1, np.flatnonzero(sound)], np.r_[before, stamps[sound]]
        beyond = known[-1] + (count - index[-1]) * period / 2
        return np.interp(np.arange(count), np.r_[index, count], np.r_[known, beyond])


def place_beats(stamps: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """Give each beat's time. Intervals that share a stamp closed in turn, the last at that stamp."""
    times = stamps.copy()
    for index in np.flatnonzero(np.abs(np.diff(stamps)) < 0.1)[::-1]:
        times[index] = times[index + 1] - np.nan_to_num(intervals[index + 1], nan=500) / 1000
    return times
