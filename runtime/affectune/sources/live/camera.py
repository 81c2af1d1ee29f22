"""A camera, a network stream or a pipe, through PyAV. Its pictures never leave the thread that reads them."""

import io
import math
import os
import re
import select
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from affectune.core.errors import AffectuneError, require
from affectune.core.face import COLUMNS
from affectune.core.kinds import FACE
from affectune.sources.face.landmarker import Landmarker
from affectune.sources.face.tracker import FORMATS, Tracker, looks, open_video
from affectune.sources.live.port import SILENCE_SECONDS, Port
from affectune.sources.source import Spec

# Linux lists USB cameras here, under names that outlast an unplugging, and without a Pi's many codecs.
BY_ID = Path("/dev/v4l/by-id")
# Each system's driver, what it calls a camera, and the frames a second to ask for. Linux takes the nearest.
DRIVERS = {"darwin": ("avfoundation", "{}:none", 30), "win32": ("dshow", "video={}", 30)}
LINUX_DRIVER = ("v4l2", "{}", 10)
NETWORK = {
    "format_whitelist": f"{FORMATS},rtsp,rtp,sdp",
    "protocol_whitelist": "tcp,udp,rtp,tls,http,https",
    "rtsp_flags": "prefer_tcp",
}
# FFmpeg would study a stream for five seconds before its first frame.
PROMPTLY = {"analyzeduration": "200000", "fpsprobesize": "0"}
WATCH_SECONDS, NO_FRAME_SECONDS = 0.5, 0.02


def find() -> list[tuple[str, str]]:
    return [(f"camera:{path}", str(path.resolve())) for path in sorted(BY_ID.glob("*-video-index0"))]


class Pipe(io.FileIO):
    """A pipe as PyAV reads it. It waits for a writer, and ends when the stream closes."""

    def __init__(self, path: str, port: Port) -> None:
        super().__init__(path, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))
        self._port = port

    def read(self, count: Any = -1) -> bytes:
        while not select.select([self], [], [], WATCH_SECONDS)[0]:
            if self._port.stop.is_set():
                return b""
            self._port.notice_silence()
        return super().read(count)


class Camera:
    """The sensor `camera[:DEVICE]`."""

    signals: tuple[str, ...] = (FACE,)

    def __init__(self, spec: Spec) -> None:
        # An address may hold a password or a token, which belongs in no message and no recording.
        self.name = re.sub(r"://(?:.*@)?([^/?]*).*", r"://\1", str(spec))
        self._device, self._size = spec.name, spec.options.get("size", "640x480")
        if (rotate := spec.options.get("rotate", "0")) not in ("0", "90", "180", "270"):
            raise AffectuneError(f"{self.name}: rotate={rotate} is not understood; give 90, 180 or 270")
        if not re.fullmatch(r"\d+x\d+", self._size):
            raise AffectuneError(f"{self.name}: size={self._size} is not understood; give one like 640x480")
        if os.path.isfile(spec.name):  # noqa: PTH113 (it bears names that are too long)
            raise AffectuneError(f"{spec.name} is a file, not a camera; give face={spec.name}")
        self._rotate, self._av, self._landmarker = int(rotate), require("av", "face"), Landmarker()

    def capture(self, port: Port) -> None:
        try:
            with self._open(port) as container:
                if not (track := container.streams.best("video")):
                    raise OSError("it sends no video")
                codec = track.codec_context
                port.connected(f"a face, in pictures of {codec.width} x {codec.height}")
                packets, tracker = self._packets(track, port), Tracker(self._landmarker)
                for times, measures in looks(track, packets, tracker, lambda _: port.now(), self._rotate):
                    port.heard()
                    port.deliver(FACE, times, measures, COLUMNS, math.inf)
        except self._av.FFmpegError as error:  # Its own words would repeat the address.
            if not port.stop.is_set():
                raise OSError(error.strerror) from None
        if not port.stop.is_set():
            raise OSError("its pictures have ended")

    def _packets(self, track: Any, port: Port) -> Iterator[Any]:
        while not port.stop.is_set():
            try:
                yield from takewhile(lambda _: port.is_open(math.inf), track.container.demux(track))
                return
            except BlockingIOError:  # On a Mac, between frames.
                port.stop.wait(NO_FRAME_SECONDS)

    def _open(self, port: Port) -> Any:
        if "://" in self._device:
            return open_video(self._device, NETWORK | PROMPTLY, timeout=SILENCE_SECONDS)
        if Path(self._device).is_fifo():
            return open_video(Pipe(self._device, port), PROMPTLY)
        driver, form, rate = DRIVERS.get(sys.platform, LINUX_DRIVER)
        if driver == "v4l2" and (self._device or "0").isdecimal():
            first = [] if self._device else [argument.partition(":")[2] for argument, _ in find()]
            device = first[0] if first else f"/dev/video{self._device or 0}"
        else:
            device = self._device or "0"
        options = {
            "format_whitelist": driver,
            "video_size": self._size,
            "framerate": str(rate),
        }
        try:
            container = open_video(form.format(device), options, format=driver)
        except self._av.FFmpegError as error:
            if port.was_connected:
                raise
            remedy = "see `affectune devices camera`, close other programs, and on Linux join the video group"
            raise AffectuneError(f"cannot open the camera {device} ({error.strerror}); {remedy}") from None
        self._device = device  # After an unplugging, no other camera is taken for it.
        return container
