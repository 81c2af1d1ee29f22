"""Slow baselines on disk, so that a restart does not take a lasting state for the usual."""

import contextlib
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from affectune.core.files import write_atomic

FILE = ".baselines.json"
FORMAT_VERSION = 1


def load_baselines(file: Path) -> dict[str, Any]:
    """Give the data of a `baselines` event: the `memory`, and for each key its `age` in seconds."""
    memory, saved = _read(file)
    return {"memory": memory, "age": {key: round(time.time() - utc, 1) for key, utc in saved.items()}}


def save_baselines(file: Path, memory: Mapping[str, Any]) -> None:
    """Merge `memory` into the file. Baselines of signals that this run lacked stay, and keep their age."""
    # Someone who was deleted while the stream ran stays deleted.
    if memory and (file.name != FILE or file.parent.is_dir()):
        (stored, saved), now = _read(file), time.time()
        saved |= dict.fromkeys(memory, now)
        kept = {"format": FORMAT_VERSION, "utc": now, "memory": {**stored, **memory}, "saved": saved}
        with contextlib.suppress(OSError):
            write_atomic(file, json.dumps(kept).encode(), private=True)


def _read(file: Path) -> tuple[dict[str, Any], dict[str, float]]:
    """Give the memory, and the Unix seconds at which each key was saved. A damaged file gives none."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        if (kept := json.loads(file.read_bytes()))["format"] == FORMAT_VERSION:
            saved = kept.get("saved", {})
            return dict(kept["memory"]), {key: float(saved.get(key, kept["utc"])) for key in kept["memory"]}
    return {}, {}
