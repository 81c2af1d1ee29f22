"""What the starter makes of a body, on people that it never saw."""

import numpy as np

from accuracy import readings
from affectune import Stream, open_sources
from affectune.core.items import Tick
from affectune.model.folder import Model
from affectune.sources.sim import Wearer
from bench_body import wristband_scores
from helpers.bodies import held


def arousal(*chunks):
    return readings(None, None, [*chunks, Tick(chunks[0].end)])[0, :, 1]


def test_a_stress_test_stays_visible_on_a_real_wrist(data):
    scores = []
    for path in sorted((data / "wesad").glob("*/recording"))[:2]:
        with open_sources([path]) as source:
            scores.append(wristband_scores(Model(), path, list(source.items()), source.labels(), "stress"))
    means = {name: np.mean([own[name] for own in scores]) for name in scores[0]}
    assert means["stress, AUC"] > 0.85 and means["its second half, AUC"] > 0.8
    assert means["arousal, CCC"] > 0.3 and means["rated rows withheld"] < 0.1


def test_real_cycling_is_not_read_as_arousal(data):
    with open_sources([data / "cycling" / "S16" / "recording"]) as source:
        estimates = readings(None, None, list(source.items()))[0, :, 1]
    assert np.mean(estimates > 0.3) < 0.1


def test_a_strap_steady_at_130_reads_higher_than_at_55():
    slow, fast = (arousal(held("hr", (120, rate)))[-1] for rate in (55, 130))
    assert slow < 0.05 and fast > 0.3


def test_a_raised_heart_rate_still_reads_as_arousal_after_a_quarter_of_an_hour():
    estimates = arousal(held("hr", (1800, 65), (900, 90)))
    assert abs(estimates[3500]) < 0.1 and estimates[-1] > 0.35


def test_a_racing_heart_hardly_moves_the_valence_of_a_voice():
    sound = [item for item in Wearer(1).items(30) if getattr(item, "signal", "") == "audio"]
    with Stream() as stream:
        rows = [row for rows in stream.play([*sound, held("hr", (30, 130)), Tick(30)]) for row in rows]
    both = [row for row in rows if len(row.encoders) == 2]
    fused, voice, body = np.transpose(
        [(row.valence, row.encoders["voice"][0], row.encoders["body"][0]) for row in both]
    )
    assert len(both) > 20 and np.abs(fused - voice).sum() < 0.15 * np.abs(body - voice).sum()
