"""From what the user typed to a sensor. Each driver is imported only when it is named."""

from collections.abc import Collection
from dataclasses import replace
from importlib import import_module
from types import ModuleType

from affectune.sources.live.hub import Played
from affectune.sources.live.port import Sensor
from affectune.sources.sim import Simulated
from affectune.sources.source import Spec


def driver_of(kind: str) -> ModuleType:
    """The module for a kind of sensor. Its `find()` lists each one's argument and description."""
    return import_module(f"{__package__}.{kind}")


def make_sensor(
    spec: Spec, rate: float | None = None, strap: str | None = None, commands: Collection[str] = ()
) -> Sensor:
    """Check a sensor's options, without opening it. The other arguments are those of `open_sources`."""
    match spec.kind:
        case "mic":
            return driver_of("mic").Microphone(spec)
        case "camera":
            return driver_of("camera").Camera(spec)
        case "ble":
            return driver_of("ble").Strap(spec, strap)
        case "lsl":
            return driver_of("lsl").LslStream(spec)
        case "serial":
            return driver_of("serial").SerialBoard(spec)
        case "-":
            return driver_of("stdin").Sender(driver_of("stdin").LineReader(0, rate, commands))
        case "audio=-":
            return driver_of("raw_sound").RawSound(spec)
    return Played(str(spec), Simulated(replace(spec, person=None)))
