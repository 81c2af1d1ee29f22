"""A simulated wearer's sensors, each behind its real driver, and each of which can be unplugged.

Each has the `spec` to type, the `signal` that it gives, and the `env` that a process needs to find it.
"""

import itertools
import json
import os
import subprocess
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from affectune.sources.sim import AUDIO_RATE, ECG_RATE, EDA_RATE, SimulatedWearer
from helpers.bluez import BlueZ, Device, acc_frame, ecg_frame, heart_rate_packet
from helpers.rigs import SerialLine, VirtualMicrophone, call_command, joined

# An H10's frames of ECG, and of movement at 25 Hz.
ECG_FRAME, ACC_FRAME = 73, 36
LOOP_SECONDS = 73


def simulated(signal, seconds=LOOP_SECONDS):
    return joined(SimulatedWearer().items(seconds), signal, "values")


def every(seconds):
    start = time.monotonic()
    for count in itertools.count(1):
        time.sleep(max(start + count * seconds - time.monotonic(), 0))
        yield count


class Rig(ExitStack):
    env, stdin, plugged = {}, subprocess.DEVNULL, True

    def plug(self):
        self.plugged = True

    def unplug(self):
        self.plugged = False

    def repeat(self, seconds, send):
        """Call `send(count)` on time, while plugged in."""
        done = threading.Event()

        def work():
            for count in every(seconds):
                if done.is_set():
                    return
                if self.plugged:
                    send(count)

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(done.set)


class MicrophoneRig(Rig):
    spec, signal = "mic", "audio"

    def __init__(self, folder, sound=None):
        super().__init__()
        self._server, self._sound = VirtualMicrophone(folder), sound or Path(folder, "voice.wav")
        if not sound:
            soundfile.write(self._sound, np.tile(simulated("audio", 20), 10), AUDIO_RATE)
        self.env = self._server.env
        self.callback(self.unplug)
        self.plug()

    def plug(self):
        self._server.plug()
        self._server.play(self._sound)

    def unplug(self):
        self._server.unplug()


class StrapRig(Rig):
    spec, signal = "ble", "ecg"

    def __init__(self, folder):
        super().__init__()
        self.device, noise = Device(), np.random.default_rng(0)
        bluez = self.enter_context(BlueZ(folder, self.device))
        self.env, self._bluez = bluez.env, bluez
        frames, period = (1000 * simulated("ecg")).reshape(-1, ECG_FRAME), ECG_FRAME / ECG_RATE

        def send_ecg(count):
            frame = ecg_frame(count * period, frames[count % len(frames)])
            bluez.frame(self.device, frame)

        def send_movement(count):
            still = noise.normal([0, 0, 1000], 8, (ACC_FRAME, 3))
            bluez.frame(self.device, acc_frame(count * ACC_FRAME / 25, still))

        self.repeat(period, send_ecg)
        self.repeat(ACC_FRAME / 25, send_movement)
        self.repeat(
            1, lambda n: bluez.measure(self.device, heart_rate_packet(60 + n % 3, [0.99 + n % 3 / 100]))
        )

    def plug(self):
        self.device.in_range = True

    def unplug(self):
        self._bluez.power_off(self.device)


def send_skin():
    import pylsl

    outlet = pylsl.StreamOutlet(pylsl.StreamInfo("skin", "EDA", 1, EDA_RATE, "float32", "bench"))
    for value, _ in zip(itertools.cycle(simulated("eda")), every(1 / EDA_RATE)):
        outlet.push_sample([value])


class LslRig(Rig):
    """Only for a network that has nothing but loopback."""

    spec, signal = "lsl:skin", "eda"

    def __init__(self, _):
        super().__init__()
        self.callback(self.unplug)
        self.plug()

    def plug(self):
        self._sender = subprocess.Popen(call_command(send_skin), stderr=subprocess.DEVNULL)

    def unplug(self):
        self._sender.kill()
        self._sender.wait()


class SerialRig(Rig):
    signal = "eda"

    def __init__(self, folder):
        super().__init__()
        line, values = self.enter_context(SerialLine(Path(folder, "tty"))), simulated("eda")
        self.spec = f"serial:{line.path},signal=eda,convert=microsiemens"
        self.plug, self.unplug = line.plug, line.unplug
        self.repeat(1 / EDA_RATE, lambda count: line.print(f"{values[count % len(values)]:.4f}\r\n"))


class PipeRig(Rig):
    """A timed sender whose clock starts at 30 s. Unplugged, it is silent with the pipe open."""

    spec, signal = "-", "eda"

    def __init__(self, _):
        super().__init__()
        (self.stdin, into), values = os.pipe(), simulated("eda")
        self.callback(os.close, self.stdin)
        self.callback(os.close, into)

        def send(count):
            line = {"time": 30 + count / EDA_RATE, "eda": values[count % len(values)]}
            os.write(into, json.dumps(line).encode() + b"\n")

        self.repeat(1 / EDA_RATE, send)


RIGS = {"mic": MicrophoneRig, "ble": StrapRig, "lsl": LslRig, "serial": SerialRig, "stdin": PipeRig}
