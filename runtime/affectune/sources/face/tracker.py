"""Following one face through the pictures of a camera or a video."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from affectune.core.errors import AffectuneError, log, require
from affectune.core.face import COLUMNS, CONDITIONS, TWINS
from affectune.core.items import ROW_SECONDS
from affectune.sources.face.landmarker import LEFT_EYE, RIGHT_EYE, Landmarker, Mesh, Region, highlights
from affectune.sources.files.paths import File, open_media, open_source, reading
from affectune.sources.limits import MAX_PIXELS

if TYPE_CHECKING:
    from PIL.Image import Image

# Seconds between counts of the faces.
COUNT_SECONDS = 1.0
# A face that the detector misses for this long is let go. The mesh alone would cling to a lamp for hours, and
# to a face so distant that another beside it is not counted.
UNSEEN_SECONDS = 4.5
# The mesh is placed again, up to so many times, while its region moves by more than this share of its side.
PLACINGS, SETTLED = 3, 0.1
# So many of the detector's finds are put to the mesh, which tells whether each is a face.
MOST_CANDIDATES = 3
FOREHEAD, UNDER_NOSE, RIGHT_CHEEK, LEFT_CHEEK = 10, 2, 234, 454
PAIRS = np.array(list(TWINS.items())).T
# Far below the mesh's own noise. Short numbers keep a recording small.
DECIMALS = 4
LIGHT, UNCHANGED = map(CONDITIONS.index, ("light", "unchanged"))
# FFmpeg also follows playlists, which name other files and addresses. These formats hold their own pictures.
FORMATS = "mov,matroska,avi,asf,flv,mpegts,nut,yuv4mpegpipe,h264,hevc,mjpeg,mpjpeg,jpeg_pipe"
# A larger picture is shrunk to this many pixels a side. A face that can be found in it keeps enough.
LONGEST_SIDE = 1280
# From so many frames a second, those on which no other depends are not decoded.
AMPLE_RATE = 20
# A file is cut off if it holds this many seconds less than it states.
CUT_SECONDS = 1.5
REMEDY = "save it as MP4, or give another tracker's table as face.features=FILE"


def as_pictures(pixels: np.ndarray) -> np.ndarray:
    """Give one picture or several as RGB, of shape (pictures, height, width, 3). One alone may be grey."""
    colours = pixels[..., None] if pixels.ndim == 2 else pixels
    pictures = colours[None] if colours.ndim == 3 else colours
    if pictures.ndim != 4 or pictures.shape[3] not in (1, 3, 4) or not pictures.size:
        raise AffectuneError(f"face has shape {pixels.shape}; give RGB pictures of shape (height, width, 3)")
    return np.broadcast_to(pictures[..., :3], (*pictures.shape[:3], 3))


def pose_and_shape(points: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Give a mesh's width, turn and shape, as `core.face` describes them."""
    eyes = points[LEFT_EYE] - points[RIGHT_EYE]
    across, down = eyes + points[LEFT_CHEEK] - points[RIGHT_CHEEK], points[UNDER_NOSE] - points[FOREHEAD]
    across /= math.hypot(*across)
    down -= across * (across @ down)
    down /= math.hypot(*down)
    # The way that the face points is the cross product, which NumPy's own takes ten times as long over.
    back, width = across[[1, 2, 0]] * down[[2, 0, 1]] - across[[2, 0, 1]] * down[[1, 2, 0]], math.hypot(*eyes)
    twins = points[PAIRS] - (points[RIGHT_EYE] + eyes / 2)
    right, left = twins @ np.column_stack([across, down, back]) / width
    return width, math.degrees(math.acos(min(back[2], 1))), (right * (-1, 1, 1) + left).ravel() / 2


class Tracker:
    """Turns pictures into measures. It keeps where the face was, and no picture."""

    def __init__(self, landmarker: Landmarker) -> None:
        self._landmarker = landmarker
        self._region: Region | None = None
        self._measures, self._several = np.full(len(COLUMNS), np.nan), False
        self._next_look = self._next_count = self._changed_at = self._seen_at = -math.inf
        self._digest = -1

    def is_due(self, time: float) -> bool:
        """Tell whether the picture at this time is to be looked at."""
        return time >= self._next_look - 1e-6

    def look(self, pixels: np.ndarray, time: float) -> np.ndarray:
        """Give the measures, as in COLUMNS, of an upright RGB picture of shape (height, width, 3)."""
        if (digest := zlib.crc32(pixels[::9].tobytes())) != self._digest:
            self._measures, self._digest, self._changed_at = self._measure(pixels, time), digest, time
        self._measures[UNCHANGED] = time - self._changed_at
        # Looks fall on the rows' times, so that no row waits for one. A face gets a third in each second:
        # uneven steps cannot keep pace with syllables.
        step = ROW_SECONDS / 2 if self._region and (time + 1e-6) % 1 < ROW_SECONDS else ROW_SECONDS
        self._next_look = (math.floor(time / step + 1e-4) + 1) * step
        return self._measures.round(DECIMALS)

    def _measure(self, pixels: np.ndarray, time: float) -> np.ndarray:
        picture = self._landmarker.pillow.fromarray(pixels)
        mesh = self._region and self._settled(picture, self._region)
        if not mesh or time >= self._next_count:
            mesh, self._next_count = self._count(picture, mesh, time), math.floor(time) + COUNT_SECONDS
        self._region = mesh and mesh.region
        # Of several faces, none is measured: any of them may be a stranger's.
        if not mesh or self._several:
            measures = np.full(len(COLUMNS), np.nan)
            measures[0], measures[LIGHT] = 2 * self._several, highlights(pixels)
            return measures
        width, turn, shape = pose_and_shape(mesh.points)
        return np.concatenate([[1, width, turn, mesh.light, 0], self._landmarker.blendshapes(mesh), shape])

    def _count(self, picture: "Image", followed: Mesh | None, time: float) -> Mesh | None:
        """Note whether there are several faces, and give the one to follow."""
        regions = self._landmarker.detect(picture)[:MOST_CANDIDATES]
        if not followed or any(map(followed.region.holds, regions)):
            self._seen_at = time
        faces = [followed] if followed and time - self._seen_at < UNSEEN_SECONDS else []
        for region in regions:
            if len(faces) < 2 and not any(face.region.holds(region) for face in faces):
                found = self._settled(picture, region)
                faces += [found] if found and not (faces and faces[0].region.holds(found.region)) else []
        self._several = len(faces) > 1
        return faces[0] if faces else None

    def _settled(self, picture: "Image", region: Region) -> Mesh | None:
        """Place the mesh, and again while it shows that the face lay off the middle of its region."""
        for _ in range(PLACINGS):
            if not (mesh := self._landmarker.mesh(picture, region)):
                return None
            moved = abs(mesh.region.centre - region.centre) + abs(mesh.region.side - region.side)
            if moved < SETTLED * abs(region.side):
                break
            region = mesh.region
        return mesh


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
