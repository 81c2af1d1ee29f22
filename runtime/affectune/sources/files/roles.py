"""What a file's name and first bytes say of it. A known format that is not read is refused."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from affectune.core.errors import AffectuneError, log
from affectune.core.files import typed_path
from affectune.core.items import TABLE_SUFFIX
from affectune.core.kinds import BODY_SIGNALS, FACE, KINDS
from affectune.sources.files.channels import MARKERS
from affectune.sources.files.devices import first_bytes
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
OURS = re.compile(r"clips\.csv|doubted|score\.json|events\.jsonl|features(\.\d+)?\.npz")
# How an `unread_line` begins.
UNREAD_IN = re.compile(r"^not read in .*?:(?= )")
AS_CSV = "save its samples as CSV, with a `time` column and one for each signal"
HEALTH = "save the startDate and value of its HeartRate records as hr.csv, with the columns time,hr"
PRAAT = "use Tabulate, Down to Table, and save that with the columns start, end and condition"
XML_ACTIVITY = rb"(?s)<\?xml.{,300}<(TrainingCenter|gpx)"
RAW_EMOTIBIT = rb"(\d+,\d+,\d+,[A-Z][A-Z\d%],\d+,\d+\b.*\s+){2}"
# Each format's name, its remedy, its suffixes, and a regular expression for how it begins under any name.
FORMATS = (
    ("a Polar HRM file", "save the numbers under [HRData] as rr.csv or hr.csv", ".hrm", rb"\[Params\]"),
    ("a TCX or GPX activity", "export the original FIT file instead", ".tcx .gpx", XML_ACTIVITY),
    ("an Apple Health export", HEALTH, "", rb"(?s)<\?xml.{,300}HealthData"),
    ("a raw EmotiBit recording", "run EmotiBit's DataParser on it, and name the folder", "", RAW_EMOTIBIT),
    ("a Praat TextGrid", PRAAT, ".textgrid", rb'File type = "ooTextFile'),
    ("an ELAN document", "use ELAN's Export As, Tab-delimited Text", ".eaf", b""),
    ("XML or HTML", AS_CSV, ".xml .html .htm", rb"<\?xml|<!DOCTYPE"),
    ("JSON lines", "give it on standard input: affectune run - < FILE", ".jsonl .ndjson", b""),
    ("JSON", f"with pandas.json_normalize, {AS_CSV}", ".json", rb'\s*(\[\s*)?\{\s*"'),
    ("a spreadsheet under this name", 'save it as .xlsx or "CSV UTF-8"', ".numbers", rb"PK\x03|\xd0\xcf\x11"),
    ("a MATLAB file", f"with writetable, {AS_CSV}", ".mat", rb"MATLAB \d"),
    ("HDF5", f"with h5py, {AS_CSV}", ".h5 .hdf5 .nwb .snirf", rb"\x89HDF"),
    ("a Parquet, Arrow or Avro table", AS_CSV, ".parquet .feather .arrow .avro", rb"PAR1|Obj\x01"),
    ("an SPSS, Stata, SAS or R file", AS_CSV, ".sav .dta .sas7bdat .rds .rdata", b""),
    ("an SQLite database", AS_CSV, ".sqlite .db", rb"SQLite format"),
    ("a pickle", f"if you trust it, load it and {AS_CSV}", ".pkl .pickle .psydat", b""),
    ("a NumPy file", "save vectors as NAME.features.npy, and a signal as CSV", ".npy .npz", rb"\x93NUMPY"),
    ("an EEG or LabChart recording", "export it as EDF", ".vhdr .eeg .set .fif .gdf .cnt .adicht", b""),
    ("an archive", "unpack it and name the folder", ".gz .tgz .tar .bz2 .xz .7z .rar .xdfz", b""),
    ("a PDF or a picture", AS_CSV, ".pdf .png .jpg .jpeg", rb"%PDF-"),
)


def is_sound(path: File) -> bool:
    return path.suffix.lower() in SOUND_SUFFIXES


def holds_face_measures(path: File) -> bool:
    """Tell a recording's `face.csv` from another tracker's, which is a table of features."""
    return path.suffix == ".csv" and path.is_file() and first_bytes(path).startswith(b"time,faces,width,")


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
    cut = next((at for at in cuts if typed_path(text[:at]).is_file()), None)
    if not text[:cut].strip() or (cut is not None and not text[cut + 1 :].strip()):
        raise AffectuneError(f"a name is missing after {text.strip() or 'an ='}; give SIGNAL=FILE[:PART]")
    return typed_path(text[:cut]), None if cut is None else text[cut + 1 :]


def role(path: File) -> str | None:
    """Tell what a file in a recording holds: a signal, LABELS or MARKERS."""
    name, suffix = split_start(path.stem)[0], path.suffix.lower()
    if name.lower() == FACE:
        return FACE if suffix in VIDEO or holds_face_measures(path) else None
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
        remedy += f"; for their face, face{sound.suffix} or face=FILE" * (sound.suffix.lower() in VIDEO)
    return f"not read in {paths[0].parent}: {names}; {remedy}"


@contextmanager
def unread_said_once() -> Iterator[None]:
    """Log an `unread_line` only for the first folder that has those files, as in a study all may."""
    said = set()

    def is_new(record: logging.LogRecord) -> bool:
        files, is_unread = UNREAD_IN.subn("", record.getMessage())
        repeated = is_unread and files in said
        said.add(files)
        return not repeated

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


def refuse_other_formats(path: File) -> None:
    """Refuse a file that is about to be read as a table, if it is known to be something else."""
    first, suffix = first_bytes(path), path.suffix.lower()
    packed_table = path.name.lower().endswith((".csv.gz", ".tsv.gz", ".txt.gz"))
    for name, remedy, suffixes, start in () if suffix in WORKBOOKS else FORMATS:
        if (suffix in suffixes.split() and not packed_table) or (start and re.match(start, first)):
            raise AffectuneError(f"{path} is {name}, which is not read; {remedy}")
