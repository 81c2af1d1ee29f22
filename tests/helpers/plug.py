"""Serve simulated sensors or a broker to other programs, until standard input closes.

In tests/, run `python -m helpers.plug mic ble broker`. It prints one line of JSON: the environment variables
with which a process finds them.
"""

import argparse
import json
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from helpers.brokers import Mosquitto
from helpers.faces import CameraRig, alive, face, scene
from helpers.sensors import MicrophoneRig, StrapRig


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rigs", nargs="+", choices=["mic", "ble", "camera", "broker"])
    parser.add_argument("--sound", type=Path, help="what the microphone hears (default: a simulated voice)")
    parser.add_argument("--data", type=Path, help="the real recordings, from which the camera takes a face")
    args, variables = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if "mic" in args.rigs:
            variables |= stack.enter_context(MicrophoneRig(folder, args.sound)).env
        if "ble" in args.rigs:
            variables |= stack.enter_context(StrapRig(folder)).env
        if "camera" in args.rigs:
            frames = alive(scene(face(args.data, side=240), size=(640, 480)), 13)
            variables |= stack.enter_context(CameraRig(folder, frames, rate=10)).env
        if "broker" in args.rigs:
            broker = Mosquitto(Path(folder))
            stack.callback(broker.stop)
            broker.start()
            variables["MQTT_BROKER"] = f"127.0.0.1:{broker.port}"
        print(json.dumps(variables), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
