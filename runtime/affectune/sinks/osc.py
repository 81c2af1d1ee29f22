"""Rows as Open Sound Control messages over UDP."""

import re
import socket
from collections.abc import Sequence

from affectune.core.errors import AffectuneError, log, require
from affectune.core.items import Estimate
from affectune.core.records import number_names, numbers, words
from affectune.sinks.sink import Branches, Delivery, parse_address, report_dropped

builder = require("pythonosc.osc_message_builder", "osc")


def read_target(target: str) -> tuple[str, int, str]:
    """Split a target into host, port and address prefix."""
    host, port, prefix = parse_address(target)
    if not re.fullmatch(r"[\w./-]*", prefix, re.ASCII):
        raise AffectuneError(f"{prefix!r} is no OSC address; use letters, digits and - _ . /")
    return host, port, prefix


class OscSink:
    """Sends one value a message, which every OSC program can map to a control."""

    def __init__(self, target: str, delivery: Delivery) -> None:
        host, port, prefix = read_target(target)
        self._target, self._prefix, self._dropped = target, prefix or "affectune", 0
        self._measures, self._branches = delivery.measures, Branches(delivery.stream)
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        except socket.gaierror as error:
            raise AffectuneError(f"cannot find {host} ({error.strerror}); check the name") from error
        # Most OSC programs listen on IPv4 alone, and UDP would not tell us.
        chosen = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        self._socket, self._address = socket.socket(chosen[0], socket.SOCK_DGRAM), chosen[4]
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        self._socket.setblocking(False)

    def write(self, rows: Sequence[Estimate]) -> None:
        for row in rows:
            prefix = self._prefix + self._branches.of(row.person)
            try:
                for name, value in self._values(row).items():
                    message = builder.OscMessageBuilder(f"/{prefix}/{name}")
                    message.add_arg(value if isinstance(value, str) or name == "usable" else float(value))
                    self._socket.sendto(message.build().dgram, self._address)
            except OSError as error:
                if not self._dropped:
                    log.warning("%s: cannot send (%s); the reading goes on", self._target, error.strerror)
                self._dropped += 1

    def close(self) -> None:
        self._socket.close()
        report_dropped(self._target, self._dropped)

    def _values(self, row: Estimate) -> dict[str, float | str]:
        """What is sent of a row. An empty word clears a receiver's last one; a marker is only a moment."""
        values: dict[str, float | str | None] = {
            "time": row.time,
            "usable": int(bool(row.encoders)),
            **dict(zip(number_names(()), numbers(row, ()), strict=True)),
            **{name: word or "" for name, word in words(row).items() if word or name != "marker"},
            **(row.measures if self._measures else {}),
            "mood": row.mood or "",
            "start": row.start,
            "end": row.end,
        }
        return {name: value for name, value in values.items() if value is not None}
