import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affectune.sources.live import gatt
from affectune.sources.live.gatt import HeartRate, decode_heart_rate
from helpers.rigs import Bench, joined

pytest.importorskip("bleak")
from helpers.bluez import heart_rate_packet, polar_frame


def test_a_packet_from_the_specification():
    assert decode_heart_rate(bytes.fromhex("1f 2c01 0a00 0004 0002")) == (300, [1000, 500])


@given(
    st.integers(30, 220),
    st.lists(st.integers(300, 2000), max_size=9),
    st.booleans(),
    st.sampled_from([None, True]),
    st.none() | st.integers(0, 65535),
)
def test_every_layout_of_a_packet(rate, ticks, wide, contact, energy):
    packet = heart_rate_packet(rate, [tick / 1024 for tick in ticks], wide, contact, energy)
    assert decode_heart_rate(packet) == (rate, pytest.approx([tick / 1.024 for tick in ticks]))


def test_a_strap_off_the_skin_that_keeps_sending_gives_no_beats():
    for packet in (heart_rate_packet(70, [0.8], contact=False), heart_rate_packet(0)):
        rate, intervals = decode_heart_rate(packet)
        assert np.isnan(rate) and not intervals


@given(st.binary(max_size=12))
def test_no_packet_raises(packet):
    bench = Bench("ble")
    bench.now = 5
    HeartRate(bench.ports[0]).on_packet(None, packet)
    assert bench.ports[0].dropped or len(joined(bench.hub.take(), "hr", "values"))


@pytest.mark.parametrize("usual", [0.45, 0.85, 1.3])
def test_beats_join_up_except_across_lost_packets(usual):
    bench, noise = Bench("ble"), np.random.default_rng(0)
    strap, intervals = HeartRate(bench.ports[0]), usual + noise.normal(0, 0.02, 300)
    beats = 2 + np.cumsum(intervals)

    def send():
        for second in range(3, 120):
            yield second + noise.uniform(0, 0.1)
            if second not in (60, 61):
                closed = intervals[(beats > second - 1) & (beats <= second)]
                strap.on_packet(None, heart_rate_packet(70, list(closed)))

    items = list(bench.play(send()))
    times, values = joined(items, "rr", "times"), joined(items, "rr", "values")
    (gap,) = np.flatnonzero(np.abs(np.diff(times) - values[1:] / 1000) > 0.02)
    assert 57 < times[gap] < 60 and times[gap + 1] - times[gap] > 1.4 * usual
    assert times[-1] == pytest.approx(beats[beats <= 119][-1], abs=0.3)
    assert not bench.ports[0].dropped


@given(st.sampled_from([0, 2, 7]), st.sampled_from([0, 1, 2, 0x80, 0x81, 9]), st.binary(max_size=40))
@settings(max_examples=300)
def test_no_polar_frame_raises(kind, layout, samples):
    bench = Bench("ble")
    bench.now, signal = 50, {number: name for name, number in gatt.TYPES.items()}[kind]
    device = gatt.Polar(None, bench.ports[0])
    device.running[kind] = gatt.Measurement(signal, 25)
    device.on_frame(None, polar_frame(kind, 9, layout, samples))
    assert bench.ports[0].dropped or len(joined(bench.hub.take(), signal, "values")) or signal != "ecg"
