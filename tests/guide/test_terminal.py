import os
import pty
import re
import select
import subprocess
import termios

import pytest

from affectune.errors import AffectuneError
from affectune.guide.terminal import calibrate_in_terminal
from affectune.people import Person
from affectune.sources.ratings import read_labels
from affectune.stream import Stream
from readings import quick_wearer
from rigs import call_command, wait_for

UP, RIGHT, ENTER, CTRL_C = "\x1b[A", "\x1bOC", "\r", "\x03"


def calibrate_quickly():
    with Stream() as stream:
        print(*calibrate_in_terminal(stream, quick_wearer(), stream.calibrate("ann")).lines(), sep="\n")


class Terminal:
    def __init__(self, command):
        self.ours, self.theirs = pty.openpty()
        self.settings, self.unread = termios.tcgetattr(self.theirs), b""
        ends = dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs)
        self.process = subprocess.Popen(["setsid", "--ctty", *command], **ends)

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def expect(self, pattern):
        def appeared():
            while select.select([self.ours], [], [], 0)[0]:
                self.unread += os.read(self.ours, 65536)
            found = re.search(pattern.encode(), self.unread)
            assert found or b"Traceback" not in self.unread, self.unread.decode()[-3000:]
            return found

        self.unread = self.unread[wait_for(appeared).end() :]


@pytest.fixture
def start():
    started = []
    yield lambda command: started.append(Terminal(command)) or started[0]
    for terminal in started:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.ours)
        os.close(terminal.theirs)


def stored():
    (folder,) = Person("ann").recordings()
    return read_labels(folder / "labels.csv")


def test_a_whole_calibration_by_keys(start):
    terminal = start(call_command(calibrate_quickly))
    terminal.expect("Ready: 12")
    terminal.type(ENTER)
    for step in range(1, 13):
        terminal.expect(f"Step {step} of 12 · Rate")
        terminal.type(UP * 9 + RIGHT + "ll" + ENTER if step == 1 else "s" if step == 2 else ENTER)
    terminal.expect("voice: .* s of ratings")
    assert terminal.process.wait(60) == 0
    assert termios.tcgetattr(terminal.theirs) == terminal.settings
    labels = stored()
    assert labels.encoders == ("body",) * 3 + ("voice",) * 8
    assert labels.values[:4].tolist() == [[0.75, 1], [0, 0], [0, 0], [0.5, -0.5]]


@pytest.mark.parametrize("stop", [lambda end: end.type(CTRL_C), lambda end: end.process.send_signal(2)])
def test_an_interruption_keeps_the_rated_steps(start, stop):
    terminal = start(call_command(calibrate_quickly))
    terminal.expect("Ready: 12")
    terminal.type(ENTER)
    terminal.expect("Step 1 of 12 · Rate")
    terminal.type("r")
    terminal.expect("Get ready")
    terminal.expect("Step 1 of 12 · Rate")
    terminal.type("h ")
    terminal.expect("Paused")
    terminal.type(" " + ENTER)
    terminal.expect("Step 2 of 12")
    stop(terminal)
    terminal.expect("body: .* s of ratings")
    assert stored().values.tolist() == [[-0.25, 0]]


def test_without_a_terminal_it_names_the_other_ways():
    with Stream() as stream, pytest.raises(AffectuneError, match="--web"):
        calibrate_in_terminal(stream, quick_wearer(), stream.calibrate("ann"))
