"""`affectune evaluate`: compare ways to personalise, on a corpus or on MuSe-Personalisation."""

from typing import Any

import click

from affectune.cli.options import PATH, Command, file_options, force_option, span_option

COUNT = click.IntRange(min=1)


@click.command(cls=Command)
@click.argument("corpus", type=PATH)
@click.option(
    "--out",
    type=PATH,
    default="evaluation",
    metavar="NAME",
    help="write NAME.html, NAME.json and NAME-predictions/",
)
@force_option("a report")
@click.option("--model", type=PATH, metavar="DIR", help="score this model (or `starter`), and train nothing")
@click.option("--folds", type=COUNT, metavar="N", help="folds by person (default: 5)")
@click.option("--settings", "--config", type=PATH, metavar="FILE", help="training settings, as for `train`")
@click.option("--search", type=PATH, metavar="FILE", help="a TOML file of what the published method searches")
@click.option("--no-published", is_flag=True, help="leave out fine-tuning and DWA, which take longest")
@click.option("--features", multiple=True, metavar="SET", help="only this MuSe feature set; may be repeated")
@click.option("--jobs", type=COUNT, metavar="N", help="processes at once (default: one for each core)")
@click.option("--cluster", metavar="ADDRESS", help="run the folds or the search on this Dask scheduler")
@file_options
@span_option
def command(**options: Any) -> None:
    """Compare personalisation methods on CORPUS/PERSON/RECORDING/, or on MuSe-Personalisation."""
    from affectune_export import evaluate

    print(evaluate(**options).text())
