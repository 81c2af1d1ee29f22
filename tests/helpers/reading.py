"""Small files to read, and what comes of reading them."""

import zipfile
from datetime import datetime, timedelta

import numpy as np
import pytest

from affectune.core.errors import AffectuneError
from affectune.core.items import Event, Samples
from affectune.sources.files.open import open_files

# 2024-03-15 10:00:00 UTC
START = 1_710_496_800


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def table(path, header, *columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    return write(path, "\n".join([header, *rows, ""]))


def read(*specs, **options):
    """Each body signal or feature table, as its times and values."""
    chunks = {}
    for item in open_files(specs, **options).items():
        if isinstance(item, Samples):
            chunks.setdefault(item.signal, []).append((item.times, item.values))
    return {signal: tuple(map(np.concatenate, zip(*parts, strict=True))) for signal, parts in chunks.items()}


def refusal(*specs, **options):
    with pytest.raises(AffectuneError) as error:
        read(*specs, **options)
    return str(error.value)


def e4_files(start=START, seconds=30):
    pulse = np.sin(np.arange(64 * seconds) / 64 * 2 * np.pi).round(2)
    return {
        "BVP.csv": f"{start}.00\n64.000000\n" + "".join(f"{value}\n" for value in pulse),
        "EDA.csv": f"{start}.000000\n4.000000\n" + "2.500000\n" * 4 * seconds,
        "HR.csv": f"{start + 10}.000000\n1.000000\n" + "60.00\n" * (seconds - 10),
        "IBI.csv": f"{start}.000000, IBI\n12.500000,0.750000\n13.250000,0.750000\n",
        "TEMP.csv": f"{start}.000000\n4.000000\n" + "30.1\n" * 4 * seconds,
        "ACC.csv": f"{start}.0, {start}.0, {start}.0\n32.0, 32.0, 32.0\n" + "0,-16,64\n" * 32 * seconds,
    }


def e4_folder(folder, **options):
    for name, text in e4_files(**options).items():
        write(folder / name, text)
    return folder


def markers(*specs):
    events = (item for item in open_files(specs).items() if isinstance(item, Event) and item.kind == "marker")
    return [(event.time, event.data["label"]) for event in events]


def workbook(path, sheets, stray=None):
    """An xlsx file with these rows in each named sheet, and perhaps a 1 in the cell `stray`."""

    def cell(place, value):
        if isinstance(value, datetime):
            return f'<c r="{place}" s="1"><v>{(value - datetime(1899, 12, 30)) / timedelta(1)}</v></c>'
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return "" if value is None else f'<c r="{place}"><v>{value}</v></c>'

    names = "".join(
        f'<sheet name="{name}" sheetId="{at}" r:id="s{at}"/>' for at, name in enumerate(sheets, 1)
    )
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = "".join(
        f'<Relationship Id="s{at}" Type="{kind}/worksheet" Target="worksheets/{at}.xml"/>'
        for at in range(1, len(sheets) + 1)
    )
    book = f'<Relationship Id="b" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", f"<Relationships>{book}</Relationships>")
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{names}</sheets></workbook>')
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        formats = '<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>'
        archive.writestr("xl/styles.xml", f"<styleSheet>{formats}</styleSheet>")
        for at, rows in enumerate(sheets.values(), 1):
            lines = [
                "".join(
                    cell(f"{letter}{number}", value) for letter, value in zip("BCDEFGH", row, strict=False)
                )
                for number, row in enumerate(rows, 1)
            ] + [cell(stray, 1)] * bool(stray)
            data = "".join(f"<row>{line}</row>" for line in lines)
            archive.writestr(
                f"xl/worksheets/{at}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            )
    return path


def zipped(path, source):
    """A zip of one file or folder."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in [source, *source.rglob("*")]:
            archive.write(file, file.relative_to(source.parent))
    return path
