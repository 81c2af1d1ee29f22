"""What a camera costs, beside MediaPipe itself.

MEDIAPIPE_PYTHON names a Python with `mediapipe==0.10.21` and `av`. It is run without a network.
"""

import functools
import json
import os
import subprocess
import sys
from collections.abc import Iterator

import av
import numpy as np
from PIL import Image

import affectune
from affectune.core.face import BLENDSHAPES, COLUMNS
from affectune.sources.face.download import landmarker_path
from tools.bench.costs import AFFECTUNE, calibrate_speaker, cpu_seconds, plugged_in
from tools.bench.face import video
from tools.bench.inputs import recording
from tools.bench.live import live_figures
from tools.bench.readings import load
from tools.bench.suites import Bench, Row, suite

RATE, SECONDS = 30, 30
RIVAL = """
import json, sys, time, av, mediapipe as mp
vision = mp.tasks.vision
options = vision.FaceLandmarkerOptions(mp.tasks.BaseOptions(sys.argv[1]), vision.RunningMode.VIDEO)
options.output_face_blendshapes = True
landmarker, container = vision.FaceLandmarker.create_from_options(options), av.open("video.mp4")
container.streams.video[0].thread_count, converter = 1, av.video.reformatter.VideoReformatter()
start, looking, found = time.process_time(), 0, []
for frame in container.decode(video=0):
    pixels, before = converter.reformat(frame, format="rgb24").to_ndarray(), time.process_time()
    faces = landmarker.detect_for_video(mp.Image(mp.ImageFormat.SRGB, pixels), round(1000 * frame.time))
    looking += time.process_time() - before
    found.append([each.score for each in faces.face_blendshapes[0]])
print(json.dumps([time.process_time() - start, looking, found]))
"""


def mediapipe() -> list:
    """Give MediaPipe's CPU seconds on the last video, with and without decoding, and its blendshapes."""
    command = ["unshare", "-rn", os.environ["MEDIAPIPE_PYTHON"], "-I", "-c", RIVAL, landmarker_path()]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def pushed(frames: list[np.ndarray]) -> None:
    with affectune.Stream() as stream:
        for frame in frames:
            stream.push("face", frame, rate=RATE)
            stream.poll()


@suite
def against_mediapipe(bench: Bench) -> Iterator[Row]:
    """CPU on 30 s of a talking face at 640 x 360, and how far the blendshapes lie from MediaPipe's."""
    with av.open(bench.data / "faces/speaking.mp4") as container:
        clip = [frame.to_image() for frame in container.decode(video=0)]
    pictures = ((clip + clip[::-1]) * SECONDS)[: RATE * SECONDS]
    source = video(pictures, RATE, "medium")
    (whole, looking, theirs), (ours, times) = min(mediapipe() for _ in range(3)), load(source)[0]["face"]
    first = COLUMNS.index(BLENDSHAPES[0])
    apart = (
        ours[:, first : first + len(BLENDSHAPES)]
        - np.array(theirs, float)[(times * RATE).round().astype(int)]
    )
    yield "blendshapes", {"mean difference": np.abs(apart).mean()}
    yield "MediaPipe", {"ms a second": 1000 * whole / SECONDS, "ms a look": 1000 * looking / len(pictures)}
    yield "`read`", {"ms a second": 1000 * cpu_seconds(lambda: affectune.read(source)) / SECONDS}
    frames = [np.asarray(picture) for picture in clip + clip[::-1]]
    clouds = Image.fromarray(np.random.default_rng(0).integers(0, 256, (36, 64, 3), "u1")).resize((640, 360))
    empty = [np.roll(clouds, shift, axis=1) for shift in range(len(frames))]
    for name, scene in {"`push`, a face": frames, "`push`, an empty scene": empty}.items():
        spent = 1000 * cpu_seconds(functools.partial(pushed, (scene * SECONDS)[: len(pictures)]))
        yield (
            name,
            {"ms a second": spent / SECONDS, "ms a look": spent / len(times) if scene is frames else np.nan},
        )


@suite
def process(bench: Bench) -> Iterator[Row]:
    """`affectune run camera mic ble` under the `pi4` profile, with JPEG frames through a pipe."""
    run = [sys.executable, *AFFECTUNE, "run", "--person", calibrate_speaker(bench), "--out", "jsonl"]
    rigs = ["camera", "mic", "ble", "--sound", recording(bench) / "audio.wav", "--data", bench.data]
    with plugged_in(*rigs) as variables:
        sources = [f"camera:{variables['CAMERA']}", "mic", "ble", "--device", "pi4"]
        yield "`camera mic ble`", live_figures([*run, *sources], {**os.environ, **variables})
