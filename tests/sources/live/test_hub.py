import numpy as np
import pytest

from affectune.core.errors import AffectuneError
from affectune.core.items import MAX_WAIT_SECONDS, Event, Tick
from affectune.sources.live import hub
from affectune.sources.open import open_sources
from helpers.rigs import Bench, Listener, joined, wait_for


def steady(port, signal, start, stop, delay=0.0):
    for end in np.arange(start + 0.1, stop, 0.1):
        yield end + delay
        port.deliver(signal, end - np.array([0.05, 0]), np.full(2, 5.0), (), np.inf)


def delays(bench, *senders):
    return {item.time: bench.now - item.time for item in bench.play(*senders) if isinstance(item, Tick)}


def test_a_row_waits_for_a_late_signal_but_only_so_long():
    for lateness, wait in [(0.3, 0.3), (4.0, 0.0)]:
        bench = Bench("a", "b")
        waited = delays(
            bench, steady(bench.ports[0], "ecg", 0, 20), steady(bench.ports[1], "eda", 0, 15, lateness)
        )
        assert wait <= waited[10.0] <= wait + 0.21
        assert max(waited.values()) <= MAX_WAIT_SECONDS + 0.11


def test_no_row_waits_for_movement():
    bench = Bench("a", "b")

    def frames():
        for end in np.arange(1.44, 20, 1.44):
            yield end
            bench.ports[1].send_frame("acc", np.full((36, 3), 0.6), end, 0.04)

    assert max(delays(bench, steady(bench.ports[0], "ecg", 0, 20), frames()).values()) < 0.11


def test_rows_go_on_when_one_signal_starts_late_and_another_dies():
    bench = Bench("a", "b")
    waited = delays(bench, steady(bench.ports[0], "ecg", 0, 40), steady(bench.ports[1], "eda", 30, 60))
    assert max(waited.values()) <= MAX_WAIT_SECONDS + 0.11
    assert max(np.diff(list(waited))) <= MAX_WAIT_SECONDS
    assert waited[20.0] < 0.21 and waited[50.0] < 0.21


def test_a_stalled_reader_costs_the_oldest_samples_and_they_are_counted(monkeypatch, caplog):
    monkeypatch.setattr(hub, "QUEUE_BYTES", 50 * hub.ITEM_BYTES)
    bench = Bench("a")
    for due in steady(bench.ports[0], "eda", 0, 100.05):
        bench.now = due
    times = joined(bench.hub.take(), "eda", "times")
    assert 80 < len(times) <= 100 and times[-1] == pytest.approx(100)
    assert bench.ports[0].dropped["eda samples not read in time"] == 2000 - len(times)
    assert "not read in time" in caplog.text


def test_a_jump_of_the_wall_clock_moves_utc_and_no_row():
    bench = Bench("a")

    def jump():
        yield 5.0
        bench.wall -= 86400

    items = list(bench.play(steady(bench.ports[0], "eda", 0, 10.2), jump()))
    assert [item.time for item in items if isinstance(item, Tick)] == list(np.arange(1, 21) / 2)
    (start,) = (item for item in items if isinstance(item, Event) and item.kind == "start")
    assert start.data["utc"] == pytest.approx(1.8e9 - 86400, abs=1e-3)


def test_two_senders_of_one_signal_are_never_mixed(caplog):
    bench = Bench("first", "second")
    items = list(bench.play(steady(bench.ports[0], "eda", 0, 5.05), steady(bench.ports[1], "eda", 1.02, 5)))
    assert len(joined(items, "eda", "times")) == 100
    assert caplog.text.count("second: ignoring its eda, which first gives") == 1
    with pytest.raises(AffectuneError, match="both give audio"):
        open_sources(["sim", "sim:2"])


@pytest.mark.parametrize(("signal", "value"), [("eda", 431.0), ("rr", 0.8), ("hr", 1.2)])
def test_an_impossible_unit_is_refused(signal, value):
    bench = Bench("a")
    with pytest.raises(AffectuneError, match=f"{signal} has values near {value:g}"):
        for bench.now in (1, 2):
            bench.ports[0].send(signal, np.full(10, value))


def test_files_play_in_real_time_beside_a_sensor(tmp_path):
    (tmp_path / "resp.csv").write_text("time,resp\n" + "".join(f"{n / 10},{n}\n" for n in range(600)))
    with Listener(open_sources([str(tmp_path), "sim"])) as heard:
        wait_for(lambda: len(heard.values("resp")) and len(heard.values("audio")))
    assert heard.source.live and heard.source.signals == ("resp", "audio", "ecg", "eda")
    assert len(heard.values("resp")) < 600


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sim:x", "whole number"),
        ("sim,seconds=-1", "above zero"),
        ("mic,rate=8000", "no option 'rate'"),
        ("ble,ecg=maybe", "on or off"),
        ("ble:", "empty name"),
        ("lsl:x,id=", "empty name or value"),
        ("lsl", "needs a stream's name"),
        ("lsl:x,signal=../a.features", "cannot name a signal"),
        ("serial:/dev/x", "name the port and its signal"),
        ("serial:/dev/x,signal=eda", "raw counts are not skin conductance"),
        ("serial:/dev/x,signal=eda,convert=volts", "grove, microsiemens"),
        ("serial:/dev/x,signal=ppg,baud=fast", "baud=fast"),
    ],
)
def test_a_mistyped_source_is_named(spec, message):
    with pytest.raises(AffectuneError, match=message):
        open_sources([spec])
