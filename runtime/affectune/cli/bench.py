"""`affectune bench`: what a reading costs on this machine, beside its profile's budgets."""

from statistics import median
from typing import Any

import click

from affectune.board.monitor import peak_megabytes
from affectune.cli.options import Command, model_options
from affectune.core.errors import AffectuneError, log
from affectune.core.items import ROW_SECONDS
from affectune.core.profiles import board_name


@click.command(cls=Command)
@click.option("--seconds", default=10.0, help="how long to read in real time")
@model_options
def command(seconds: float, **model_choice: Any) -> None:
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
