"""`affectune report`: a recording, a day or a study as one page."""

from typing import Any

import click

from affectune.cli.options import (
    PATH,
    Command,
    by_name_option,
    file_options,
    force_option,
    labels_option,
    model_options,
    people_options,
    sources_argument,
    span_option,
    wearer_options,
)


@click.command(
    cls=Command,
    epilog="SOURCE is a recording, a device export, SIGNAL=FILE, a study (a folder or zip for each "
    "participant), or the CSV files that `run` wrote.",
)
@sources_argument
@click.option("--out", type=PATH, required=True, metavar="FILE.html", help="the page to write")
@click.option(
    "--table", type=PATH, metavar="FILE.csv", help="also write each participant's mean in each condition"
)
@click.option(
    "--against", metavar="CONDITION", help="compare with this (default: the baseline, or the first)"
)
@labels_option
@click.option("--figures", type=PATH, metavar="DIR", help="also write each figure as an SVG file")
@click.option("--people", type=click.Choice(["one", "each"]), help="all folders one person, or one each")
@people_options
@by_name_option
@wearer_options
@click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="processes at once (default: one for each core)"
)
@force_option("a page, table or figure")
@model_options
@file_options
@span_option
def command(**options: Any) -> None:
    """Write one self-contained page on a recording, a day or a study."""
    from affectune_export.reports.study import report

    report(**options)
