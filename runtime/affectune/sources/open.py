"""The one way in for every kind of source: files, recordings, sensors and standard input."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from affectune.errors import AffectuneError
from affectune.labels import Labels
from affectune.signals import Item
from affectune.sources.realtime import paced
from affectune.sources.recording import open_files
from affectune.sources.replay import open_replay
from affectune.sources.sim import Wearer
from affectune.sources.spec import Spec, parse_spec

SOURCES = (
    "a recording folder, a device export, an audio file, SIGNAL=FILE, mic[:NAME], ble[:NAME], lsl:NAME, "
    "serial:PORT,signal=SIGNAL, sim, or - for JSON lines"
)


class Stored(Protocol):
    """Items that can be read as fast as they are asked for."""

    @property
    def signals(self) -> tuple[str, ...]: ...

    @property
    def paths(self) -> tuple[Path, ...]: ...

    def labels(self) -> Labels | None: ...

    def items(self) -> Iterator[Item]: ...


class Simulated:
    signals = Wearer.signals
    paths = ()

    def __init__(self, spec: Spec) -> None:
        if spec.name and not spec.name.isdecimal():
            raise AffectuneError(f"{spec}: the seed must be a whole number, as in sim:3")
        self.seconds = spec.number("seconds", math.inf)
        self._wearer = Wearer(int(spec.name or 0))

    def labels(self) -> Labels | None:
        return self._wearer.labels(self.seconds) if self.seconds < math.inf else None

    def items(self) -> Iterator[Item]:
        return self._wearer.items(self.seconds)


class Source:
    """Any number of sources on one clock. `live` ones come in real time, and may never end."""

    def __init__(self, stored: Stored, live: bool) -> None:
        self.live = live
        self._stored = stored

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def signals(self) -> tuple[str, ...]:
        return self._stored.signals

    @property
    def paths(self) -> tuple[Path, ...]:
        return self._stored.paths

    def labels(self) -> Labels | None:
        return self._stored.labels()

    def items(self) -> Iterator[Item]:
        return paced(self._stored.items()) if self.live else self._stored.items()

    def close(self) -> None:
        pass


def open_sources(
    specs: Sequence[str | Path],
    realtime: bool = False,
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
) -> Source:
    spec = parse_spec(specs[0]) if isinstance(specs[0], str) else None
    if spec and spec.kind == "sim":
        simulated = Simulated(spec)
        return Source(simulated, realtime or simulated.seconds == math.inf)
    replay = open_replay(Path(specs[0]), scale) if len(specs) == 1 else None
    return Source(replay or open_files(specs, rate, scale), realtime)
