"""Rows that `affectune run` saved as CSV, read back."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.core.items import MEASURES, Estimate
from affectune.core.records import number_names
from affectune.core.text import spreadsheet_text
from affectune.running.conditions import Marker
from affectune.sources.files.tables.dates import parse_unix
from affectune.sources.files.tables.reader import Table
from affectune.sources.recording.journal import LONGEST_SECONDS
from affectune_export.reports.timeline import Timeline, gather

NUMBERS = ("time", *number_names(()))
BATCH_ROWS = 2000
NOT_SAVED = "the reason is not saved with the rows"


def is_saved_rows(path: Path) -> bool:
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline(10_000)
    return all(name.encode() in header for name in NUMBERS)


def read_saved_rows(path: Path) -> Timeline | None:
    table = Table(path, expect=NUMBERS)
    markers: list[Marker] = []
    rows = _estimates(table, markers)
    timeline = gather(iter(lambda: list(islice(rows, BATCH_ROWS)), []))
    if timeline:
        timeline.markers = markers
        timeline.reasons[~timeline.usable] = NOT_SAVED
        if "person" not in table.header:
            timeline.heads = []
    return timeline


def _estimates(table: Table, markers: list[Marker]) -> Iterator[Estimate]:
    places = {name: at for at, name in enumerate(table.header)}
    if missing := [name for name in NUMBERS if name not in places]:
        raise AffectuneError(f"{table.path} has no column {missing[0]}; give the rows as `run` wrote them")
    measures = [name for name in MEASURES if name in places]
    numeric = [places[name] for name in (*NUMBERS, *measures)]
    before = -math.inf
    for line, cells in table.rows():
        time, *values = (table.number(cells[at], line, at) for at in numeric)
        if not before < time < math.inf:
            raise AffectuneError(f"{table.path}, line {line}: time does not rise; keep one run to a file")
        if time > LONGEST_SECONDS:
            raise AffectuneError(
                f"{table.path}, line {line}: no run lasts {time:.0f} s; correct or remove it"
            )
        text = dict(zip(table.header, cells, strict=True))
        utc = None
        if before == -math.inf and text.get("utc"):
            utc = table.number(text["utc"], line, places["utc"], parse_unix)
        if marker := _unescaped(text.get("marker", "")):
            markers += [Marker(time, label) for label in marker.split("; ")]
        before = time
        valence, arousal, valence_sd, arousal_sd = (None if math.isnan(each) else each for each in values[:4])
        yield Estimate(
            time,
            valence,
            arousal,
            valence_sd,
            arousal_sd,
            encoders={},
            signals=dict.fromkeys(filter(None, text.get("signals", "").split("+")), 1.0),
            utc=utc,
            state=text.get("state"),
            person=text.get("person") or None,
            measures=dict(zip(measures, values[4:], strict=True)),
        )


def _unescaped(cell: str) -> str:
    """Undoes `spreadsheet_text`."""
    return cell[1:] if spreadsheet_text(cell[1:]) == cell else cell
