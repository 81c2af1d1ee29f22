"""Mending time stamps that repeat, come in bursts or step back a little. Clean stamps stay as they are."""

from collections.abc import Iterable, Iterator

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.sources.limits import MAX_BODY_RATE, MAX_NUMBERS_A_SECOND

# Times and values.
Block = tuple[np.ndarray, np.ndarray]

# How far a stamp may be from its sample's true time.
SLACK_SECONDS = 5.0
# Samples that arrive together are stamped no further apart than this.
BURST_SECONDS = 0.002
# The least step between mended stamps.
LEAST = 1e-5
# Live stamps are judged by the last seconds, and show their rate after the second of these.
WINDOW_SECONDS, RATE_SECONDS = 10.0, 0.5
# A lasting delay of over the first is lost samples. A larger step back than the second is a clock's jump.
GAP_SECONDS, JUMP_SECONDS = 0.3, 1.5
MAX_HELD = 10_000
# A step under this share of the mean is crowded. Mended times follow their line with this time constant.
CROWDED_SHARE, FOLLOW_SECONDS = 0.4, 2.0


def _period(stamps: np.ndarray) -> float:
    """The time between samples, measured between the ends of bursts, leaving gaps out."""
    steps = np.diff(stamps)
    mean = float(steps.clip(max=SLACK_SECONDS).mean())
    ends = np.flatnonzero(steps > mean / 2)
    if len(ends) < 3:
        return max(mean, LEAST)
    apart = int(np.clip(len(ends) * 2.0 / max(mean * len(steps), LEAST), 1, len(ends) // 3))  # About 2 s.
    seconds, counts = stamps[ends[apart:]] - stamps[ends[:-apart]], ends[apart:] - ends[:-apart]
    slopes = seconds / counts
    usual = np.abs(slopes - np.median(slopes))
    whole = usual <= 4 * np.median(usual) + 1e-9
    return max(float(seconds[whole].sum() / counts[whole].sum()), LEAST)


def _no_later(stamps: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The latest times that keep this spacing before each sample and are never after their stamps."""
    clock = np.cumsum(spacing)
    return clock + np.minimum.accumulate((stamps - clock)[::-1])[::-1]


def _mend(stamps: np.ndarray, intervals: np.ndarray | None, after: float, name: str) -> np.ndarray:
    steps = np.diff(stamps)
    crowded = np.mean(steps <= min(np.ptp(stamps) / len(steps) / 10, BURST_SECONDS)) if len(steps) else 0.0
    if stamps[0] > after and crowded < 0.3 and (steps > (0 if intervals is None else 0.05)).all():
        return stamps
    back = np.maximum(np.maximum.accumulate(stamps), after) - stamps
    if back.max() > SLACK_SECONDS:
        at = np.argmax(back > SLACK_SECONDS)
        raise AffectuneError(
            f"{name}: time goes back from {stamps[at] + back[at]:.10g} s to {stamps[at]:.10g} s; "
            "sort the rows by time, or split the file there"
        )
    if intervals is not None:
        spacing = np.nan_to_num(intervals) / 1000
    else:
        # A stray repeat is only nudged. Many mean that the stamps tell arrival, and the rate is steady.
        period = _period(stamps) if len(steps) else LEAST
        spacing = np.full(len(stamps), period if crowded > 0.005 else period / 4)
    times = _no_later(stamps, spacing)
    if crowded > 0.8 and len(steps) > 50 and np.mean(stamps - times > SLACK_SECONDS) > 0.25:
        raise AffectuneError(
            f"{name}: times stand still for over {SLACK_SECONDS:g} s; "
            "save them with their seconds, or remove them and give --rate"
        )
    times = np.maximum(times, stamps - SLACK_SECONDS)
    least = np.full(len(stamps), LEAST)
    return np.maximum(
        _no_later(times, least), after + np.cumsum(np.maximum(spacing / 4, least).clip(max=0.01))
    )


def mend_stamps(blocks: Iterable[Block], name: str, intervals: bool = False) -> Iterator[Block]:
    """The same values with strictly rising times. With `intervals`, values are milliseconds between beats."""
    stamps = values = np.empty(0)
    after = -np.inf
    for more, new in blocks:
        stamps, values = np.concatenate([stamps, more]), np.concatenate([values, new]) if len(values) else new
        times = _mend(stamps, values if intervals else None, after, name)
        # The last seconds wait for the next block, which may move them.
        ready = np.searchsorted(times, times[-1] - SLACK_SECONDS)
        held = values[ready:]
        if len(held) > 2 * SLACK_SECONDS * MAX_BODY_RATE or held.size > SLACK_SECONDS * MAX_NUMBERS_A_SECOND:
            raise AffectuneError(
                f"{name} is over the limit of {MAX_BODY_RATE:,} rows or {MAX_NUMBERS_A_SECOND:,} numbers "
                "a second; check that its times advance, or lower its rate"
            )
        if ready:
            yield times[:ready], values[:ready]
            after = times[ready - 1]
        stamps, values, rest = stamps[ready:], held, times[ready:]
    if len(stamps):
        yield rest, values


def place_beats(stamps: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """Give each beat's time. Intervals that share a stamp closed in turn, the last at that stamp."""
    shared = np.diff(stamps, prepend=-np.inf) < 0.1
    return _no_later(stamps, np.nan_to_num(intervals, nan=500) / 1000 * shared) if shared.any() else stamps


class Spacer:
    """Mends stamps as they come, where a file would wait for the seconds after them.

    No sample is stamped before it is taken, so the least delay of the last seconds shows the true times.
    A `regular` sender has promised a steady rate, so even slight unevenness lies in its stamps.
    """

    def __init__(self, regular: bool = False) -> None:
        self._regular, self._period, self._last = regular, 0.0, -np.inf
        # The latest stamps since the last gap, as they came.
        self._run = np.empty(0)
        self._held: Block | None = None

    def spread(self, stamps: np.ndarray, values: np.ndarray, last: bool = False) -> Block:
        """Give the samples with even times. Bursts wait until they show the rate, or the `last` call."""
        if self._held:
            stamps, values = np.r_[self._held[0], stamps], np.concatenate([self._held[1], values])
        if len(self._run) and stamps[0] < self._run[-1] - JUMP_SECONDS:
            self._run, self._last = self._run[:0], -np.inf
        run, self._held = np.concatenate([self._run, stamps]), None
        steps, times, begun = run[1:] - run[:-1], stamps, 0
        crowded = np.count_nonzero(
            steps <= CROWDED_SHARE * steps.clip(0, JUMP_SECONDS).sum() / max(len(steps), 1)
        )
        if crowded > (1 if self._regular else 0.1 * len(steps)):
            # The first burst's samples took time that no stamp shows.
            if np.ptp(timed := run[np.argmax(run > run[0] + BURST_SECONDS) - 1 :]) >= RATE_SECONDS:
                self._period = _period(timed)
            times, begun = self._on_the_line(run, len(stamps), self._period or LEAST)
            after_a_gap = begun == len(self._run) and np.ptp(stamps) < GAP_SECONDS
            if (after_a_gap or not self._period) and not last and len(stamps) < MAX_HELD:
                self._held = stamps, values
                return stamps[:0], values[:0]
        self._run, self._last = run[max(begun, int(run.searchsorted(run[-1] - WINDOW_SECONDS))) :], times[-1]
        return times, values

    def flush(self) -> Block | None:
        """Give what is still held back, as the source ends."""
        return self.spread(self._held[0][:0], self._held[1][:0], last=True) if self._held else None

    def _on_the_line(self, run: np.ndarray, count: int, period: float) -> tuple[np.ndarray, int]:
        """Give the times of the run's last `count` samples, and where in the run the last gap ends."""
        clock = period * np.arange(len(run))
        # A delay ends in a burst of the samples that it held up. After a gap, they all stay late.
        delays = _no_later(run, np.full(len(run), period)) - clock
        starts = np.flatnonzero(np.diff(delays, prepend=-np.inf) > max(GAP_SECONDS, 4 * period))
        times = (clock + np.repeat(delays[starts], np.diff(starts, append=len(run))))[-count:]
        if starts[-1] < len(run) - count:
            seconds = count * period
            behind = (times[-1] - self._last - seconds) * min(seconds / FOLLOW_SECONDS, 1)
            times = np.linspace(self._last, self._last + max(seconds + behind, seconds / 2), count + 1)[1:]
        return times, int(starts[-1])
