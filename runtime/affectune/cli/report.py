"""`affectune report`: a recording, a day or a study as one page."""

from typing import Any

import click

from affectune.cli import options
from affectune.cli.options import PATH, Command


@click.command(
    cls=Command,
    epilog="SOURCE is a recording, a device export, SIGNAL=FILE, a study (a folder or zip for each "
    "participant), or the CSV files that `run` wrote.",
)
@options.sources_argument
@click.option("--out", type=PATH, required=True, metavar="FILE.html", help="the page to write")
@click.option(
    "--table", type=PATH, metavar="FILE.csv", help="also write each participant's mean in each condition"
)
@click.option(
    "--against", metavar="CONDITION", help="compare with this (default: the baseline, or the first)"
)
@options.labels_option
@click.option("--figures", type=PATH, metavar="DIR", help="also write each figure as an SVG file")
@click.option("--people", type=click.Choice(["one", "each"]), help="all folders one person, or one each")
@options.people_options
@options.by_name_option
@options.wearer_options
@options.jobs_option
@options.force_option("a page, table or figure")
@options.model_options
@options.rated_file_options
def command(**given: Any) -> None:
    """Write one self-contained page on a recording, a day or a study."""
    from affectune_export.reports.study import report

    report(**given)
