"""Formats that are known and not read. Each is refused by its name, with a way to convert it."""

import re

from affectune.core.errors import AffectuneError
from affectune.sources.files.devices import first_bytes
from affectune.sources.files.paths import File
from affectune.sources.files.tables.workbook import WORKBOOKS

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


def refuse_other_formats(path: File) -> None:
    """Refuse a file that is about to be read as a table, if it is known to be something else."""
    first, suffix = first_bytes(path), path.suffix.lower()
    packed_table = path.name.lower().endswith((".csv.gz", ".tsv.gz", ".txt.gz"))
    for name, remedy, suffixes, start in () if suffix in WORKBOOKS else FORMATS:
        if (suffix in suffixes.split() and not packed_table) or (start and re.match(start, first)):
            raise AffectuneError(f"{path} is {name}, which is not read; {remedy}")
