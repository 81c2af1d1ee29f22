"""`affectune calibrate`: from a rated recording, or live with prompts."""

import re
import shlex
import sys
from itertools import zip_longest
from pathlib import Path
from typing import Any

import click

from affectune.cli import options
from affectune.cli.options import Command
from affectune.core.errors import AffectuneError, log
from affectune.sources.source import SOURCES, parse_spec

DEFAULT_ADDRESS = "default"


class Calibrate(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--web` takes the word after it only if that is an address."""
        words = [
            f"--web={DEFAULT_ADDRESS}" if word == "--web" and not _is_address(following) else word
            for word, following in zip_longest(args, args[1:])
        ]
        return super().parse_args(ctx, words)


def _is_address(word: str | None) -> bool:
    if word is None or not re.fullmatch(r"([^=,/]*:)?\d+|\s*", word):
        return False
    return not word or not (parse_spec(word) or Path(word).exists())


@click.command(cls=Calibrate, epilog=f"SOURCE is {SOURCES}.")
@click.argument("name")
@options.sources_argument
@options.labels_option
@click.option("--web", metavar="[[HOST:]PORT]", help="give the prompts in a browser, not the terminal")
@click.option("--features-only", is_flag=True, help="store no audio or other raw signal")
@click.option("--trust-ratings", is_flag=True, help="store ratings that look swapped, reversed or shifted")
@options.model_options
@options.rated_file_options
def command(
    name: str,
    sources: tuple[str, ...],
    labels: Path | None,
    web: str | None,
    features_only: bool,
    trust_ratings: bool,
    **given: Any,
) -> None:
    """Tune the reading to the person NAME, from their ratings. Calibrating again adds to what they have."""
    from affectune.running.session import Options, Session

    on_page = web is not None
    if labels and on_page:
        raise AffectuneError("--web asks for the ratings itself; give either it or --labels")
    # A pipe without ratings is a live sender, who is guided.
    guided = on_page or (not labels and sources == ("-",) and not sys.stdin.seekable())
    with Session(
        Options(**given, realtime=guided, no_corrections=True), options.rated_sources(sources, labels)
    ) as session:
        stream = session.stream
        calibration = session.enter_context(stream.calibrate(name, features_only))
        if notice := calibration.person.undecided_notice():
            log.warning("%s", notice)
        source = session.open(calibration.person)
        if on_page:
            from affectune.ui.page.server import calibrate_in_browser

            target = "web" if web == DEFAULT_ADDRESS else f"web:{web}"
            verdict = calibrate_in_browser(stream, source, calibration, target, trust_ratings)
        elif source.live and not labels:
            from affectune.ui.guide.terminal import calibrate_in_terminal

            verdict = calibrate_in_terminal(stream, source, calibration, trust_ratings)
        elif ratings := source.labels():
            for _ in session.rows():
                if source.live and stream.time >= ratings.end.max():
                    break
            verdict = calibration.finish(ratings, trust_ratings)
        else:
            raise AffectuneError("there are no ratings; put a labels.csv in the recording, or give --labels")
    if stored := calibration.stored:
        session.remember_straps()
        files = sorted(path.name for path in stored.glob("[!.]*"))
        log.info("Stored in %s: %s", stored, ", ".join(files))
        if features_only and any(not name.startswith(("features", "labels", "doubted")) for name in files):
            log.warning(
                "Its signals were stored before. To remove them, run this and calibrate again: "
                "affectune people delete %s",
                shlex.join([calibration.person.name, "--recording", stored.name]),
            )
    print("\n".join(verdict.lines()))
