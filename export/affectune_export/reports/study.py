"""`affectune report`: from a recording or a study to one page and one table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from affectune import __version__
from affectune.core.errors import AffectuneError, log
from affectune.core.files import refuse_overwrite, write_atomic
from affectune.core.text import name_key, printable
from affectune.core.units import parse_scale
from affectune.model.folder import STARTER
from affectune.people.store import Person
from affectune.running.session import Options
from affectune.sources.files.study import SHEET_NAMES
from affectune.sources.names import as_names
from affectune_export.reports.conditions import reference_of, table_csv
from affectune_export.reports.entries import Entry, list_entries
from affectune_export.reports.reading import Summary, open_model, summarise
from affectune_export.reports.recording_part import describe_heads
from affectune_export.reports.study_page import study_page
from affectune_export.workers import run_jobs

# The points in each line of a chart. A large study takes fewer, to keep its page small.
BINS, FEWER_BINS, LARGE_STUDY = 405, 162, 20
# What only signals can be read with.
FOR_SIGNALS = ("person", "tune_by_name", "any_voice", "rest", "model", "engine", "device", "rate")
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
    """As `affectune report`, whose other flags are the `options`. With `jobs=None` it uses every core."""
    sources = [sources] if isinstance(sources, str | Path) else list(sources)
    options["time"] = as_names(options.get("time"))
    reading, sheet = Options(**options), None if labels is None else Path(labels)
    page, csv = Path(out), None if table is None else Path(table)
    _refuse_outputs(page, csv, force)
    entries = list_entries(sources, sheet, reading.rate, reading.person, reading.time)
    open_model.cache_clear()
    _refuse_options(reading, entries)
    bins = FEWER_BINS if len(entries) > LARGE_STUDY else BINS
    tasks = {number: (entry, reading, bins) for number, entry in enumerate(entries)}
    summaries = _with_one_spelling(list(run_jobs(summarise, tasks, jobs, "Recordings").values()))
    failed = _tell(summaries)
    inputs = {path.resolve() for summary in summaries for path in summary.inputs}
    if csv and (
        csv.resolve() in inputs | {sheet and sheet.resolve()} or (csv.name in SHEET_NAMES and csv.exists())
    ):
        raise AffectuneError(f"{csv} is an input of this report; write the table to another file")
    lines = [line for summary in summaries for line in summary.lines]
    given = {"labels": sheet and sheet.name, "against": against}
    title = (
        Path(sources[0]).resolve().name if len(sources) == 1 and len(entries) > 1 else entries[0].recording
    )
    if len(sources) > 1 and len(entries) > 1:
        title = f"{len(entries)} recordings"
    html = study_page(
        f"Valence and arousal: {title}",
        summaries,
        reference_of(lines, against, options.get("rest")),
        _provenance(reading, given, entries, summaries),
    )
    write_atomic(page, html.encode(errors="replace"))
    if csv:
        write_atomic(csv, table_csv(lines))
    log.info("Wrote %s", f"{page} and {csv}" if csv else page)
    if failed:
        raise AffectuneError(f"{failed} of {len(entries)} recordings are left out; see the lines above")


def _refuse_outputs(page: Path, table: Path | None, force: bool) -> None:
    for path, suffixes in ((page, (".html", ".htm")), (table, (".csv",))):
        if path and (
            path.is_dir()
            or (path.suffix.lower() not in suffixes and not path.is_char_device() and not path.is_fifo())
        ):
            raise AffectuneError(f"cannot write {path}; name a file that ends in {suffixes[0]}")
        if path:
            refuse_overwrite(path, force)


def _refuse_options(reading: Options, entries: Sequence[Entry]) -> None:
    """Once, and not for every recording."""
    if entries[0].saved:
        for name in FOR_SIGNALS:
            if getattr(reading, name):
                raise AffectuneError(
                    f"--{name.replace('_', '-')} cannot change saved rows; give the recording itself"
                )
        return
    open_model(reading)
    if person := reading.person_for(""):
        Person(person).require()


def _with_one_spelling(summaries: list[Summary]) -> list[Summary]:
    """`Stress` in one participant's labels is `stress` in another's."""
    spellings: dict[str, str] = {}
    for summary in summaries:
        summary.lines[:] = [
            replace(line, condition=spellings.setdefault(name_key(line.condition), line.condition))
            for line in summary.lines
        ]
    return summaries


def _tell(summaries: Sequence[Summary]) -> int:
    """Logs what each recording had to say, and gives the number that failed."""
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


def _provenance(
    reading: Options, others: dict[str, Any], entries: Sequence[Entry], summaries: Sequence[Summary]
) -> dict[str, str]:
    """It names no folder of this machine, since reports are passed on."""
    model = "not saved with the rows"
    if not entries[0].saved:
        opened = open_model(reading)
        name = "the starter" if opened.folder == STARTER else opened.folder.resolve().name
        model = f"{name} ({opened.fingerprint}), on {opened.engine} in {opened.precision}"
    given = {
        **vars(reading),
        "model": reading.model and open_model(reading).folder.name,
        "device": reading.device and Path(reading.device).name,
        "scale": reading.scale and "{:g}:{:g}".format(*parse_scale(reading.scale)),
        "time": " --time ".join(reading.time),
        **others,
    }
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}")
        for name, value in given.items()
        if value
    ]
    heads = list(dict.fromkeys(head for summary in summaries for head in summary.heads))
    return {
        "Version": f"affectune {__version__}",
        "Model": model,
        "Head": describe_heads(heads) if len(heads) < 3 else "each recording names its own",
        "Settings": " ".join(flags) or "the defaults",
    }
