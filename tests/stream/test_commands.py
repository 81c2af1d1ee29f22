import csv
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affectune import Stream, open_sources
from affectune.core.items import COMMANDS, Event, Tick
from affectune.people.store import Person
from affectune.sources.playback import by_rows
from affectune.sources.sim import SimulatedWearer
from affectune.stream.commands import obey, obeying
from helpers.streams import calibrate, push


def with_commands(seconds, commands):
    for due, items in by_rows(SimulatedWearer().items(seconds)):
        yield from items
        if due in commands and items and isinstance(items[-1], Tick):
            yield Event(due, "command", dict(zip(("name", "value"), commands[due], strict=True)))


def test_a_muted_microphone_is_neither_read_nor_recorded_until_it_is_unmuted(tmp_path):
    items = with_commands(20, {4: ("mute", True), 6: ("mute", "ON"), 9: ("mute", False), 14: ("mute", 2)})
    with Stream(record=tmp_path / "take") as stream:
        live = [row for rows in stream.play(obeying(stream, ["mute"], items)) for row in rows]
    with Stream() as stream, open_sources([tmp_path / "take"]) as source:
        stored = list(source.items())
        replayed = [row for rows in stream.play(stored) for row in rows]
    for rows in (live, replayed):
        muted = [row.time for row in rows if row.reasons.get("audio") == "muted"]
        assert muted == [n / 2 for n in [*range(9, 20), *range(29, 33)]]
    sound = [item for item in stored if getattr(item, "signal", "") == "audio" and item.values.any()]
    assert sum(int((chunk.values != 0).sum()) / chunk.rate for chunk in sound) < 12.6


def test_ratings_and_people(cli, caplog):
    cli("calibrate", "ann", "sim,seconds=60")
    with Stream() as stream:
        obey(stream, ["mute"], "person", "ann")
        assert stream.person is None and "add --commands person" in caplog.text
        obey(stream, COMMANDS, "person", "Ann")
        list(stream.play(SimulatedWearer().items(12)))
        obey(stream, COMMANDS, "rating", "tense")
        obey(stream, COMMANDS, "rating", {"valence": 0.2, "arousal": 0})
        assert list(stream.last_correction().rating) == pytest.approx([0.2, 0])
        obey(stream, COMMANDS, "rating", "undo")
        assert list(stream.last_correction().rating) == pytest.approx([-0.6, 0.6])
        obey(stream, COMMANDS, "person", None)
        assert stream.person is None


def test_commands_on_standard_input_need_allowing_and_a_way_in(cli):
    cli("calibrate", "ann", "sim,seconds=60")
    samples = [f'{{"time": {n}, "hr": {70 + n % 3}}}\n' for n in range(21)]
    lines = "".join([*samples[:11], '{"person": "ann"}\n', *samples[11:]])
    for options, people in [([], [""] * 40), (["--commands", "mute,person"], [""] * 20 + ["ann"] * 20)]:
        rows = csv.DictReader(cli("run", "-", *options, input=lines).stdout.splitlines())
        assert [row["person"] for row in rows] == people
    assert "no command could come in" in cli("run", "sim", "--commands", "mute", fails=True).stderr


@pytest.fixture(scope="module")
def stream():
    with Stream() as stream:
        list(stream.play(SimulatedWearer().items(6)))
        yield stream


PLAIN = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5)
VALUES = (
    PLAIN
    | st.lists(PLAIN)
    | st.dictionaries(st.sampled_from(["valence", "arousal", "word", "person", "at", "x"]), PLAIN)
)


@given(st.sampled_from(COMMANDS), VALUES)
def test_no_command_ends_the_reading(stream, name, value):
    obey(stream, COMMANDS, name, value)
    assert stream.person is None


def test_a_muted_microphone_says_so_from_the_start_and_after_a_reset():
    with Stream() as stream:
        obey(stream, COMMANDS, "mute", "True")
        reasons = []
        for rows in stream.play(SimulatedWearer().items(6)):
            reasons += [row.reasons.get("audio") for row in rows]
            stream.reset()
        assert set(reasons) == {"muted"}
        obey(stream, COMMANDS, "mute", "False")
        assert not stream.is_muted("audio")


def test_naming_the_present_person_in_another_case_forgets_nothing(quick_cli):
    quick_cli("calibrate", "ann", "sim,seconds=60")
    with Stream("ann") as stream:
        list(stream.play(SimulatedWearer().items(12)))
        before = stream.baselines()
        obey(stream, COMMANDS, "person", "ANN")
        assert before and stream.baselines() == before


def recorded_sound(folder):
    """The start and end of each stretch."""
    with open_sources([folder]) as source:
        return [(item.start, item.end) for item in source.items() if getattr(item, "signal", "") == "audio"]


@pytest.mark.parametrize("polls", [False, True])
def test_sound_pushed_while_muted_stays_muted_whether_or_not_the_host_polls(tmp_path, polls):
    with Stream(record=tmp_path / "take") as stream:
        stream.mute("audio", 0)
        push(stream, 0, 10, only=["audio"])
        rows = stream.poll() if polls else []
        stream.unmute("audio")
        push(stream, 10, 15, only=["audio"])
        rows += stream.poll(flush=True)
    assert min(start for start, _ in recorded_sound(tmp_path / "take")) >= 10
    assert min(row.time for row in rows if row.encoders) > 10


@pytest.mark.parametrize("value", [2, False])
def test_a_mute_ends_by_the_live_clock_and_not_by_the_last_row(tmp_path, value):
    with Stream(record=tmp_path / "take") as stream:
        for due, items in by_rows(SimulatedWearer().items(10)):
            list(stream.play(items))
            if due == 4:
                # The microphone is 0.85 s ahead of the rows.
                stream.feed(Tick(due, zero=time.monotonic() - 4.85))
                obey(stream, COMMANDS, "mute", True if value is False else value)
                obey(stream, COMMANDS, "mute", False)
    assert min(start for start, end in recorded_sound(tmp_path / "take") if end > 4.1) >= 4.85 + value


def test_a_run_does_not_go_on_under_a_deleted_name(caplog):
    calibrate(seconds=20)
    with Stream("ann") as stream:
        push(stream, 0, 10)
        assert stream.poll()[-1].person == "ann"
        Person("ann").delete()
        push(stream, 10, 20)
        assert {row.person for row in stream.poll()} == {None} and "ann has been deleted" in caplog.text
        push(stream, 20, 30)
        assert not stream.rate(0.5, 0.5) and not Person("ann").folder.exists()


def test_a_rating_says_whose_it_is_and_of_which_moment(caplog):
    with Stream() as stream:
        for name in ("ann", "bob"):
            stream.push("eda", 3 + 0.1 * np.sin(np.arange(360) / 9), rate=4, person=name)
        stream.poll(flush=True)
        obey(stream, COMMANDS, "rating", "tense")
        obey(stream, COMMANDS, "person", "ann")
        assert "say whose" in caplog.text and stream.people == ("ann", "bob")
        obey(stream, COMMANDS, "rating", {"word": "Tense", "person": "Bob", "at": -45})
        obey(stream, COMMANDS, "rating", {"arousal": 0.2, "person": "ann", "at": "last"})
        assert stream.last_correction("bob").rating == (-0.6, 0.6)
        assert [stream.last_correction(name).moment.start for name in ("ann", "bob")] == [60, 30]
        obey(stream, COMMANDS, "rating", {"word": "undo", "person": "bob"})
        assert stream.last_correction("ann") and not stream.last_correction("bob")
