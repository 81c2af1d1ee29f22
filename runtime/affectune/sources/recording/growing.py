"""Files that only grow and are whole after every write: lines of text, and WAV."""

import os
import struct
from pathlib import Path

import numpy as np

from affectune.core.files import write_all

HEADER_BYTES = 80
PCM_FULL_SCALE = 32768


class GrowingFile:
    """Private and unbuffered. A write that fails, as on a full disk, leaves no part of itself."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self.file = open(path, "xb+", 0, opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115

    def append(self, data: bytes, skip: int = 0) -> None:
        try:
            self.file.seek(self.size + skip)
            rest = memoryview(data)
            while rest:
                rest = rest[self.file.write(rest) :]
            self.size += skip + len(data)
        except BaseException:  # Ctrl-C too, since the closing line is still to be written.
            self.file.truncate(self.size)
            raise


class GrowingWav(GrowingFile):
    """Mono and lossless: 16-bit until a sample needs more, then float. Past 4 GB it becomes RF64.

    libsndfile writes its lengths only on closing, which a power cut never does.
    """

    def __init__(self, path: Path, rate: int, width: int = 2) -> None:
        super().__init__(path)
        self.rate = rate
        self.width = width
        self.append(self._header())

    @property
    def frames(self) -> int:
        return max(self.size - HEADER_BYTES, 0) // self.width

    def write(self, values: np.ndarray, silence: int = 0) -> None:
        """Add `silence` frames of nothing, then the values."""
        if self.width == 2:
            scaled = values * PCM_FULL_SCALE
            with np.errstate(invalid="ignore"):
                whole = scaled.astype("<i2")
            if (whole == scaled).all():
                values = whole
            else:
                self._widen()
        self.append(values.astype("<i2" if self.width == 2 else "<f4").tobytes(), silence * self.width)
        self.file.seek(0)
        self.file.write(self._header())

    def erase(self, first: int, stop: int) -> None:
        """Overwrite these frames with silence."""
        self.file.seek(HEADER_BYTES + first * self.width)
        for frame in range(first, stop, self.rate):
            write_all(self.file.fileno(), bytes(min(self.rate, stop - frame) * self.width))

    def _widen(self) -> None:
        wide = GrowingWav(self.path.with_name(".wider.tmp"), self.rate, width=4)
        self.file.seek(HEADER_BYTES)
        while block := self.file.read(1 << 20):
            wide.write(np.frombuffer(block, "<i2") / np.float32(PCM_FULL_SCALE))
        self.file.close()
        wide.path.replace(self.path)
        self.file, self.size, self.width = wide.file, wide.size, wide.width

    def _header(self) -> bytes:
        data = self.frames * self.width
        riff = data + HEADER_BYTES - 8
        large = riff >= 0xFFFFFFFF
        return b"".join(
            [
                struct.pack("<4sI4s", b"RF64" if large else b"RIFF", min(riff, 0xFFFFFFFF), b"WAVE"),
                struct.pack("<4sIQQQI", b"ds64" if large else b"JUNK", 28, riff, data, self.frames, 0),
                struct.pack("<4sIHH", b"fmt ", 16, 1 if self.width == 2 else 3, 1),
                struct.pack("<IIHH", self.rate, self.rate * self.width, self.width, 8 * self.width),
                struct.pack("<4sI", b"data", 0xFFFFFFFF if large else data),
            ]
        )
