"""`affectune report`: from a recording or a study to one page and one table."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from affectune import __version__
from affectune.core.errors import AffectuneError, log
from affectune.core.files import refuse_overwrite, write_atomic
from affectune.core.kinds import parse_scale
from affectune.core.records import DECIMALS
from affectune.core.text import csv_bytes, printable
from affectune.model.folder import STARTER
from affectune.people.store import Person
from affectune.running.frame import spelt_alike
from affectune.running.session import Options
from affectune.sources.files.roles import UNREAD_IN
from affectune.sources.files.study import SHEET_NAMES
from affectune.sources.names import as_names
from affectune.stream.engine import as_people
from affectune_export.reports.charts import condition_colours, local
from affectune_export.reports.conditions import QUANTITIES
from affectune_export.reports.page import Summary, heading, study_sections
from affectune_export.reports.reading import Entry, list_entries, open_model, summarise
from affectune_export.reports.report import Chart, Report, Section, noted
from affectune_export.workers import run_jobs

# The points in each line of a chart. A large study takes fewer, to keep its page small.
BINS, FEWER_BINS, LARGE_STUDY = 405, 162, 20
# What only signals can be read with.
FOR_SIGNALS = ("person", "tune_by_name", "any_voice", "rest", "model", "engine", "device", "rate", "speakers")
COLUMNS = ("person", "recording", "condition", "seconds", "usable", *QUANTITIES)
COLUMNS += ("state", "head", "calibration_seconds", "date", "time_of_day")
# Of a figure's file name, which has 255 bytes at most.
NAME_LETTERS = 60


def report(
    sources: str | Path | Sequence[str | Path],
    out: str | Path,
    table: str | Path | None = None,
    *,
    labels: str | Path | None = None,
    against: str | None = None,
    figures: str | Path | None = None,
    people: str | None = None,
    force: bool = False,
    jobs: int | None = 1,
    **options: Any,
) -> None:
    """Write a page on a recording, a day or a study, as `affectune report` does.

    sources: a recording, an export, a study's folder or the CSV files of `run`; or a list of them.
    out, table: the HTML page to write, and a CSV table of each person's mean in each condition.
    labels: a sheet of ratings or conditions, in place of the recordings' own.
    against: the condition to compare the others with.
    figures: a folder in which to write each figure as an SVG file.
    people: "one" if the folders or files are all one person's, "each" if each is a person.
    force: replace files that exist.
    jobs: the number of processes; None is one for each core.
    options: the command's other flags, such as `person="ann"` or `scale=(1, 9)`.
    """
    sources = [sources] if isinstance(sources, str | Path) else list(sources)
    reading = Options(**{**options, "time": as_names(options.get("time"))})
    sheet = None if labels is None else Path(labels)
    page, table = _output(out, force, ".html", ".htm"), _output(table, force, ".csv") if table else None
    for path in Path(figures).glob("*.svg") if figures else ():
        refuse_overwrite(path, force)
    with noted(sources[0], sheet or "") as notes:
        entries = list_entries(sources, sheet, reading, people)
    open_model.cache_clear()
    _refuse_options(reading, entries)
    bins = FEWER_BINS if len(entries) > LARGE_STUDY else BINS
    tasks = {number: (entry, reading, bins) for number, entry in enumerate(entries)}
    summaries = list(_in_order([*chain(*run_jobs(summarise, tasks, jobs, "Recordings").values())]))
    if (failed := sum(bool(each.failure) for each in summaries)) == len(summaries):
        raise AffectuneError(summaries[0].failure)
    _tell(summaries)
    inputs = {path.resolve() for summary in summaries for path in (*summary.inputs, sheet) if path}
    if table and (table.resolve() in inputs or (table.name.lower() in SHEET_NAMES and table.exists())):
        raise AffectuneError(f"{table} is an input of this report; write the table to another file")
    title = Path(sources[0]).resolve().name if len(sources) == 1 else f"{len(entries)} recordings"
    title = f"Valence and arousal: {title if len(entries) > 1 else entries[0].recording}"
    settings = _provenance(reading, entries[0].saved, labels=sheet, against=against, people=people)
    sections = study_sections(summaries, against, options.get("rest"), notes)
    colours = condition_colours(dict.fromkeys(line.condition for each in summaries for line in each.lines))
    html = Report(title, [*sections, Section("How this was made", settings)]).html(colours)
    write_atomic(page, html.encode(errors="replace"))
    charts = [part for section in sections for part in section.parts if isinstance(part, Chart)]
    for number, chart in enumerate(charts if figures else (), 1):
        name = "-".join([f"{number:02}", *re.findall(r"\w+", chart.title)])[:NAME_LETTERS]
        write_atomic(Path(figures or "", f"{name}.svg"), chart.svg(colours).encode(errors="replace"))
    if table:
        write_atomic(table, csv_bytes([COLUMNS, *_table_rows(summaries)]))
    log.info("Wrote %s", " and ".join(map(str, filter(None, [page, table, figures]))))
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


def _in_order(summaries: Sequence[Summary]) -> Iterator[Summary]:
    """Put each person's recordings together and by date, and spell each condition alike in all."""
    places = {person: at for at, person in enumerate(dict.fromkeys(each.person for each in summaries))}
    ordered = sorted(summaries, key=lambda each: (places[each.person], each.utc or np.inf))
    names = iter(spelt_alike(line.condition for each in ordered for line in each.lines))
    for each in ordered:
        yield each._replace(lines=[line._replace(condition=next(names)) for line in each.lines])


