"""List the sensors that can be found, each with the argument to paste."""

import shlex

import click

from affectune.cli.options import Command
from affectune.core.errors import AffectuneError, log
from affectune.core.text import printable

TITLES = {"mic": "Microphones", "ble": "Bluetooth straps", "lsl": "LSL streams", "serial": "Serial ports"}


@click.command(cls=Command)
@click.argument("kinds", nargs=-1, type=click.Choice(list(TITLES)), metavar="[KIND]...")
def command(kinds: tuple[str, ...]) -> None:
    """List the sensors that can be found. KIND is mic, ble, lsl or serial."""
    from concurrent.futures import ThreadPoolExecutor

    from affectune.sources.live.drivers import driver_of

    with ThreadPoolExecutor() as pool:
        searches = {kind: pool.submit(driver_of(kind).find) for kind in kinds or TITLES}
        for kind, search in searches.items():
            try:
                found = search.result()
            except AffectuneError as error:
                log.warning("%s: %s", TITLES[kind], error)
                continue
            print(f"{TITLES[kind]}:{'' if found else ' none found'}", flush=True)
            for argument, description in found:  # Anyone in range can name a strap or a stream.
                print(printable(f"  {shlex.quote(argument):<40} {description}"), flush=True)
