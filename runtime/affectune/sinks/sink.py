"""What outputs share: their interface, a network address, and a queue before a slow receiver."""

import threading
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, NamedTuple, Protocol
from urllib.parse import quote, urlsplit

from affectune.core.errors import AffectuneError, log
from affectune.core.items import Estimate

if TYPE_CHECKING:
    from affectune.stream.stream import Stream

# An hour of rows.
MAX_ROWS = 7200
BATCH_ROWS = 50
# A receiver that takes nothing for this long is not waited for.
PATIENCE_SECONDS = 2.0


class Delivery(NamedTuple):
    """What an output is told about the run."""

    stream: "Stream"
    # Writing never waits for a receiver.
    live: bool = False
    # A file that exists may be replaced.
    force: bool = False
    # Rows carry the physical measures too.
    measures: bool = False
    # The commands that a receiver may send back.
    commands: Sequence[str] = ()


class Sink(Protocol):
    """An open output."""

    def write(self, rows: Sequence[Estimate]) -> None: ...

    def close(self) -> None: ...


class Branches:
    """Gives each of several people an address of their own. With one person, the output keeps its own."""

    def __init__(self, stream: "Stream") -> None:
        self._stream, self.several = stream, len(stream.people) > 1

    def of(self, person: str | None, prefix: str = "") -> str:
        """What follows the output's address. Percent-encoding keeps a name one level, and no pattern."""
        # Whoever is left when another is deleted stays where they were.
        self.several = self.several or len(self._stream.people) > 1
        return f"{prefix}/{quote(person, safe='')}" if person and self.several else ""


def parse_address(target: str, default_port: int | None = None) -> tuple[str, int, str]:
    """Split KIND://HOST:PORT/PATH into host, port and path. The two slashes may be left out."""
    kind, _, rest = target.partition(":")
    if "@" in rest:
        raise AffectuneError(
            "a login on the command line can be read by every user of this machine; "
            "for MQTT set AFFECTUNE_MQTT_USERNAME and AFFECTUNE_MQTT_PASSWORD instead"
        )
    place, _, path = rest.removeprefix("//").partition("/")
    with suppress(ValueError):
        address = urlsplit(f"//{place}")
        host, port = address.hostname, default_port if address.port is None else address.port
        if host and port and host.encode("idna"):
            return host, port, path.strip("/")
    form = "HOST[:PORT]" if default_port else "HOST:PORT"
    raise AffectuneError(f"cannot read the address in {target!r}; write it as {kind}://{form}")


def report_dropped(name: str, rows: int) -> None:
    if rows:
        log.warning("%s: %d rows were dropped, as the receiver did not take them", name, rows)


class Queued:
    """Writes to a sink from a thread of its own, so that a slow or dead receiver holds nobody up.

    A full queue drops its oldest rows, which are counted at the end. A failure is raised by the next call.
    """

    def __init__(self, sink: Sink, name: str) -> None:
        self._sink, self._name = sink, name
        self._rows: deque[Estimate] = deque(maxlen=MAX_ROWS)
        self._offered = self._delivered = 0
        self._failure: Exception | None = None
        # True for each write, then False. It wakes the thread at less cost than a condition does.
        self._calls: SimpleQueue[bool] = SimpleQueue()
        self._thread = threading.Thread(target=self._deliver, name=f"output {name}", daemon=True)
        self._thread.start()

    def write(self, rows: Sequence[Estimate]) -> None:
        if self._failure:
            raise self._failure
        self._offered += len(rows)
        self._rows.extend(rows)
        if self._calls.empty():
            self._calls.put(True)

    def close(self) -> None:
        self._calls.put(False)
        delivered = None
        while self._thread.is_alive() and delivered != self._delivered:
            delivered = self._delivered
            self._thread.join(PATIENCE_SECONDS)
        if self._failure:
            raise self._failure
        report_dropped(self._name, self._offered - self._delivered)

    def _deliver(self) -> None:
        try:
            with closing(self._sink):
                while self._rows or self._calls.get():
                    batch = [self._rows.popleft() for _ in range(min(len(self._rows), BATCH_ROWS))]
                    self._sink.write(batch)
                    self._delivered += len(batch)
        except Exception as error:
            self._failure = error
