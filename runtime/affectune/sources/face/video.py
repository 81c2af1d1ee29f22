"""The face's measures from a video, through PyAV: from a file here, and for the camera from a live one."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from affectune.core.errors import AffectuneError, log, require
from affectune.sources.face.landmarker import Landmarker
from affectune.sources.face.tracker import Tracker
from affectune.sources.files.paths import File, open_media, open_source, reading
from affectune.sources.limits import MAX_PIXELS

# FFmpeg also follows playlists, which name other files and addresses. These formats hold their own pictures.
FORMATS = "mov,matroska,avi,asf,flv,mpegts,nut,yuv4mpegpipe,h264,hevc,mjpeg,mpjpeg,jpeg_pipe"
# A larger picture is shrunk to this many pixels a side. A face that can be found in it keeps enough.
LONGEST_SIDE = 1280
# From so many frames a second, those on which no other depends are not decoded.
AMPLE_RATE = 20
# A file is cut off if it holds this many seconds less than it states.
CUT_SECONDS = 1.5
REMEDY = "save it as MP4, or give another tracker's table as face.features=FILE"


def open_video(source: Any, options: dict[str, str] | None = None, **arguments: Any) -> Any:
    """Open a container with PyAV. Unless `options` allow more, nothing is read but `source` itself."""
    limits = {"format_whitelist": FORMATS, "protocol_whitelist": "none", "max_pixels": str(MAX_PIXELS)}
    return open_media(source, "face", options=limits | (options or {}), **arguments)


def looks(
    track: Any, packets: Iterable[Any], tracker: Tracker, clock: Callable[[Any], float], rotate: float = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the time and the measures of each frame that is looked at, as a block of one.

    `clock` gives the time of a packet or a frame. `rotate` turns the pictures clockwise, in degrees.
    """
    av, decoder = require("av", "face"), track.codec_context
    decoder.thread_count, converter = 1, av.video.reformatter.VideoReformatter()
    if (track.average_rate or 0) >= AMPLE_RATE:
        decoder.skip_frame = "NONREF"
    for packet in packets:
        frames = []
        if not decoder.codec.intra_only or tracker.is_due(clock(packet)):
            with suppress(av.FFmpegError):  # A damaged packet is passed over.
                frames = packet.decode()
        for frame in frames:
            if tracker.is_due(time := clock(frame)):
                size = np.array([frame.width * float(track.sample_aspect_ratio or 1), frame.height])
                width, height = np.ceil(size * min(LONGEST_SIDE / size.max(), 1)).astype(int).tolist()
                pixels = converter.reformat(frame, width, height, "rgb24").to_ndarray()
                upright = np.rot90(pixels, round((frame.rotation - rotate) / 90))
                yield np.array([time]), tracker.look(upright, time)[None]


def read_video(path: File, landmarker: Landmarker) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield a file's looks, timed by the frames' own stamps on the same clock as its sound."""
    with open_source(path) as source:
        with reading(path, "video", REMEDY):
            container = open_video(source)
        with container:
            if not (track := container.streams.best("video")) or not track.codec_context:
                raise AffectuneError(f"{path} holds no video; {REMEDY}")
            unit = float(track.time_base or 0)
            origin, times = (container.start_time or 0) / 1e6, np.zeros(1)

            def clock(frame: Any) -> float:
                stamp = frame.dts if frame.pts is None else frame.pts
                return np.nan if stamp is None else stamp * unit - origin

            with suppress(require("av", "face").FFmpegError):
                for times, measures in looks(track, container.demux(track), Tracker(landmarker), clock):
                    yield times, measures
            if not times[0]:
                raise AffectuneError(f"{path} holds no frames with times; {REMEDY}")
            stated = track.duration * track.time_base if track.duration else (container.duration or 0) / 1e6
            if stated - times[0] > CUT_SECONDS:
                log.warning("%s says that it lasts %.1f s, but is cut off at %.1f s", path, stated, times[0])
