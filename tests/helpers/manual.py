"""The manual's pages, and the examples in them."""

import re
import shlex
from pathlib import Path

PROJECT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


def commands(text):
    return [
        shlex.split(line, comments=True) for line in re.findall(r"^ *affectune (\w.*)", text, re.MULTILINE)
    ]
