"""Rows as a Lab Streaming Layer stream."""

import math
import socket
import time
from collections.abc import Sequence
from typing import Any

from affectune.core.errors import AffectuneError, log
from affectune.core.items import MEASURES, ROW_SECONDS, Estimate
from affectune.core.records import STATES, WORDS, encoder_names, encoder_numbers, number_names, numbers, words
from affectune.sinks.sink import MAX_ROWS, Branches, Delivery
from affectune.sources.live.lsl import library

# liblsl cannot say when its last samples have left.
LINGER_SECONDS = 0.5


def check(_target: str) -> None:
    """Refuse the output if pylsl or liblsl is missing."""
    library()


class LslSink:
    """Pushes each person's rows to two LSL streams, of numbers and of words. A push never waits."""

    def __init__(self, target: str, delivery: Delivery) -> None:
        self._name = target.partition(":")[2].removeprefix("//") or "affectune"
        self._encoders, self._last = delivery.stream.column_groups
        self._branches = Branches(delivery.stream)
        self._measures = MEASURES if delivery.measures else ()
        self._span = ("start", "end") if delivery.stream.turns else ()
        self._pylsl, self._origin = library(), math.inf
        # By branch: its two outlets, and the state and person that it last sent.
        self._outlets: dict[str, tuple[Any, Any]] = {}
        self._said: dict[str, tuple[str | None, str | None]] = {}
        for person in delivery.stream.people:
            self._open(self._branches.of(person))

    def write(self, rows: Sequence[Estimate]) -> None:
        for row in rows:
            branch = self._branches.of(row.person)
            of_numbers, of_words = self._outlets.get(branch) or self._open(branch)
            # The promptest row so far ties our clock to LSL's, so a late row keeps its true stamp.
            self._origin = min(self._origin, self._pylsl.local_clock() - row.time)
            stamp = self._origin + row.time
            state, mood = (STATES.index(word) if word else None for word in (row.state, row.mood))
            values = [*numbers(row, self._encoders), row.time, state, *map(row.measures.get, self._measures)]
            values += [mood, *encoder_numbers(row, self._last), *(getattr(row, edge) for edge in self._span)]
            of_numbers.push_sample([math.nan if value is None else value for value in values], stamp)
            if row.marker or (row.state, row.person) != self._said.get(branch, (None, None)):
                of_words.push_sample([word or "" for word in words(row).values()], stamp)
                self._said[branch] = row.state, row.person

    def close(self) -> None:
        if any(outlet.have_consumers() for pair in self._outlets.values() for outlet in pair):
            time.sleep(LINGER_SECONDS)
        self._outlets.clear()

    def _open(self, branch: str) -> tuple[Any, Any]:
        channels = [*number_names(self._encoders), "time", "state", *self._measures, "mood"]
        channels += [*encoder_names(self._last), *self._span]
        rate = 0 if self._span else 1 / ROW_SECONDS
        try:
            of_numbers = self._outlet(self._name + branch, "Affect", channels, rate, "double64")
            # A stream's channels share one format, so words have a stream of their own.
            of_words = self._outlet(f"{self._name}-words{branch}", "AffectWords", WORDS, 0, "string")
        except RuntimeError as error:
            cause = str(error).splitlines()[0]
            raise AffectuneError(f"cannot start the LSL stream ({cause}); run `affectune doctor`") from error
        log.info("Sending the LSL stream %r.", self._name + branch)
        return self._outlets.setdefault(branch, (of_numbers, of_words))

    def _outlet(self, name: str, kind: str, channels: Sequence[str], rate: float, form: str) -> Any:
        # With a steady id, receivers find the stream again after a restart.
        identity = f"affectune:{socket.gethostname()}:{name}"
        info = self._pylsl.StreamInfo(name, kind, len(channels), rate, form, identity)
        info.set_channel_labels(list(channels))
        return self._pylsl.StreamOutlet(info, max_buffered=int(MAX_ROWS * ROW_SECONDS))
