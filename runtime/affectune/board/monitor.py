"""Watching a running reading: what it costs the machine, and whether its rows still come."""

import os
import re
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from affectune.core.errors import log
from affectune.core.profiles import Profile

CHECK_SECONDS = 60.0


def peak_megabytes() -> float:
    """This process's peak resident memory; NaN where the system does not say."""
    # On Linux, getrusage also counts the process that started this one.
    status = Path("/proc/self/status")
    if status.exists() and (peak := re.search(r"VmHWM:\s*(\d+)", status.read_text(errors="replace"))):
        return int(peak[1]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return float("nan")


def notify_systemd(message: bytes) -> None:
    """Send a message such as READY=1 or WATCHDOG=1 to systemd. Outside a service it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.sendto(message, socket.MSG_DONTWAIT, re.sub("^@", "\0", address))


class Budgets:
    """Warns, once for each, when a live reading takes more CPU or memory than its profile allows."""

    def __init__(self, profile: Profile) -> None:
        self._name = profile.name
        self._unbroken = {"cpu_percent": profile.cpu_percent, "memory_mb": profile.memory_mb}
        self._since = time.monotonic(), time.process_time()

    def check(self) -> None:
        """Compare the last CHECK_SECONDS with the budgets. It is cheap to call more often."""
        now, (then, spent) = time.monotonic(), self._since
        if now - then < CHECK_SECONDS:
            return
        self._since = now, time.process_time()
        used = {"cpu_percent": 100 * (self._since[1] - spent) / (now - then), "memory_mb": peak_megabytes()}
        for key in [key for key, budget in self._unbroken.items() if used[key] > budget]:
            excess = f"{key} is {used[key]:.0f}, not {self._unbroken.pop(key)}"
            remedy = "Use fewer signals, `affectune shrink`, or a profile that allows more"
            log.warning(f"Over the {self._name} profile's budget: {excess}. {remedy}.")
