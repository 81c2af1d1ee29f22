"""Files that devices and their programs export, and how each is recognised.

A reader takes a path and lists the file's channels. It runs inside `paths.reading`, so whatever a damaged
file makes it raise becomes one line.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from affectune.sources.files.channels import Channel
from affectune.sources.files.devices import binary, text
from affectune.sources.files.paths import File, open_bytes


class Format(NamedTuple):
    name: str
    reader: Callable[[File, str], list[Channel]]
    # How its files' names end; or for text under any name, a regular expression for how it begins.
    endings: tuple[str, ...] = ()
    start: bytes = b""
    # A recording in this format is one file.
    whole: bool = True


E4 = Format("Empatica E4", text.empatica, whole=False)
FLOW_SESSION = rb"(?is)(?=.*\bSport\W)(?=.*\WStart time\W).*Sample rate\W.{,400}HR \(bpm\)"
FORMATS = (
    Format("EDF", binary.edf, (".edf",)),
    Format("BDF", binary.edf, (".bdf",)),
    Format("XDF", binary.xdf, (".xdf",)),
    Format("WFDB", binary.wfdb, (".hea",)),
    Format("AcqKnowledge", binary.biopac, (".acq",)),
    Format("FIT", binary.fit, (".fit",)),
    Format("BIDS", text.bids, ("_physio.tsv", "_physio.tsv.gz")),
    Format("OpenSignals", text.opensignals, start=rb"# OpenSignals"),
    Format("Polar Sensor Logger", text.polar_logger, start=rb"Phone (Data RX )?timestamp;", whole=False),
    Format("Polar Flow", text.polar_intervals, start=rb"duration,offline\s", whole=False),
    Format("Polar Flow session", text.polar_session, start=FLOW_SESSION),
    Format("Shimmer", text.shimmer, start=rb"(?is).*?_Timestamp\w{,20}_CAL\W{1,3}\w+_CAL"),
    Format("EmotiBit", text.emotibit, start=rb"(?s).*?EmotiBitTimestamp\W{1,3}PacketNumber", whole=False),
    Format("AcqKnowledge text", text.biopac, start=rb"(.*\n){1,4}[\d.,]+ msec/sample"),
    Format("Apple Watch ECG", text.apple, start=rb"(.*\n){,12}Sample Rate,.*\s+Lead,"),
)
E4_START = re.compile(r"(1\d{9}(\.\d*)?|\d{4}-\d\d-\d\d [\d:.]+)(, ?IBI|(, ?\1){1,2})?\s*")


def first_bytes(path: File) -> bytes:
    with open_bytes(path) as file:
        return file.read(4096).removeprefix(b"\xef\xbb\xbf")


def named_format(path: File) -> Format | None:
    """Find the format that a file's name shows."""
    return next((each for each in FORMATS if path.name.lower().endswith(each.endings)), None)


def export_format(path: File) -> Format | None:
    """Find the format of a file that a device wrote, by its name or its first bytes."""
    if named_format(path) or path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return named_format(path)
    start = first_bytes(path)
    if named := text.E4_NAME.fullmatch(path.name):
        first, second = [*start.decode("latin-1").splitlines(), "", ""][:2]
        tags = named[1].lower() == "tags"
        if (tags and not first) or (E4_START.fullmatch(first) and (tags or ":" not in second)):
            return E4
    return next((each for each in FORMATS if each.start and re.match(each.start, start)), None)
