"""Trial tables: `person,trial,valence,arousal`, then `MODALITY.FEATURE` and `personality.TRAIT` columns."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES
from affectune.core.text import name_key, spreadsheet_text
from affectune.sources.files.ratings import NAMES
from affectune.sources.files.tables.cells import DATE, is_value
from affectune.sources.files.tables.reader import Table
from affectune_export.hypergraph.strays import strays
from affectune_export.hypergraph.trials import Trials, check_size, varies
from affectune_export.wording import counted

ROLES = {
    "person": tuple(name + end for name in ("person", "participant", "subject") for end in ("", " id", "id")),
    "trial": ("trial", "trial id"),
    **{axis: NAMES[axis] for axis in AXES},
}
SUMMARIES = ("total", "totals", "grand total", "subtotal", "sum", "mean", "average")
MAX_NAME = 200


@dataclass(frozen=True)
class TrialTable:
    trials: Trials
    # For each axis in the table, a rating or NaN for each trial, and its column.
    ratings: Mapping[str, np.ndarray]
    places: Mapping[str, int]
    header: Sequence[str]
    # The cells again, on demand: as text they would take many times the memory of the numbers.
    rows: Callable[[], Iterator[list[str]]]

    @classmethod
    def of(
        cls, trials: Trials, names: Sequence[str], ratings: np.ndarray, columns: Sequence[str]
    ) -> "TrialTable":
        """`ratings` is valence and arousal; `columns` names the features, then the traits."""
        blocks = [ratings, *trials.features.values()]
        blocks += [] if trials.personality is None else [trials.personality]

        def rows() -> Iterator[list[str]]:
            for row, name in enumerate(names):
                numbers = (_cell(value) for block in blocks for value in block[row].tolist())
                yield [_inert(trials.people[row]), _inert(name), *numbers]

        by_axis = dict(zip(AXES, ratings.T, strict=True))
        return cls(trials, by_axis, {"valence": 2, "arousal": 3}, ["person", "trial", *AXES, *columns], rows)

    def write(self, file: TextIO, estimates: Mapping[str, np.ndarray]) -> None:
        """As comma-separated text, with these estimates in the place of empty ratings."""
        table = csv.writer(file, lineterminator="\n")
        table.writerow(map(_inert, self.header))
        for row, cells in enumerate(self.rows()):
            for axis, values in estimates.items():
                if math.isnan(self.ratings[axis][row]):
                    cells[self.places[axis]] = _cell(values[row], 6)
            table.writerow(cells)


def read_table(path: Path, scale: tuple[float, float] | None = None) -> TrialTable:
    table = Table(path, expect={name for names in ROLES.values() for name in names})
    roles, groups, unused = _columns(table)
    axes = [axis for axis in AXES if axis in roles]
    numeric = [roles[axis] for axis in axes] + [at for group in groups.values() for at in group]
    people: list[str] = []
    numbers, lines, seen, repeats = [], [], set(), []
    for line, cells in _trial_rows(table, roles):
        person = person_key(cells[roles["person"]])
        if not 0 < len(person) <= MAX_NAME:
            raise AffectuneError(f"{path}, line {line}: name the person, in 1 to {MAX_NAME} characters")
        check_size(len(people) + 1, len(numeric) - len(axes))
        values = [table.number(cells[at], line, at) for at in numeric]
        if any(abs(rating) > 1e12 for rating in values[: len(axes)]):
            raise AffectuneError(
                f"{path}, line {line}: a rating is endless or huge; correct it or leave it empty"
            )
        people.append(person)
        lines.append(line)
        numbers.append(np.array(values))
        if "trial" in roles and cells[roles["trial"]]:
            vertex = person, name_key(cells[roles["trial"]])
            if vertex in seen:
                repeats.append(line)
            seen.add(vertex)
    if not people:
        raise AffectuneError(f"{path} has no rows; add one for each person and trial")
    if repeats:
        log.warning(
            "%s: %s a person and trial, first on line %d; each counts as a trial",
            path,
            counted(len(repeats), "row repeats", "rows repeat"),
            repeats[0],
        )
    ratings, *blocks = np.split(np.array(numbers), np.cumsum([len(axes), *map(len, groups.values())])[:-1], 1)
    for axis, column in zip(axes, ratings.T, strict=True):
        _check_ratings(path, axis, column, lines, scale)
    features = dict(zip(groups, blocks, strict=True))
    personality = features.pop("personality", None)
    if not any(map(varies, features.values())):
        _refuse_misnamed(table, roles, unused)
    if unused:
        names = ", ".join(table.header[at] for at in unused)
        log.warning("%s: not used, as not named MODALITY.FEATURE: %r", path, names[:200])

    texts = set(range(len(table.header))) - set(numeric)

    def rows() -> Iterator[list[str]]:
        """Plain numbers stay as written; other spellings are made plain."""
        respell = table.layout.decimal == ","
        for line, cells in _trial_rows(table, roles):
            for at in numeric:
                cell = cells[at]
                if respell or "," in cell or not (cell.isascii() and cell[-1:].isdigit()):
                    cells[at] = _cell(table.number(cell, line, at), 15)
            for at in texts:
                cells[at] = _inert(cells[at])
            yield cells

    trials = Trials(np.array(people), features, personality)
    return TrialTable(
        trials,
        dict(zip(axes, ratings.T, strict=True)),
        {axis: roles[axis] for axis in axes},
        table.header,
        rows,
    )


def person_key(name: str) -> str:
    return name_key(" ".join(name.split()))


def _check_ratings(
    path: Path, axis: str, ratings: np.ndarray, lines: Sequence[int], scale: tuple[float, float] | None
) -> None:
    """One missing-value code or typo would spoil everyone's estimates."""
    wrong = (ratings < min(scale)) | (ratings > max(scale)) if scale else strays(ratings)
    if not wrong.any():
        return
    if scale:
        fault = f"is outside the scale {scale[0]:g}:{scale[1]:g}; empty or correct it, or change --scale"
    else:
        rest = ratings[~wrong]
        fault = (
            f"is far outside the others ({np.nanmin(rest):g} to {np.nanmax(rest):g}); "
            "empty or correct it, or if it is right, state the scale with --scale LOW:HIGH"
        )
    first = int(wrong.argmax())
    more = f" (and {wrong.sum() - 1} more)" if wrong.sum() > 1 else ""
    raise AffectuneError(f"{path}, line {lines[first]}{more}: the {axis} rating {ratings[first]:g} {fault}")


