"""A study's trials, and the table that holds them with their ratings.

Its columns are `person,trial,valence,arousal`, then `MODALITY.FEATURE` and `personality.TRAIT`.
"""

import csv
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from affectune.core.errors import AffectuneError, log
from affectune.core.items import AXES
from affectune.core.text import name_key, spreadsheet_text
from affectune.sources.files.ratings import NAMES
from affectune.sources.files.tables.cells import DATE, is_value
from affectune.sources.files.tables.reader import Table
from affectune.sources.names import PERSON, listed
from affectune_export.wording import counted

MAX_TRIALS = 200_000
MAX_VALUES = 50_000_000
MAX_MODALITIES = 32
ROLES = {"trial": ("trial", "trial id"), **{axis: NAMES[axis] for axis in AXES}}
SUMMARIES = ("total", "totals", "grand total", "subtotal", "sum", "mean", "average")
MAX_NAME, LARGEST_RATING = 200, 1e12
MISSING_VALUE_CODES = (-9999, -999, -99, 999, 9999)
# An outlier is further from the other ratings than so many times their range.
GAP = 4
# Fewer different ratings say too little about their scale.
ENOUGH_VALUES = 4


@dataclass(frozen=True)
class Trials:
    """The trials of a study, one row each. NaN marks whatever is missing.

    people: whose each trial is, as names.
    features: for each modality, an array of shape (trials, features), in any unit.
    personality: scores of shape (trials, traits). A person's are the mean of their rows, so one is enough.
    """

    people: np.ndarray
    features: Mapping[str, np.ndarray]
    personality: np.ndarray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "people", np.asarray(self.people).astype(str))
        for name, values in {**self.features, "personality": self.personality}.items():
            if values is not None and (np.ndim(values) != 2 or len(values) != len(self)):
                raise AffectuneError(
                    f"{name} has shape {np.shape(values)}; give it {len(self)} rows of columns"
                )
        check_size(len(self), sum(np.shape(values)[1] for values in self.features.values()))
        if len(self.features) > MAX_MODALITIES:
            raise AffectuneError(
                f"there are {len(self.features)} modalities and the limit is {MAX_MODALITIES}; "
                "give the features of one modality the same name before the dot"
            )

    def __len__(self) -> int:
        return len(self.people)

    def take(self, rows: np.ndarray) -> "Trials":
        """Give the trials at these rows, or under this mask."""
        features = {name: values[rows] for name, values in self.features.items()}
        personality = None if self.personality is None else self.personality[rows]
        return Trials(self.people[rows], features, personality)


def check_size(trials: int, features: int) -> None:
    """Refuse a study that is over the limits."""
    if trials > MAX_TRIALS or trials * features > MAX_VALUES:
        raise AffectuneError(
            f"the study is over the limit of {MAX_TRIALS:,} trials or {MAX_VALUES:,} feature values; "
            "split it, or keep fewer features"
        )


def varies(values: np.ndarray | None) -> bool:
    """Tell whether any column tells trials apart, as an empty or constant one cannot."""
    return values is not None and any(np.unique(each[np.isfinite(each)]).size > 1 for each in values.T)


@dataclass(frozen=True)
class TrialTable:
    """A study's trials and ratings, with the cells to write them back."""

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
        """Make a table. `ratings` is valence and arousal; `columns` names the features, then the traits."""
        blocks = [ratings, *trials.features.values()]
        blocks += [] if trials.personality is None else [trials.personality]

        def rows() -> Iterator[list[str]]:
            for row, name in enumerate(names):
                numbers = (_cell(value) for block in blocks for value in block[row].tolist())
                yield [_inert(trials.people[row]), _inert(name), *numbers]

        by_axis = dict(zip(AXES, ratings.T, strict=True))
        return cls(trials, by_axis, {"valence": 2, "arousal": 3}, ["person", "trial", *AXES, *columns], rows)

    def write(self, file: TextIO, estimates: Mapping[str, np.ndarray]) -> None:
        """Write it as CSV, with these estimates in the place of empty ratings."""
        table = csv.writer(file, lineterminator="\n")
        table.writerow(map(_inert, self.header))
        for row, cells in enumerate(self.rows()):
            for axis, values in estimates.items():
                if math.isnan(self.ratings[axis][row]):
                    cells[self.places[axis]] = _cell(values[row], 6)
            table.writerow(cells)


