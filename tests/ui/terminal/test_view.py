import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from affectune.ui.sensors import Sensors, describe
from affectune.ui.terminal import meters
from helpers.readings import row
from helpers.rigs import wait_for

SCRIPT = """
import logging, time
from affectune.sinks import open_sinks
from affectune.ui import terminal
from helpers.readings import *
terminal.FRAME_SECONDS = 0
MEASURES = {"heart_rate": 71.6}
logging.basicConfig(format="%(message)s")
with open_sinks([], STREAM) as sinks:
    sinks.write([row(0.5, signals={"eda": 1.0})])
    logging.getLogger("affectune").warning("one\\ntwo")
    sinks.write([row(1.0)])
    sinks.write([row(1.5, 1.0, 1.0, state="excited", reasons={"audio": "another voice"}, measures=MEASURES)])
print("the end")
time.sleep(100)
"""
TWO_PEOPLE = """
import time
from affectune.sinks import open_sinks
from helpers.readings import *
with open_sinks([], STREAM) as sinks:
    ann = row(0.5, 1, 1, person="ann", state="excited", mood="content")
    sinks.write([ann, row(0.5, -1, -1, {"eda": 0.5}, person="bob")])
print("the end")
time.sleep(100)
"""
STALLED = """
import time
from affectune.ui.terminal import TerminalView
from helpers.readings import row
TerminalView().write([row(0.5, state="content")])
time.sleep(100)
"""


@pytest.fixture
def tmux(tmp_path):
    """Runs a script in a real terminal. Gives its lines once they hold some text."""
    if not shutil.which("tmux"):
        pytest.skip("needs tmux, as a real terminal")

    def call(*args):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", tmp_path / "socket", *args]
        return subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2])

    def run(script, columns, until):
        call("new", "-d", "-x", str(columns), "-y", "24", sys.executable, "-X", "utf8", "-c", script)
        wait_for(lambda: until in call("capture-pane", "-p"), pause=0.1)
        return call("capture-pane", "-p").rstrip().splitlines()

    yield run
    call("kill-server")


@pytest.mark.parametrize("columns", [80, 50])
def test_the_view_redraws_in_place_below_messages(tmux, columns):
    lines = tmux(SCRIPT, columns, until="the end")
    assert lines[:3] == ["one", "two", ""]
    assert "energetic" in lines[3]
    assert lines[4].endswith("●│  lately excited")
    assert "valence  +1.00" in lines[5]
    assert lines[-1] == "the end"
    if columns == 80:
        assert [line[31:] for line in lines[9:15]] == [
            "Microphone        another voice. If this is you,",
            "                  calibrate again in this place,",
            "                  or if alone add --any-voice.",
            "ECG               ■■■■■■■■■· good",
            "Skin conductance  no signal",
            "Heart rate 72 a minute",
        ]


def test_several_people_each_have_their_own_mark_and_lines(tmux):
    lines = tmux(TWO_PEOPLE, 80, until="the end")
    assert (lines[2][27], lines[12][1]) == ("1", "2")
    assert [line[31:] for line in lines[2:11]] == [
        "1 ann  lately excited  mood: content",
        "valence  +1.00  sd 0.10",
        "arousal  +1.00  sd 0.20",
        "ECG  ■■■■■■■■■· good",
        "",
        "2 bob  no word yet",
        "valence  -1.00  sd 0.10",
        "arousal  -1.00  sd 0.20",
        "Skin conductance  ■■■■■····· weak",
    ]


def test_a_row_that_grows_old_leaves_the_view(tmux):
    shown = "\n".join(tmux(STALLED, 80, until="no signal"))
    assert "no usable signal" in shown
    assert not any(old in shown for old in ("●", "good", "content"))


def test_the_heart_takes_one_line_and_a_lost_sensor_stays():
    sensors = Sensors(["ecg", "rr", "audio"])
    assert [(each.signal, each.grade) for each in sensors.listed()] == [("audio", "lost"), ("ecg", "lost")]
    later = row(1.0, signals={"rr": 0.5}, reasons={"audio": "no speech"})
    sensors.update([row(0.5, signals={"eda": 1.0}), later])
    words = {each.signal: each.word for each in sensors.listed()}
    assert words == {"audio": "no speech", "rr": "weak", "eda": "no signal"}


def test_a_name_cannot_steer_the_terminal():
    assert meters([describe("\x1b[2Jx.features", 1.0)], 80)[0].startswith("?[2Jx")
