"""`affectune devices`, `fetch`, `doctor` and `bench`: what this machine has, and what it can do."""

import shlex
from pathlib import Path
from statistics import median
from typing import Any

import click

from affectune.board.monitor import peak_megabytes
from affectune.cli.options import PATH, Command, device_option, model_options
from affectune.core.errors import AffectuneError, log
from affectune.core.items import ROW_SECONDS
from affectune.core.profiles import CPU, board_name, load_profile
from affectune.core.text import printable

TITLES = {
    "mic": "Microphones",
    "camera": "Cameras",
    "ble": "Bluetooth straps",
    "lsl": "LSL streams",
    "serial": "Serial ports",
}


@click.command(cls=Command)
@click.argument("kinds", nargs=-1, type=click.Choice(list(TITLES)), metavar="[KIND]...")
def devices(kinds: tuple[str, ...]) -> None:
    """List the sensors that can be found. KIND is mic, camera, ble, lsl or serial."""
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


@click.command(cls=Command)
@click.argument("what", type=click.Choice(["face"]), metavar="face")
def fetch(what: str) -> None:
    """Download Google's face landmarker, 4 MB under the Apache License, and check its sum."""
    from affectune.sources.face.download import download, landmarker_path

    log.info("Saved %s" if download() else "%s is there already", landmarker_path())


@click.command(cls=Command)
@click.option("--model", type=PATH, metavar="DIR", help="try the engines on it, not on the starter")
@device_option
def doctor(model: Path | None, device: str | None) -> None:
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


@click.command(cls=Command)
@click.option("--seconds", default=10.0, help="how long to read in real time")
@model_options
def bench(seconds: float, **model_choice: Any) -> None:
    """Measure this machine against its profile."""
    from affectune.board.bench import simulated_person, time_reading

    if not 1 <= seconds <= 3600:
        raise AffectuneError(f"--seconds {seconds:g} cannot be timed; give 1 to 3600")
    log.info("Calibrating a simulated wearer, then reading them for %g s.", seconds)
    with simulated_person(features_only=False, **model_choice) as calibrated:
        cpu_percent, delays = time_reading(calibrated.stream, seconds)

    model, profile = calibrated.stream.model, calibrated.stream.model.profile
    figures = [
        ("CPU share of one core", cpu_percent, "%", profile.cpu_percent),
        ("latency of a row, median", 1000 * median(delays), "ms", None),
        ("latency of a row, worst", 1000 * delays.max(), "ms", 1000 * ROW_SECONDS),
        ("peak memory", peak_megabytes(), "MB", profile.memory_mb),
        ("time to calibrate", calibrated.calibration_seconds, "s", None),
        ("CPU time to start", calibrated.start_seconds, "s", None),
    ]
    setup = f"{model.engine}, {model.precision}, {profile.threads} thread(s)"
    print(f"{board_name() or 'This machine'}, against the profile {profile.name} ({setup})")
    over = [name for name, value, _, budget in figures if budget and value > budget]
    for name, value, unit, budget in figures:
        verdict = f"{'OVER' if name in over else 'within'} {budget:g} {unit}" if budget else ""
        print(f"  {name:<26}{value:>8.2f} {unit:<4}{verdict}".rstrip(), flush=True)
    if over:
        remedy = "Stop other programs, or try the other --engine"
        raise AffectuneError(f"over budget: {'; '.join(over)}. {remedy}")
