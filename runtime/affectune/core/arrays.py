"""Arrays to and from `.npz` files, never through pickle."""

import io
import math
import zipfile
import zlib
from collections.abc import Collection, Mapping
from contextlib import ExitStack, nullcontext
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


def read_first_rows(
    file: IO[bytes], budget_bytes: int, whole: str, cut: Collection[str]
) -> dict[str, np.ndarray]:
    """Read the array `whole`, and as many rows of those in `cut` as fit the budget. No more reach memory."""
    with zipfile.ZipFile(file) as archive, ExitStack() as stack:
        parts = {Path(part).stem: stack.enter_context(archive.open(part)) for part in archive.namelist()}
        arrays = {whole: np.lib.format.read_array(parts.pop(whole))}
        headers = {key: _header(part) for key, part in parts.items() if key in cut}
        row_bytes = sum(math.prod(shape[1:]) * kind.itemsize for shape, _, kind in headers.values())
        for key, (shape, by_columns, kind) in headers.items():
            rows = min(shape[0], budget_bytes // row_bytes)
            stored = shape if by_columns else (rows, *shape[1:])
            content = parts[key].read(math.prod(stored) * kind.itemsize)
            arrays[key] = np.frombuffer(content, kind).reshape(stored, order="F" if by_columns else "C")[
                :rows
            ]
    return arrays


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """An array's shape, whether it is stored by columns, and its type."""
    np.lib.format.read_magic(file)
    return np.lib.format.read_array_header_1_0(file)
