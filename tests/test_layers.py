"""Imports run one way, as docs/architecture.md draws them."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "runtime" / "affectune"
PARTS = {"sources", "features", "model", "personal", "sinks"}
ORDER = [
    *("errors", "signals", "files", "arrays", "labels", "pacing", "profiles"),
    *sorted(PARTS),
    *("people", "pipeline", "tuning"),
    *("samples", "muting", "corrections", "calibration", "inbox", "player", "stream"),
    *("archive", "survey", "survey_plot", "board", "guide", "web"),
    *("affectune_export", "cli", "__main__", "__init__"),
]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                top, inner, *_ = f"{module}{alias.name}.".split(".")
                if top in ("affectune", "affectune_export", "torch"):
                    yield inner if top == "affectune" else top


def test_each_module_imports_only_what_lies_below_it():
    found = {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), name)
        for path in PACKAGE.rglob("*.py")
        for name in imported(path)
    }
    assert ("cli", "affectune_export") in found and "torch" not in {name for _, name in found}
    assert not {(user, used) for user, used in found if ORDER.index(used) > ORDER.index(user)}
    assert not {(user, used) for user, used in found if user != used and {user, used} <= PARTS}
