"""`affectune service`: the arguments of `run`, as a systemd unit."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

import click

from affectune.board.service import SECRETS_FILE, limits_memory, unit_text
from affectune.cli.options import PATH, Command, force_option
from affectune.cli.run import reading_options
from affectune.core.errors import AffectuneError, log
from affectune.core.files import refuse_overwrite, write_atomic
from affectune.core.profiles import load_profile
from affectune.people.store import Person
from affectune.sinks import check_targets, file_of
from affectune.sources.source import SOURCES, parse_spec


@click.command(cls=Command, epilog=f"SOURCE is {SOURCES}.")
@reading_options
@click.option("--unit", type=PATH, metavar="FILE", help="write it here, not to standard output")
@force_option("a unit file")
def command(unit: Path | None, force: bool, **options: Any) -> None:
    """Write a systemd unit that keeps `affectune run` going with these arguments."""
    if sys.platform != "linux":
        raise AffectuneError("systemd needs Linux; run this command on the board")
    import pwd

    uid = os.getuid()
    if uid == 0 and os.environ.get("SUDO_UID", "").isdecimal():
        uid = int(os.environ["SUDO_UID"])
        os.environ["HOME"] = pwd.getpwuid(uid).pw_dir
    for name in options["person"]:
        uid = Person(name).require().folder.stat().st_uid
    sensors = _check_reading(options)
    outputs = list(filter(None, [*map(file_of, options["out"]), options["record"]]))
    profile = load_profile(options["device"]).with_cameras(sensors.count("camera"))
    text = unit_text(_run_words(options), uid, outputs, sensors, profile)
    if unit:
        refuse_overwrite(unit, force)
        write_atomic(unit, text.encode())
    else:
        print(text, end="", flush=True)
    if "AFFECTUNE_MQTT_PASSWORD" in os.environ:
        log.info("Put AFFECTUNE_MQTT_PASSWORD=... in %s, readable by root only.", SECRETS_FILE)
    if not limits_memory():
        remedy = "on a Raspberry Pi, add cgroup_enable=memory to /boot/firmware/cmdline.txt and reboot"
        log.warning("This kernel will ignore the unit's memory limit; %s.", remedy)
    path = unit or Path("affectune.service")
    log.info(f"Wrote {path}. To start it, now and at each boot:" if unit else f"Save this as {path}, then:")
    if "mic" in sensors:  # Otherwise the user's sound server stops at their last logout.
        log.info("  sudo loginctl enable-linger %s", shlex.quote(pwd.getpwuid(uid).pw_name))
    log.info("  sudo cp %s /etc/systemd/system/", shlex.quote(str(path)))
    log.info("  sudo systemctl daemon-reload\n  sudo systemctl enable --now %s", shlex.quote(path.name))


def _check_reading(options: dict[str, Any]) -> list[str]:
    """Refuse now what would only fail in the journal. Gives the kinds of the sensors, which stay unopened."""
    from affectune.running.run import Job
    from affectune.sources.live.drivers import make_sensor
    from affectune.sources.open import open_sources

    sources, out = options["sources"], options["out"]
    if any(spec and spec.kind.endswith("-") for spec in map(parse_spec, sources)) or "terminal" in out:
        raise AffectuneError("a service has no standard input and no terminal; name sensors and outputs")
    if not out:
        raise AffectuneError("a service needs somewhere for its rows; give --out, such as rows.csv or web")
    if "diary" in out and not (options["person"] or options["commands"] or ",person=" in " ".join(sources)):
        raise AffectuneError("a diary is kept in a calibrated person's folder; add --person NAME")
    if any("://" in target and "@" in target for target in out):
        remedy = f"put AFFECTUNE_MQTT_USERNAME and _PASSWORD in {SECRETS_FILE}"
        raise AffectuneError(f"anyone can read a unit; {remedy}")
    if any(re.search(r"://[^/]*@", source) for source in sources):
        raise AffectuneError("anyone can read a unit, so a camera's address must hold no password")
    job, specs = Job(**options), list(filter(None, map(parse_spec, sources)))
    check_targets(list(dict.fromkeys(out)))
    for spec in specs:
        make_sensor(spec)
    if files := [source for source in sources if not parse_spec(source)]:
        open_sources(files, rate=job.rate, scale=job.scale, time=job.time).close()
    job.open_model()
    return [spec.kind for spec in specs]


def _run_words(options: dict[str, Any]) -> list[str]:
    """Write the given options out again, as the command line of `run`."""
    given = {**options, "scale": options["scale"] and "{:g}:{:g}".format(*options["scale"])}
    words = ["run", *given.pop("sources")]
    for option in command.params:
        flag, value = option.opts[0], given.get(option.name or "")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [f"{flag}={each}" for each in (value if option.multiple else [value])]
    return [*words, "--dated"]
