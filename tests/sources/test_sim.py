from itertools import islice

import numpy as np

from affectune.features.body.beats import find_beats
from affectune.sources.open import open_sources
from affectune.sources.sim import SimulatedWearer
from helpers.rigs import joined


def test_two_minutes_visit_every_quadrant_and_the_signals_follow():
    with open_sources(["sim:3,seconds=120"]) as source:
        items, labels = list(source.items()), source.labels()
    assert not source.live and items[-1].time == 120
    assert np.bincount((labels.values > 0) @ [1, 2]).min() > 30
    beats = find_beats("ecg", joined(items, "ecg", "times"), joined(items, "ecg", "values"))
    assert np.corrcoef(60 / np.diff(beats), SimulatedWearer(3).feeling(beats[1:])[:, 1])[0, 1] > 0.9
    loudness = joined(items, "audio", "values").reshape(240, -1).std(axis=1)
    assert np.corrcoef(loudness, labels.values[:, 1])[0, 1] > 0.7


def test_a_seed_is_one_person_however_long_it_plays():
    short, endless = list(SimulatedWearer(1).items(3)), list(islice(SimulatedWearer(1).items(), 4))
    assert np.array_equal(short[0].values, endless[0].values[:48000])
    for other in (SimulatedWearer(2), SimulatedWearer(1, start=500)):
        assert not np.array_equal(short[0].values, next(other.items(3)).values)
