"""A Bluetooth heart-rate strap: finding the wearer's among those near, and staying connected to it."""

import asyncio
import math
import re
from contextlib import suppress
from typing import Any, NamedTuple

from affectune.core.errors import AffectuneError, log, require
from affectune.core.kinds import KINDS
from affectune.core.text import printable
from affectune.sources.live import gatt
from affectune.sources.live.port import Port
from affectune.sources.source import Spec

SCAN_SECONDS = 4.0
# A strap on someone in the same room is heard louder than this, in dBm.
FAINT = -80
# As Linux and Windows write it, or the identifier that macOS gives in its place.
ADDRESS = re.compile(r"([0-9a-f]{2}:){5}[0-9a-f]{2}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# A Polar strap takes several seconds to send its first packet.
PATIENCE_SECONDS = 15.0
# How often to look for silence. Each look is a wake-up.
WATCH_SECONDS = 3.0
# Asking for ECG makes some straps drop the link within this time, every time.
SETTLING_SECONDS, MAX_DROPS = 10.0, 2


class Nearby(NamedTuple):
    """A device that is in range."""

    device: Any
    name: str
    # In dBm. None for one that is connected to this machine.
    strength: int | None = None
    advertises_heart_rate: bool = True

    @property
    def place(self) -> str:
        return f"{self.device.address}, {'connected' if self.strength is None else f'{self.strength} dBm'}"


def find(seconds: float = SCAN_SECONDS) -> list[tuple[str, str]]:
    """Scan for so long, and give each strap's argument and description."""
    require("bleak", "ble")
    try:
        straps = [each for each in asyncio.run(_look(seconds)).values() if each.advertises_heart_rate]
    except Exception as error:  # Each system's stack has its own errors.
        raise _unavailable(error) from error
    names = [strap.name for strap in straps]
    unique = [strap.name if names.count(strap.name) == 1 else strap.device.address for strap in straps]
    return [(f"ble:{name}", f"heart rate, {strap.place}") for name, strap in zip(unique, straps, strict=True)]


def _unavailable(error: Exception) -> AffectuneError:
    cause = error.args[0] if error.args and isinstance(error.args[0], str) else error
    remedy = "on Linux run: sudo systemctl start bluetooth; rfkill unblock bluetooth; bluetoothctl power on"
    return AffectuneError(f"Bluetooth is not available ({cause}); {remedy}")


async def _look(seconds: float, wanted: str = "", port: Port | None = None) -> dict[str, Nearby]:
    """All that is in range, by lower-case address. The scan ends early if `wanted` is one of those."""
    bleak, heard = require("bleak", "ble"), asyncio.Event()
    # The system keeps a link after its program is killed, and a connected strap shows in no scan.
    devices = await (await bleak.BleakAdapter.get()).get_connected_devices([gatt.HEART_RATE_SERVICE])
    connected = {each.address.lower(): Nearby(each, printable(each.name or each.address)) for each in devices}
    advertised = {}

    def note(device: Any, advertisement: Any) -> None:
        name = printable(advertisement.local_name or device.name or device.address)
        is_strap = gatt.HEART_RATE_SERVICE in advertisement.service_uuids
        advertised[device.address.lower()] = Nearby(device, name, advertisement.rssi, is_strap)
        if wanted in advertised:
            heard.set()

    if port and ADDRESS.fullmatch(wanted):  # There is no choice left for the start to wait for.
        port.tried.set()
    if wanted not in connected:
        async with bleak.BleakScanner(note):
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(heard.wait(), seconds)
    return advertised | connected


class Strap:
    """Reads one strap, with the ECG, movement and temperature that a Polar device adds."""

    # Intervals and the rest show only once it is connected.
    signals: tuple[str, ...] = ("hr",)

    def __init__(self, spec: Spec, remembered: str | None = None) -> None:
        """A bare `ble` takes only the `remembered` address, if there is one."""
        # An address, part of a name, or nothing.
        self.name, self._wanted = str(spec), (spec.name or remembered or "").lower()
        self._asked = [signal for signal in gatt.TYPES if spec.switch(signal)]
        if not spec.switch("ecg"):  # For a strap that Polar's service upsets, unless the rest is named.
            self._asked = [signal for signal in self._asked if signal in spec.options]
        self._bleak = require("bleak", "ble")
        self._unsuitable: set[str] = set()
        self._drops, self._looked = 0, False
        self._hint = "; to use another strap, name it once" if remembered and not spec.name else ""

    def capture(self, port: Port) -> None:
        with suppress(asyncio.CancelledError):
            asyncio.run(self._capture(port))

    async def _capture(self, port: Port) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        # Cancelling lets go of the strap, even in the middle of connecting.
        port.interrupt = lambda: loop.call_soon_threadsafe(task.cancel)
        while port.is_open(math.inf):
            strap, gone = await self._choose(port), loop.create_future()
            async with self._bleak.BleakClient(strap.device, lambda _, gone=gone: gone.cancel()) as link:
                if link.services.get_characteristic(gatt.HEART_RATE_MEASUREMENT):
                    return await self._read(link, strap, gone, port)
            log.warning("%s: %s has no heart-rate service, so it is passed over", self.name, strap.name)
            self._unsuitable.add(strap.device.address.lower())

    async def _choose(self, port: Port) -> Nearby:
        """Find the wearer's strap, and refuse any that could be someone else's.

        Only the first look can end the run: later on, passers-by must not end the other sensors' reading.
        """
        first, self._looked, wanted = not self._looked, True, self._wanted
        try:
            nearby = await _look(SCAN_SECONDS, wanted, port)
        except Exception as error:  # Each system's stack has its own errors.
            raise (_unavailable(error) if first else error) from None
        suitable = nearby.keys() - self._unsuitable
        named = [nearby[each] for each in suitable if wanted == each or wanted in nearby[each].name.lower()]
        straps = [each for each in named if each.advertises_heart_rate]
        if wanted:  # Some have the service without advertising it.
            straps = [each for each in straps if each.name.lower() == wanted] or straps or named
        listed = "; ".join(sorted(f"{strap.name} ({strap.place})" for strap in straps))
        if not straps:
            missing = wanted.upper() if ADDRESS.fullmatch(wanted) else "the strap"
            remedy = "wet it, wear it, and disconnect it from any phone"
            raise OSError(f"{missing} is not in range ({remedy}){self._hint}")
        if len(straps) > 1:
            several = f"{len(straps)} straps are in range: {listed}. Name yours, as ble:NAME or ble:ADDRESS"
            raise AffectuneError(several) if first else OSError(several)
        if not wanted and (straps[0].strength or 0) < FAINT:
            remedy = f"if it is yours, bring it closer or give ble:{straps[0].device.address}"
            raise OSError(f"only {listed} is in range, and so faint that it may be someone else's ({remedy})")
        return straps[0]

    async def _read(self, link: Any, strap: Nearby, gone: asyncio.Future[None], port: Port) -> None:
        # From now on only this strap will do: the next one in range is on someone else.
        self._wanted = port.strap = strap.device.address.lower()
        port.connected(f"{strap.name} ({strap.device.address})")
        await link.start_notify(gatt.HEART_RATE_MEASUREMENT, gatt.HeartRate(port).on_packet)
        polar, began = gatt.Polar(link, port), port.now()
        is_polar = self._asked and link.services.get_characteristic(gatt.CONTROL)
        starting = asyncio.create_task(self._start(polar, link)) if is_polar else None
        try:
            while port.is_open(PATIENCE_SECONDS):
                await asyncio.wait([gone], timeout=WATCH_SECONDS)
                if gone.done():
                    self._count_drop(bool(starting) and port.now() - began < SETTLING_SECONDS)
                    raise OSError("the strap has disconnected")
        finally:
            if starting:
                starting.cancel()
            if link.is_connected:
                await polar.stop()

    async def _start(self, polar: gatt.Polar, link: Any) -> None:
        """Start what the device has of the signals asked for, and say which are really used."""
        used = ["heart rate"]
        for signal in await self._attempt(polar.offered(), "more than heart rate", link) or ():
            title = KINDS[signal].title if signal == "ecg" else KINDS[signal].title.lower()
            if signal in self._asked and await self._attempt(polar.start(signal), title, link):
                used.append(title)
        if link.is_connected:
            log.info("%s: using %s", self.name, ", ".join(used))

    async def _attempt(self, request: Any, what: str, link: Any) -> Any:
        try:
            return await request
        except Exception as error:  # Newer firmware refuses until the strap is paired.
            if link.is_connected:
                reason = str(error) or "no answer"
                log.warning("%s: the strap refuses %s (%s); going on without it", self.name, what, reason)

    def _count_drop(self, while_starting: bool) -> None:
        self._drops = self._drops + 1 if while_starting else 0
        if self._drops == MAX_DROPS:
            self._asked = []
            log.warning("%s: the link drops whenever ECG starts; going on with beat intervals", self.name)
