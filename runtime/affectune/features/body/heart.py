"""Heart rate and its variability, from the best of ECG, beat intervals, PPG and a plain rate."""

import math
from collections.abc import Sequence

import numpy as np

from affectune.core.items import NO_SIGNAL, ROW_SECONDS, Samples
from affectune.features.body.baselines import Averages
from affectune.features.body.beats import DETECTORS
from affectune.features.body.extractor import STARTING, BodyExtractor, Surroundings, Usability
from affectune.features.body.pulse import ReportedPulse, Rhythm, WavePulse
from affectune.features.extractor import Context, Rated

# Best first. A lesser signal takes over only when its quality is this many times as high.
RANKING = ("ecg", "rr", "ppg", "hr")
CLEARLY_BETTER = 1.5
# A device's intervals go after the pulse wave while a larger share of them leaps.
MOST_LEAPING, RANKING_WHILE_LEAPING = 0.15, ("ecg", "ppg", "rr", "hr")
# Two rates agree within this part.
AGREEMENT = 0.1
# Without two adjacent intervals for this long, as from a plain rate, the variability columns are zero.
VARIABILITY_AGE_SECONDS = 15.0
# Beats a minute at which a rise begins to saturate, against the short and the hour baseline.
SHORT_RISE, LONG_RISE = 8.0, 20.0
# The hour baseline stays within what rest can be, so a rate that is high from the start reads as high:
# these beats a minute for anyone, and these around the resting rate of someone who has calibrated.
ANYONE_AT_REST, AROUND_RESTING = (58.0, 90.0), (-4.0, 10.0)
RESTING_RATE = "resting_heart_rate"
# A calibration rouses its person on purpose, so rest is a low percentile of it.
RESTING_PERCENTILE, RESTING_SECONDS = 25, 20.0
# After exercise the heart has recovered within these beats a minute of its baseline.
RECOVERED = 10.0
# Seconds, added to each change between intervals so that its logarithm exists.
LEAST_CHANGE = 0.002


class Heart(BodyExtractor):
    measures = ("heart_rate", "rmssd")
    hourly = ("heart_rate", "heart_variability")

    def __init__(self, context: Context) -> None:
        self.columns = {
            "heart": ("rate_6s", "rate_30s", "variability_10beats", "variability_40beats"),
            "heart_long": ("rate_6s", "rate_30s", "variability_40beats"),
        }
        super().__init__(context)
        self._pulses: dict[str, WavePulse | ReportedPulse] = {}
        self._signal, self._rhythm = "hr", Rhythm(allows_ectopy=False)

    @classmethod
    def traits(cls, calibrations: Sequence[Rated], context: Context) -> dict[str, np.ndarray]:
        resting = []
        for each in calibrations:
            if "heart" in each.features:
                rates = each.features["heart"].measures.get("heart_rate", np.empty(0))
                rates = np.sort(rates[~np.isnan(rates)])
                if len(rates) * ROW_SECONDS >= RESTING_SECONDS:
                    resting.append(float(rates[len(rates) * RESTING_PERCENTILE // 100]))
        return {RESTING_RATE: np.array(sum(resting) / len(resting))} if resting else {}

    def push(self, chunk: Samples) -> None:
        if chunk.signal not in self._pulses:
            kind = WavePulse if chunk.signal in DETECTORS else ReportedPulse
            self._pulses[chunk.signal] = kind(chunk.signal)
        self._pulses[chunk.signal].inbox.push(chunk)

    def _look_ahead(self, seconds: list[float]) -> None:
        for pulse in self._pulses.values():
            if isinstance(pulse, WavePulse):
                pulse.finder.search(seconds)

    def _read(self, time: float, around: Surroundings) -> Usability:
        best, best_worth, faults = None, 0.0, []
        leaping = "rr" in self._pulses and self._pulses["rr"].rhythm.leaping > MOST_LEAPING
        for pulse in filter(None, map(self._pulses.get, RANKING_WHILE_LEAPING if leaping else RANKING)):
            pulse.rhythm.changes.clear()
            verdict = pulse.advance(time, around)
            worth = min(verdict.quality, pulse.rhythm.freshness(time))
            if worth > CLEARLY_BETTER * best_worth:
                best, best_worth, self._rhythm = verdict, worth, pulse.rhythm
            faults.append(verdict)
        if best is None:
            # A signal that still comes explains more than one that does not.
            faults.sort(key=lambda fault: (fault.reason == NO_SIGNAL, fault.signal != self._signal))
            best = faults[0] if faults else Usability(self._signal, reason=NO_SIGNAL)
        self._signal = best.signal
        return best

    def _artefact(self, around: Surroundings) -> str:
        if not isinstance(wave := self._pulses.get("ppg"), WavePulse):
            return ""
        # An accelerometer tells better.
        if self._signal == "ppg" and math.isnan(around.movement) and wave.finder.artefact.log_odds > 0:
            return "motion artefact"
        # A device's first few intervals have no record yet, so a wave that can confirm them must.
        unproven = self._signal == "rr" and self._rhythm.is_new
        confirmed = math.isclose(self._rhythm.rate, wave.rhythm.rate, rel_tol=AGREEMENT)
        return STARTING if unproven and wave.finder.fault in ("", STARTING) and not confirmed else ""

    def _at_rest(self, rate: float) -> float:
        """Give the nearest rate that this person can have at rest."""
        if self._hours["heart_rate"].is_fixed:
            return rate
        low, high = ANYONE_AT_REST
        if RESTING_RATE in self.context.traits:
            low, high = (float(self.context.traits[RESTING_RATE]) + beats for beats in AROUND_RESTING)
        return min(max(rate, low), high)

    def _is_raised(self) -> bool:
        hour = self._hours["heart_rate"]
        resting = self._at_rest(hour.mean if hour.weight else sum(ANYONE_AT_REST) / 2)
        return self._rhythm.rate > resting + RECOVERED

    def _restart(self) -> None:
        self._baseline = Averages(400)
        self._short, self._long = Averages(6, 30), Averages(6, 30)
        self._changes = Averages(10, 40, 300, step=1)
        self._log_changes = [0.0, 0.0, 0.0]
        self._changed_at = -math.inf

    def _describe(self, time: float) -> list[float]:
        rate = self._rhythm.rate
        (baseline,) = self._baseline.add(rate)
        resting = self._at_rest(self._hour("heart_rate", rate))
        *variability, long_variability = self._variability(time)
        return [
            # Saturating first keeps a wild reading from swamping the means.
            *self._short.add(math.tanh((rate - baseline) / SHORT_RISE)),
            *variability,
            *self._long.add(math.tanh((rate - resting) / LONG_RISE)),
            long_variability,
            rate,
            self._rhythm.rmssd(time),
        ]

    def _variability(self, time: float) -> list[float]:
        for change in self._rhythm.changes:
            self._log_changes = list(map(math.log, self._changes.add(abs(change) + LEAST_CHANGE)))
            self._changed_at = time
        if time - self._changed_at > VARIABILITY_AGE_SECONDS:
            return [0.0, 0.0, 0.0]
        ten, forty, usual = self._log_changes
        return [ten - usual, forty - usual, forty - self._hour("heart_variability", forty)]