def read_trial_table(path: Path, scale: tuple[float, float] | None = None) -> TrialTable:
    """Read a trial table. Ratings outside `scale`, or without it far from the others, are refused."""
    table = Table(path, expect={"person", "participant", *chain(*ROLES.values())})
    roles, modalities = _columns(table)
    places = {axis: roles[axis] for axis in AXES if axis in roles}
    numeric = [*places.values(), *chain(*modalities.values())]
    texts = [at for at in range(len(table.header)) if at not in numeric]
    people, lines, numbers = _read_rows(table, roles, numeric)
    ends = np.cumsum([len(places), *map(len, modalities.values())])
    rated, *blocks = np.split(numbers, ends[:-1], axis=1)
    ratings, features = dict(zip(places, rated.T, strict=True)), dict(zip(modalities, blocks, strict=True))
    for axis, column in ratings.items():
        _check_ratings(path, axis, column, lines, scale)
    personality = features.pop("personality", None)
    if unused := [at for at in texts if table.header[at] and at not in roles.values()]:
        _name_unused(table, unused, has_features=any(map(varies, features.values())))

    def rows() -> Iterator[list[str]]:
        """Give the cells again. Plain numbers stay as written, and other spellings are made plain."""
        respell = table.layout.decimal == ","
        for line, cells in _trial_rows(table, roles):
            for at in numeric:
                cell = cells[at]
                if respell or "," in cell or not (cell.isascii() and cell[-1:].isdigit()):
                    cells[at] = _cell(table.number(cell, line, at), 15)
            for at in texts:
                cells[at] = _inert(cells[at])
            yield cells

    return TrialTable(Trials(people, features, personality), ratings, places, table.header, rows)


def _read_rows(table: Table, roles: Mapping[str, int], numeric: Sequence[int]) -> tuple[np.ndarray, ...]:
    """Give each trial's person, its line, and the numbers in these columns."""
    rows: list[tuple[str, int, np.ndarray]] = []
    first_lines: dict[tuple[str, str], int] = {}
    repeats = []
    for line, cells in _trial_rows(table, roles):
        person = person_key(cells[roles["person"]])
        if not 0 < len(person) <= MAX_NAME:
            raise table.error(f"name the person, in 1 to {MAX_NAME} characters", line)
        check_size(len(rows) + 1, len(numeric) - len(roles.keys() & AXES))
        rows.append((person, line, np.array([table.number(cells[at], line, at) for at in numeric])))
        trial = "trial" in roles and name_key(cells[roles["trial"]])
        if trial and first_lines.setdefault((person, trial), line) != line:
            repeats.append(line)
    if not rows:
        raise table.error("has no rows; add one for each person and trial")
    if repeats:
        what = f"{counted(len(repeats), 'row repeats', 'rows repeat')} a person and trial"
        log.warning("%s: %s, first on line %d; each counts as a trial", table.path, what, repeats[0])
    return tuple(map(np.array, zip(*rows, strict=True)))


def person_key(name: str) -> str:
    """Give the form of a name that all its spellings share."""
    return name_key(" ".join(name.split()))


def _check_ratings(
    path: Path, axis: str, ratings: np.ndarray, lines: np.ndarray, scale: tuple[float, float] | None
) -> None:
    """Refuse a missing-value code or a typo, since one would spoil everyone's estimates."""
    if (wrong := np.abs(ratings) > LARGEST_RATING).any():
        fault = "is endless or huge; correct it or leave it empty"
    elif scale:
        wrong = (ratings < min(scale)) | (ratings > max(scale))
        fault = f"is outside the scale {scale[0]:g}:{scale[1]:g}; empty or correct it, or change --scale"
    elif (wrong := outliers(ratings)).any():
        fault = (
            f"is far outside the others ({np.nanmin(ratings[~wrong]):g} to {np.nanmax(ratings[~wrong]):g}); "
            "empty or correct it, or if it is right, state the scale with --scale LOW:HIGH"
        )
    if wrong.any():
        where = f"line {lines[wrong][0]}" + (f" (and {wrong.sum() - 1} more)" if wrong.sum() > 1 else "")
        raise AffectuneError(f"{path}, {where}: the {axis} rating {ratings[wrong][0]:g} {fault}")


