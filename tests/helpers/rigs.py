"""Stand-ins for hardware, made of real parts: a sound server, a network namespace and a pseudo-terminal."""

import functools
import heapq
import inspect
import os
import pty
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from affectune.core.errors import AffectuneError
from affectune.core.items import Event
from affectune.sources.live.hub import Hub

# The first two draw an address bar for each tab, which takes most of a second. This list replaces
# Playwright's own, so it repeats those which keep the browser off the network, and its pages predictable.
UNWANTED_FEATURES = [
    *["WebUIOmniboxPopup", "WebUIOmniboxAimPopup"],
    *["AimEnabled", "AutofillServerCommunication", "DialMediaRouteProvider", "LensOverlay", "MediaRouter"],
    *["NetworkTimeServiceQuerying", "OptimizationHints", "PreconnectToSearch", "Translate"],
    *["HttpsFirstBalancedModeAutoEnable", "HttpsUpgrades"],
    *["AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "PaintHolding"],
]
CHROMIUM_FLAGS = [
    f"--disable-features={','.join(UNWANTED_FEATURES)}",
    *["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"],
    *["--disable-background-networking", "--disable-component-update", "--disable-sync"],
]


def wait_for(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(pause)
    return result


@functools.cache
def _namespace():
    for flags in ("-n", "-rn"):
        prefix = ["unshare", flags, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        if shutil.which("unshare") and not subprocess.run([*prefix, "true"], capture_output=True).returncode:
            return prefix
    return None


def offline(*command):
    """The command, run where loopback is the only network, so that LSL's discovery reaches nothing else."""
    if not _namespace():
        pytest.skip("needs `unshare -n` and `ip`")
    return [*_namespace(), *map(str, command)]


def call_command(function, *arguments):
    """A command that calls a module-level function, with its arguments as text."""
    code = (
        f"import runpy, sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); "
        f"runpy.run_path({inspect.getfile(function)!r})[{function.__name__!r}](*sys.argv[1:])"
    )
    return [sys.executable, "-c", code, *map(str, arguments)]


def call_offline(function, *arguments):
    """Run a function, and all that it starts, in a private network. Its assertions fail the test."""
    done = subprocess.run(
        offline(*call_command(function, *arguments)), capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


class VirtualMicrophone:
    """A private PulseAudio server. A process that has `env` hears whatever is played, in real time."""

    def __init__(self, folder, rate=44100):
        if not (shutil.which("pulseaudio") and shutil.which("paplay")):
            pytest.skip("needs pulseaudio, pulseaudio-utils, libasound2-plugins and libportaudio2")
        self.folder, self.rate = Path(folder), rate
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "alsa.conf").write_text("pcm.default { type pulse }\nctl.default { type pulse }\n")
        (self.folder / "client.conf").write_text("autospawn = no\n")
        self.env = {
            "PULSE_SERVER": f"unix:{self.folder}/socket",
            "PULSE_SOURCE": "mic.monitor",
            "PULSE_CLIENTCONFIG": str(self.folder / "client.conf"),
            "PULSE_COOKIE": str(self.folder / "cookie"),
            "PULSE_RUNTIME_PATH": str(self.folder / "run"),
            "PULSE_STATE_PATH": str(self.folder / "state"),
            # This machine's own sound cards and sound servers stay out of it.
            "ALSA_CONFIG_PATH": str(self.folder / "alsa.conf"),
            "JACK_DEFAULT_SERVER": "none-for-tests",
            "JACK_NO_START_SERVER": "1",
        }
        self._processes = []

    def __enter__(self):
        self.plug()
        return self

    def __exit__(self, *_):
        self.unplug()

    def plug(self):
        self._start(
            *[
                "pulseaudio",
                "-n",
                "--exit-idle-time=-1",
                "--use-pid-file=no",
                "--realtime=no",
                "--high-priority=no",
            ],
            *["-L", f"module-null-sink sink_name=mic rate={self.rate} channels=1 format=s16le norewinds=1"],
            *["-L", f"module-native-protocol-unix socket={self.folder}/socket auth-anonymous=1"],
        )
        wait_for((self.folder / "socket").exists)

    def unplug(self):
        while self._processes:
            self._processes[-1].kill()
            self._processes.pop().wait()
        (self.folder / "socket").unlink(missing_ok=True)

    def play(self, path):
        return self._start("paplay", "--device=mic", str(path))

    def _start(self, *command):
        process = subprocess.Popen(command, env={**os.environ, **self.env}, stderr=subprocess.DEVNULL)
        self._processes.append(process)
        return process


class SerialLine:
    """A pseudo-terminal under a fixed name, which can be unplugged as a USB cable can."""

    def __init__(self, path):
        self.path = Path(path)
        self._ends = ()

    def __enter__(self):
        self.plug()
        return self

    def __exit__(self, *_):
        self.unplug()

    def plug(self):
        self._ends = pty.openpty()
        os.set_blocking(self._ends[0], False)
        self.path.symlink_to(os.ttyname(self._ends[1]))

    def unplug(self):
        self.path.unlink(missing_ok=True)
        ends, self._ends = self._ends, ()
        for end in ends:
            os.close(end)

    def print(self, text):
        try:
            os.write(self._ends[0], text.encode("latin-1"))
        except (IndexError, OSError):
            return  # A board prints whether or not anyone listens.


class Bench:
    """The hub on a clock that is moved by hand, so that hours pass in moments. Send through `ports`."""

    def __init__(self, *names):
        self.now, self.wall = 0.0, 1.8e9
        feeds = [SimpleNamespace(name=name, signals=()) for name in names]

        class HandMoved(Hub):
            _monotonic = staticmethod(lambda: self.now)
            _wall = staticmethod(lambda: self.wall + self.now)

        self.hub = HandMoved(feeds)
        self.ports = self.hub.ports
        for port in self.ports:
            port.connected(port.name)

    def play(self, *senders):
        """Each sender yields the time of its next packet, and sends it when resumed."""
        for self.now in heapq.merge(*senders):
            yield from self.hub.take()
        yield from self.hub.take()


class Listener:
    """Collects a live source's items in the background."""

    def __init__(self, source):
        self.source, self.items, self.error = source, [], None
        self._thread = threading.Thread(target=self._listen)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.source.close()
        self._thread.join()

    def _listen(self):
        try:
            self.items.extend(self.source.items())
        except AffectuneError as error:
            self.error = error

    def values(self, signal):
        return joined(self.items, signal, "values")

    def times(self, signal):
        return joined(self.items, signal, "times")

    def events(self, kind):
        return [item for item in self.items if isinstance(item, Event) and item.kind == kind]


def joined(items, signal, part):
    parts = [getattr(item, part) for item in items if getattr(item, "signal", "") == signal]
    return np.concatenate(parts) if parts else np.empty(0)
