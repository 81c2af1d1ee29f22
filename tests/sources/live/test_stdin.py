import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune.core.errors import AffectuneError
from affectune.core.items import Event, Samples, Tick
from affectune.sources.live import lines, stdin
from affectune.sources.live import stdin as timed
from affectune.sources.live.hub import Hub
from affectune.sources.open import open_sources
from helpers.rigs import Listener, joined, wait_for


def piped(path, records, commands=()):
    path.write_text("\n".join(each if isinstance(each, str) else json.dumps(each) for each in records))
    with path.open() as file:
        return list(
            stdin.open_alone(lines.LineReader(file.fileno(), commands=commands), watched=False).items()
        )


@pytest.mark.parametrize("read_bytes", [997, lines.READ_BYTES])
@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_a_piped_file_loses_nothing_and_no_sample_misses_its_row(tmp_path, monkeypatch, read_bytes, origin):
    monkeypatch.setattr(lines, "READ_BYTES", read_bytes)
    records = []
    for block in np.arange(6000).reshape(-1, 100).tolist():
        records += [{"time": origin + n / 20, "ecg": n} for n in block]
        records += [
            {"Time": origin + n / 20, "GSR": 3, "face.features": {"a": n, "b": None}} for n in block[::10]
        ]
        records.append({"time": origin + block[0] / 20, "marker": "next"})
    items = piped(tmp_path / "in", records)
    assert joined(items, "ecg", "values").tolist() == list(range(6000))
    assert joined(items, "eda", "times") == pytest.approx(np.arange(600) / 2, abs=1e-5)
    assert joined(items, "face.features", "values").shape == (600, 2)
    assert [item.time for item in items if getattr(item, "kind", "") == "marker"] == list(range(0, 300, 5))
    assert (items[0] == Event(0.0, "start", {"utc": origin})) if origin else isinstance(items[0], Samples)
    assert items[-1].time == pytest.approx(299.95)
    released = 0
    for item in items:
        released = item.time if isinstance(item, Tick) else released
        assert not (isinstance(item, Samples) and released and item.start <= released)


def test_a_last_lone_burst_is_not_held_back(tmp_path):
    items = piped(tmp_path / "in", [{"time": 1, "ecg": n} for n in range(5)])
    assert joined(items, "ecg", "values").tolist() == list(range(5))


def test_bad_lines_are_counted_and_unknown_keys_named(tmp_path, caplog):
    bad = ["{", "[1]", '{"time": 1, "eda": "x"}', '{"time": NaN, "eda": 1}', '{"eda": 2}', "[" * 100_000]
    items = piped(tmp_path / "in", [{"time": 0, "eda": 2, "humidity": 30}, *bad, "", {"time": 2, "eda": 4}])
    assert joined(items, "eda", "values").tolist() == [2, 4]
    assert "6 malformed lines" in caplog.text and "ignoring 'humidity'" in caplog.text


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "is empty"),
        (["time,eda", "0,3"], "starts with 'time,eda'"),
        ([{"time": 1.7e12, "eda": 3}], "in seconds"),
        ([{"time": 0, "humidity": 30}], "held no samples"),
        ([{"time": 0, "ecg": 1}, {"time": 60, "ecg": 1}, {"time": 0, "eda": 1}], "from 60 to 0.*sort"),
        ([{"time": 0, "ecg": 1}, {"time": 1.7e9, "ecg": 1}], "from 0 to 1700000000"),
        ([{"time": 0, "../x.features": [1]}], "cannot name a signal"),
        ([{"time": 8 * n, "ecg": 1} for n in range(50)], "cannot be ecg; give time in seconds"),
        (["1" * (2 << 20)], "over 1 MB"),
    ],
)
def test_mistakes_are_named(tmp_path, records, message):
    with pytest.raises(AffectuneError, match=message):
        piped(tmp_path / "in", records)


VALUES = st.floats() | st.sampled_from(
    [None, True, "", "7", 10**400, [], [1, None], [[1]], {}, {"a": 1}, {"a": [1]}]
)
RECORDS = st.fixed_dictionaries(
    {"time": st.floats(0, 9) | VALUES}, optional=dict.fromkeys(["ecg", "rr", "a.features", "marker"], VALUES)
)


@given(st.lists(RECORDS, max_size=12))
def test_any_json_gives_rising_samples_or_one_clear_line(tmp_path_factory, records):
    try:
        items = piped(tmp_path_factory.getbasetemp() / "lines", [{"time": 0, "ecg": 0}, *records])
    except AffectuneError as error:
        assert "standard input" in str(error)
        return
    for signal in ("ecg", "rr", "a.features"):
        assert (np.diff(joined(items, signal, "times")) > 0).all()


