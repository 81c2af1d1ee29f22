"""The workstation side: reports, training, export, evaluation and the hypergraph learner."""

import importlib
from typing import TYPE_CHECKING, Any

from affectune.core.errors import require

if TYPE_CHECKING:
    from affectune_export.data.loading import features
    from affectune_export.evaluation.evaluate import evaluate
    from affectune_export.reports.study import report
    from affectune_export.training.train import train

__all__ = ["evaluate", "features", "report", "train"]
_MODULES = {
    "evaluate": "evaluation.evaluate",
    "features": "data.loading",
    "report": "reports.study",
    "train": "training.train",
}
# What each needs of the `train` extra.
_NEEDS = {"evaluate": ("scipy",), "train": ("torch", "onnx", "ai_edge_litert", "scipy")}


def __getattr__(name: str) -> Any:
    # Imported on first use, since a report needs neither SciPy nor torch.
    if name not in _MODULES:
        raise AttributeError(f"module 'affectune_export' has no attribute {name!r}")
    for module in _NEEDS.get(name, ()):
        require(module, "train")
    return getattr(importlib.import_module(f"affectune_export.{_MODULES[name]}"), name)
