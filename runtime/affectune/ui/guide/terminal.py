"""Guided calibration in a terminal."""

import os
import re
import select
import sys
import textwrap
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from affectune.core.errors import AffectuneError, log
from affectune.core.text import printable
from affectune.head.verdict import Verdict
from affectune.sources.source import Source
from affectune.stream.calibration import Calibration
from affectune.stream.stream import Stream
from affectune.ui import terminal
from affectune.ui.guide.conduct import Conductor
from affectune.ui.guide.machine import UNSAVED, Guide
from affectune.ui.guide.wording import Scene, scene_of
from affectune.ui.terminal import BOLD, BOLD_CYAN, CYAN, DIM, YELLOW, styled

# A grid of nine by nine, like the usual rating scales.
NOTCH = 0.25
MOVES = {"k": (0, NOTCH), "j": (0, -NOTCH), "l": (NOTCH, 0), "h": (-NOTCH, 0)}
# The last letters of the arrows' escape sequences, and the keys that vi gives them.
ARROWS = {"A": "k", "B": "j", "C": "l", "D": "h"}
SYNONYMS = {"\r": "Enter", "\n": "Enter", " ": "p"}
CTRL_C, CTRL_D = "\x03", "\x04"
# An escape sequence, the start of one that a slow link has split, or a character.
KEY = re.compile(r"\x1b[\[O][\d;]*([A-Za-z~])|(\x1b(?:[\[O][\d;]*)?\Z)|(.)", re.DOTALL)
# The screen is redrawn this often when no key and no row comes.
IDLE_SECONDS = 0.5
# A key that comes again this soon is a bounce, or is held down: it must not answer the next screen.
REPEAT_SECONDS = 0.7
# White on red, so that a recording cannot be taken for the wait before it.
RECORDING = "1;37;41"
# The columns and rows that hold the plane beside its text, with the heading and the keys.
PLANE_NEEDS = (61, 18)
MAX_COLUMNS, PROGRESS_WIDTH = 100, 20


def calibrate_in_terminal(
    stream: Stream, source: Source, calibration: Calibration, trusted: bool = False
) -> Verdict:
    """Guide a calibration by keys, over SSH too."""
    guide = Guide(source.signals, calibration.features_only, trusted)
    with _keyboard() as keyboard, closing(Console(guide, keyboard)) as console:
        verdict = Conductor(guide, stream, calibration, lambda _: console.draw()).run(source.items())
    log.info("%s\n", "\n".join(guide.message[1:]))
    return verdict


@contextmanager
def _keyboard() -> Iterator[int]:
    """Yield a descriptor that gives single keys: the terminal's own, as standard input may be a source."""
    try:
        import termios

        os.get_terminal_size(sys.stdout.fileno())  # It fails unless the output is a terminal.
        keyboard = os.open("/dev/tty", os.O_RDONLY)
    except (ImportError, OSError) as error:
        remedy = "(over SSH: ssh -t); or add --web, or --labels FILE"
        raise AffectuneError(f"guided calibration needs a terminal {remedy}") from error
    before, raw = termios.tcgetattr(keyboard), termios.tcgetattr(keyboard)
    # Ctrl-C comes as a key, and Ctrl-Z cannot leave the shell without its echo.
    raw[3] &= ~(termios.ICANON | termios.ECHO | termios.ISIG)
    raw[6][termios.VMIN], raw[6][termios.VTIME] = 1, 0
    termios.tcsetattr(keyboard, termios.TCSAFLUSH, raw)
    try:
        yield keyboard
    finally:
        with suppress(termios.error):
            termios.tcsetattr(keyboard, termios.TCSAFLUSH, before)
        os.close(keyboard)


