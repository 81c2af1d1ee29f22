"""Pictures and videos of faces from FER's training sheets, and a camera that writes them to a pipe."""

import io
import os
import struct
import threading
import time
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
from PIL import Image

SIZE, GREY = (480, 270), (128, 128, 128)
# Faces that look into the camera.
NUMBERS = {"happy": 7, "neutral": 1, "angry": 0}
RATE = 4
# What a made-up person says of each face.
RATINGS = {"neutral": (0, 0), "happy": (0.7, -0.6), "angry": (-0.7, 0.6)}


def face(data, category="neutral", side=180, number=None):
    number = NUMBERS[category] if number is None else number
    left, top = number % 50 * 48, number // 50 * 48
    with Image.open(data / "faces/fer/train" / f"{category}.webp") as sheet:
        return sheet.crop((left, top, left + 48, top + 48)).resize((side, side), Image.BICUBIC)


def scene(*faces, size=SIZE):
    """Faces side by side on a grey ground, as an array."""
    ground = Image.new("RGB", size, GREY)
    for number, each in enumerate(faces):
        middle = size[0] * (2 * number + 1) // (2 * len(faces))
        ground.paste(each, (middle - each.width // 2, (size[1] - each.height) // 2))
    return np.asarray(ground)


def alive(picture, count):
    """The frames of someone who sways a little."""
    return [np.roll(picture, round(6 * np.sin(number / 2)), axis=1) for number in range(count)]


def write_video(path, frames, rate=10, times=None, codec="libx264", sound=False):
    """`times` are the frames' own, for a variable rate."""
    with av.open(str(path), "w") as container:
        track = container.add_stream(codec, rate)
        coder = track.codec_context
        coder.height, coder.width = frames[0].shape[:2]
        coder.pix_fmt, coder.bit_rate = "yuvj420p" if codec == "mjpeg" else "yuv420p", 2_000_000
        coder.options = {"preset": "ultrafast"} if codec == "libx264" else {}
        unit = coder.time_base = Fraction(1, 1000 if times is not None else rate)
        if sound:
            audio = container.add_stream("aac", 16000, layout="mono")
            silence = np.zeros((1, 16000 * len(frames) // rate), np.float32)
            block = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
            block.sample_rate, block.pts = 16000, 0
            container.mux([*audio.encode(block), *audio.encode()])
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = number if times is None else round(1000 * times[number]), unit
            container.mux(track.encode(frame))
        container.mux(track.encode())
    return path


def poses(data, categories, seconds=3):
    return [frame for each in categories for frame in alive(scene(face(data, each)), RATE * seconds)]


def sitting(data, folder, rounds=3):
    folder.mkdir(parents=True)
    write_video(folder / "face.mp4", poses(data, [*RATINGS] * rounds), RATE)
    spans = (f"{3 * n + 1},{3 * n + 3},{v},{a}\n" for n, (v, a) in enumerate([*RATINGS.values()] * rounds))
    (folder / "labels.csv").write_text("start,end,valence,arousal\n" + "".join(spans))
    return folder


def mark_as_upright_phone(path):
    """Write into an MP4's track header that its pictures are to be turned a quarter clockwise."""
    content, one = path.read_bytes(), 1 << 16
    plain, turned = (struct.pack(">5i", a, b, 0, -b, a) for a, b in ((one, 0), (0, one)))
    at = content.index(plain, content.index(b"tkhd"))
    path.write_bytes(content[:at] + turned + content[at + len(turned) :])
    return path


def jpeg(pixels):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=85)
    return content.getvalue()


class CameraRig:
    """Writes JPEG frames to a named pipe, over and over and in real time, as `rpicam-vid` does."""

    def __init__(self, folder, frames, rate=20):
        self.path, self._frames, self._rate = f"{folder}/camera", list(map(jpeg, frames)), rate
        self.env = {"CAMERA": self.path}
        os.mkfifo(self.path)

    def __enter__(self):
        self._unplugged = threading.Event()
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._unplugged.set()
        self._thread.join(5)

    def _send(self):
        while not self._unplugged.wait(0.05):
            with suppress(OSError), io.FileIO(os.open(self.path, os.O_WRONLY | os.O_NONBLOCK), "w") as pipe:
                os.set_blocking(pipe.fileno(), True)
                start, number = time.monotonic(), 0
                while not self._unplugged.wait(start + number / self._rate - time.monotonic()):
                    pipe.write(self._frames[number % len(self._frames)])
                    number += 1
