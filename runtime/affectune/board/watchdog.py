"""Telling systemd that rows still come."""

import os
import time
from contextlib import suppress

FEED_SECONDS = 1.0


class Watchdog:
    """Does nothing outside a service."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._fed = -FEED_SECONDS

    def feed(self) -> None:
        if self._address and time.monotonic() - self._fed >= FEED_SECONDS:
            self._fed = time.monotonic()
            self.say("WATCHDOG=1")

    def say(self, message: str) -> None:
        if self._address:
            import socket

            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
                line.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
