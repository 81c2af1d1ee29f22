"""`affectune run`: sources in, rows out."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from affectune.cli import options
from affectune.cli.options import PATH, Command
from affectune.core.errors import AffectuneError, log
from affectune.core.items import COMMANDS, MEASURES
from affectune.sinks import TARGETS, is_interactive
from affectune.sources.source import SOURCES, parse_spec, split_owner


def _commands(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.strip() for text in given for name in text.split(",")))
    if unknown := [name for name in names if name not in COMMANDS]:
        raise AffectuneError(f"there is no command {unknown[0]!r}; give --commands from {','.join(COMMANDS)}")
    return names


reading_options = options.together(
    options.sources_argument,
    options.people_options,
    click.option("--turns", is_flag=True, help="give a row for each spoken turn, not each half second"),
    click.option("--out", multiple=True, metavar="TARGET", help=f"{TARGETS}; for a corpus, a folder"),
    click.option("--record", type=PATH, metavar="DIR", help="also save the signals, audio included"),
    click.option("--realtime", is_flag=True, help="play files at their own speed"),
    click.option("--no-corrections", is_flag=True, help="take no ratings while running"),
    click.option(
        "--commands",
        multiple=True,
        callback=_commands,
        metavar="NAME,...",
        help=f"obey these from MQTT or standard input: {', '.join(COMMANDS)}",
    ),
    click.option("--measures", is_flag=True, help=f"add the columns {', '.join(MEASURES)}"),
    options.wearer_options,
    options.model_options,
    options.file_options,
)


@click.command(cls=Command, epilog=f"SOURCE is {SOURCES}; or one whole corpus.")
@reading_options
@options.force_option("an output file")
@click.option("--dated", is_flag=True, help="add the start time to the names of output files and --record")
@options.by_name_option
def command(dated: bool, **given: Any) -> None:
    """Read valence and arousal from sensors or recordings."""
    from affectune.running.run import Job, run, run_corpus, with_dates
    from affectune.sources.files.study import is_corpus

    job = Job(**given)
    job = replace(job, model=job.open_model())
    if len(job.sources) == 1 and is_corpus(Path(job.sources[0])):
        run_corpus(job)
        return
    if job.tune_by_name and not job.speakers:
        raise AffectuneError("--tune-by-name is for a whole corpus; for one recording give --person")
    if not (job.person or job.speakers or any(split_owner(each)[1] for each in job.sources)):
        log.info("No --person, so this is the generic model; `affectune calibrate` tunes it to someone.")
    try:
        run(with_dates(job) if dated else job)
    except KeyboardInterrupt:
        # Stopping is how a live run ends; a file cut short is not a success.
        if not (job.realtime or any(map(is_interactive, job.out)) or any(map(parse_spec, job.sources))):
            raise
