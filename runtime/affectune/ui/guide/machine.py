"""The course of a guided calibration, as a state machine.

    check → prepare → record → rate → prepare → … → saving → done
                         ↘ missed  ↘ enough            ↘ doubted, failed

A step can also be `paused`, and finishing early goes through `asking`.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from affectune.core.items import ROW_SECONDS, Audio, Estimate
from affectune.core.kinds import VOICE, kind_of
from affectune.core.labels import Labels
from affectune.features.catalogue import EXTRACTORS, encoder_of
from affectune.features.voice.hearing import HOLD_SECONDS
from affectune.head.mistakes import against_aims
from affectune.ui.guide.plan import Prompt, make_plan
from affectune.ui.sensors import Sensors, SensorStatus

PREPARE_SECONDS = 4.0
# A sensor passes the check with this many usable rows, and is lost to a step after as many without a sample.
ENOUGH_ROWS = 3
# The share of a step that must be usable for a rating to mean anything. Speech has its pauses.
LEAST_SHARE = 0.25
# A signal stays usable for a while after it stops, so a step's first rows may hold only what came before it.
LINGER_SECONDS = HOLD_SECONDS + ROW_SECONDS
# In these phases the ratings wait to be saved, and no signal is kept.
UNSAVED = ("doubted", "failed")
# In these no sound is kept.
DEAF = ("paused", "asking", *UNSAVED)
# After these nothing more is recorded.
OVER = ("discarded", "done", "closed")


class Action(NamedTuple):
    """Something that the user can do."""

    label: str
    key: str
    # The phases that offer it.
    phases: tuple[str, ...]
    # Where it leads, unless `Guide.act` decides otherwise.
    following: str = "prepare"


# In the order in which they are shown. One without a key is taken by Enter.
ACTIONS = {
    "start": Action("Start", "", ("check",)),
    "rate": Action("Confirm", "", ("rate",)),
    "resume": Action("Go on", "p", ("enough", "paused", "asking")),
    "retry": Action("Try again", "", ("failed",), "saving"),
    "restart": Action("Rate again", "a", ("doubted", "enough")),
    "close": Action("Close", "", ("done",), "closed"),
    "pause": Action("Pause", "p", ("prepare", "record", "rate"), "paused"),
    "save": Action("Stop here", "y", ("enough", "asking"), "saving"),
    "redo": Action("Redo", "r", ("record", "missed", "rate")),
    "back": Action("Redo last", "r", ("prepare", "enough")),
    "keep": Action("Rate anyway", "a", ("missed",), "rate"),
    "skip": Action("Skip", "s", ("prepare", "record", "missed", "rate")),
    "finish": Action("Finish", "q", ("prepare", "record", "missed", "rate", "paused"), "asking"),
    "trust": Action("Keep my ratings", "y", ("doubted",), "saving"),
    "later": Action("Decide later", "d", ("doubted",), "saving"),
    "cancel": Action("Cancel", "q", ("check",), "discarded"),
    "discard": Action("Quit without saving", "x", UNSAVED, "discarded"),
}


def encoder_behind(signal: str) -> str | None:
    """The encoder that reads a signal; None for one that only judges the others."""
    extractor = kind_of(signal).extractor
    return EXTRACTORS[extractor].encoder if extractor in EXTRACTORS else encoder_of(extractor)


def is_working(sensor: SensorStatus) -> bool:
    """Whether a sensor is usable now. Nobody speaks all the time, so a microphone need only deliver."""
    return sensor.quality > 0 or (sensor.signal == Audio.signal and sensor.grade != "lost")


class Attempt:
    """One recording of a prompt. Its rating covers the rows after `start`, up to `end`, in stream seconds."""

    def __init__(self, prompt: Prompt, began: float) -> None:
        self.start = self.end = began + prompt.manner.settle_seconds
        self._encoders, self._began = set(prompt.encoders), began
        # A face in view does not make up for a sentence that was never said.
        self._needed = {VOICE} if prompt.sentence else self._encoders
        self._rows = self._usable = 0
        # For each extractor that the step counts on, its sensor's status in each row.
        self._statuses: dict[str, list[SensorStatus]] = defaultdict(list)

    def add(self, row: Estimate, counted_on: Sequence[SensorStatus]) -> None:
        if row.time > self.start:
            self.end = row.time
            self._rows += 1
            if row.time > self._began + LINGER_SECONDS:
                self._usable += not self._needed.isdisjoint(row.encoders)
            for sensor in counted_on:
                if encoder_behind(sensor.signal) in self._encoders:
                    self._statuses[kind_of(sensor.signal).extractor].append(sensor)

    @property
    def can_be_rated(self) -> bool:
        # A stopped sensor's last values stay usable for a while, so the rows alone do not tell.
        all_failed = 0 < len(self._statuses) == len(self.failed_sensors())
        return not all_failed and self._usable >= max(LEAST_SHARE * self._rows, ENOUGH_ROWS)

    def failed_sensors(self) -> list[SensorStatus]:
        """The last fault of each sensor that stopped, or was unusable for most of the step."""
        failed = []
        for statuses in self._statuses.values():
            faults = [status for status in statuses if not is_working(status)]
            lost = sum(fault.grade == "lost" for fault in faults)
            if statuses[-1].grade == "lost" or lost >= ENOUGH_ROWS or len(faults) - lost > self._rows / 2:
                failed.append(faults[-1])
        return failed


class Guide:
    """Leads from the sensor check through the prompts to saving. Any thread may call it.

    It keeps time by the rows alone, so that its labels are on the stream's clock. `signals` are those
    to expect, `features_only` says that no raw signal will be stored, and `trusted` that
    no rating is to be doubted.
    """

    def __init__(self, signals: Iterable[str], features_only: bool = False, trusted: bool = False) -> None:
        self.features_only, self._trusted, self.changed = features_only, trusted, threading.Condition()
        self.phase = self._resumed_phase = "check"
        # Counts the actions. Each names the turn that it answers, so a second or a late press does nothing.
        self.turn = 0
        self.sensors = Sensors(filter(encoder_behind, signals))
        self.prompts: list[Prompt] = []
        self.index = self.first_round = 0
        self.attempt: Attempt | None = None
        # For each rated step: start, end, valence and arousal.
        self.ratings: dict[int, tuple[float, float, float, float]] = {}
        # What the check should mention, the cause of a failure, or the outcome with its heading.
        self.message: list[str] = []
        self.source_ended = self.unattended = self.decision_deferred = self._rating_afresh = False
        # By extractor, since only the best of its signals is used.
        self._usable_rows: Counter[str] = Counter()
        self._now = self._since = 0.0

    @property
    def prompt(self) -> Prompt:
        return self.prompts[self.index]

    @property
    def seconds_left(self) -> float:
        """What remains of the countdown, while preparing or recording."""
        return self._since + (self.prompt.seconds if self.phase == "record" else PREPARE_SECONDS) - self._now

    def counted_on(self) -> list[SensorStatus]:
        """The sensors that have worked, whether or not they do now."""
        sensors = self.sensors.listed()
        return [each for each in sensors if self._usable_rows[kind_of(each.signal).extractor] >= ENOUGH_ROWS]

    def ready_encoders(self) -> set[str]:
        """The encoders that have a sensor which works at this moment."""
        working = filter(is_working, self.counted_on())
        return {encoder for sensor in working if (encoder := encoder_behind(sensor.signal))}

    def doubt(self) -> str | None:
        """Say how the ratings run against the prompts; None if they do not, or if the person insists.

        Each round is also judged alone, since a right one can outweigh a wrong one.
        """
        steps = [] if self._trusted else sorted(self.ratings)
        first = [step for step in steps if step < self.first_round]
        for judged in (steps, first, steps[len(first) :]):
            aims = [self.prompts[step].aim for step in judged]
            if doubt := against_aims(aims, [self.ratings[step][2:] for step in judged]):
                return doubt
        return None

    def advance(self, rows: Sequence[Estimate]) -> None:
        """Let time pass: take the stream's next rows."""
        with self.changed:
            for row in rows:
                self._now = row.time
                self.sensors.update([row])
                self._usable_rows.update(kind_of(signal).extractor for signal in row.signals)
                if self.phase == "prepare" and self.seconds_left <= 0:
                    self.attempt = Attempt(self.prompt, self._now)
                    self.enter("record")
                elif self.phase == "record" and self.attempt:
                    self.attempt.add(row, self.counted_on())
                    if self.seconds_left <= 0:
                        whole = self.attempt.can_be_rated and not self.attempt.failed_sensors()
                        self.enter("rate" if whole else "missed")

    def actions(self) -> list[str]:
        """The names of the actions that can be taken now."""
        allowed = {
            "start": self.ready_encoders(),
            "back": self.index > 0,
            "keep": self.attempt and self.attempt.can_be_rated,
            "restart": self.phase in ACTIONS["restart"].phases and self.doubt() and not self.source_ended,
        }
        return [name for name in ACTIONS if self.phase in ACTIONS[name].phases and allowed.get(name, True)]

    def act(self, action: str, turn: int, rating: tuple[float, float] = (0.0, 0.0)) -> bool:
        """Take an action, with (valence, arousal) for `rate`. False if it was meant for another moment."""
        with self.changed:
            encoders = self.ready_encoders()  # Before the check, since a row may grow stale at any moment.
            if turn != self.turn or action not in self.actions():
                return False
            self.turn += 1
            following = ACTIONS[action].following
            match action:
                case "start":
                    self.prompts, self.first_round = make_plan(encoders)
                # A rating that was confirmed stands until another replaces it.
                case "rate" if self.attempt:
                    if self._rating_afresh:  # Only now, so that a stray "Rate again" loses nothing.
                        self.ratings, self._rating_afresh = {}, False
                    self.ratings[self.index] = (self.attempt.start, self.attempt.end, *rating)
                    following = self._next_step()
                case "skip":
                    following = self._next_step()
                case "keep" if self.attempt:  # Count on these no more, until they work again.
                    for sensor in self.attempt.failed_sensors():
                        del self._usable_rows[kind_of(sensor.signal).extractor]
                case "back":
                    self.index -= 1
                case "restart":
                    self.index, self._rating_afresh = 0, True
                case "pause" | "finish" if self.phase != "paused":
                    self._resumed_phase = "prepare" if self.phase == "record" else self.phase
                case "resume" if self.phase != "enough":
                    following = self._resumed_phase
                case "trust":
                    self._trusted = True
                case "later":
                    self.decision_deferred = True
            self.enter(following)
            return True

    def look_away(self) -> None:
        """Pause a step that nobody can see."""
        with self.changed:
            if self.phase in ("prepare", "record"):
                self.act("pause", self.turn)

    def stop(self, unattended: bool = False) -> None:
        """Record nothing more, and go on to saving. With `unattended`, nobody is left to ask either."""
        with self.changed:
            self.source_ended = True
            self.unattended |= unattended
            if self.phase not in OVER and (self.phase not in UNSAVED or unattended):
                self.enter("saving")

    def enter(self, phase: str, *message: str) -> None:
        """Change the phase. `failed` and `done` come with a message."""
        with self.changed:
            self.phase, self._since, self.message = phase, self._now, list(message) or self.message
            self.changed.notify_all()

    def labels(self) -> Labels:
        """The confirmed ratings: a span for each step and each encoder that it may teach."""
        with self.changed:
            spans = [(step, name) for step in sorted(self.ratings) for name in self.prompts[step].encoders]
            table = np.array([self.ratings[step] for step, _ in spans], float).reshape(-1, 4)
        return Labels(table[:, 0], table[:, 1], table[:, 2:], tuple(encoder for _, encoder in spans))

    def _next_step(self) -> str:
        """Move on, and give the phase that follows."""
        if self.index + 1 == len(self.prompts):
            return "saving"
        self.index += 1
        return "enough" if self.index == self.first_round and self.ratings else "prepare"
