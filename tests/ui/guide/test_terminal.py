import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from affectune.cli import main
from affectune.core.errors import AffectuneError
from affectune.people.store import Person
from affectune.running import session
from affectune.sources.files.ratings import read_labels
from affectune.stream.stream import Stream
from affectune.ui.guide import machine
from affectune.ui.guide import terminal as guide_terminal
from affectune.ui.guide.plan import make_plan
from affectune.ui.guide.terminal import calibrate_in_terminal, scene_lines
from affectune.ui.guide.wording import scene_of
from helpers.readings import QuickWearer, Rehearsal
from helpers.rigs import call_command, wait_for

UP, RIGHT, ENTER, CTRL_C = "\x1b[A", "\x1bOC", "\r", "\x03"


def calibrate_quickly(repeat_seconds, *options):
    """The real command, on a wearer who is faster than life. The tests type as fast."""
    guide_terminal.REPEAT_SECONDS = float(repeat_seconds)
    session.open_sources = lambda *_, **__: QuickWearer()
    sys.exit(main(["calibrate", "ann", "sim", *options]))


class Terminal:
    def __init__(self, command):
        self.ours, self.theirs = pty.openpty()
        self.settings, self.unread = termios.tcgetattr(self.theirs), b""
        ends = dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs)
        # Tests that run in the background would hand down an ignored SIGINT.
        self.process = subprocess.Popen(["setsid", "--ctty", "env", "--default-signal", *command], **ends)

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def expect(self, pattern):
        def appeared():
            running = self.process.poll() is None
            while select.select([self.ours], [], [], 0)[0]:
                self.unread += os.read(self.ours, 65536)
            found = re.search(pattern.encode(), self.unread)
            assert found or running, self.unread.decode()[-3000:]
            return found

        end = wait_for(appeared).end()
        self.unread = self.unread[end:]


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
    terminal = start(call_command(calibrate_quickly, 0))
    terminal.expect("Ready: 13")
    terminal.type(ENTER)
    for step in range(1, 14):
        terminal.expect(f"Step {step} of 13 · Rate")
        terminal.type(UP * 9 + RIGHT + "ll" + ENTER if step == 1 else "s" if step == 2 else ENTER)
        if step == 5:
            terminal.expect("4 of its 5 steps are rated")
            terminal.type(ENTER)
    terminal.expect("voice: .* s of ratings")
    assert terminal.process.wait(60) == 0
    assert termios.tcgetattr(terminal.theirs) == terminal.settings
    labels = stored()
    assert labels.encoders == ("voice",) * 4 + ("body",) * 4 + ("voice",) * 4
    assert labels.values[[0, 1, 4]].tolist() == [[0.75, 1], [-0.75, 0.75], [0, 0]]


@pytest.mark.parametrize("stop", [lambda end: end.type(CTRL_C), lambda end: end.process.send_signal(2)])
def test_an_interruption_keeps_the_rated_steps(start, stop):
    terminal = start(call_command(calibrate_quickly, 0))
    terminal.expect("Ready: 13")
    terminal.type(ENTER)
    terminal.expect("Step 1 of 13 · Rate")
    terminal.type("r")
    terminal.expect("Get ready")
    terminal.expect("Step 1 of 13 · Rate")
    terminal.type("h ")
    terminal.expect("Paused")
    terminal.type(" q")
    terminal.expect("Finish early")
    terminal.type(ENTER + ENTER)
    terminal.expect("Step 2 of 13")
    stop(terminal)
    terminal.expect("voice: .* s of ratings")
    assert stored().values.tolist() == [[-0.25, 0]]


def rate_a_round(terminal, last_keys=ENTER, opposite=False):
    """An arrow stands between two presses of Enter, so that neither is a repeat."""
    terminal.expect("Ready: 13")
    terminal.type(ENTER)
    for step, prompt in enumerate(make_plan({"voice"})[0][:5], 1):
        terminal.expect(f"Step {step} of 13 · Rate")
        terminal.expect(f"The prompt was: {prompt.text[:20]}")
        across, up = (8 * value * opposite for value in prompt.aim)
        moves = ("h" if across > 0 else "l") * int(abs(across)) + ("j" if up > 0 else "k") * int(abs(up))
        terminal.type((moves or "lh") + (last_keys if step == 5 else ENTER))
    terminal.expect("First round done")


