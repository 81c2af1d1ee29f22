"""MediaPipe's face landmarker, run directly: its detector, its mesh and its blendshapes.

A place in a picture is a complex number, x + iy in pixels, so that turning and scaling are one product.
"""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from affectune.core.errors import require
from affectune.core.runtimes import package_of, tflite_interpreter
from affectune.sources.face.download import landmarker_bytes

if TYPE_CHECKING:
    from PIL.Image import Image

DETECTOR_SIDE, MESH_SIDE = 128, 256
# The detector's two grids: cells along a side, and anchors in a cell.
GRIDS = ((16, 2), (8, 6))
ANCHORS = np.concatenate(
    [((np.arange(n) + 0.5 + 1j * (np.arange(n)[:, None] + 0.5)) / n).repeat(each) for n, each in GRIDS]
)
# The mesh wants a face's box grown by this much.
MARGIN = 1.5
MIDDLE = slice(MESH_SIDE // 4, -MESH_SIDE // 4)
# The log-odds of a face that the detector and the mesh must give. With MediaPipe's 0 and 0, as many of FER's
# faces are found, and twice as many round things pass for one.
LEAST_DETECTION, LEAST_PRESENCE = 0.4, -1.0
# The mesh's points at the outer corners of the eyes.
RIGHT_EYE, LEFT_EYE = 33, 263
# Those that the blendshape graph takes: kLandmarksSubsetIdxs in MediaPipe's face_blendshapes_graph.cc.
BLENDSHAPE_POINTS = np.fromfile(Path(__file__).with_name("blendshape_points.txt"), int, sep=" ")
# A picture whose highlights lie below this, of 255, is brightened to it.
WELL_LIT = 128


class Region(NamedTuple):
    """A square in a picture. `side` runs along the eyes, so it gives both the size and the tilt."""

    centre: complex
    side: complex

    def holds(self, other: "Region") -> bool:
        """Tell whether both are around the same face."""
        return abs(self.centre - other.centre) < max(abs(self.side), abs(other.side)) / MARGIN / 2


class Mesh(NamedTuple):
    # Shape (478, 3): x, y and depth, in the picture's pixels.
    points: np.ndarray
    # Where to look for it next.
    region: Region
    # The `highlights` of the face itself.
    light: float


def highlights(pixels: np.ndarray) -> float:
    """Give the level, of 255, that the brightest twentieth of a picture reaches."""
    levels = np.sort(pixels[::8, ::8].max(axis=2), axis=None)
    return float(levels[-1 - len(levels) // 20])


def _lit(pixels: np.ndarray, light: float) -> np.ndarray:
    """Scale pixels to lie from 0 to 1, and brighten them if their `light` is dim."""
    gain = max(WELL_LIT / max(light, 1), 1)
    scaled = pixels * np.float32(gain / 255)
    return np.minimum(scaled, 1) if gain > 1 else scaled


def _graph(content: bytes) -> Callable[[np.ndarray], list[np.ndarray]]:
    """Load a graph as a function from its one input to its outputs, each made flat."""
    graph = tflite_interpreter(content, threads=1, xnnpack=True)
    source, *results = (each["index"] for each in (*graph.get_input_details(), *graph.get_output_details()))

    def run(values: np.ndarray) -> list[np.ndarray]:
        graph.set_tensor(source, values[None])
        graph.invoke()
        return [graph.get_tensor(result).ravel() for result in results]

    return run


class Landmarker:
    """The three graphs. One thread at a time may use them."""

    def __init__(self) -> None:
        self.pillow = require("PIL.Image", "face")
        require(package_of("tflite"), "face")
        with zipfile.ZipFile(io.BytesIO(landmarker_bytes())) as graphs:
            self._detector, self._mesh, self._blendshapes = (
                _graph(graphs.read(f"face_{name}.tflite"))
                for name in ("detector", "landmarks_detector", "blendshapes")
            )

    def detect(self, picture: "Image") -> list[Region]:
        """Find what may be faces, the likeliest first."""
        longest = max(picture.size)
        size = [max(round(length * DETECTOR_SIDE / longest), 1) for length in picture.size]
        small = picture.resize(size, self.pillow.BILINEAR, reducing_gap=1)
        square = np.asarray(small.crop((0, 0, DETECTOR_SIDE, DETECTOR_SIDE)))
        offsets, log_odds = self._detector(2 * _lit(square, highlights(square)) - 1)
        # For each anchor: the box's centre and size, the right eye, the left eye, and four other places.
        offsets = offsets.view(np.complex64).reshape(len(ANCHORS), -1) / DETECTOR_SIDE
        found: list[Region] = []
        likely = np.flatnonzero(log_odds > LEAST_DETECTION)
        for anchor in likely[np.argsort(-log_odds[likely])]:
            centre, box, right_eye, left_eye = offsets[anchor, :4]
            side = MARGIN * box.real * np.exp(1j * np.angle(left_eye - right_eye))
            region = Region((ANCHORS[anchor] + centre) * longest, side * longest)
            if not any(map(region.holds, found)):
                found.append(region)
        return found

    def mesh(self, picture: "Image", region: Region) -> Mesh | None:
        """Place the mesh on the face in a region. None if there is no face."""
        step, corner = region.side / MESH_SIDE, region.centre - region.side * (1 + 1j) / 2
        affine = step.real, -step.imag, corner.real, step.imag, step.real, corner.imag
        # Interpolating takes a quarter of a look's time, and only an enlargement needs it.
        sampling = self.pillow.BILINEAR if abs(step) < 1 else self.pillow.NEAREST
        pixels = np.asarray(picture.transform((MESH_SIDE, MESH_SIDE), self.pillow.AFFINE, affine, sampling))
        light = highlights(pixels[MIDDLE, MIDDLE])
        points, presence, _ = self._mesh(_lit(pixels, light))
        if presence[0] < LEAST_PRESENCE:
            return None
        x, y, depth = points.astype(float).reshape(-1, 3).T
        places = corner + step * (x + 1j * y)
        points = np.column_stack([places.real, places.imag, depth * abs(step)])
        return Mesh(points, _around(places), light)

    def blendshapes(self, mesh: Mesh) -> np.ndarray:
        """Give the 52 blendshapes, from 0 to 1."""
        return self._blendshapes(mesh.points[BLENDSHAPE_POINTS, :2].astype(np.float32))[0]


def _around(places: np.ndarray) -> Region:
    """Give the region of a mesh: its box with the eyes level, and a margin."""
    tilt = np.exp(1j * np.angle(places[LEFT_EYE] - places[RIGHT_EYE]))
    level = places / tilt
    low, high = (complex(extreme(level.real), extreme(level.imag)) for extreme in (np.min, np.max))
    return Region((low + high) / 2 * tilt, MARGIN * max((high - low).real, (high - low).imag) * tilt)
