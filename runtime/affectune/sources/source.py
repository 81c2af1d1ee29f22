"""What every source is, and what a user types for a sensor: `KIND[:NAME][,OPTION=VALUE]...`."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.core.items import Item
from affectune.core.labels import Labels

SOURCES = (
    "a recording folder, a device export, an audio file, SIGNAL=FILE, mic[:NAME], ble[:NAME], lsl:NAME, "
    "serial:PORT,signal=SIGNAL, sim, or - for JSON lines"
)
# Each kind of sensor, with the options that it takes.
OPTIONS = {
    "mic": ("block",),
    "ble": ("ecg", "acc", "temp"),
    "lsl": ("type", "id", "signal", "channel", "convert"),
    "serial": ("signal", "baud", "convert", "open", "full"),
    "sim": ("seconds",),
    "-": (),
}


@dataclass(frozen=True)
class Spec:
    kind: str
    name: str
    options: dict[str, str]

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind

    def switch(self, option: str) -> bool:
        """An option that is on unless it is `off`."""
        if (value := self.options.get(option, "on").lower()) not in ("on", "off"):
            raise AffectuneError(f"{self}: {option}={value} must be on or off")
        return value == "on"

    def number(self, option: str, default: float, choices: str = "a number above zero") -> float:
        """An option that is a number above zero."""
        if option not in self.options:
            return default
        try:
            value = float(self.options[option])
        except ValueError:
            value = math.nan
        if not 0 < value < 1e9:
            raise AffectuneError(f"{self}: {option}={self.options[option]} is not understood; give {choices}")
        return value


def parse_spec(text: str) -> Spec | None:
    """None for a file. A name may hold commas and colons, as `USB Audio (hw:1,0)` does."""
    head, *pairs = re.split(r",\s*(?=[A-Za-z]+=)", text)
    kind, colon, name = head.partition(":")
    if kind not in OPTIONS:
        return None
    options = {key.lower(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs)}
    for option in options.keys() - OPTIONS[kind]:
        raise AffectuneError(
            f"{kind} has no option {option!r}; it takes {', '.join(OPTIONS[kind]) or 'none'}"
        )
    # As an unset shell variable leaves it. It must not come to mean any strap or any stream.
    if (colon and not name.strip()) or not all(options.values()):
        raise AffectuneError(f"{text!r} has an empty name or value; fill it in, or leave out its : or =")
    return Spec(kind, name, options)


class Source:
    """Items on one clock. Only `items` must be overridden."""

    # Those known so far: a sensor that is found later adds its own.
    signals: tuple[str, ...] = ()
    # Its items come in real time, and may never end.
    live = False
    # They come from a real wearer at this moment, and are not played back or simulated.
    worn = False
    # The files that it reads.
    paths: tuple[Path, ...] = ()
    # The Unix seconds of time 0, if it knows them before its first item.
    utc: float | None = None
    # The address of the Bluetooth strap that it has connected to.
    strap: str | None = None

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def items(self) -> Iterator[Item]:
        raise NotImplementedError

    def labels(self) -> Labels | None:
        """The ratings that come with it."""
        return None

    def close(self) -> None:
        pass