def _tell(summaries: Sequence[Summary]) -> None:
    """Log what each recording had to say."""
    told: dict[str, list[str]] = {}
    for each in summaries:
        for note in [f"left out: {each.failure}"] if each.failure else each.notes:
            # Every export of one device leaves the same files unread, each in its own folder.
            told.setdefault(UNREAD_IN.sub("not read:", note), []).append(heading(each.person, each.recording))
    for note, names in told.items():
        who = names[0] if len(names) == 1 else f"{len(names)} recordings"
        log.warning("%s", printable(f"{who}: {note}" if len(summaries) > 1 else note))


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _provenance(reading: Options, saved: bool, **others: Any) -> list[str]:
    """State the version, model and settings. No folder is named, since reports are passed on."""
    given = {**vars(reading), "time": " --time ".join(reading.time), **others}
    given["person"] = " --person ".join(as_people(reading.person))
    given["scale"] = reading.scale and "{:g}:{:g}".format(*parse_scale(reading.scale))
    given |= {name: Path(given[name]).name for name in ("device", "labels", "speakers") if given[name]}
    model = "not saved with the rows, nor are the heads or the calibration rows"
    if not saved:
        opened = open_model(reading)
        name = "the starter" if opened.folder == STARTER else opened.folder.resolve().name
        model = f"{name} ({opened.fingerprint}), on {opened.engine} in {opened.precision}"
        given["model"] = reading.model and opened.folder.name
    flags = [_flag(name) + ("" if value is True else f" {value}") for name, value in given.items() if value]
    settings = " ".join(flags) or "the defaults"
    return [f"Version: affectune {__version__}", f"Model: {model}", f"Settings: {settings}"]


def _table_rows(summaries: Sequence[Summary]) -> Iterator[list[Any]]:
    for summary in summaries:
        for line in summary.lines:
            cells: list[Any] = [summary.person, summary.recording, line.condition, line.seconds, line.usable]
            cells += [*line.means, line.state, summary.head, line.calibration_seconds]
            cells += [local(line.utc, "%Y-%m-%d"), local(line.utc, "%H:%M:%S")]
            yield [cell if isinstance(cell, str) else round(float(cell), DECIMALS) + 0.0 for cell in cells]
