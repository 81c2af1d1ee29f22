"""The one way in for every kind of source: files, recordings, sensors and standard input."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from affectune.core.errors import AffectuneError
from affectune.sources.realtime import Paced
from affectune.sources.sim import Simulated
from affectune.sources.source import Source as Source
from affectune.sources.spec import SOURCES as SOURCES
from affectune.sources.spec import parse_spec

if TYPE_CHECKING:
    from affectune.sources.files.study import RatingOptions


def _open_stored(
    files: Sequence[str | Path],
    rate: float | None,
    scale: tuple[float, float] | None,
    span: float | None,
    time: Sequence[str],
) -> "tuple[Source | None, RatingOptions]":
    """None if they only name ratings. Sensors alone start sooner without these imports."""
    from affectune.sources.files.open import open_files
    from affectune.sources.files.study import split_ratings
    from affectune.sources.recording.replay import open_replay

    signals, rated = split_ratings(files, scale, span, time)
    replay = open_replay(Path(signals[0]), rated) if len(signals) == 1 else None
    return replay or (open_files(files, rate, scale, span=span, time=time) if signals else None), rated


def open_sources(
    specs: Sequence[str | Path] | Path,
    realtime: bool = False,
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
    span: float | None = None,
    strap: str | None = None,
    commands: Collection[str] = (),
    time: Sequence[str] = (),
) -> Source:
    """A Path is always a file. Beside a sensor, files play in real time.

    `strap` is the address that a bare `ble` stands for. Standard input may carry the `commands` named.
    `time` names a table's time column as COLUMN[:UNIT], or is a list of such names.
    """
    specs = [specs] if isinstance(specs, str | Path) else specs
    parsed = [parse_spec(spec) if isinstance(spec, str) else None for spec in specs]
    sensors = [sensor for sensor in parsed if sensor]
    if list(specs).count("-") > 1:
        raise AffectuneError("standard input is named twice; give - once")
    files = [spec for spec, sensor in zip(specs, parsed, strict=True) if sensor is None]
    stored, rated = _open_stored(files, rate, scale, span, time) if files else (None, None)
    if not (stored or sensors):
        raise AffectuneError(f"no signals are named; give {SOURCES}")

    source: Source
    alone = sensors[0].kind if len(sensors) == 1 and not stored else ""
    if stored and not sensors:
        source = stored
    elif alone == "sim":
        source = simulated = Simulated(sensors[0])
        realtime = realtime or simulated.seconds == math.inf
    elif alone == "-":
        from affectune.sources.live import lines, stdin

        source = stdin.open_alone(lines.LineReader(0, rate, commands), watched=realtime)
    else:
        from affectune.sources.live import drivers, hub, played

        beside = [played.Played(str(files[-1]), stored)] if stored else []
        named = [drivers.make_sensor(spec, rate, strap, commands) for spec in sensors]
        source = hub.Hub([*beside, *named]).start()

    if stored and sensors:
        source.paths, source.labels = stored.paths, stored.labels  # type: ignore[method-assign]
    elif rated and not stored:
        source.labels = partial(rated.read, source.utc)  # type: ignore[method-assign]
    return Paced(source) if realtime and not source.live else source
