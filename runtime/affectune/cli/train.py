"""`affectune train`: corpora to a model folder."""

from pathlib import Path
from typing import Any

import click

from affectune.cli.options import PATH, Command, file_options, force_option, span_option


@click.command(cls=Command)
@click.argument("corpora", nargs=-1, required=True, type=PATH, metavar="CORPUS...")
@click.option("--out", type=PATH, required=True, metavar="DIR", help="the model folder to write")
@click.option("--from", "start", type=PATH, metavar="MODEL", help='a model to fine-tune, or "starter"')
@click.option("--settings", "--config", type=PATH, metavar="FILE", help="a TOML file of settings")
@click.option("--seed", type=int, help="overrides the settings' seed")
@click.option("--no-pool", is_flag=True, help="keep none of anyone's data in the model")
@force_option("a model")
@file_options
@span_option
def command(settings: Path | None, seed: int | None, no_pool: bool, **options: Any) -> None:
    """Train a model on corpora: CORPUS/PERSON/RECORDING/, or one folder or zip for each person."""
    from affectune_export import train
    from affectune_export.training.settings import read_settings

    overrides = {"pool_bytes": 0} if no_pool else {}
    if seed is not None:
        overrides["seed"] = seed
    train(settings=read_settings(settings, overrides), **options)
