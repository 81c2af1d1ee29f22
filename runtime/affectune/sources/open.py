"""The one way in for every kind of source: files, recordings, sensors and standard input."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from affectune.errors import AffectuneError
from affectune.labels import Labels
from affectune.signals import Item
from affectune.sources.realtime import Stored, paced
from affectune.sources.recording import open_files
from affectune.sources.replay import open_replay
from affectune.sources.sim import Simulated
from affectune.sources.spec import parse_spec

if TYPE_CHECKING:
    from affectune.sources.live.hub import Hub

SOURCES = (
    "a recording folder, a device export, an audio file, SIGNAL=FILE, mic[:NAME], ble[:NAME], lsl:NAME, "
    "serial:PORT,signal=SIGNAL, sim, or - for JSON lines"
)


class Source:
    """Any number of sources on one clock. `live` ones come in real time, and may never end."""

    def __init__(self, stored: Stored | None, hub: "Hub | None" = None, realtime: bool = False) -> None:
        self.live = realtime or hub is not None
        self.paths = stored.paths if stored else ()
        self._stored, self._hub = stored, hub
        origin = hub or stored
        assert origin
        self._origin = origin

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def signals(self) -> tuple[str, ...]:
        """Those known so far: a sensor that is found later adds its own."""
        return self._origin.signals

    def labels(self) -> Labels | None:
        return self._stored.labels() if self._stored else None

    def items(self) -> Iterator[Item]:
        return paced(self._origin.items()) if self.live and not self._hub else self._origin.items()

    def close(self) -> None:
        if self._hub:
            self._hub.close()


def open_sources(
    specs: Sequence[str | Path],
    realtime: bool = False,
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
) -> Source:
    """A Path is always a file. Beside a sensor, files play in real time."""
    parsed = [parse_spec(spec) if isinstance(spec, str) else None for spec in specs]
    files = [spec for spec, sensor in zip(specs, parsed, strict=True) if sensor is None]
    sensors = [sensor for sensor in parsed if sensor]
    if [sensor.kind for sensor in sensors].count("-") > 1:
        raise AffectuneError("standard input is named twice; give - once")
    stored: Stored | None = None
    if files or not sensors:
        replay = open_replay(Path(files[0]), scale) if len(files) == 1 else None
        stored = replay or open_files(files, rate, scale)
    if not sensors:
        return Source(stored, realtime=realtime)
    if len(specs) == 1 and sensors[0].kind == "sim":
        simulated = Simulated(sensors[0])
        return Source(simulated, realtime=realtime or simulated.seconds == math.inf)

    from affectune.sources.live import feeds, hub, lines, stdin

    if len(specs) == 1 and sensors[0].kind == "-":
        reader = lines.LineReader(0)
        first = stdin.first_batch(reader)
        if reader.timed:
            return Source(stdin.Piped(reader, first), realtime=realtime)
        joined = hub.Hub([stdin.StdinFeed(reader, first)])
    else:
        played = [feeds.PlayedFeed(str(files[0]), stored)] if stored else []
        joined = hub.Hub([*played, *map(feeds.make_feed, sensors)])
    try:
        joined.start()
    except BaseException:
        joined.close()
        raise
    return Source(stored, joined)
