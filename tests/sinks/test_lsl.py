import math
import subprocess
import sys

from affectune.sinks import open_sinks
from helpers.readings import STREAM, empty_row, row
from helpers.rigs import call_command, call_offline


def send():
    with open_sinks(["lsl:mood"], STREAM, live=True) as sinks:
        sys.stdin.readline()
        sinks.write([empty_row(0.5), row(1.0, state="excited", person="ann")])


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
    assert all(map(math.isnan, empty[:-2]))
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
    }


def test_another_process_receives_labelled_rows_on_its_clock():
    call_offline(receive)
