"""What a file's name says of it."""

import re
from collections.abc import Sequence
from pathlib import Path

from affectune.core.errors import AffectuneError
from affectune.core.items import TABLE_SUFFIX
from affectune.core.kinds import BODY_SIGNALS, KINDS
from affectune.sources.files.channels import MARKERS
from affectune.sources.files.paths import File, visible
from affectune.sources.files.tables.workbook import WORKBOOKS
from affectune.sources.names import identify

LABELS = "labels"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS)
VIDEO = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")
# PyAV reads these, and libsndfile the other sound files.
PACKED_SOUND = (".m4a", ".aac", ".caf", ".amr", ".3gp", ".wma", ".mka", *VIDEO)
SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".oga", ".mp3", ".opus", ".aif", ".aiff", *PACKED_SOUND)
# Names of sound that was played to the person.
PLAYED = re.compile(r"(?<![a-z])(stim|instruction|prompt|music|song|noise|beep)", re.IGNORECASE)
# What the recorder, a calibration and a corpus keep beside the signals.
OURS = re.compile(r"clips\.csv|events\.jsonl|features(\.\d+)?\.npz")


def is_sound(path: File) -> bool:
    return path.suffix.lower() in SOUND_SUFFIXES


def is_zip(path: File) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def is_ours(path: File) -> bool:
    return bool(OURS.fullmatch(path.name))


def split_start(text: str) -> tuple[str, str]:
    """Split `audio@90` into ("audio", "90"): an undated file's name may end in the time when it began."""
    stated = re.fullmatch(r"(.+)@(\d[\d.:+ TZ-]*)", text)
    return (stated[1], stated[2]) if stated else (text, "")


def start_in_name(path: File, in_company: bool) -> str:
    """Give the start that a file's name states. The 2 of `take@2.wav` is one only in a folder of signals."""
    name, start = split_start(path.stem)
    return start if in_company or not start.replace(".", "").isdigit() or name.lower() in KINDS else ""


def split_file(text: str) -> tuple[Path, str | None]:
    """Split FILE[:PART], where both may hold a colon."""
    cuts = (cut.start() for cut in re.finditer(":", text))
    cut = next((at for at in cuts if Path(text[:at]).expanduser().is_file()), None)
    if not text[:cut].strip() or (cut is not None and not text[cut + 1 :].strip()):
        raise AffectuneError(f"a name is missing after {text.strip() or 'an ='}; give SIGNAL=FILE[:PART]")
    return Path(text[:cut]).expanduser(), None if cut is None else text[cut + 1 :]


def role(path: File) -> str | None:
    """Tell what a file in a recording holds: a signal, LABELS or MARKERS."""
    name, suffix = split_start(path.stem)[0], path.suffix.lower()
    if is_sound(path):
        return "audio" if name.lower() == "audio" else None
    if name.lower().endswith(TABLE_SUFFIX) and suffix in (*TABLE_SUFFIXES, ".npy"):
        return name[: -len(TABLE_SUFFIX)] + TABLE_SUFFIX
    if suffix not in TABLE_SUFFIXES:
        return None
    return name.lower() if name.lower() in (LABELS, MARKERS) else identify(name)


def lone_sound(folder: File) -> File | None:
    """Find a folder's only sound file, which is the person's voice unless it may be a stimulus."""
    sounds = [path for path in visible(folder) if is_sound(path) and path.is_file()]
    if len(sounds) != 1 or role(sound := sounds[0]) or sound.suffix.lower() in VIDEO:
        return None
    return None if PLAYED.search(sound.stem) or PLAYED.match(folder.name) else sound


def unread_line(paths: Sequence[File]) -> str:
    """Name unread files that lie in one folder, and say how to have one read."""
    names = ", ".join(path.name + ("/" if path.is_dir() else "") for path in paths)
    signals = f"{', '.join(BODY_SIGNALS)} or {LABELS}"
    remedy = f"to read one, name it as SIGNAL=FILE, where SIGNAL is one of {signals}"
    if sound := next(filter(is_sound, paths), None):
        remedy = f"if {sound.name} is this person's voice, name it audio{sound.suffix}, or as audio=FILE"
    return f"not read in {paths[0].parent}: {names}; {remedy}"
