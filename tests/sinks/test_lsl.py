import math
import subprocess
import sys

from affectune.sinks import open_sinks
from helpers.readings import STREAM, empty_row, household, row
from helpers.rigs import call_command, call_offline


def send():
    with open_sinks(["lsl:mood"], STREAM, live=True) as sinks:
        sys.stdin.readline()
        sinks.write([empty_row(0.5), row(1.0, state="excited", person="ann", mood="low")])


def receive():
    import pylsl

    with subprocess.Popen(call_command(send), stdin=subprocess.PIPE) as sender:
        (found,) = pylsl.resolve_byprop("name", "mood", timeout=60)
        inlet = pylsl.StreamInlet(found)
        labels = inlet.info(30).get_channel_labels()
        inlet.open_stream(30)
        words = pylsl.StreamInlet(pylsl.resolve_byprop("name", "mood-words", timeout=60)[0])
        words.open_stream(30)
        before = pylsl.local_clock()
        sender.stdin.close()
        (empty, first), (full, second) = inlet.pull_sample(30), inlet.pull_sample(30)
        assert words.pull_sample(30) == (["excited", "", "ann"], second)
    assert (found.type(), found.nominal_srate()) == ("Affect", 2)
    assert before <= first <= second <= pylsl.local_clock()
    assert all(map(math.isnan, empty[:-3]))
    known = {label: value for label, value in zip(labels, full, strict=True) if not math.isnan(value)}
    assert known == {
        "valence": 0.25,
        "arousal": -0.5,
        "valence_sd": 0.1,
        "arousal_sd": 0.2,
        "body_valence": 0.125,
        "body_arousal": -0.375,
        "time": 1.0,
        "state": 2,
        "mood": 4,
    }


def test_another_process_receives_labelled_rows_on_its_clock():
    call_offline(receive)


def send_turns():
    with open_sinks(["lsl"], household("ann", "O'Hara", turns=True), live=True) as sinks:
        sys.stdin.readline()
        sinks.write(
            [row(3, person="ann", start=0, end=2), row(6, state="low", person="O'Hara", start=3, end=5)]
        )


def receive_turns():
    import pylsl

    with subprocess.Popen(call_command(send_turns), stdin=subprocess.PIPE) as sender:
        names = ["affectune/ann", "affectune/O%27Hara", "affectune-words/O%27Hara"]
        inlets = [pylsl.StreamInlet(pylsl.resolve_byprop("name", name, timeout=60)[0]) for name in names]
        for inlet in inlets:
            inlet.open_stream(30)
        assert inlets[0].info(30).get_channel_labels()[-2:] == ["start", "end"]
        sender.stdin.close()
        assert [inlet.pull_sample(30)[0][-2:] for inlet in inlets] == [[0, 2], [3, 5], ["", "O'Hara"]]


def test_each_of_several_people_has_their_own_streams():
    call_offline(receive_turns)
