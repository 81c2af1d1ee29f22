"""A heart rate and its variability from one signal: beats that keep a rhythm count, and the rest do not."""

import itertools
import math
from collections import deque

from affectune.core.items import NO_SIGNAL
from affectune.features.body.baselines import Averages
from affectune.features.body.beats import BeatFinder
from affectune.features.body.extractor import STUCK, Surroundings, Usability
from affectune.features.body.inbox import Inbox

RATE_SECONDS = 5.0
# Beats a minute. Anything else, such as a strap's zero for "lost", is no reading.
SLOWEST, FASTEST = 25.0, 240.0
# The rhythm is judged on so many intervals, within these seconds.
RHYTHM_BEATS, RHYTHM_SECONDS = 9, 30.0
# An interval fits between these parts of the usual one.
SHORTEST, LONGEST = 0.75, 1.3
# The shares of fitting intervals at which the quality is 0 and 1.
NO_RHYTHM, FULL_RHYTHM = 0.6, 0.85
# An interval this many times longer or shorter than the last one leaps. About so many are remembered.
LEAP, RECORD_BEATS = 1.55, 60
# An interval below this part of the recent mean ends in a premature beat.
PREMATURE = 0.82
# A "beat" that comes sooner than this is more likely a T wave than an ectopic beat.
EARLIEST_ECTOPIC_SECONDS = 0.38
# An interval follows the last one directly if their ends are within this many times its length.
ADJACENT = 1.4
RMSSD_SECONDS, RMSSD_CHANGES = 60.0, 10
# No living heart gives the same number so often, for so long.
STUCK_READINGS, STUCK_SECONDS = 10, 90.0
# A reading older than RATE_SECONDS is still usable, but any fresh signal takes over.
OLD_QUALITY = 0.4
# An optical pulse is lost in movement above this, in g, or in a cadence this near its rate, in hertz.
SHAKING_G, SAME_HERTZ = 0.2, 0.13
IRREGULAR = "no steady rhythm"


