"""`affectune people`: what is stored about whom."""

import time
from pathlib import Path

import click

from affectune.cli.options import PATH, Actions, force_option, model_options
from affectune.core.errors import log
from affectune.core.files import refuse_overwrite
from affectune.people.store import Person, list_people, people_folder


@click.group(cls=Actions, invoke_without_command=True, subcommand_metavar="[ACTION]")
@click.pass_context
def command(context: click.Context) -> None:
    """List, show, export, import or delete calibrated people."""
    if not context.invoked_subcommand:
        context.invoke(list_all)


@command.command("list")
def list_all() -> None:
    """Everyone who is calibrated."""
    people = list_people(with_undecided=True)
    for person in people:
        count, doubted = len(person.recordings()), ", doubted ratings" if person.undecided() else ""
        print(f"{person.name}\t{count} recording{'s' * (count != 1)}{doubted}")
    if not people:
        log.info("Nobody is calibrated in %s yet; run `affectune calibrate NAME SOURCE`.", people_folder())


@command.command()
@click.argument("name")
@model_options
def show(name: str, model: Path | None, engine: str | None, device: str | None) -> None:
    """A person's recordings, and how well they are read."""
    from affectune.core.profiles import load_profile
    from affectune.model.folder import Model
    from affectune.people.fitting import Tuner

    person = Person(name)
    if person.undecided():
        print(person.undecided_notice())
        if not person.recordings():
            return
    person.require()
    tuner = Tuner(Model(model, engine, load_profile(device)))
    print(f"{person.name}: {person.folder}")
    for recording in person.recordings():
        files = sorted(recording.glob("[!.]*"))
        stored = time.strftime("%Y-%m-%d %H:%M", time.localtime(recording.stat().st_mtime))
        size = sum(file.stat().st_size for file in files) / 1e6
        print(f"  {recording.name}  {stored}  {size:.1f} MB  {' '.join(file.name for file in files)}")
    print("\n".join(tuner.verdict(person).lines()))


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
    log.info("Wrote %s. It holds %s's recordings, with any audio, and is not encrypted.", path, person.name)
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
