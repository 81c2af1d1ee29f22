"""What a suite is, and how its results are shown.

A suite is one function in a topic's module, under `@suite` or `@each_person`. The first line of its docstring
is its title. It runs in an empty folder, with nobody calibrated.
"""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas

PROJECT = Path(__file__).parents[2]
# RAVDESS people up to this one may choose settings; the rest may not.
LAST_TUNING_PERSON = "p08"
BOOTSTRAP_DRAWS = 2000

# A row's name, and its figure in each column.
Row = tuple[str, dict[str, float]]
Table = dict[str, dict[str, float]]
# One person's figures, by name.
Figures = Iterable[tuple[str, float]]


@dataclass(frozen=True)
class Bench:
    """What every suite is given."""

    # The real recordings, and the folder for inputs that are generated from them.
    data: Path
    inputs: Path
    most_people: int | None

    def people(self, corpus: str) -> list[Path]:
        return sorted(path for path in (self.data / corpus).iterdir() if path.is_dir())[: self.most_people]


SUITES: dict[str, Callable[[Bench], Iterable[Row]]] = {}


def suite(function: Callable[[Bench], Iterable[Row]]) -> Callable:
    """Register a function that yields rows, as TOPIC.NAME."""
    SUITES[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = function
    return function


def move_home(person: Path) -> None:
    """Calibrate and read in this person's own home from now on, since everyone in one competes for a turn."""
    os.environ["AFFECTUNE_HOME"] = str(Path(f"home of {person.parent.name} {person.name}").resolve())


def each_person(corpus: str) -> Callable:
    """Register a function of (bench, a person's folder) that yields their figures. Its rows are the means."""

    def register(figures: Callable[[Bench, Path], Figures]) -> Callable:
        @functools.wraps(figures)
        def everyone(bench: Bench) -> Iterator[Row]:
            found = {}
            for person in bench.people(corpus):
                move_home(person)
                found[person] = dict(figures(bench, person))
            return means(found)

        return suite(everyone)

    return register


def means(people: Mapping[Path, Mapping[str, float]]) -> Iterator[Row]:
    """Give each figure's mean over the people who have it, with a 95% interval from a bootstrap over them."""
    for name, figures in pandas.DataFrame(list(people.values()), list(people), dtype=float).items():
        if (figures := figures.dropna()).empty:
            continue
        draws = np.random.default_rng(0).choice(figures, (BOOTSTRAP_DRAWS, len(figures)))
        low, high = np.percentile(draws.mean(axis=1), [2.5, 97.5])
        apart = [own for person, own in figures.items() if _chose_no_setting(person)]
        leading = {"p09 to p16": np.mean(apart)} if apart else {}
        yield (
            name,
            leading | {"everyone": figures.mean(), "95% from": low, "to": high, "people": len(figures)},
        )


def _chose_no_setting(person: Path) -> bool:
    return person.parent.name == "ravdess" and person.name > LAST_TUNING_PERSON


def environment_of(checkout: Path) -> dict[str, str]:
    """Give the environment in which Python imports that checkout's packages."""
    path = [str(checkout / "runtime"), str(checkout / "export"), os.environ.get("PYTHONPATH", "")]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, path))}


def markdown(tables: Mapping[str, Table]) -> str:
    """Lay out one suite's table for each checkout as one, with like rows together.

    >>> print(markdown({"this": {"run": {"s": 0.25, "MB": 1200}}, "old": {"run": {"s": 2e-6}}}), end="")
    |  | s | MB |
    |---|---:|---:|
    | run | 0.250 | 1,200 |
    | run, in old | 2.0e-06 |  |
    """
    rows = {
        name if checkout == "this" else f"{name}, in {checkout}": table[name]
        for name in tables["this"]
        for checkout, table in tables.items()
        if name in table
    }
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [f"|  | {' | '.join(columns)} |", "|---|" + "---:|" * len(columns)]
    for name, row in rows.items():
        lines.append(f"| {name} | {' | '.join(_cell(row.get(column)) for column in columns)} |")
    return "\n".join(lines) + "\n"


def _cell(figure: float | None) -> str:
    if figure is None:
        return ""
    if abs(figure) >= 100 or isinstance(figure, int):
        return f"{figure:,.0f}"
    return f"{figure:.1e}" if 0 < abs(figure) < 1e-4 else f"{figure:.3f}"