def _median_low(values: list[float]) -> float:
    # Importing `statistics` would take most of a megabyte.
    return sorted(values)[(len(values) - 1) // 2]


def _fits(interval: float, usual: float) -> bool:
    return SHORTEST * usual < interval < LONGEST * usual


def _ectopic(short: float, pause: float, usual: float) -> bool:
    """Tell whether these are a premature beat and its pause, which last about two usual intervals."""
    return EARLIEST_ECTOPIC_SECONDS <= short <= SHORTEST * usual < pause and _fits((short + pause) / 2, usual)


class Rhythm:
    """The rate over the last RATE_SECONDS, and the changes between successive normal intervals."""

    def __init__(self, allows_ectopy: bool) -> None:
        self._allows_ectopy = allows_ectopy
        self.rate, self.quality = 0.0, 1.0
        self.accepted_at = -math.inf
        # The share of recent intervals that leap, as a missed or an extra beat makes them.
        self.leaping = 0.0
        # It has had too few intervals to be judged.
        self.is_new = True
        self._leaps = Averages(RECORD_BEATS, step=1)
        # Seconds by which each new normal interval differs from the one before it. The reader empties it.
        self.changes: list[float] = []
        self._recent: deque[tuple[float, float]] = deque(maxlen=RHYTHM_BEATS)
        self._accepted: deque[tuple[float, float]] = deque()
        # The last minute's squared changes, and their beats.
        self._squares: deque[float] = deque()
        self._squared_at: deque[float] = deque()
        self._normal = (-math.inf, 0.0)
        self._premature_at = -math.inf

    def add(self, beat: float, interval: float) -> None:
        """Take in an interval in seconds, which ends at `beat`. It counts if it keeps the rhythm."""
        if not 60 / FASTEST <= interval <= 60 / SLOWEST:
            return
        self._recent.append((beat, interval))
        recent = [seconds for stamp, seconds in self._recent if beat - stamp < RHYTHM_SECONDS]
        usual = _median_low(recent)
        fitting = [_fits(seconds, usual) for seconds in recent]
        paired = False
        if self._allows_ectopy and not all(fitting):
            # In bigeminy no interval is usual, but the mean of each two is.
            usual = _median_low([(one + other) / 2 for one, other in itertools.pairwise(recent)])
            fitting = [_fits(seconds, usual) for seconds in recent]
            for last, (short, pause) in enumerate(itertools.pairwise(recent), 1):
                if paired := _ectopic(short, pause, usual):
                    fitting[last - 1] = fitting[last] = True
        # Artefacts pass for beats one by one, but they keep no rhythm.
        share = sum(fitting) / len(fitting)
        self.quality = min(max((share - NO_RHYTHM) / (FULL_RHYTHM - NO_RHYTHM), 0.0), 1.0)
        (self.leaping,) = self._leaps.add(max(recent[-2:]) > LEAP * min(recent[-2:]))
        self.is_new = len(self._recent) < RHYTHM_BEATS
        if interval < PREMATURE * sum(recent) / len(recent):
            self._premature_at = beat
        if paired:
            for _ in range(2):
                self.accept(beat, (recent[-2] + interval) / 2)
        elif fitting[-1]:
            self._compare(beat, interval)
            self.accept(beat, interval)

    def accept(self, stamp: float, interval: float) -> None:
        """Count an interval in the rate."""
        self._accepted.append((stamp, interval))
        while self._accepted[0][0] < stamp - RATE_SECONDS + 0.1:
            self._accepted.popleft()
        self.rate = 60 * len(self._accepted) / sum([seconds for _, seconds in self._accepted])
        self.accepted_at = stamp

    def freshness(self, time: float) -> float:
        """Give 1, or OLD_QUALITY once the rate is old."""
        return OLD_QUALITY if time - self.accepted_at > RATE_SECONDS else 1.0

    def _compare(self, beat: float, interval: float) -> None:
        """Note the change from the last normal interval, unless either is beside a premature beat."""
        if beat - self._premature_at < ADJACENT * interval:
            return
        (last_beat, last), self._normal = self._normal, (beat, interval)
        if beat - last_beat < ADJACENT * interval:
            self.changes.append(interval - last)
            self._squares.append((interval - last) ** 2)
            self._squared_at.append(beat)
            self._forget_squares(beat)

    def _forget_squares(self, time: float) -> None:
        while self._squares and self._squared_at[0] < time - RMSSD_SECONDS:
            del self._squares[0], self._squared_at[0]

    def rmssd(self, time: float) -> float:
        """Give the last minute's RMSSD in milliseconds; NaN with too few adjacent normal intervals."""
        self._forget_squares(time)
        squares = self._squares
        return 1000 * math.sqrt(sum(squares) / len(squares)) if len(squares) >= RMSSD_CHANGES else math.nan


class WavePulse:
    """Follows the heart in an ECG or a PPG."""

    def __init__(self, signal: str) -> None:
        self.finder, self.rhythm = BeatFinder(signal), Rhythm(allows_ectopy=signal == "ecg")
        self.inbox = self.finder.inbox
        self._shaken_at = -math.inf

    def advance(self, time: float, around: Surroundings) -> Usability:
        signal, finder, rhythm = self.inbox.signal, self.finder, self.rhythm
        for beat, interval in finder.advance(time):
            rhythm.add(beat, interval)
        if time - finder.end > self.inbox.max_age:
            return Usability(signal, reason=NO_SIGNAL)
        if signal == "ppg" and self._is_shaken(time, around):
            return Usability(signal, reason="shaken")
        if finder.fault:
            return Usability(signal, reason=finder.fault)
        if not rhythm.quality or time - rhythm.accepted_at > RATE_SECONDS:
            return Usability(signal, reason=IRREGULAR)
        return Usability(signal, finder.quality * rhythm.quality)

    def _is_shaken(self, time: float, around: Surroundings) -> bool:
        """Tell whether movement spoils the pulse. An arm swings once in two steps, so halves count too."""
        hertz, steps = self.rhythm.rate / 60, around.cadence
        in_step = steps > 0 and any(abs(hertz - k * steps) < SAME_HERTZ * max(k, 1) for k in (0.5, 1, 2))
        if in_step or around.movement > SHAKING_G:
            self._shaken_at = time
        return time - self._shaken_at < RATE_SECONDS


class ReportedPulse:
    """Follows the heart in a device's own beat intervals or rate."""

    def __init__(self, signal: str) -> None:
        self.inbox, self.rhythm = Inbox(signal), Rhythm(allows_ectopy=True)
        self._value, self._repeats, self._changed_at = 0.0, 0, -math.inf

    def advance(self, time: float, around: Surroundings) -> Usability:
        signal, rhythm, inbox = self.inbox.signal, self.rhythm, self.inbox
        for stamp, value in zip(*inbox.take(time), strict=True):
            self._add(stamp, value)
        if inbox.is_silent(time):
            return Usability(signal, reason=NO_SIGNAL)
        if inbox.newest - rhythm.accepted_at > RATE_SECONDS or not rhythm.quality:
            return Usability(signal, reason=IRREGULAR if signal == "rr" else "no pulse found")
        if self._repeats >= STUCK_READINGS and inbox.newest - self._changed_at >= STUCK_SECONDS:
            return Usability(signal, reason=STUCK)
        return Usability(signal, rhythm.quality * (rhythm.freshness(time) if signal == "rr" else 1.0))

    def _add(self, stamp: float, value: float) -> None:
        if value != self._value:
            self._value, self._repeats, self._changed_at = value, 0, stamp
        self._repeats += 1
        if self.inbox.signal == "rr":
            self.rhythm.add(stamp, value / 1000)
        elif SLOWEST <= value <= FASTEST:
            self.rhythm.accept(stamp, 60 / value)
