"""What the starter makes of a body, on people that it never saw."""

import numpy as np
import pandas
from scipy.stats import mannwhitneyu

from affectune import Stream, read
from affectune.core.items import Tick
from affectune.head.scores import ccc
from affectune.sources.sim import SimulatedWearer
from helpers.bodies import held


def arousal(samples):
    return read({samples.signal: (samples.values, samples.times)}).arousal.to_numpy()


def auc(high, low):
    return mannwhitneyu(high, low).statistic / (len(high) * len(low))


def test_a_stress_test_stays_visible_on_a_real_wrist(data):
    scores = []
    for path in sorted((data / "wesad").glob("*/recording"))[:2]:
        rows = read(path).dropna(subset="rated_arousal")
        estimates, stressed = rows.arousal.fillna(0), rows.condition == "stress"
        stress, calm = estimates[stressed], estimates[~stressed]
        scores.append(
            {
                "whole": auc(stress, calm),
                "second_half": auc(stress.tail(len(stress) // 2), calm),
                "concordance": ccc(estimates.to_numpy(), rows.rated_arousal.to_numpy()),
                "withheld": rows.arousal.isna().mean(),
            }
        )
    means = pandas.DataFrame(scores).mean()
    assert means.whole > 0.85 and means.second_half > 0.8
    assert means.concordance > 0.3 and means.withheld < 0.1


def test_real_cycling_is_not_read_as_arousal(data):
    assert (read(data / "cycling" / "S16" / "recording").arousal > 0.3).mean() < 0.1


def test_a_strap_steady_at_130_reads_higher_than_at_55():
    slow, fast = (arousal(held("hr", (120, rate)))[-1] for rate in (55, 130))
    assert slow < 0.05 and fast > 0.3


def test_a_raised_heart_rate_still_reads_as_arousal_after_a_quarter_of_an_hour():
    estimates = arousal(held("hr", (1800, 65), (900, 90)))
    assert abs(estimates[3500]) < 0.1 and estimates[-1] > 0.35


def test_a_racing_heart_hardly_moves_the_valence_of_a_voice():
    sound = [item for item in SimulatedWearer(1).items(30) if getattr(item, "signal", "") == "audio"]
    with Stream() as stream:
        rows = [row for rows in stream.play([*sound, held("hr", (30, 130)), Tick(30)]) for row in rows]
    both = [row for row in rows if len(row.encoders) == 2]
    fused, voice, body = np.transpose(
        [(row.valence, row.encoders["voice"][0], row.encoders["body"][0]) for row in both]
    )
    assert len(both) > 20 and np.abs(fused - voice).sum() < 0.15 * np.abs(body - voice).sum()
