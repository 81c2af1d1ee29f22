"""Arrays to and from `.npz` files, never through pickle."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import IO

import numpy as np

from affectune.core.errors import AffectuneError

MAX_UNPACKED_BYTES = 1_000_000_000


def npz_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    content = io.BytesIO()
    np.savez(content, **arrays)  # type: ignore[arg-type]
    return content.getvalue()


def read_npz(source: Path | IO[bytes]) -> dict[str, np.ndarray]:
    with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                if arrays.zip and sum(part.file_size for part in arrays.zip.infolist()) > MAX_UNPACKED_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES:,} bytes")
                return dict(arrays)
        except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise AffectuneError(f"{file.name} is damaged ({error})") from error
