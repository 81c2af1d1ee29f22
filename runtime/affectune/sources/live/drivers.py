"""From what the user typed to a sensor. Each driver is imported only when it is named."""

from collections.abc import Collection
from dataclasses import replace
from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType

from affectune.sources.live.hub import Played
from affectune.sources.live.port import Sensor
from affectune.sources.sim import Simulated
from affectune.sources.source import Spec

# The sensors that need nothing but what was typed: each kind's module and class.
PLAIN = {"mic": "mic:Microphone", "camera": "camera:Camera", "lsl": "lsl:LslStream"}
PLAIN |= {"serial": "serial:SerialBoard", "audio=-": "mic:RawSound"}


def driver_of(kind: str) -> ModuleType:
    """The module for a kind of sensor. Its `find()` lists each one's argument and description."""
    return import_module(f"{__package__}.{kind}")


def make_sensor(
    spec: Spec, rate: float | None = None, strap: str | None = None, commands: Collection[str] = ()
) -> Sensor:
    """Check a sensor's options, without opening it. The other arguments are those of `open_sources`."""
    if spec.kind in PLAIN:
        return resolve_name(f"{__package__}.{PLAIN[spec.kind]}")(spec)
    if spec.kind == "ble":
        return driver_of("ble").Strap(spec, strap)
    if spec.kind == "-":
        return driver_of("stdin").Sender(driver_of("stdin").LineReader(0, rate, commands))
    return Played(str(spec), Simulated(replace(spec, person=None)))
