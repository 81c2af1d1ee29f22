"""A reading as a systemd service."""

import os
import re
import sys
import sysconfig
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.core.profiles import Profile
from affectune.people.store import people_folder

# It lacks PrivateDevices and ProtectClock, which hide sensors, and MemoryDenyWriteExecute, which breaks cffi.
TEMPLATE = Path(__file__).with_name("unit.template")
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
    return TEMPLATE.read_text().format(
        wants=" ".join(wants),
        after=" ".join(dict.fromkeys(["network.target", "sound.target", "bluetooth.service", *wants])),
        program=_word(_program()),
        arguments=" ".join(map(_word, words)).replace("$", "$$"),
        user=_literal(user),
        groups=" ".join(group.gr_name for group in grp.getgrall() if group.gr_name in DEVICE_GROUPS),
        folder=_literal(Path.cwd()),
        environment=" ".join(_word(f"{name}={value}") for name, value in environment.items()),
        secrets=SECRETS_FILE,
        restart="always" if sensors else "on-failure",
        profile=_literal(profile.name),
        cpu_percent=2 * profile.cpu_percent,
        memory_mb=2 * profile.memory_mb,
        writable=" ".join(writable),
        private_tmp="no" if in_tmp else "yes",
    )
