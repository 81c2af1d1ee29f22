"""`affectune doctor`: one line for each part of this machine, with the remedy where it is needed."""

from pathlib import Path

import click

from affectune.cli.options import PATH, Command, device_option
from affectune.core.errors import AffectuneError
from affectune.core.profiles import CPU, load_profile


@click.command(cls=Command)
@click.option("--model", type=PATH, metavar="DIR", help="try the engines on it, not on the starter")
@device_option
def command(model: Path | None, device: str | None) -> None:
    """Check this machine, with a remedy for each failure."""
    from affectune.board.doctor import ENGINES, FAILED, OK, examine

    states, profile = {}, load_profile(device)
    for name, state, text in examine(model, device):
        states[name] = state
        print(f"{state:<7}{name:<11}{text}", flush=True)
    allowed = ENGINES if profile.provider == CPU else [profile.engine]
    if not (working := [engine for engine in allowed if states[engine] == OK]):
        raise AffectuneError("no engine can run the model, so nothing can be read; see the remedies above")
    if profile.engine not in working:
        print(f"Readings use {working[0]} until {profile.engine} is mended.", flush=True)
    if failed := [name for name, state in states.items() if state == FAILED]:
        raise AffectuneError(f"{' and '.join(failed)} failed; see the remedies above")
