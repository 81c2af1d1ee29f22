"""Files that devices and their programs export. Each module's `channels(path)` lists what one holds."""

import importlib
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from affectune.core.errors import AffectuneError
from affectune.core.text import printable
from affectune.sources.files.channels import Channel
from affectune.sources.files.paths import File, check_file, first_bytes

# The module for each end of a file's name. Such a file can be a whole recording.
BY_NAME = {
    ".edf": "edf",
    ".bdf": "edf",
    ".xdf": "xdf",
    ".hea": "wfdb",
    ".acq": "biopac",
    ".fit": "fit",
    "_physio.tsv.gz": "bids",
    "_physio.tsv": "bids",
}
# The module for each way that a text file can begin.
BY_CONTENT = {
    rb"# OpenSignals": "opensignals",
    rb"Phone (Data RX )?timestamp;|duration,offline\s": "polar",
    rb"(?is).*?_Timestamp\w{,20}_CAL\W{1,3}\w+_CAL": "shimmer",
    rb"(?s).*?EmotiBitTimestamp\W{1,3}PacketNumber": "emotibit",
    rb"(?is)(?=.*\bSport\W)(?=.*\WStart time\W).*Sample rate\W.{,400}HR \(bpm\)": "polar_flow",
    rb"(.*\n){1,4}[\d.,]+ msec/sample": "biopac_text",
    rb"(.*\n){,12}Sample Rate,.*\s+Lead,": "apple",
}
# These keep a whole recording in one text file.
ONE_FILE = ("opensignals", "shimmer", "polar_flow", "biopac_text", "apple")
E4_NAME = re.compile(r"(?:.*[^a-z])?(bvp|eda|hr|ibi|acc|temp|tags)(?:[^a-z].*)?\.csv", re.IGNORECASE)
E4_START = re.compile(r"(1\d{9}(\.\d*)?|\d{4}-\d\d-\d\d [\d:.]+)(, ?IBI|(, ?\1){1,2})?\s*")


def _by_name(path: File) -> str | None:
    return next((module for end, module in BY_NAME.items() if path.name.lower().endswith(end)), None)


def stands_alone(path: File) -> bool:
    return bool(_by_name(path))


def export_format(path: File) -> str | None:
    """The module that reads this file, if a device wrote it."""
    if stands_alone(path) or path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return _by_name(path)
    start = first_bytes(path)
    if named := E4_NAME.fullmatch(path.name):
        first, second = [*start.decode("latin-1").splitlines(), "", ""][:2]
        if named[1].lower() == "tags" and (not first or E4_START.fullmatch(first)):
            return "empatica"
        if E4_START.fullmatch(first) and ":" not in second:
            return "empatica"
    return next((module for pattern, module in BY_CONTENT.items() if re.match(pattern, start)), None)


def export_channels(path: File, module: str) -> list[Channel]:
    check_file(path)
    return importlib.import_module(f"{__name__}.{module}").channels(path)


@contextmanager
def reading(path: File, kind: str, remedy: str = "export it again") -> Iterator[None]:
    """A damaged file can make a library raise or warn anything; the user gets one line."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except AffectuneError:
        raise
    except Exception as error:
        cause = printable(str(error)[:200]) or type(error).__name__
        raise AffectuneError(f"cannot read {path} as {kind} ({cause}); {remedy}") from error