def _trial_rows(table: Table, roles: Mapping[str, int]) -> Iterator[tuple[int, list[str]]]:
    """All rows but a spreadsheet's totals, which would pass for one person's extreme trial."""
    for line, cells in table.rows():
        if cells[roles["person"]].lower().rstrip(":") not in SUMMARIES:
            yield line, cells


def _columns(table: Table) -> tuple[dict[str, int], dict[str, list[int]], list[int]]:
    """The column of each role, the columns of each modality, and the other columns."""
    roles: dict[str, int] = {}
    groups: dict[str, list[int]] = {}
    unused = []
    for at, (name, key) in enumerate(zip(table.header, table.keys, strict=True)):
        role = next((role for role, names in ROLES.items() if key in names), None)
        modality, _, feature = (part.strip() for part in name_key(name).partition("."))
        if role in roles:
            raise AffectuneError(
                f"{table.path} has two columns for the {role}; keep one, or rename the other"
            )
        if role:
            roles[role] = at
        elif modality and feature:
            groups.setdefault(modality, []).append(at)
        elif name:
            unused.append(at)
    if "person" not in roles or not roles.keys() & set(AXES):
        raise AffectuneError(
            f"{table.path} has the columns {', '.join(table.header)[:80]!r}; a trial table needs `person`, "
            "`valence` or `arousal`, and features named MODALITY.FEATURE, such as ecg.rate"
        )
    return roles, dict(sorted(groups.items())), unused


def _refuse_misnamed(table: Table, roles: Mapping[str, int], unused: Sequence[int]) -> None:
    """In a table without features, other columns of numbers were surely meant as them."""
    for _, cells in _trial_rows(table, roles):
        for at in unused:
            if is_value(cells[at]) and not DATE.fullmatch(cells[at]):
                name = table.header[at][:40]
                dotted = re.sub(r"(?<=\w)[_ -]+(?=\w)", ".", name, count=1)
                raise AffectuneError(
                    f"{table.path} has no usable feature; name each feature's column MODALITY.FEATURE: "
                    f"rename {name!r} to {dotted if dotted != name else 'body.' + name!r}, and so on"
                )


def _cell(value: float, digits: int = 9) -> str:
    return f"{value:.{digits}g}" if math.isfinite(value) else ""


def _inert(cell: str) -> str:
    """A signed number is no formula."""
    return cell if is_value(cell) else spreadsheet_text(cell)
