"""`affectune report`: from a recording or a study to one page and one table."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from affectune import __version__
from affectune.core.errors import AffectuneError, log
from affectune.core.files import refuse_overwrite, write_atomic
from affectune.core.records import DECIMALS
from affectune.core.text import name_key, printable, spreadsheet_text
from affectune.core.units import parse_scale
from affectune.model.folder import STARTER
from affectune.people.store import Person
from affectune.running.session import Options
from affectune.sources.files.study import SHEET_NAMES
from affectune.sources.names import as_names
from affectune.stream.engine import as_people
from affectune_export.reports.conditions import QUANTITIES, ConditionMeans
from affectune_export.reports.entries import Entry, list_entries
from affectune_export.reports.reading import Summary, open_model, summarise
from affectune_export.reports.study_page import study_page
from affectune_export.workers import run_jobs

# The points in each line of a chart. A large study takes fewer, to keep its page small.
BINS, FEWER_BINS, LARGE_STUDY = 405, 162, 20
# What only signals can be read with.
FOR_SIGNALS = ("person", "tune_by_name", "any_voice", "rest", "model", "engine", "device", "rate")
COLUMNS = ("person", "recording", "condition", "seconds", "usable", *QUANTITIES)
COLUMNS += ("state", "head", "calibration_seconds")
UNREAD_IN = re.compile(r"^not read in .*?:(?= )")


def report(
    sources: str | Path | Sequence[str | Path],
    out: str | Path,
    table: str | Path | None = None,
    *,
    labels: str | Path | None = None,
    against: str | None = None,
    force: bool = False,
    jobs: int | None = 1,
    **options: Any,
) -> None:
    """Write a page on a recording, a day or a study, as `affectune report` does.

    sources: a recording, an export, a study's folder or the CSV files of `run`; or a list of them.
    out, table: the HTML page to write, and a CSV table of each person's mean in each condition.
    labels: a sheet of ratings or conditions, in place of the recordings' own.
    against: the condition to compare the others with.
    force: replace files that exist.
    jobs: the number of processes; None is one for each core.
    options: the command's other flags, such as `person="ann"` or `scale=(1, 9)`.
    """
    sources = [sources] if isinstance(sources, str | Path) else list(sources)
    reading = Options(**{**options, "time": as_names(options.get("time"))})
    sheet = None if labels is None else Path(labels)
    page, table = _output(out, force, ".html", ".htm"), _output(table, force, ".csv") if table else None
    entries = list_entries(sources, sheet, reading)
    open_model.cache_clear()
    _refuse_options(reading, entries)
    bins = FEWER_BINS if len(entries) > LARGE_STUDY else BINS
    tasks = {number: (entry, reading, bins) for number, entry in enumerate(entries)}
    summaries = _with_one_spelling(run_jobs(summarise, tasks, jobs, "Recordings").values())
    failed = _tell(summaries)
    inputs = {path.resolve() for summary in summaries for path in (*summary.inputs, sheet) if path}
    if table and (table.resolve() in inputs or (table.name in SHEET_NAMES and table.exists())):
        raise AffectuneError(f"{table} is an input of this report; write the table to another file")
    title = Path(sources[0]).resolve().name if len(sources) == 1 else f"{len(entries)} recordings"
    title = f"Valence and arousal: {title if len(entries) > 1 else entries[0].recording}"
    settings = _provenance(reading, entries[0].saved, labels=sheet, against=against)
    html = study_page(title, summaries, against, options.get("rest"), settings)
    write_atomic(page, html.encode(errors="replace"))
    if table:
        write_atomic(table, _table_csv(summaries).encode(errors="replace"))
    log.info("Wrote %s", f"{page} and {table}" if table else page)
    if failed:
        raise AffectuneError(f"{failed} of {len(entries)} recordings are left out; see the lines above")


def _output(name: str | Path, force: bool, *suffixes: str) -> Path:
    path = Path(name)
    if path.is_dir() or not (path.suffix.lower() in suffixes or path.is_char_device() or path.is_fifo()):
        raise AffectuneError(f"cannot write {path}; name a file that ends in {suffixes[0]}")
    refuse_overwrite(path, force)
    return path


def _refuse_options(reading: Options, entries: Sequence[Entry]) -> None:
    """Refuse options that cannot work once, and not for every recording."""
    if not entries[0].saved:
        open_model(reading)
        for person in as_people(reading.person_for("")):
            Person(person).require()
    elif idle := [name for name in FOR_SIGNALS if getattr(reading, name)]:
        raise AffectuneError(f"{_flag(idle[0])} cannot change saved rows; give the recording itself")


def _with_one_spelling(summaries: Iterable[Summary]) -> list[Summary]:
    """Spell each condition as it first comes: one participant's `Stress` is another's `stress`."""
    spellings: dict[str, str] = {}

    def respelt(line: ConditionMeans) -> ConditionMeans:
        return line._replace(condition=spellings.setdefault(name_key(line.condition), line.condition))

    return [summary._replace(lines=list(map(respelt, summary.lines))) for summary in summaries]


def _tell(summaries: Sequence[Summary]) -> int:
    """Log what each recording had to say, and give the number that failed."""
    failed = [summary for summary in summaries if summary.failure]
    if len(failed) == len(summaries):
        raise AffectuneError(failed[0].failure)
    told: dict[str, list[tuple[str, str]]] = {}
    for summary in summaries:
        for note in [f"left out: {summary.failure}"] if summary.failure else summary.notes:
            # Every export of one device leaves the same files unread, each in its own folder.
            told.setdefault(UNREAD_IN.sub("not read:", note), []).append((summary.person, note))
    for common, own in told.items():
        who, note = own[0] if len(own) == 1 else (f"{len(own)} recordings", common)
        log.warning("%s", printable(f"{who}: {note}" if len(summaries) > 1 else note))
    return len(failed)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _provenance(reading: Options, saved: bool, **others: Any) -> list[str]:
    """State the version, model and settings. No folder is named, since reports are passed on."""
    given = {**vars(reading), "time": " --time ".join(reading.time), **others}
    given["scale"] = reading.scale and "{:g}:{:g}".format(*parse_scale(reading.scale))
    given |= {name: Path(given[name]).name for name in ("device", "labels") if given[name]}
    model = "not saved with the rows, nor is it which of them were calibration"
    if not saved:
        opened = open_model(reading)
        name = "the starter" if opened.folder == STARTER else opened.folder.resolve().name
        model = f"{name} ({opened.fingerprint}), on {opened.engine} in {opened.precision}"
        given["model"] = reading.model and opened.folder.name
    flags = [_flag(name) + ("" if value is True else f" {value}") for name, value in given.items() if value]
    settings = " ".join(flags) or "the defaults"
    return [f"Version: affectune {__version__}", f"Model: {model}", f"Settings: {settings}"]


def _table_csv(summaries: Sequence[Summary]) -> str:
    def spelt(cell: str | float) -> str:
        if isinstance(cell, str):
            return spreadsheet_text(cell)
        return "" if np.isnan(cell) else str(round(float(cell), DECIMALS) + 0.0)

    table = csv.writer(content := io.StringIO(), lineterminator="\n")
    table.writerow(COLUMNS)
    for summary in summaries:
        head = "; ".join(filter(None, summary.heads))
        for line in summary.lines:
            cells: list[Any] = [line.condition, line.seconds, line.usable, *line.means, line.state, head]
            table.writerow(map(spelt, [summary.person, summary.recording, *cells, line.calibration_seconds]))
    return content.getvalue()
