"""`affectune demo`: the whole flow on a simulated wearer, with nothing left behind but the page's token."""

import math
import sys
from contextlib import suppress
from typing import Any

import click

from affectune.cli.options import Command, force_option, model_options
from affectune.core.errors import log
from affectune.sinks import TARGETS, is_interactive, open_sinks


@click.command(cls=Command)
@click.option("--seconds", type=float, help="how long to run (default: 30 in a terminal, else 5)")
@click.option("--out", multiple=True, metavar="TARGET", help=f"{TARGETS}; may be repeated")
@force_option("an output file")
@model_options
def command(seconds: float | None, out: tuple[str, ...], force: bool, **model_choice: Any) -> None:
    """Calibrate a simulated wearer and show the live reading."""
    from affectune.board.bench import CALIBRATION_SECONDS, signals, simulated_person
    from affectune.sources.playback import paced
    from affectune.ui.page.server import lasting_token

    # The demo's own folder is new each time, and a page that is open must stay let in.
    token = lasting_token() if any(map(is_interactive, out)) else ""
    seconds = seconds or (math.inf if token else 30 if sys.stdout.isatty() else 5)
    log.info("This wearer is SIMULATED: it shows how the parts work, and says nothing about accuracy.")
    with simulated_person(features_only=True, **model_choice) as (stream, verdict, *_):
        log.info("\n".join(verdict.lines()))
        lasting_token(token)
        with open_sinks(out, stream, live=True, force=force) as sinks, suppress(KeyboardInterrupt):
            for rows in stream.play(paced(signals(stream.model, seconds, CALIBRATION_SECONDS))):
                sinks.write(rows)
    steps = "`affectune calibrate NAME ble mic`, then `affectune run ble mic --person NAME`"
    log.info("With real sensors: %s.", steps)