class Console:
    """Draws a guide, and steers it by the keys that a thread reads from the descriptor `keyboard`."""

    def __init__(self, guide: Guide, keyboard: int) -> None:
        self._guide, self._screen = guide, terminal.Screen()
        self._lock, self._closed = threading.RLock(), False
        # The mark that was placed for each attempt.
        self._marks: dict[float, tuple[float, float]] = {}
        self._last_key, self._last_key_at = "", 0.0
        self.draw()
        self._reader = threading.Thread(target=self._read_keys, args=(keyboard,), daemon=True)
        self._reader.start()

    def draw(self) -> None:
        with self._lock, suppress(OSError):  # Without a terminal, the ratings are still worth storing.
            if not self._closed:
                self._scene = scene_of(self._guide)
                self._screen.show(scene_lines(self._scene, self._mark()))

    def close(self) -> None:
        with self._lock, suppress(OSError):
            self._closed = True
            self._screen.close(keep=False)
        self._reader.join()

    def _mark(self) -> tuple[float, float]:
        return self._marks.get(self._scene.attempt, self._scene.suggestion)

    def _read_keys(self, keyboard: int) -> None:
        unfinished = ""
        with suppress(OSError):
            while not self._closed:
                if not select.select([keyboard], [], [], IDLE_SECONDS)[0]:
                    self.draw()
                elif typed := os.read(keyboard, 256).decode("latin-1"):
                    keys = KEY.findall(unfinished + typed)
                    unfinished = keys[-1][1]
                    for last_letter, _, key in keys:
                        self._press(ARROWS.get(last_letter) or SYNONYMS.get(key, key.lower()))
                else:
                    break
        self._guide.stop(unattended=True)  # Unless all is over, the line has dropped.

    def _press(self, key: str) -> None:
        """Answer the scene that is on show."""
        with self._lock:
            scene, (valence, arousal) = self._scene, self._mark()
            repeated = key == self._last_key and time.monotonic() - self._last_key_at < REPEAT_SECONDS
            self._last_key, self._last_key_at = key, time.monotonic()
            if key in (CTRL_C, CTRL_D):
                self._guide.stop(unattended=scene.phase in UNSAVED)
            elif key in MOVES and scene.phase == "rate":
                right, up = MOVES[key]
                self._marks[scene.attempt] = (min(max(valence + right, -1), 1), min(max(arousal + up, -1), 1))
            elif key in scene.keys and not repeated:
                self._guide.act(scene.keys[key], scene.turn, (valence, arousal))
            self.draw()


def scene_lines(scene: Scene, mark: tuple[float, float]) -> list[str]:
    """Lay a scene out for the terminal's size. `mark` is the rating that is being placed."""
    columns, rows = terminal.size()
    columns = min(columns, MAX_COLUMNS)
    with_plane = scene.phase == "rate" and columns >= PLANE_NEEDS[0] and rows >= PLANE_NEEDS[1]
    width = max(columns - 1 - (terminal.PLANE_WIDTH + 2 if with_plane else 0), 1)
    key_of = {action: "Space" if key == "p" else key for key, action in scene.keys.items()}
    hints = [f"{key_of[action]} {label.lower()}" for action, label in scene.actions.items()]

    recording = scene.phase == "record"
    paragraphs = [
        (scene.text, BOLD),
        (scene.sentence, BOLD_CYAN if recording else DIM),
        (scene.warning, YELLOW),
    ]
    body = []
    for text, style in [*paragraphs, *((note, "0") for note in scene.notes)]:
        if text:
            body += [*(styled(line, style) for line in textwrap.wrap(printable(text), width)), ""]
    if recording:
        bar = "━" * round(PROGRESS_WIDTH * scene.progress)
        body += [styled(" ● RECORDING ", RECORDING) + styled(f" {bar:·<{PROGRESS_WIDTH}}", CYAN), ""]
    if scene.phase == "rate":
        body, hints = _with_rating(body, *mark, with_plane), ["arrows move", *hints]
    else:
        body += terminal.meters(scene.sensors, width)

    place = f"Step {scene.step} of {scene.steps} · " if scene.step else ""
    lines = [styled(place + scene.heading, BOLD), "", *body, ""]
    hints = [styled(line, DIM) for line in terminal.packed(hints, columns)]
    # On a short screen the empty lines go first, and the keys last.
    room = max(rows - 1 - len(hints), 0)
    if len(lines) > room:
        lines = [line for line in lines if line][:room]
    return lines + hints


def _with_rating(text: list[str], valence: float, arousal: float, with_plane: bool) -> list[str]:
    """Add the rating to some lines: on the plane, or else on two sliders."""
    text, dot = [*text, f"valence {valence:+.2f}   arousal {arousal:+.2f}"], styled("●", BOLD_CYAN)
    if with_plane:
        return terminal.beside(terminal.plane([(valence, arousal, dot)]), text)
    for value, ends in [(valence, "← unpleasant {} pleasant  →"), (arousal, "↓ quiet      {} energetic ↑")]:
        notches = list("────┼────")
        notches[terminal.step(value, len(notches))] = dot
        text.append(ends.format("".join(notches)))
    return text
