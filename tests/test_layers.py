"""Imports run one way, as docs/architecture.md draws them."""

import ast
import graphlib
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import affectune
import affectune_export

PROJECT = Path(__file__).parents[1]
# Lowest first. Those in one set do not know each other.
LAYERS = [
    {"affectune.core"},
    {"affectune.sources", "affectune.features", "affectune.head", "affectune.diary"},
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
    {"affectune_export.hypergraph"},
    {"affectune.cli"},
    {"affectune.__main__"},
]
HEIGHT = {part: height for height, parts in enumerate(LAYERS) for part in parts}
FILES = {
    ".".join(path.relative_to(PROJECT / top).with_suffix("").parts).removesuffix(".__init__"): path
    for top in ("runtime", "export")
    for path in (PROJECT / top).rglob("*.py")
}
# The packages hand out their public names lazily, each from a module.
PUBLIC = {
    f"{package.__name__}.{name}": f"{package.__name__}.{module}"
    for package in (affectune, affectune_export)
    for name, module in package._MODULES.items()
}
# These take a module's name as text.
IMPORTING_CALLS = {"require", "import_module", "__import__", "importorskip"}


def imports_in(source, package=""):
    """Every module imported: be it relatively, inside a function, for types only, or by its name as text."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom():
                origin = resolve_name("." * node.level + (node.module or ""), package)
                for name in (f"{origin}.{alias.name}" for alias in node.names):
                    yield PUBLIC.get(name, name if name in FILES else origin)
            case ast.Call(ast.Name(call) | ast.Attribute(attr=call), [ast.Constant(str(name)), *_]):
                if call in IMPORTING_CALLS:
                    yield resolve_name(name, package)


def libraries(modules):
    return {module.partition(".")[0] for module in modules}


IMPORTS = {
    module: set(
        imports_in(path.read_text(), module if path.stem == "__init__" else module.rpartition(".")[0])
    )
    for module, path in FILES.items()
}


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
    users = {module for module, used in IMPORTS.items() if libraries(used) & {"torch", "transformers"}}
    assert users and all(module.startswith("affectune_export.") for module in users)


@pytest.mark.parametrize(
    "source",
    [
        "import torch.nn as layers",
        "from torch.nn import GRU",
        "def later():\n    from torch import nn",
        "require('torch.nn', 'train')",
        "importlib.import_module('torch')",
    ],
)
def test_every_way_of_importing_a_library_is_seen(source):
    assert libraries(imports_in(source)) == {"torch"}


def test_a_public_name_counts_as_the_module_that_holds_it():
    assert list(imports_in("from .. import Stream", "affectune.core")) == [affectune.Stream.__module__]


@pytest.mark.parametrize(("folder", "other"), [("tests", "tools"), ("tools", "tests")])
def test_tests_and_tools_do_not_import_each_other(folder, other):
    used = {
        name for path in (PROJECT / folder).rglob("*.py") for name in imports_in(path.read_text(), folder)
    }
    names = {other} | {path.stem for path in (PROJECT / other).iterdir()}
    assert "affectune" in libraries(used) and not libraries(used) & names


def test_no_class_name_is_defined_twice():
    trees = [ast.parse(path.read_text()) for path in FILES.values()]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1]
