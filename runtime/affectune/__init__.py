"""Live valence and arousal from a microphone, a camera or a wearable, tuned to each person."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from affectune.core.errors import AffectuneError
    from affectune.core.items import Estimate
    from affectune.core.labels import Labels
    from affectune.running.frame import read
    from affectune.sources.open import open_sources
    from affectune.stream.stream import Stream

__version__ = "0.3.0"
__all__ = ["AffectuneError", "Estimate", "Labels", "Stream", "open_sources", "read"]
_MODULES = {
    "AffectuneError": "core.errors",
    "Estimate": "core.items",
    "Labels": "core.labels",
    "Stream": "stream.stream",
    "open_sources": "sources.open",
    "read": "running.frame",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line can limit threads before NumPy starts them.
    if name not in _MODULES:
        raise AttributeError(f"module 'affectune' has no attribute {name!r}")
    return getattr(importlib.import_module(f"affectune.{_MODULES[name]}"), name)
