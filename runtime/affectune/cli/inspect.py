"""`affectune inspect`: what is understood of a recording."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from affectune.cli import options
from affectune.cli.options import PATH, Command
from affectune.core.errors import AffectuneError
from affectune.core.files import refuse_overwrite, write_atomic
from affectune.core.text import printable
from affectune.sources.names import listed

PLOT_FORMATS = ("png", "svg", "pdf")
LISTEN_SECONDS = 15


def _show(title: str, lines: Iterable[str]) -> None:
    for at, line in enumerate(lines):
        print(printable(f"{'' if at else title:<9} {line}"))  # Names come from the files.


def _inspect(specs: Sequence[str], plot: Path | None, **reading: Any) -> None:
    from affectune.sources.files.open import open_files
    from affectune.sources.open import open_sources
    from affectune.sources.source import parse_spec
    from affectune.ui.inspection import Survey, plot_survey

    recording = None if any(map(parse_spec, specs)) else open_files(specs, quiet=True, **reading)
    with recording or open_sources(specs, **reading) as source:
        labels, survey = source.labels(), Survey(source.items(), LISTEN_SECONDS if source.live else math.inf)
    if not survey.signals:
        raise AffectuneError(
            f"no samples came from {', '.join(specs)}; check the sensor, or the files' times"
        )
    for title, lines in survey.sections(labels, recording):
        _show(title, lines)
    if plot:
        write_atomic(plot, plot_survey(survey, labels, plot.suffix[1:].lower()))


def _inspect_study(folder: str, sheet: Path | None, **reading: Any) -> None:
    """Show each recording, or why it cannot be read."""
    from affectune.sources.files.study import list_corpus, list_study

    failed = []
    for recording in list_study(folder, sheet, list_corpus(folder, unreadable=True, sheet=sheet)):
        _show("recording", [str(recording.path)])
        try:
            _inspect(list(map(str, recording.specs)), None, **reading)
        except (AffectuneError, OSError) as error:
            _show("failed", [str(error)])
            failed.append(str(recording.path.relative_to(folder)))
        print(flush=True)
    if failed:
        raise AffectuneError(f"{listed(failed)} could not be read; see the lines above")


@click.command(
    cls=Command,
    epilog="SOURCE is a recording, corpus, device export, audio file or SIGNAL[:UNIT]=FILE[:CHANNEL]. "
    f"A sensor is watched for {LISTEN_SECONDS} s.",
)
@options.sources_argument
@options.labels_option
@click.option("--plot", type=PATH, metavar="FILE", help="draw signals and beats: .png, .svg or .pdf")
@options.force_option("a plot")
@options.rated_file_options
def command(
    sources: tuple[str, ...], labels: Path | None, plot: Path | None, force: bool, **reading: Any
) -> None:
    """Show what is understood of a recording or file."""
    from affectune.sources.files.study import is_corpus

    if len(sources) == 1 and is_corpus(sources[0]):
        if plot:
            raise AffectuneError("--plot is for one recording; name one, not the corpus")
        return _inspect_study(sources[0], labels, **reading)
    if plot:
        if plot.suffix[1:].lower() not in PLOT_FORMATS:
            raise AffectuneError(f"cannot draw {plot}; end its name in .png, .svg or .pdf")
        refuse_overwrite(plot, force)
    _inspect(options.rated_sources(sources, labels), plot, **reading)
