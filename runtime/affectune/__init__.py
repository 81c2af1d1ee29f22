"""Live valence and arousal from a wearable and a microphone, tuned to one person."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from affectune.errors import AffectuneError
    from affectune.labels import Labels
    from affectune.signals import Estimate
    from affectune.sources.open import open_sources
    from affectune.stream import Stream

__all__ = ["AffectuneError", "Estimate", "Labels", "Stream", "open_sources"]
_MODULES = dict(zip(__all__, ("errors", "signals", "labels", "stream", "sources.open"), strict=True))


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line can limit threads before NumPy starts them.
    if name not in _MODULES:
        raise AttributeError(f"module 'affectune' has no attribute {name!r}")
    return getattr(importlib.import_module(f"affectune.{_MODULES[name]}"), name)
