"""The one way in for every kind of source: files, recordings, sensors and standard input."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.sources.playback import Paced
from affectune.sources.sim import Simulated
from affectune.sources.source import SOURCES, Source, parse_spec


def open_sources(
    specs: Sequence[str | Path] | Path,
    realtime: bool = False,
    rate: float | None = None,
    scale: tuple[float, float] | None = None,
    span: float | None = None,
    straps: Mapping[str | None, str | None] | None = None,
    commands: Collection[str] = (),
    time: Sequence[str] = (),
) -> Source:
    """Open files, recordings, sensors and standard input as one source.

    Args:
        specs: each as `affectune run` takes it. A Path is always a file.
        realtime: play files at their own speed, as they always do beside a sensor.
        rate: samples a second, for tables without a time column.
        scale: the two ends of the rating scale.
        span: the seconds that a rating of one moment looks back on.
        straps: the address that a bare `ble` stands for, by its owner.
        commands: those that standard input may carry.
        time: a table's time column as COLUMN[:UNIT], or a list of them.
    """
    specs = [specs] if isinstance(specs, str | Path) else specs
    parsed = [parse_spec(spec) if isinstance(spec, str) else None for spec in specs]
    sensors = [sensor for sensor in parsed if sensor]
    if sum(sensor.kind.endswith("-") for sensor in sensors) > 1:
        raise AffectuneError("standard input is named twice; give - once")
    files = [spec for spec, sensor in zip(specs, parsed, strict=True) if sensor is None]
    stored: Source | None = None
    if files:  # Sensors alone start sooner without these imports.
        from affectune.sources.files.open import open_files
        from affectune.sources.files.study import split_ratings
        from affectune.sources.recording.replay import open_replay

        signals, rated = split_ratings(files, scale, span, time)
        stored = open_replay(Path(signals[0]), rated) if len(signals) == 1 else None
        stored = stored or (open_files(files, rate, scale, span=span, time=time) if signals else None)
    if not (stored or sensors):
        raise AffectuneError(f"no signals are named; give {SOURCES}")

    source: Source
    alone = sensors[0].kind if len(sensors) == 1 and not stored else ""
    if stored and not sensors:
        source = stored
    elif alone == "sim":
        source = simulated = Simulated(sensors[0])
        realtime = realtime or simulated.seconds == math.inf
    elif alone == "audio=-" and not sensors[0].person:
        from affectune.sources.live.mic import RawSound

        source = RawSound(sensors[0])
    elif alone == "-" and not sensors[0].person:
        from affectune.sources.live import stdin

        source = stdin.open_alone(stdin.LineReader(0, rate, commands), watched=realtime)
    else:
        from affectune.sources.live import drivers, hub

        beside = [hub.Played(str(files[-1]), stored)] if stored else []
        straps = straps or {}
        named = [drivers.make_sensor(spec, rate, straps.get(spec.person), commands) for spec in sensors]
        owners = [None] * len(beside) + [spec.person for spec in sensors]
        source = hub.Hub([*beside, *named], people=owners).start()
    if stored and sensors:
        source.paths, source.labels = stored.paths, stored.labels  # type: ignore[method-assign]
    elif files and not stored:
        source.labels = partial(rated.read, source.utc)  # type: ignore[method-assign]
    return Paced(source) if realtime and not source.live else source
