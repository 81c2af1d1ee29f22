import os
import subprocess
import sys

from helpers.rigs import VirtualMicrophone, offline


def test_each_kind_is_listed_or_explained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pa")
    with VirtualMicrophone(folder) as server:
        env = {**os.environ, **server.env, "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={folder}/no-bus"}
        command = offline(sys.executable, "-m", "affectune", "devices")
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=True)
    assert "Microphones:\n  mic  " in done.stdout
    assert "LSL streams: none found" in done.stdout and "Serial ports:" in done.stdout
    assert "Bluetooth is not available" in done.stderr and "Traceback" not in done.stderr
