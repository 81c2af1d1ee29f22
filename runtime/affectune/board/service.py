"""A reading as a systemd service."""

import os
import re
import sys
import sysconfig
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.core.profiles import Profile
from affectune.people.store import people_folder

SECRETS_FILE = "/etc/affectune.env"
DEVICE_GROUPS = ("audio", "video", "dialout", "bluetooth")
# Settings of the shell that a service would otherwise lose.
INHERITED = re.compile(r"PYLSL_LIB|LSLAPICFG|TZ|AFFECTUNE_FACE_LANDMARKER|AFFECTUNE_MQTT_(?!.*PASSWORD).*")


def limits_memory(controllers: Path = Path("/sys/fs/cgroup/cgroup.controllers")) -> bool:
    """Whether the kernel obeys `MemoryMax`. Raspberry Pi OS, as it comes, does not."""
    return not controllers.exists() or "memory" in controllers.read_text().split()


def _literal(text: object) -> str:
    """Escape text for a setting that takes the rest of its line."""
    if not str(text).isprintable():
        raise AffectuneError(f"{str(text)!r} holds a control character, which a unit cannot; rename it")
    return str(text).replace("%", "%%")


def _word(text: object) -> str:
    """Escape and quote text as one word of a list."""
    word = _literal(text)
    if re.fullmatch(r"[\w%@+=:,./-]+", word):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _program() -> Path:
    """The installed command, since `python -m` would import from the working directory first."""
    for script in (Path(sysconfig.get_path("scripts"), "affectune"), Path(sys.argv[0])):
        if script.name == "affectune" and script.is_file():
            return script.absolute()
    raise AffectuneError("the `affectune` command is not installed; install the package, and run that one")


def unit_text(words: list[str], uid: int, outputs: list[Path], sensors: list[str], profile: Profile) -> str:
    """Write the unit for `affectune WORDS...`, to be run in the present folder by the user `uid`.

    It may write only in the data folder and beside its `outputs`; those folders are made here.
    `sensors` are the kinds that it reads, such as `mic`.
    """
    import grp
    import pwd

    user, home = pwd.getpwuid(uid).pw_name, people_folder().parent.absolute()
    folders = list(dict.fromkeys([home, *(path.absolute().parent for path in outputs)]))
    for folder in folders:
        if uid != os.getuid() and not folder.is_dir():
            raise AffectuneError(f"{folder} does not exist; make it as {user}, or leave out sudo")
        folder.mkdir(parents=True, exist_ok=True)
    writable, wants = list(map(_word, folders)), ["bluetooth.service"] * ("ble" in sensors)
    environment = {name: os.environ[name] for name in sorted(os.environ) if INHERITED.fullmatch(name)}
    environment["AFFECTUNE_HOME"] = str(home)
    if "mic" in sensors:
        # PipeWire and PulseAudio run under the user's own manager, which otherwise starts only at a login.
        wants.append(f"user@{uid}.service")
        environment["XDG_RUNTIME_DIR"] = f"/run/user/{uid}"
        writable.append(f"-/run/user/{uid}")
    places = map(str, [_program(), *words, *folders, Path.cwd()])
    in_tmp = any(re.search(r"(^|=)(/var)?/tmp(/|$)", place) for place in places)
    # PrivateDevices and ProtectClock would hide sensors, and MemoryDenyWriteExecute breaks cffi.
    return f"""\
[Unit]
Description=affectune: live valence and arousal
Wants={" ".join(wants)}
After={" ".join(dict.fromkeys(["network.target", "sound.target", "bluetooth.service", *wants]))}
# A sensor may be away for hours, so never stop trying.
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={_word(_program())} {" ".join(map(_word, words)).replace("$", "$$")}
User={_literal(user)}
SupplementaryGroups={" ".join(group.gr_name for group in grp.getgrall() if group.gr_name in DEVICE_GROUPS)}
WorkingDirectory={_literal(Path.cwd())}
Environment={" ".join(_word(f"{name}={value}") for name, value in environment.items())}
# For passwords, which anyone could read here.
EnvironmentFile=-{SECRETS_FILE}
Restart={"always" if sensors else "on-failure"}
RestartSec=5
SuccessExitStatus=130
TimeoutStartSec=180
WatchdogSec=30
WatchdogSignal=SIGTERM

# Twice the budgets of the profile {_literal(profile.name)}.
CPUQuota={2 * profile.cpu_percent}%
CPUQuotaPeriodSec=1s
MemoryMax={2 * profile.memory_mb}M

ReadWritePaths={" ".join(writable)}
PrivateTmp={"no" if in_tmp else "yes"}
UMask=0077
NoNewPrivileges=yes
CapabilityBoundingSet=
ProtectSystem=strict
ProtectHome=read-only
ProtectProc=invisible
ProtectHostname=yes
ProtectControlGroups=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
LockPersonality=yes
RestrictNamespaces=yes
RestrictSUIDSGID=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK AF_BLUETOOTH
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM
LimitCORE=0

[Install]
WantedBy=multi-user.target
"""