def _trial_rows(table: Table, roles: Mapping[str, int]) -> Iterator[tuple[int, list[str]]]:
    """Give all rows but a spreadsheet's totals, which would pass for one person's extreme trial."""
    for line, cells in table.rows():
        if cells[roles["person"]].lower().rstrip(":") not in SUMMARIES:
            yield line, cells


def _columns(table: Table) -> tuple[dict[str, int], dict[str, list[int]]]:
    """Find the column of each role, and the columns of each modality."""
    roles: dict[str, int] = {}
    modalities: dict[str, list[int]] = {}
    for at, (name, key) in enumerate(zip(table.header, table.keys, strict=True)):
        role = "person" if PERSON.fullmatch(key) else next((own for own in ROLES if key in ROLES[own]), None)
        modality, _, feature = (part.strip() for part in name_key(name).partition("."))
        if role and roles.setdefault(role, at) != at and role != "person":
            raise table.error(f"has two columns for the {role}; keep one, or rename one")
        if not role and modality and feature:
            modalities.setdefault(modality, []).append(at)
    if "person" not in roles or not roles.keys() & AXES:
        raise table.error(
            f"has the columns {table.names()}; a trial table needs `person`, "
            "`valence` or `arousal`, and features named MODALITY.FEATURE, such as ecg.rate"
        )
    return roles, dict(sorted(modalities.items()))


def _name_unused(table: Table, unused: Sequence[int], has_features: bool) -> None:
    """Warn of the columns that are not used. Without any features, one of numbers was surely meant as one."""
    numbers = [at for at in unused for row in table.head if is_value(row[at]) and not DATE.fullmatch(row[at])]
    if numbers and not has_features:
        name = table.header[numbers[0]][:40]
        dotted = re.sub(r"(?<=\w)[_ -]+(?=\w)", ".", name, count=1)
        raise table.error(
            "has no usable feature; name each feature's column MODALITY.FEATURE: "
            f"rename {name!r} to {dotted if dotted != name else 'body.' + name!r}, and so on"
        )
    names = listed([table.header[at] for at in unused])
    log.warning("%s: not used, as not named MODALITY.FEATURE: %s", table.path, names)


def _cell(value: float, digits: int = 9) -> str:
    return f"{value:.{digits}g}" if math.isfinite(value) else ""


def _inert(cell: str) -> str:
    """Keep a spreadsheet from taking a cell for a formula. A signed number is none."""
    return cell if is_value(cell) else spreadsheet_text(cell)


def outliers(ratings: np.ndarray) -> np.ndarray:
    """Mark the ratings far outside all others. Each value counts once, so copies cannot hide each other."""
    values = np.unique(ratings[np.isfinite(ratings)])
    others = values[~np.isin(values, MISSING_VALUE_CODES)]
    if len(others) < 2:
        return np.zeros(len(ratings), bool)
    margin = (others[-1] - others[0]) / 2
    outside = (ratings < others[0] - margin) | (ratings > others[-1] + margin)
    codes = np.isin(ratings, MISSING_VALUE_CODES) & outside
    bulk = _bulk(others)
    far = np.setdiff1d(others, bulk)
    # However unevenly a usual scale is used, all of it is honest.
    far = far[np.abs(far) > 10]
    percent = (far > 0) & (far <= 100)
    if np.abs(bulk).max() > 10 or 100 in far:
        far = far[np.abs(far) > 100 if bulk[0] < 0 else ~percent]
    elif bulk[0] == 0:  # This may be the floor of 0 to 100, so only a doubled digit stands out.
        far = far[~percent | (far % 11 == 0)]
    typos = np.isin(ratings, far)
    rare = len(far) <= 2 or typos.sum() <= 0.01 * np.isfinite(ratings).sum()
    return codes | typos if rare and len(bulk) >= ENOUGH_VALUES else codes


def _bulk(values: np.ndarray) -> np.ndarray:
    """Give the middle half of these sorted values, and all that it reaches without crossing a gap."""
    quarter = len(values) // 4
    bulk = values[quarter : len(values) - quarter]
    while True:
        reach = GAP * (bulk[-1] - bulk[0])
        near = values[(values >= bulk[0] - reach) & (values <= bulk[-1] + reach)]
        if len(near) == len(bulk):
            return bulk
        bulk = near
