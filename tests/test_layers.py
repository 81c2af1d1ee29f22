"""Imports run one way, as docs/architecture.md draws them."""

import ast
import graphlib
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

PROJECT = Path(__file__).parents[1]
# Lowest first. Those in one set do not know each other.
LAYERS = [
    {"affectune.core"},
    {"affectune.sources", "affectune.features", "affectune.head"},
    {"affectune.model"},
    {"affectune.people"},
    {"affectune.stream"},
    {"affectune.ui"},
    {"affectune.sinks"},
    {"affectune.board"},
    {"affectune.running"},
    {"affectune_export.wording", "affectune_export.progress"},
    {"affectune_export.workers"},
    {"affectune_export.reports", "affectune_export.data"},
    {"affectune_export.writers"},
    {"affectune_export.training"},
    {"affectune_export.evaluation"},
    {"affectune_export.hypergraph", "affectune_export.api"},
    {"affectune.cli"},
    {"affectune.__main__"},
]
HEIGHT = {part: height for height, parts in enumerate(LAYERS) for part in parts}
FILES = {
    ".".join(path.relative_to(PROJECT / top).with_suffix("").parts).removesuffix(".__init__"): path
    for top in ("runtime", "export")
    for path in (PROJECT / top).rglob("*.py")
}


def imports_of(module):
    """Every import, be it relative, inside a function or for types only."""
    path = FILES[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield f"{origin}.{alias.name}" if f"{origin}.{alias.name}" in FILES else origin


IMPORTS = {module: set(imports_of(module)) for module in FILES}


def part_of(module):
    return ".".join(module.split(".")[:2])


def test_each_folder_imports_only_what_lies_below_it():
    # The two packages' own `__init__` only hand out the public names.
    inner = {module for module in FILES if "." in module}
    uses = {(part_of(user), part_of(used)) for user in inner for used in IMPORTS[user] & inner}
    assert ("affectune.cli", "affectune_export.training") in uses
    assert not {(user, used) for user, used in uses if user != used and HEIGHT[used] >= HEIGHT[user]}


def test_no_modules_import_each_other_in_a_circle():
    inner = {module: used & FILES.keys() for module, used in IMPORTS.items() if "." in module}
    assert len(list(graphlib.TopologicalSorter(inner).static_order())) >= len(inner)


def test_the_device_never_imports_torch():
    users = {module for module, used in IMPORTS.items() if "torch" in used}
    assert users and all(module.startswith("affectune_export.") for module in users)


def test_no_class_name_is_defined_twice():
    trees = [ast.parse(path.read_text()) for path in FILES.values()]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1 and name != "Wearer"]
