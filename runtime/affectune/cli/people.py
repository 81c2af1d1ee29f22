"""`affectune people`: what is stored about whom."""

import math
import time
from datetime import datetime, timedelta
from pathlib import Path

import click

from affectune.cli.options import PATH, Actions, force_option, model_options
from affectune.core.errors import AffectuneError, log
from affectune.core.files import refuse_overwrite, write_atomic
from affectune.diary import store
from affectune.people.store import Person, list_people, people_folder

DAY = "%Y-%m-%d"
MOMENT = click.DateTime([DAY, f"{DAY} %H:%M", f"{DAY}T%H:%M", f"{DAY} %H:%M:%S", f"{DAY}T%H:%M:%S"])


@click.group(cls=Actions, invoke_without_command=True, subcommand_metavar="[ACTION]")
@click.pass_context
def command(context: click.Context) -> None:
    """List, show, report on, export, import or delete calibrated people."""
    if not context.invoked_subcommand:
        context.invoke(list_all)


@command.command("list")
def list_all() -> None:
    """Everyone of whom anything is stored."""
    people = list_people(uncalibrated=True)
    for person in people:
        count, doubted = len(person.recordings()), ", doubted ratings" if person.undecided() else ""
        diary = ", a diary" if person.has_diary() else ""
        print(f"{person.name}\t{count} recording{'s' * (count != 1)}{doubted}{diary}")
    if not people:
        log.info("Nobody is calibrated in %s yet; run `affectune calibrate NAME SOURCE`.", people_folder())


@command.command()
@click.argument("name")
@model_options
def show(name: str, model: Path | None, engine: str | None, device: str | None) -> None:
    """A person's recordings, and how well they are read."""
    from affectune.core.profiles import load_profile
    from affectune.model.folder import Model
    from affectune.people.corrections import accuracy_of, stored_scores
    from affectune.people.fitting import Tuner

    person = Person(name)
    if person.undecided():
        print(person.undecided_notice())
    if person.recordings() or not person.is_stored():
        person.require()
    print(f"{person.name}: {person.folder}")
    for recording in person.recordings():
        files = sorted(recording.glob("[!.]*"))
        stored = time.strftime("%Y-%m-%d %H:%M", time.localtime(recording.stat().st_mtime))
        size = sum(file.stat().st_size for file in files) / 1e6
        print(f"  {recording.name}  {stored}  {size:.1f} MB  {' '.join(file.name for file in files)}")
    if person.has_diary():
        diary = person.folder / store.FILE
        print(f"  {diary.name}  {diary.stat().st_size / 1e6:.1f} MB  see `affectune people report`")
    if person.recordings():
        print("\n".join(Tuner(Model(model, engine, load_profile(device))).verdict(person).lines()))
        print(accuracy_of(list(stored_scores(person).values())).words)


@command.command()
@click.argument("name")
@click.option("--out", type=PATH, required=True, metavar="FILE.html", help="the page")
@click.option("--table", type=PATH, metavar="FILE.csv", help="also a table, with a row a day")
@click.option("--since", type=click.DateTime([DAY]), metavar="DATE", help="the first day, as 2026-03-02")
@force_option("a file")
def report(name: str, out: Path, table: Path | None, since: datetime | None, force: bool) -> None:
    """Write a page on the days and weeks of a person's diary."""
    from affectune.diary.days import days_csv, days_page, read_days

    person = _with_diary(name)
    if out.suffix.lower() not in (".html", ".htm") or (table and table.suffix.lower() != ".csv"):
        raise AffectuneError("--out is a page and --table a table; end their names in .html and .csv")
    for path in filter(None, (out, table)):
        refuse_overwrite(path, force)
    days = read_days(person.folder, since.date() if since else None)
    write_atomic(out, days_page(person.name, days).encode(), private=True)
    if table:
        write_atomic(table, days_csv(days), private=True)
    log.info("Wrote %s, on %d day%s.", out, len(days), "s" * (len(days) != 1))


@command.command()
@click.argument("name")
@click.option("--since", type=MOMENT, metavar="WHEN", help='as 2026-03-02 or "2026-03-02 14:30"')
@click.option("--until", metavar="WHEN", help="likewise; a date alone includes that day")
def forget(name: str, since: datetime | None, until: str | None) -> None:
    """Erase a stretch of a person's diary."""
    person, start, end = _with_diary(name), since.timestamp() if since else -math.inf, math.inf
    if until:
        end = (MOMENT(until) + timedelta(days=":" not in until)).timestamp()
    if not (since or until) or start >= end:
        raise AffectuneError("that is no stretch of time; give --since, --until, or both in that order")
    erased = store.forget(person.folder, start, end)
    log.info("Erased %d of the minutes, ratings and markers in %s's diary.", erased, person.name)


def _with_diary(name: str) -> Person:
    if not (person := Person(name)).has_diary():
        remedy = f"`affectune run SOURCE --person {person.require().name} --out diary` keeps one"
        raise AffectuneError(f"{person.name} has no diary yet; {remedy}")
    return person


@command.command()
@click.argument("name")
@click.argument("file", type=PATH, required=False)
@force_option("a file")
def export(name: str, file: Path | None, force: bool) -> None:
    """Write a person to a zip file, by default NAME.zip."""
    from affectune.people.archive import export_person

    person = Person(name).require()
    path = file or Path(f"{person.name}.zip")
    path = path / f"{person.name}.zip" if path.is_dir() else path
    refuse_overwrite(path, force)
    export_person(person, path)
    log.info("Wrote %s. It holds %s's recordings, audio and diary, and is not encrypted.", path, person.name)
    if person.undecided():
        log.warning("Doubted ratings are not exported. %s", person.undecided_notice())


@command.command("import")
@click.argument("file", type=PATH)
@click.option("--name", metavar="NAME", help="default: the name that they were exported under")
@click.option("--merge", is_flag=True, help="add to a person who exists here")
def import_(file: Path, name: str | None, merge: bool) -> None:
    """Read a person from a zip file."""
    from affectune.people.archive import import_person

    log.info("Imported %s.", import_person(file, name, merge).name)


@command.command()
@click.argument("name")
@click.argument("decision", type=click.Choice(["accept", "delete"]))
def decide(name: str, decision: str) -> None:
    """Accept or delete the ratings that the guide doubted and set aside."""
    from affectune.people.calibration import decide_on_ratings

    decide_on_ratings(Person(name), accept=decision == "accept")
    log.info("The doubted ratings are %s.", "used from now on" if decision == "accept" else "deleted")


@command.command()
@click.argument("name")
@click.option("--recording", metavar="RECORDING", help="remove only this one, as `show` names it")
def delete(name: str, recording: str | None) -> None:
    """Remove everything stored about a person."""
    person = Person(name)
    if recording is not None:
        person.forget(recording)
    else:
        person.delete()
    log.info("Deleted %s.", f"{person.name}'s {recording}" if recording else person.name)