def test_movement_and_temperature(tmp_path):
    records = [{"time": 0, "acc": [0, 0, 1], "temp": 33}, {"time": 0.1, "acc": {"z": 1, "y": 0.5, "x": 0}}]
    items = piped(tmp_path / "in", [*records, {"time": 0.2, "acc": 1}, {"time": 0.3, "acc": [1, 2]}])
    assert joined(items, "acc", "values").tolist() == [[0, 0, 1], [0, 0.5, 1]]
    assert joined(items, "temp", "values").tolist() == [33]


def test_allowed_commands_keep_their_place_among_the_rows(tmp_path, caplog):
    samples = [{"time": n / 4, "eda": 3} for n in range(100)]
    records = [
        {"person": None},
        *samples[:50],
        {"rating": "low"},
        {"time": 12.3, "mute": True},
        *samples[50:],
    ]
    reached, commands = 0, []
    for item in piped(tmp_path / "in", records, ["person", "rating"]):
        reached = item.time if isinstance(item, Tick) else reached
        if isinstance(item, Event) and item.kind == "command":
            commands.append((reached, *item.data.values()))
    assert commands == [(0, "person", None), (12, "rating", "low")]
    assert "add --commands mute" in caplog.text


def test_lines_without_times_are_played_at_their_rate_beside_a_sensor(tmp_path, cli):
    cli("record", tmp_path / "take", "-", "sim", "--rate", 4, "--seconds", 3, input='{"resp": 1}\n' * 400)
    times = joined(open_sources([tmp_path / "take"]).items(), "resp", "times")
    assert len(times) > 2 and np.diff(times) == pytest.approx(0.25)


@pytest.fixture
def pipe():
    out, into = os.pipe()
    yield (
        lines.LineReader(out),
        lambda *records: os.write(into, "".join(f"{json.dumps(r)}\n" for r in records).encode()),
    )
    os.close(into)


def ticks(items):
    return [item.time for item in items if isinstance(item, Tick)]


def test_a_watched_sender_that_is_silent_at_first_and_counts_from_30_is_placed_in_the_present(pipe):
    reader, send = pipe
    source = stdin.open_alone(reader, watched=True)
    with Listener(source) as heard:
        wait_for(lambda: ticks(heard.items))
        before = source.now()
        send({"time": 30, "hr": 70})
        wait_for(lambda: len(heard.values("hr")))
        assert source.live and before <= heard.times("hr")[0] <= source.now()
        wait_for(lambda: ticks(heard.items)[-1] > heard.times("hr")[0] + 1)


def test_a_watched_file_keeps_its_times_and_rows_go_on_when_it_stalls(pipe):
    reader, send = pipe
    send(*({"time": 30 + n / 4, "eda": 3} for n in range(160)))
    items = []
    for item in stdin.open_alone(reader, watched=True).items():
        items.append(item)
        if item == Tick(71.0):
            send({"time": 70, "eda": 4})
        if item == Tick(72.0):
            break
    assert joined(items, "eda", "times").tolist() == [*(30 + n / 4 for n in range(160)), 71.5]


def test_lines_without_times_are_stamped_as_they_come_and_end_with_the_pipe():
    out, into = os.pipe()
    hub = Hub([stdin.Sender(lines.LineReader(out))])
    hub.start()
    with Listener(hub) as heard:
        for count in (1, 2):
            os.write(into, b'{"hr": 70, "marker": "go"}\n')
            wait_for(lambda count=count: len(heard.events("marker")) == count)
        os.close(into)
        wait_for(lambda: isinstance(heard.items[-1], Tick))
    os.close(out)
    assert heard.times("hr") == pytest.approx([event.time for event in heard.events("marker")], abs=0.5)


def test_rows_go_on_while_a_real_time_sender_is_dead_and_it_rejoins_from_zero(monkeypatch, caplog):
    now = [0.0]
    monkeypatch.setattr(timed, "time", type("Time", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(timed.Port, "rest", lambda _: None)

    class Sender:
        columns, ended, behind = {}, False, False
        waiting = (lines.Batch([0.0]),)

        def signals_waiting(self):
            return ("eda",)

        def read(self, timeout):
            now[0] += 0.25
            self.ended = now[0] >= 40
            stamp = now[0] if now[0] < 10 else now[0] - 30
            return lines.Batch([stamp], {"eda": ([stamp], [3.0])}) if stamp > 0 else lines.Batch()

    came_at, items = {}, []
    for item in timed.Piped(Sender()).items():
        items.append(item)
        if isinstance(item, Tick):
            came_at[item.time] = now[0]
    assert max(came - row for row, came in came_at.items()) <= 1.25
    assert max(np.diff(list(came_at))) <= 1
    assert joined(items, "eda", "times")[-40:] == pytest.approx(np.arange(121, 161) / 4)
    assert "nothing has come for 3 s" in caplog.text
