"""Rows as a Lab Streaming Layer stream."""

import math
import socket
import time
from collections.abc import Sequence
from typing import Any

from affectune.core.errors import AffectuneError, log
from affectune.core.items import MEASURES, ROW_SECONDS, Estimate
from affectune.core.records import STATES, WORDS, number_names, numbers, words
from affectune.sinks.sink import MAX_ROWS, Delivery
from affectune.sources.live.lsl import library

# liblsl cannot say when its last samples have left.
LINGER_SECONDS = 0.5


def check(_target: str) -> None:
    """Refuse the output if pylsl or liblsl is missing."""
    library()


class LslSink:
    """Pushes rows to two LSL streams, of numbers and of words. liblsl queues them, so a push never waits."""

    def __init__(self, target: str, delivery: Delivery) -> None:
        name = target.partition(":")[2].removeprefix("//") or "affectune"
        self._encoders = delivery.stream.encoders
        self._measures = MEASURES if delivery.measures else ()
        channels = [*number_names(self._encoders), "time", "state", *self._measures]
        self._pylsl = library()
        try:
            self._numbers = self._outlet(name, "Affect", channels, 1 / ROW_SECONDS, "double64")
            # A stream's channels share one format, so words have a stream of their own.
            self._words = self._outlet(f"{name}-words", "AffectWords", WORDS, 0, "string")
        except RuntimeError as error:
            cause = str(error).splitlines()[0]
            raise AffectuneError(f"cannot start the LSL stream ({cause}); run `affectune doctor`") from error
        self._origin = math.inf
        self._said: tuple[str | None, str | None] = None, None
        log.info("Sending the LSL stream %r.", name)

    def write(self, rows: Sequence[Estimate]) -> None:
        for row in rows:
            # The promptest row so far ties our clock to LSL's, so a late row keeps its true stamp.
            self._origin = min(self._origin, self._pylsl.local_clock() - row.time)
            stamp, state = self._origin + row.time, STATES.index(row.state) if row.state else None
            values = [*numbers(row, self._encoders), row.time, state, *map(row.measures.get, self._measures)]
            self._numbers.push_sample([math.nan if value is None else value for value in values], stamp)
            if row.marker or (row.state, row.person) != self._said:
                self._words.push_sample([word or "" for word in words(row).values()], stamp)
                self._said = row.state, row.person

    def close(self) -> None:
        if self._numbers.have_consumers() or self._words.have_consumers():
            time.sleep(LINGER_SECONDS)
        del self._numbers, self._words

    def _outlet(self, name: str, kind: str, channels: Sequence[str], rate: float, form: str) -> Any:
        # With a steady id, receivers find the stream again after a restart.
        identity = f"affectune:{socket.gethostname()}:{name}"
        info = self._pylsl.StreamInfo(name, kind, len(channels), rate, form, identity)
        info.set_channel_labels(list(channels))
        return self._pylsl.StreamOutlet(info, max_buffered=int(MAX_ROWS * ROW_SECONDS))
