"""`affectune train`, `shrink` and `evaluate`: making a model, cutting it down, and judging it."""

from pathlib import Path
from typing import Any

import click

from affectune.cli import options
from affectune.cli.options import COUNT, PATH, Command
from affectune.core.errors import AffectuneError


@click.command(cls=Command)
@click.argument("corpora", nargs=-1, required=True, type=PATH, metavar="CORPUS...")
@click.option("--out", type=PATH, required=True, metavar="DIR", help="the model folder to write")
@click.option("--from", "start", type=PATH, metavar="MODEL", help='a model to fine-tune, or "starter"')
@click.option("--settings", "--config", type=PATH, metavar="FILE", help="a TOML file of settings")
@click.option("--seed", type=int, help="overrides the settings' seed")
@click.option("--no-pool", is_flag=True, help="keep none of anyone's data in the model")
@options.force_option("a model")
@options.rated_file_options
def train(settings: Path | None, seed: int | None, no_pool: bool, **given: Any) -> None:
    """Train a model on corpora: CORPUS/PERSON/RECORDING/, or one folder or zip for each person."""
    import affectune_export
    from affectune_export.training.settings import read_settings

    overrides = {"pool_bytes": 0} if no_pool else {}
    if seed is not None:
        overrides["seed"] = seed
    affectune_export.train(settings=read_settings(settings, overrides), **given)


@click.command(cls=Command)
@click.argument("model", type=PATH, required=False)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="the model folder to write")
@options.device_option
@click.option("--corpus", type=PATH, help="rated recordings, on which to score both models")
@options.force_option("a model")
@options.file_options
def shrink(model: Path | None, out: Path, device: str | None, force: bool, **reading: Any) -> None:
    """Cut a model down for a board. Without MODEL, the starter model."""
    from affectune.core.profiles import load_profile
    from affectune.model.files import refuse_target
    from affectune_export.data.loading import load_corpus
    from affectune_export.evaluation import shrinking

    profile = load_profile(device)
    whole = shrinking.open_whole(model)
    if out.resolve() in (whole.folder.resolve(), *whole.folder.resolve().parents):
        raise AffectuneError(f"{out} holds the model that is to be cut down; choose another --out")
    refuse_target(out, force)
    corpus = reading.pop("corpus")
    rated = load_corpus(corpus, context=whole.context, **reading) if corpus else None
    small = shrinking.shrink(whole, profile, out)
    print("\n".join(shrinking.describe(whole, small)), flush=True)
    print("\n".join(shrinking.score(whole, small, rated) if rated else shrinking.deviate(whole, small)))


@click.command(cls=Command)
@click.argument("corpus", type=PATH)
@click.option(
    "--out",
    type=PATH,
    default="evaluation",
    metavar="NAME",
    help="write NAME.html, NAME.json and NAME-predictions/",
)
@options.force_option("a report")
@click.option("--model", type=PATH, metavar="DIR", help="score this model (or `starter`), and train nothing")
@click.option("--folds", type=COUNT, metavar="N", help="folds by person (default: 5)")
@click.option("--settings", "--config", type=PATH, metavar="FILE", help="training settings, as for `train`")
@click.option("--search", type=PATH, metavar="FILE", help="a TOML file of what the published method searches")
@click.option("--no-published", is_flag=True, help="leave out fine-tuning and DWA, which take longest")
@click.option("--features", multiple=True, metavar="SET", help="only this MuSe feature set; may be repeated")
@options.jobs_option
@click.option("--cluster", metavar="ADDRESS", help="run the folds or the search on this Dask scheduler")
@options.rated_file_options
def evaluate(**given: Any) -> None:
    """Compare personalisation methods on CORPUS/PERSON/RECORDING/, or on MuSe-Personalisation."""
    import affectune_export
    from affectune_export.data.loading import UNREADABLE

    print(text := affectune_export.evaluate(**given).text())
    if f"\n{UNREADABLE}" in text:
        raise AffectuneError("some recordings could not be read, and are left out; see the verdict")
