"""The benchmark program, run as a command. Its protocols' worked examples are in its docstrings."""

import json
import subprocess
import sys

import pytest

from helpers.manual import PROJECT

pytest.importorskip("torch")


def python(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_topic_imports_and_its_examples_hold():
    # The rivals' libraries are an extra of their own.
    topics = [path for path in PROJECT.glob("tools/bench/[a-z]*.py") if path.stem != "rivals"]
    assert "Test passed" in python("-m", "doctest", "--verbose", *topics)


def test_a_suite_gives_markdown_and_json_for_each_checkout(data, tmp_path):
    options = ["--data", data, "--people", 1, "--against", ".", "--json", tmp_path / "results.json"]
    table = python("-m", "tools.bench", "heart.troika", *options)
    results = json.loads((tmp_path / "results.json").read_text())["heart.troika"]
    assert results["this"] == results["."]
    assert f"| without, in . | {results['.']['without']['usable rows']:.3f} |" in table
