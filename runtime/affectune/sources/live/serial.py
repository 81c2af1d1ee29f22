"""A serial port of text lines, as an Arduino prints them."""

import os
import re
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError, require
from affectune.core.kinds import BODY_SIGNALS, KINDS
from affectune.sources.live.port import Port
from affectune.sources.live.units import choices, conversions
from affectune.sources.source import Spec

# Opening the port restarts an Arduino, so a slow sketch gets time before it is reopened.
PATIENCE_SECONDS = 10.0
MAX_LINE_BYTES = 1024
# Bytes that a wrong baud rate gives, often without any line end.
GARBLED = re.compile(rb"[\x00\xf0-\xff]")
# A number, perhaps with a label such as `GSR:` or `A0 =` before it and a unit after it.
VALUE = re.compile(
    rb"\s*(?:[a-z][\w ]*[:=]\s*)?([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan)"
    rb"(?: ?(?:us|\xc2\xb5s|ms|mv|bpm|k?ohms?|m?g|(?:\xc2\xb0)?c))?(?![\w.-])\s*",
    re.IGNORECASE,
)


def ports() -> list[Any]:
    return sorted(require("serial.tools.list_ports", "serial").comports())


def find() -> list[tuple[str, str]]:
    """Each port's argument and description."""
    return [(f"serial:{port.device},signal=SIGNAL", port.description) for port in ports()]


class SerialBoard:
    """Reads lines of numbers from a port, in the order that `signal=` gives."""

    def __init__(self, spec: Spec) -> None:
        self.name, self._path = str(spec), spec.name
        named = spec.options.get("signal", "").lower().split("+")
        self.signals = tuple(signal for signal in named if signal != "skip")
        if not (spec.name and 0 < len(self.signals) == len(set(self.signals) & set(BODY_SIGNALS))):
            raise AffectuneError(
                f"{spec}: name the port and its signal ({', '.join(BODY_SIGNALS)}), "
                "as in serial:/dev/ttyACM0,signal=ppg,baud=115200"
            )
        # Where each signal stands in a line. Movement takes three numbers.
        self._places: dict[str, int | slice] = {}
        self._width = 0
        for signal in named:
            width = len(KINDS[signal].channels) if signal in KINDS else 0
            self._places[signal] = slice(self._width, self._width + width) if width else self._width
            self._width += width or 1
        if "eda" in self.signals and "convert" not in spec.options:
            remedy = f"add ,convert= with {choices('eda')}"
            raise AffectuneError(f"{spec}: raw counts are not skin conductance; {remedy}")
        self._convert = conversions(spec, dict.fromkeys(self.signals, ""))
        self._baud = int(spec.number("baud", 9600))
        self._serial = require("serial", "serial")

    def capture(self, port: Port) -> None:
        try:
            device = self._serial.Serial(self._path, self._baud, timeout=0.25, exclusive=True)
        except (OSError, ValueError) as error:
            reason = os.strerror(number) if (number := getattr(error, "errno", None)) else str(error)
            if port.was_connected:
                raise OSError(reason) from error
            remedy = "see `affectune devices`, close any serial monitor, and on Linux join the dialout group"
            raise AffectuneError(f"cannot open {self._path} ({reason}); {remedy}") from error
        with device:
            port.connected(f"{', '.join(self.signals)} at {self._baud} baud")
            pending, whole = b"", False
            while port.is_open(PATIENCE_SECONDS):
                *lines, pending = re.split(rb"[\r\n]+", pending + device.read(1) + device.read_all())
                if lines and not whole:  # The port may have opened in the middle of a line.
                    lines, whole = lines[1:], True
                if len(pending) > MAX_LINE_BYTES or GARBLED.search(pending):
                    lines.append(pending)
                    pending, whole = b"", False
                self._deliver([line for line in lines if line], port)
                port.rest()

    def _deliver(self, lines: list[bytes], port: Port) -> None:
        rows = [row for row in map(_numbers, lines) if len(row) == self._width]
        if len(rows) < len(lines):
            what = f"lines without exactly {self._width} number(s) (check baud= and signal=)"
            port.drop(what, len(lines) - len(rows))
            if not rows:
                port.heard()
        for signal in self.signals if rows else ():
            port.send(signal, self._convert[signal](np.array(rows)[:, self._places[signal]]))


def _numbers(line: bytes) -> list[float]:
    """The numbers in a line; none if it holds anything else."""
    numbers, at = [], 0
    while at < len(line) <= MAX_LINE_BYTES:
        if not (match := VALUE.match(line, at)):
            return []
        numbers.append(float(match[1]))
        at = match.end() + (line[match.end() : match.end() + 1] in b",;")
    return numbers
