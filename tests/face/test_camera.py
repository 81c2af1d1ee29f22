"""A live camera, as a pipe and as a stream on loopback."""

import os
import socket
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from affectune import AffectuneError, open_sources
from affectune.core.face import COLUMNS
from affectune.sources.live import camera, hub
from helpers.faces import CameraRig, alive, face, jpeg, scene
from helpers.rigs import Listener, wait_for

pytestmark = pytest.mark.usefixtures("landmarker")


def test_a_camera_that_returns_is_picked_up(data, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(hub, "RETRY_SECONDS", 0.05)
    rig = CameraRig(tmp_path, [frame[::-1, ::-1] for frame in alive(scene(face(data, "happy")), 13)])
    with rig:
        heard = Listener(open_sources([f"camera:{rig.path},rotate=180"])).__enter__()
        wait_for(lambda: len(heard.values("face")) > 2)
    try:
        wait_for(lambda: "its pictures have ended; waiting for it" in caplog.text)
        before = len(heard.values("face"))
        with rig:
            wait_for(lambda: len(heard.values("face")) > before + 4)
    finally:
        heard.__exit__()
    assert (heard.values("face")[:, COLUMNS.index("mouthSmileLeft")] > 0.5).all()
    # Each look has a quarter of a second to itself.
    assert (np.diff(heard.times("face") // 0.25) >= 1).all() and not heard.error
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("camera")]


def test_a_streams_password_is_neither_said_nor_stored(data, tmp_path, quick_cli, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    frames = list(map(jpeg, alive(scene(face(data)), 13)))

    def send(server):
        with suppress(OSError), server.accept()[0] as line:
            line.recv(4096)
            line.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=cut\r\n\r\n")
            for frame in frames * 20:
                head = b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(frame)
                line.sendall(head + frame + b"\r\n")
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=send, args=(server,), daemon=True).start()
        source = f"camera:http://ann:hunter2@127.0.0.1:{server.getsockname()[1]}/video?key=hunter3"
        done = quick_cli("record", tmp_path / "kept", source, "--seconds", 2)
    stored = "".join(path.read_text() for path in (tmp_path / "kept").iterdir())
    assert "reading a face" in done.stderr and "hunter" not in done.stderr + stored
    assert "password" in quick_cli("service", source, "--out", "web", fails=True).stderr


def test_a_pipe_without_a_writer_is_waited_for(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("affectune.sources.live.port.SILENCE_SECONDS", 0.2)
    os.mkfifo(tmp_path / "pipe")
    with open_sources([f"camera:{tmp_path}/pipe"]):
        wait_for(lambda: "nothing has come" in caplog.text)


@pytest.mark.parametrize(
    ("device", "message"),
    [
        ("{}/absent", "cannot open the camera .*No such file.*video group"),
        ("{}/talk.mp4", "give face="),
        ("{}/absent,rotate=45", "give 90, 180 or 270"),
        ("{}/absent,size=large", "give one like 640x480"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, device, message):
    (tmp_path / "talk.mp4").touch()
    with pytest.raises(AffectuneError, match=message):
        open_sources([f"camera:{device.format(tmp_path)}"])


def test_the_first_usb_camera_is_listed_and_taken(tmp_path, monkeypatch, quick_cli):
    monkeypatch.setattr(camera, "BY_ID", tmp_path)
    for name in ("usb-Cam-video-index0", "usb-Cam-video-index1"):
        (tmp_path / name).touch()
    assert quick_cli("devices", "camera").stdout.split()[1:-1] == [f"camera:{tmp_path}/usb-Cam-video-index0"]
    # A plain file gets as far as the driver's first question.
    assert "index0 (Inappropriate ioctl" in quick_cli("inspect", "camera", fails=True).stderr


def test_a_service_may_use_the_camera_and_has_its_budget(cli, tmp_path, landmarker):
    unit = cli("service", "camera", "--out", tmp_path / "rows.csv", "--device", "pi4").stdout
    assert f"AFFECTUNE_FACE_LANDMARKER={landmarker}" in unit and "CPUQuota=120%" in unit
    assert "video" in next(line for line in unit.splitlines() if line.startswith("SupplementaryGroups"))
