"""`affectune service`: the arguments of `run`, as a systemd unit."""

import os
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click

from affectune.board.unit import SECRETS_FILE, Service, limits_memory, program, unit_text
from affectune.cli.options import PATH, Command, force_option
from affectune.cli.run import reading_options
from affectune.core.errors import AffectuneError, log
from affectune.core.files import refuse_overwrite, write_atomic
from affectune.core.profiles import load_profile
from affectune.sinks import check_targets, file_of
from affectune.sources.spec import SOURCES, parse_spec

DEVICE_GROUPS = ("audio", "dialout", "bluetooth")
# Settings of the shell that a service would otherwise lose.
INHERITED = ("PYLSL_LIB", "LSLAPICFG", "TZ")


@click.command(cls=Command, epilog=f"SOURCE is {SOURCES}.")
@reading_options
@click.option("--unit", type=PATH, metavar="FILE", help="write it here, not to standard output")
@force_option("a unit file")
def command(**options: Any) -> None:
    """Write a systemd unit that keeps `affectune run` going with these arguments."""
    args = SimpleNamespace(**options)
    if sys.platform != "linux":
        raise AffectuneError("systemd needs Linux; run this command on the board")
    import grp
    import pwd

    from affectune.people.store import Person, people_folder

    user = pwd.getpwuid(os.getuid())
    if user.pw_uid == 0 and os.environ.get("SUDO_UID", "").isdecimal():
        user = pwd.getpwuid(int(os.environ["SUDO_UID"]))
        os.environ["HOME"] = user.pw_dir
    if args.person:
        user = pwd.getpwuid(Person(args.person).require().folder.stat().st_uid)

    sensors = check_reading(args)
    home = people_folder().parent.absolute()
    outputs = [path for target in args.out if (path := file_of(target))]
    folders = [home, *(path.absolute().parent for path in [*outputs, args.record] if path)]
    for folder in folders:
        # The service sees everything else read-only, so it cannot make these itself.
        if user.pw_uid == os.getuid():
            folder.mkdir(parents=True, exist_ok=True)
        elif not folder.is_dir():
            raise AffectuneError(f"{folder} does not exist; make it as {user.pw_name}, or leave out sudo")
    groups = {group.gr_name for group in grp.getgrall()}
    inherited = {
        name: value
        for name, value in sorted(os.environ.items())
        if name in INHERITED or (name.startswith("AFFECTUNE_MQTT_") and not name.endswith("PASSWORD"))
    }
    service = Service(
        command=[*program(), "run", *reading_arguments(args)],
        user=user.pw_name,
        uid=user.pw_uid,
        groups=[name for name in DEVICE_GROUPS if name in groups],
        folder=Path.cwd(),
        writable=list(dict.fromkeys(folders)),
        environment={"AFFECTUNE_HOME": str(home), **inherited},
        sensors=sensors,
        profile=load_profile(args.device),
    )
    path = args.unit or Path("affectune.service")
    if args.unit:
        refuse_overwrite(path, args.force)
        write_atomic(path, unit_text(service).encode())
    else:
        print(unit_text(service), end="", flush=True)
    if "AFFECTUNE_MQTT_PASSWORD" in os.environ:
        log.info("Put AFFECTUNE_MQTT_PASSWORD=... in %s, readable by root only.", SECRETS_FILE)
    if not limits_memory():
        log.warning(
            "This kernel will ignore the unit's memory limit; on a Raspberry Pi, "
            "add cgroup_enable=memory to /boot/firmware/cmdline.txt and reboot."
        )
    steps = [
        ["cp", str(path), "/etc/systemd/system/"],
        ["systemctl", "daemon-reload"],
        ["systemctl", "enable", "--now", path.name],
    ]
    if "mic" in sensors:  # Otherwise the user's sound server stops at their last logout.
        steps.insert(0, ["loginctl", "enable-linger", user.pw_name])
    lead = f"Wrote {path}. To start it, now and at each boot:" if args.unit else f"Save this as {path}, then:"
    log.info("%s", "\n  sudo ".join([lead, *map(shlex.join, steps)]))


def check_reading(args: SimpleNamespace) -> list[str]:
    """Refuse now what would only fail in the journal. Gives the kinds of the sensors, which stay unopened."""
    from affectune.running.run import Job
    from affectune.sources.live.drivers import make_sensor
    from affectune.sources.open import open_sources
    from affectune.stream.stream import Stream

    specs = list(map(parse_spec, args.sources))
    sensors = [spec.kind for spec in specs if spec]
    if "-" in sensors or "terminal" in args.out:
        raise AffectuneError("a service has no standard input and no terminal; name sensors and outputs")
    if not args.out:
        raise AffectuneError(
            "a service needs somewhere to send its rows; give --out, such as rows.csv or web"
        )
    if any("://" in target and "@" in target for target in args.out):
        raise AffectuneError(
            f"anyone can read a unit; put AFFECTUNE_MQTT_USERNAME and _PASSWORD in {SECRETS_FILE}"
        )
    Job(**{name: value for name, value in vars(args).items() if name != "unit"})
    check_targets(list(dict.fromkeys(args.out)))
    for spec in filter(None, specs):
        make_sensor(spec)
    if files := [source for source, spec in zip(args.sources, specs, strict=True) if not spec]:
        open_sources(files, rate=args.rate, scale=args.scale, time=args.time).close()
    Stream(None, args.model, args.engine, args.device).close()
    return sensors


def reading_arguments(args: SimpleNamespace) -> list[str]:
    """Every reading option that was given, written out again for `run`."""
    given = {**vars(args), "scale": args.scale and "{:g}:{:g}".format(*args.scale)}
    words = list(args.sources)
    for option in command.params:
        flag, value = option.opts[0], given[option.name or ""]
        if flag in ("sources", "--unit", "--force") or value is None or value is False:
            continue
        if value is True:
            words.append(flag)
        else:
            words += [f"{flag}={each}" for each in (value if option.multiple else [value])]
    return [*words, "--dated"]
