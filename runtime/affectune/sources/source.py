"""What every source is, and what a user types for a sensor: `KIND[:NAME][,OPTION=VALUE]...`."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from affectune.core.errors import AffectuneError
from affectune.core.items import Chunk, Item
from affectune.core.labels import Labels
from affectune.core.text import checked_name

Owned = TypeVar("Owned", bound=Item)
SOURCES = (
    "a recording folder, a device export, an audio file, SIGNAL=FILE, mic[:NAME], camera[:DEVICE], "
    "ble[:NAME], lsl:NAME, serial:PORT,signal=SIGNAL, sim, - for JSON lines, "
    "or audio=-,rate=HZ for raw sound; SOURCE,person=NAME says whose it is"
)
# Each kind of sensor, with the options that it takes.
OPTIONS = {
    "mic": ("block",),
    "camera": ("size", "rotate"),
    "ble": ("ecg", "acc", "temp"),
    "lsl": ("type", "id", "signal", "channel", "convert"),
    "serial": ("signal", "baud", "convert", "open", "full"),
    "sim": ("seconds",),
    "-": (),
    "audio=-": ("rate", "channels"),
}


@dataclass(frozen=True)
class Spec:
    kind: str
    name: str
    options: dict[str, str]
    person: str | None = None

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


def split_owner(spec: str | Path) -> tuple[str | Path, str | None]:
    """Take `,person=NAME` out of what the user typed for a source."""
    owner = re.search(r",\s*person=([^,]*)", spec, re.IGNORECASE) if isinstance(spec, str) else None
    if not owner or os.path.exists(spec):  # noqa: PTH110 (it bears names that are too long)
        return spec, None
    return str(spec).replace(owner[0], "", 1), checked_name(owner[1].strip())


def owned(item: Owned, person: str | None) -> Owned:
    """Mark a chunk as a person's. Other items stay as they are."""
    return replace(item, person=person) if person and isinstance(item, Chunk) else item


def parse_spec(text: str) -> Spec | None:
    """Parse what was typed for a sensor; None for a file. A name may hold commas and colons."""
    source, person = split_owner(text)
    head, *pairs = re.split(r",\s*(?=[A-Za-z]+=)", str(source))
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
    return Spec(kind, name, options, person)


class Source:
    """Items on one clock. Only `items` must be overridden."""

    # The `owned_name` of those known so far: a sensor that is found later adds its own.
    signals: tuple[str, ...] = ()
    # Its items come in real time, and may never end.
    live = False
    # They come from a real wearer at this moment, and are not played back or simulated.
    worn = False
    # The files that it reads.
    paths: tuple[Path, ...] = ()
    # The Unix seconds of time 0, if it knows them before its first item.
    utc: float | None = None
    # The address of each Bluetooth strap that it has connected to, by its owner.
    straps: Mapping[str | None, str] = {}

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def items(self) -> Iterator[Item]:
        raise NotImplementedError

    def labels(self, person: str = "") -> Labels | None:
        """Give the ratings that come with it; where several people share it, those of one `person`."""
        return None

    def close(self) -> None:
        pass
