"""`affectune shrink`: a model cut down for a board, with what that saves and what it costs."""

from pathlib import Path
from typing import Any

import click

from affectune.cli.options import PATH, Command, device_option, file_options, force_option
from affectune.core.errors import AffectuneError


@click.command(cls=Command)
@click.argument("model", type=PATH, required=False)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="the model folder to write")
@device_option
@click.option("--corpus", type=PATH, help="rated recordings, on which to score both models")
@force_option("a model")
@file_options
def command(model: Path | None, out: Path, device: str | None, force: bool, **reading: Any) -> None:
    """Cut a model down for a board. Without MODEL, the starter model."""
    from affectune.core.profiles import load_profile
    from affectune.model.files import refuse_target
    from affectune_export.data.loading import load_corpus
    from affectune_export.writers import shrinking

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
