"""A mock BlueZ on a private D-Bus daemon, so that the real bleak has straps to talk to."""

import asyncio
import shutil
import struct
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from dbus_fast import Message, MessageType, Variant
from dbus_fast.aio import MessageBus

from helpers.rigs import wait_for

ADAPTER = "/org/bluez/hci0"
HEART_RATE, POLAR = "0000180d-0000-1000-8000-00805f9b34fb", "fb005c80-02e7-f387-1cad-8acd2d8df0c8"
MEASUREMENT, CONTROL, DATA = "service0010/char0011", "service0020/char0021", "service0020/char0024"
CHARACTERISTICS = {
    MEASUREMENT: ("00002a37-0000-1000-8000-00805f9b34fb", ["notify"]),
    CONTROL: ("fb005c81-02e7-f387-1cad-8acd2d8df0c8", ["read", "write", "indicate"]),
    DATA: ("fb005c82-02e7-f387-1cad-8acd2d8df0c8", ["notify"]),
}
ECG, ACC, TEMP = 0, 2, 7
# What each answers when asked for a measurement's settings: a type, a count, then the values.
H10 = {
    ECG: bytes.fromhex("00 01 8200  01 01 0e00"),
    ACC: bytes.fromhex("00 04 1900 3200 6400 c800  01 01 1000  02 03 0200 0400 0800"),
}
VERITY_SENSE = {1: b"", ACC: bytes.fromhex("00 01 3400  01 01 1000  02 01 0800  04 01 03")}
CONFIG = """<busconfig><listen>unix:path={}</listen><auth>EXTERNAL</auth>
<policy context="default"><allow user="*"/><allow own="*"/>
<allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""


def heart_rate_packet(rate, intervals=(), wide=False, contact=None, energy=None):
    """A Heart Rate Measurement as the Bluetooth specification lays it out. Intervals are in seconds."""
    flags = wide | {None: 0, False: 4, True: 6}[contact] | (energy is not None) << 3 | bool(intervals) << 4
    words = [*([] if energy is None else [energy]), *(round(1024 * seconds) for seconds in intervals)]
    return bytearray(struct.pack(f"<B{'H' if wide else 'B'}{len(words)}H", flags, rate, *words))


def polar_frame(kind, last_sample_seconds, layout, samples):
    return bytearray(struct.pack("<BQB", kind, round(last_sample_seconds * 1e9), layout) + samples)


def ecg_frame(seconds, microvolts):
    samples = b"".join(int(value).to_bytes(3, "little", signed=True) for value in microvolts)
    return polar_frame(ECG, seconds, 0, samples)


def acc_frame(seconds, milli_g):
    return polar_frame(ACC, seconds, 1, np.asarray(milli_g, "<i2").tobytes())


@dataclass
class Device:
    name: str = "Polar H10 1A2B3C"
    address: str = "A0:9E:1A:00:00:01"
    strength: int = -55
    heart_rate: bool = True
    polar: dict = field(default_factory=lambda: H10)
    # Polar's answer to a start: its error code, and what follows.
    refusal: int = 0
    started_with: bytes = b""
    drops_when_ecg_starts: bool = False
    in_range: bool = True
    connected: bool = False
    connections: int = 0
    # Each measurement that runs, with its settings. Like an H10's, they outlive the link.
    streaming: dict = field(default_factory=dict)
    notifying: set = field(default_factory=set)

    @property
    def path(self):
        return f"{ADAPTER}/dev_{self.address.replace(':', '_')}"

    def objects(self):
        services = {"service0010": HEART_RATE} if self.heart_rate else {}
        services |= {"service0020": POLAR} if self.polar else {}
        device = {
            "Address": Variant("s", self.address),
            **dict.fromkeys(("Name", "Alias"), Variant("s", self.name)),
            "Adapter": Variant("o", ADAPTER),
            "UUIDs": Variant("as", [HEART_RATE] if self.heart_rate else []),
            **dict.fromkeys(("Connected", "ServicesResolved"), Variant("b", self.connected)),
        }
        found = {self.path: {"org.bluez.Device1": device}}
        for service, uuid in services.items():
            properties = {"UUID": Variant("s", uuid), "Device": Variant("o", self.path)}
            found[f"{self.path}/{service}"] = {"org.bluez.GattService1": properties}
        for place, (uuid, flags) in CHARACTERISTICS.items():
            if (service := place.partition("/")[0]) in services:
                properties = {"UUID": Variant("s", uuid), "Flags": Variant("as", flags)}
                properties["Service"] = Variant("o", f"{self.path}/{service}")
                found[f"{self.path}/{place}"] = {"org.bluez.GattCharacteristic1": properties}
        return found


class BlueZ:
    """A process that has `env` finds these devices, and none of this machine's own."""

    def __init__(self, folder, *devices):
        if not shutil.which("dbus-daemon"):
            pytest.skip("needs dbus-daemon")
        self.folder, self.devices, self.powered = Path(folder), list(devices), True
        self.env = {"DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={self.folder}/bus"}
        self._loop, self._scanning = asyncio.new_event_loop(), False

    def __enter__(self):
        (self.folder / "bus.conf").write_text(CONFIG.format(self.folder / "bus"))
        command = ["dbus-daemon", "--nofork", f"--config-file={self.folder}/bus.conf"]
        self._daemon = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_for(lambda: (self.folder / "bus").exists() and self._loop.run_until_complete(self._serve()))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._bus.disconnect()
        self._loop.run_until_complete(self._bus.wait_for_disconnect())
        self._loop.close()
        self._daemon.kill()
        self._daemon.wait()

    def measure(self, device, packet):
        self._loop.call_soon_threadsafe(self._notify, device, MEASUREMENT, packet)

    def frame(self, device, frame):
        if frame[0] in device.streaming:
            self._loop.call_soon_threadsafe(self._notify, device, DATA, frame)

    def power_off(self, device):
        device.in_range, device.streaming = False, {}
        self._loop.call_soon_threadsafe(self._link, device, False)

    async def _serve(self):
        try:
            self._bus = await MessageBus(self.env["DBUS_SYSTEM_BUS_ADDRESS"]).connect()
        except ConnectionRefusedError:
            return False
        self._bus.add_message_handler(self._answer)
        await self._bus.request_name("org.bluez")
        return True

    def _changed(self, path, interface, **properties):
        body = [f"org.bluez.{interface}", properties, []]
        self._bus.send(
            Message.new_signal(path, "org.freedesktop.DBus.Properties", "PropertiesChanged", "sa{sv}as", body)
        )

    def _notify(self, device, place, data):
        if place in device.notifying:
            self._changed(f"{device.path}/{place}", "GattCharacteristic1", Value=Variant("ay", bytes(data)))

    def _link(self, device, up):
        device.connected, device.notifying = up, set()
        device.connections += up
        self._changed(device.path, "Device1", Connected=Variant("b", up), ServicesResolved=Variant("b", up))

    def _advertise(self):
        if self._scanning:
            for device in self.devices:
                if device.in_range and not device.connected:
                    self._changed(device.path, "Device1", RSSI=Variant("n", device.strength))
            self._loop.call_later(0.1, self._advertise)

    def _answer(self, message):
        if message.message_type != MessageType.METHOD_CALL:
            return None
        device = next((each for each in self.devices if message.path.startswith(each.path)), None)
        signature, body = "", []
        match message.member:
            case "GetManagedObjects":
                adapter = {"Powered": Variant("b", self.powered), "Roles": Variant("as", ["central"])}
                objects = {path: each for device in self.devices for path, each in device.objects().items()}
                signature, body = "a{oa{sa{sv}}}", [{ADAPTER: {"org.bluez.Adapter1": adapter}, **objects}]
            case "StartDiscovery" | "StopDiscovery":
                self._scanning = message.member == "StartDiscovery"
                self._advertise()
            case "Connect" if not device.in_range:
                return Message.new_error(message, "org.bluez.Error.Failed", "Host is down")
            case "Connect" | "Disconnect":
                self._link(device, message.member == "Connect")
            case "StartNotify":
                device.notifying.add(message.path.removeprefix(f"{device.path}/"))
            case "ReadValue":
                signature, body = "ay", [bytes([0x0F, sum(1 << kind for kind in device.polar), 0])]
            case "WriteValue":
                self._loop.call_soon(self._control, device, *message.body[0][:2], bytes(message.body[0][2:]))
        return Message.new_method_return(message, signature, body)

    def _control(self, device, operation, kind, settings):
        error, more = 0, b""
        if operation == 1:
            more = device.polar[kind]
        elif operation == 3:
            device.streaming.pop(kind, None)
        elif kind == ECG and device.drops_when_ecg_starts:
            return self._link(device, False)
        elif not (error := 6 if kind in device.streaming else device.refusal):
            device.streaming[kind], more = settings, device.started_with
        self._notify(device, CONTROL, bytes([0xF0, operation, kind, error, 0]) + more)
