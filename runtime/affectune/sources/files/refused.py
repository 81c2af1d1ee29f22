"""Formats that are known and not read. Each is refused by its name, with a way to convert it."""

import re
from typing import NamedTuple

from affectune.core.errors import AffectuneError
from affectune.sources.files.paths import SPREADSHEETS, File, first_bytes

AS_CSV = "as CSV, with a `time` column and one for each signal"


class OtherFormat(NamedTuple):
    name: str
    remedy: str
    suffixes: str = ""
    # How its content begins, whatever the file is called: a regular expression.
    start: bytes = b""


FORMATS = (
    OtherFormat(
        "a Polar HRM file",
        "save the numbers under [HRData] as rr.csv, or as hr.csv with --rate",
        ".hrm",
        rb"\[Params\]",
    ),
    OtherFormat(
        "a TCX or GPX activity",
        "export the original FIT file instead",
        ".tcx .gpx",
        rb"(?s)<\?xml.{,300}<(TrainingCenter|gpx)",
    ),
    OtherFormat(
        "an Apple Health export",
        "save the startDate and value of its HeartRate records as hr.csv, with the columns time,hr",
        start=rb"(?s)<\?xml.{,300}HealthData",
    ),
    OtherFormat(
        "a raw EmotiBit recording",
        "run EmotiBit's DataParser on it, and name the folder",
        start=rb"(\d+,\d+,\d+,[A-Z][A-Z\d%],\d+,\d+\b.*\s+){2}",
    ),
    OtherFormat(
        "a Praat TextGrid",
        "use Praat's Tabulate, Down to Table, and save that with the columns start, end and condition",
        ".textgrid",
        rb'File type = "ooTextFile',
    ),
    OtherFormat("an ELAN document", "use ELAN's Export As, Tab-delimited Text", ".eaf"),
    OtherFormat("XML or HTML", f"save its samples {AS_CSV}", ".xml .html .htm", rb"<\?xml|<!DOCTYPE"),
    OtherFormat("JSON lines", "give it on standard input: affectune run - < FILE", ".jsonl .ndjson"),
    OtherFormat(
        "JSON", f"flatten it with pandas.json_normalize and save it {AS_CSV}", ".json", rb'\s*(\[\s*)?\{\s*"'
    ),
    OtherFormat(
        "a spreadsheet of another kind or under another name",
        'save it as .xlsx, or as "CSV UTF-8"',
        ".numbers .xlsb",
        rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    ),
    OtherFormat("a MATLAB file", f"save it with writetable {AS_CSV}", ".mat", rb"MATLAB \d"),
    OtherFormat("HDF5", f"read it with h5py and save it {AS_CSV}", ".h5 .hdf5 .nwb .snirf", rb"\x89HDF"),
    OtherFormat(
        "a Parquet or Arrow table", "convert it with pandas' to_csv", ".parquet .feather .arrow", rb"PAR1"
    ),
    OtherFormat("an SPSS, Stata, SAS or R file", f"save it {AS_CSV}", ".sav .dta .sas7bdat .rds .rdata"),
    OtherFormat("a pickle", f"if you trust it, load it and save it {AS_CSV}", ".pkl .pickle .psydat"),
    OtherFormat(
        "a NumPy file", "save vectors as NAME.features.npy, and a signal as CSV", ".npy .npz", rb"\x93NUMPY"
    ),
    OtherFormat("an EEG recording", "export it as EDF, as with MNE", ".vhdr .eeg .set .fif .gdf .cnt"),
    OtherFormat("a LabChart file", "export it as EDF", ".adicht"),
    OtherFormat("an Avro file", f"read it with fastavro and save it {AS_CSV}", ".avro", rb"Obj\x01"),
    OtherFormat("an SQLite database", f"save its samples {AS_CSV}", ".sqlite .db", rb"SQLite format"),
    OtherFormat("an archive", "unpack it and name the folder", ".gz .tgz .tar .bz2 .xz .7z .rar .xdfz"),
    OtherFormat("a PDF or a picture", f"export the samples {AS_CSV}", ".pdf .png .jpg .jpeg", rb"%PDF-"),
)


def refuse_other_formats(path: File) -> None:
    start, suffix = first_bytes(path), path.suffix.lower()
    if suffix in SPREADSHEETS:
        return
    packed_table = path.name.lower().endswith((".csv.gz", ".tsv.gz", ".txt.gz"))
    for other in FORMATS:
        by_name = suffix in other.suffixes.split() and not packed_table
        if by_name or (other.start and re.match(other.start, start)):
            raise AffectuneError(f"{path} is {other.name}, which is not read; {other.remedy}")
