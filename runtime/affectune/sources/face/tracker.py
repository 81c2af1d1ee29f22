"""Following one face through the pictures of a camera or a video, and measuring it a few times a second."""

import math
import zlib
from typing import TYPE_CHECKING

import numpy as np

from affectune.core.errors import AffectuneError
from affectune.core.face import COLUMNS, CONDITIONS, TWINS
from affectune.core.items import ROW_SECONDS
from affectune.sources.face.landmarker import LEFT_EYE, RIGHT_EYE, Landmarker, Mesh, Region, highlights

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
