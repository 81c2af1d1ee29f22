"""Made-up rows and a quickened wearer, for the tests of outputs."""

import queue
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from affectune.core.items import Audio, Estimate
from affectune.sources.playback import by_rows
from affectune.sources.sim import SimulatedWearer
from affectune.sources.source import Source
from affectune.ui.guide.machine import Guide, encoder_behind
from affectune.ui.page.server import Server
from affectune.ui.page.state import Page
from helpers.rigs import wait_for

ENCODERS = ("voice", "body")
# All that an output without commands asks of a stream.
STREAM = SimpleNamespace(column_groups=(ENCODERS, ()), turns=False, people=(None,))


def row(time, valence=0.25, arousal=-0.5, signals=None, encoders=("body",), utc=None, **more):
    own = dict.fromkeys(encoders, (0.125, -0.375))
    return Estimate(time, valence, arousal, 0.1, 0.2, own, signals or {"ecg": 0.9}, utc, **more)


def household(*people, turns=False):
    return SimpleNamespace(column_groups=(ENCODERS, ()), turns=turns, people=people)


def empty_row(time, **more):
    return Estimate(time, None, None, None, None, {}, {}, **more)


def rows(count, first=1):
    return [row(index / 2) for index in range(first, first + count)]


def serve(stream, target):
    return Server(target, Page(stream))


class QuickWearer(Source):
    """A live source, up to a hundred times faster than life, that ends before a guide's time is up."""

    signals = ("audio", "ecg", "eda")
    live, closed = True, False

    def close(self):
        self.closed = True

    def items(self):
        for due, group in by_rows(SimulatedWearer(0).items(3000)):
            if self.closed:
                return
            yield from group
            # Slowing down leaves a loaded machine time to answer.
            time.sleep(0.005 if due < 600 else 0.05)


def hiss(sound):
    return replace(sound, values=np.random.default_rng(0).normal(0, 1e-4, len(sound.values)).astype("f"))


class CrankedWearer:
    """A live source whose time passes only when a test says so."""

    signals = SimulatedWearer.signals

    def __init__(self):
        self._rows, self._due = by_rows(SimulatedWearer(0).items()), queue.Queue()

    def play(self, seconds, without=(), hushed=False):
        """Returns once the rows have been taken. While `hushed`, the microphone hears only a faint hiss."""
        for _ in range(round(2 * seconds)):
            items = [item for item in next(self._rows)[1] if getattr(item, "signal", "") not in without]
            self._due.put([hiss(item) if hushed and isinstance(item, Audio) else item for item in items])
        wait_for(lambda: not self._due.unfinished_tasks)

    def items(self):
        while (group := self._due.get()) is not None:
            yield from group
            self._due.task_done()

    def close(self):
        self._due.put(None)


class Rehearsal:
    """A guide on made-up rows. `signals` are usable, and `reasons` say why others are not."""

    def __init__(self, signals=("audio", "ecg")):
        self.guide, self.time, self.signals, self.reasons = Guide(signals), 0.0, signals, {}
        self.wait(2)

    def press(self, *actions, rating=(0.5, -0.25)):
        return all(self.guide.act(action, self.guide.turn, rating) for action in actions)

    def wait(self, seconds):
        encoders = {encoder_behind(signal): (0.0, 0.0) for signal in self.signals}
        qualities = dict.fromkeys(self.signals, 1.0)
        for _ in range(int(2 * seconds)):
            self.time += 0.5
            self.guide.advance([Estimate(self.time, 0, 0, 1, 1, encoders, qualities, reasons=self.reasons)])

    def rate_steps(self, count, sign=1):
        """Record so many steps, and rate each at its aim, or with a `sign` of -1 opposite to it."""
        for _ in range(count):
            self.press("resume")
            self.record()
            assert self.press("rate", rating=[sign * value for value in self.guide.prompt.aim])

    def record(self):
        while self.guide.phase in ("prepare", "record"):
            self.wait(0.5)
