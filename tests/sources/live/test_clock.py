import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.features.body.beats import find_beats
from affectune.sources.sim import SimulatedWearer
from affectune.sources.stamps import Spacer
from helpers.rigs import Bench, joined

ITEMS = list(SimulatedWearer().items(60))
TIMES, ECG = joined(ITEMS, "ecg", "times"), joined(ITEMS, "ecg", "values")
NOISE = np.random.default_rng(0).random(len(TIMES))
BURSTS = np.ceil(TIMES * 5 - 1e-6) / 5


def received(stamps, size=13, kept=slice(None), delays=NOISE * 0.03, regular=False):
    """The ECG as the hub gives it, when packets with these stamps come a little after their samples."""
    bench = Bench("sender")
    port, indices = bench.ports[0], np.arange(len(TIMES))[kept]
    port.connected("sender", regular)

    def send():
        for packet in np.split(indices, range(size, len(indices), size)):
            yield max(bench.now, TIMES[packet[-1]] + 0.05 + delays[packet[0]])
            if stamps is not None:
                port.observe(stamps[packet[-1]])
            port.send("ecg", ECG[packet], None if stamps is None else stamps[packet])

    items = list(bench.play(send()))
    return joined(items, "ecg", "times"), joined(items, "ecg", "values"), port


def assert_same_beats(times, values, start=10, tolerance=0.008):
    true, found = find_beats("ecg", TIMES, ECG), find_beats("ecg", times, values)
    true = true[(true > start) & (true < 57)]
    nearest = found[np.abs(found - true[:, None]).argmin(axis=1)]
    assert np.abs(nearest - true).max() < 0.2
    assert np.abs(np.diff(nearest) - np.diff(true)).max() < tolerance


@pytest.mark.parametrize(
    ("stamps", "size"),
    [
        pytest.param(TIMES + 1.7e9, 13, id="another origin"),
        pytest.param(TIMES * 1.003, 13, id="a fast clock"),
        pytest.param(TIMES * 0.997, 73, id="a slow clock"),
        pytest.param(BURSTS, 26, id="one stamp a packet"),
        pytest.param(BURSTS, 17, id="bursts cut across"),
        pytest.param(BURSTS + (TIMES - BURSTS) * 1e-3, 26, id="bursts stamped as they are sent"),
        pytest.param(np.ceil(TIMES - 1e-6), 130, id="whole seconds"),
        pytest.param(TIMES - 0.02 * (NOISE < 0.02), 13, id="slightly backward"),
        pytest.param(TIMES + 0.02 * NOISE, 13, id="jitter"),
        pytest.param(None, 13, id="no stamps"),
    ],
)
def test_poor_stamps_give_the_same_beats(stamps, size):
    times, values, port = received(stamps, size)
    assert not port.dropped
    assert len(times) > len(TIMES) - size
    assert_same_beats(times, values, tolerance=0.012)


@pytest.mark.parametrize("size", [13, 65])
def test_a_regular_stream_whose_chunks_are_stamped_on_arrival_is_evened_out(size):
    times, values, port = received(TIMES + 0.08 * NOISE[np.arange(len(TIMES)) // size], size, regular=True)
    assert not port.dropped
    assert_same_beats(times, values, tolerance=0.02)


def test_a_regular_stream_with_sound_stamps_keeps_even_its_short_gaps():
    stamps, spacer = TIMES[(TIMES % 3 < 2.9) & (TIMES < 20)], Spacer(regular=True)
    assert np.array_equal(
        np.concatenate([spacer.spread(p, p)[0] for p in np.array_split(stamps, 99)]), stamps
    )


def test_a_stalled_link_is_no_gap():
    times, values, port = received(None, delays=np.maximum(0.7 - np.abs(TIMES - 30.7), 0) * (TIMES > 30.7))
    assert not port.dropped
    assert_same_beats(times, values, tolerance=0.02)


@pytest.mark.parametrize("jump", [3600.0, -3600.0, -2.0, 2.0])
def test_a_senders_clock_may_jump(jump):
    times, values, _ = received(TIMES + 5000 + jump * (TIMES > 20.03))
    assert len(times) > len(TIMES) - 300
    assert_same_beats(times, values, start=28)


@pytest.mark.parametrize("stamps", [TIMES, BURSTS, None])
def test_lost_packets_stay_a_gap(stamps):
    times, values, _ = received(stamps, 26, kept=(TIMES <= 30) | (TIMES > 32))
    assert np.diff(times).max() == pytest.approx(2, abs=0.1)
    assert_same_beats(times, values, start=38, tolerance=0.012)


def test_sound_stamps_pass_untouched():
    stamps, spacer = np.cumsum(0.5 + NOISE[:200]), Spacer()
    spread = [spacer.spread(part, part)[0] for part in np.split(stamps, 40)]
    assert np.array_equal(np.concatenate(spread), stamps)


def test_intervals_that_share_a_stamp_are_laid_back_from_it():
    bench = Bench("strap")
    bench.now = 10
    bench.ports[0].send("rr", np.array([800.0, 600, 700]))
    assert joined(bench.hub.take(), "rr", "times") == pytest.approx([8.7, 9.3, 10])


STAMPS = st.one_of(st.floats(0, 3), st.floats(-1e10, 1e10), st.just(1.0))


@given(
    st.lists(st.lists(STAMPS, min_size=1, max_size=20), min_size=1, max_size=20),
    st.sampled_from(["ecg", "rr"]),
)
def test_any_stamps_come_out_rising_and_not_in_the_future(packets, signal):
    bench = Bench("sender")
    for stamps in packets:
        bench.now += 0.3
        bench.ports[0].observe(stamps[-1])
        bench.ports[0].send(signal, np.full(len(stamps), 800.0), np.array(stamps))
    times = joined(bench.hub.take(), signal, "times")
    assert (np.diff(times) > 0).all()
    assert ((times >= 0) & (times <= bench.now + 1.5)).all()
