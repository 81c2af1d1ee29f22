"""`affectune train`: corpora to a model folder."""

import os
from pathlib import Path

import click

from affectune.cli.options import PATH, Command, file_options, force_option, span_option
from affectune.core.errors import require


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
def command(
    corpora: tuple[Path, ...],
    out: Path,
    start: Path | None,
    settings: Path | None,
    seed: int | None,
    no_pool: bool,
    force: bool,
    rate: float | None,
    time: tuple[str, ...],
    scale: tuple[float, float] | None,
    span: float | None,
) -> None:
    """Train a model on corpora: CORPUS/PERSON/RECORDING/, or one folder or zip for each person."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    for module in ("torch", "onnx", "ai_edge_litert", "scipy"):
        require(module, "train")
    from affectune_export.training.settings import read_settings
    from affectune_export.training.train import train

    overrides = {"pool_bytes": 0} if no_pool else {}
    if seed is not None:
        overrides["seed"] = seed
    train(list(corpora), out, read_settings(settings, overrides), force, rate, scale, start, span, time)