def test_a_double_enter_does_not_answer_the_offer_to_stop(start):
    terminal = start(call_command(calibrate_quickly, 60))
    rate_a_round(terminal, 3 * ENTER + "y")
    terminal.expect("voice: .* s of ratings")
    assert len(stored().values) == 5


@pytest.mark.parametrize("ending", [CTRL_C, signal.SIGTERM, signal.SIGHUP])
def test_doubted_ratings_outlast_every_ending_unused(start, ending):
    terminal = start(call_command(calibrate_quickly, 0))
    rate_a_round(terminal, opposite=True)
    terminal.type("y")
    terminal.expect("Not saved yet")
    terminal.type(ending) if ending == CTRL_C else terminal.process.send_signal(ending)
    terminal.expect("affectune people decide ann accept")
    assert terminal.process.wait(60) == 1
    (folder,) = Person("ann").undecided()
    assert read_labels(folder / "labels.csv").values[1:3].tolist() == [[-0.5, 0.5], [0.75, -0.75]]
    assert not Person("ann").recordings()


def test_trusted_ratings_are_not_doubted(start):
    terminal = start(call_command(calibrate_quickly, 0, "--trust-ratings"))
    rate_a_round(terminal, opposite=True)
    terminal.type("y")
    assert terminal.process.wait(60) == 0
    assert len(stored().values) == 5


def test_only_a_recording_looks_like_one():
    rehearsal = Rehearsal(["audio"])
    rehearsal.press("start")
    waiting = "".join(scene_lines(scene_of(rehearsal.guide), (0, 0)))
    rehearsal.wait(5)
    recording = "".join(scene_lines(scene_of(rehearsal.guide), (0, 0)))
    assert "RECORDING" in recording and "Speak now" in recording
    assert "RECORDING" not in waiting and "Read it silently" in waiting


@pytest.mark.parametrize(("columns", "rows"), [(45, 14), (36, 12), (80, 14), (45, 40), (61, 18), (80, 24)])
def test_the_rating_fits_a_small_terminal(monkeypatch, columns, rows):
    for name, value in {"COLUMNS": columns, "LINES": rows, "NO_COLOR": 1}.items():
        monkeypatch.setenv(name, str(value))
    rehearsal = Rehearsal(["ecg"])
    rehearsal.press("start")
    rehearsal.record()
    scene = scene_of(rehearsal.guide)
    lines = scene_lines(scene, (-1, 0.5))
    assert max(map(len, lines)) <= columns
    assert len(lines) < rows
    for part in (*scene.text.split(), "●", "valence -1.00   arousal +0.50", "Enter confirm", "q finish"):
        assert part in "\n".join(lines)


def test_without_a_terminal_it_names_the_other_ways():
    with Stream() as stream, pytest.raises(AffectuneError, match="--web"):
        calibrate_in_terminal(stream, QuickWearer(), stream.calibrate("ann"))


def calibrate_by_command():
    """The real command, with short steps."""
    machine.PREPARE_SECONDS = machine.LINGER_SECONDS = 0
    machine.make_plan = lambda encoders: (
        [
            prompt._replace(seconds=2, manner=prompt.manner._replace(settle_seconds=0))
            for prompt in make_plan(encoders)[0]
        ],
        5,
    )
    sys.exit(main(["calibrate", "ann", "sim"]))


def test_the_command_keeps_its_ratings_when_the_line_drops(start):
    terminal = start(call_command(calibrate_by_command))
    terminal.expect("Enter start")
    terminal.type(ENTER)
    terminal.expect("Step 1 of .* Rate")
    terminal.type(ENTER)
    terminal.expect("Step 2 of")
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), terminal.ours)
    terminal.process.wait(60)
    assert len(stored().values) == 1
