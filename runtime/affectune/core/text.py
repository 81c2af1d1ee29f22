"""Users' text stays text: in a spreadsheet, on a terminal, and as a name."""

import csv
import io
import unicodedata
from collections.abc import Iterable

from affectune.core.errors import AffectuneError

MAX_NAME_LETTERS, MAX_NAME_BYTES = 64, 255
# The joiners are part of words in Persian and the scripts of India.
INSIDE_NAMES = " .@+'-\u200c\u200d"


def spreadsheet_text(text: str) -> str:
    """Mark text so that no spreadsheet takes it for a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """Write a table as CSV. NaN and None are empty cells, and text is no formula."""
    table = csv.writer(content := io.StringIO(), lineterminator="\n")
    for row in rows:
        known = (cell if cell == cell else None for cell in row)
        table.writerow(spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in known)
    return content.getvalue().encode(errors="replace")


def printable(text: str) -> str:
    """Replace each character that could steer a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def name_key(name: str) -> str:
    """Give a key that is the same for every spelling of a name, in letter case and in composed accents."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name.strip()).casefold())


def is_name(name: str) -> bool:
    """Tell whether this can name a person: letters of any script and digits, with a few signs between."""

    def is_letter(sign: str) -> bool:
        return sign == "_" or unicodedata.category(sign)[0] in "LMN"

    return (
        0 < len(name) <= MAX_NAME_LETTERS
        and is_letter(name[0])
        and is_letter(name[-1])
        and all(is_letter(sign) or sign in INSIDE_NAMES for sign in name)
        and len(name.encode()) <= MAX_NAME_BYTES
    )


def checked_name(name: str) -> str:
    """Give a person's name with composed accents, or refuse it."""
    if not is_name(composed := unicodedata.normalize("NFC", name)):
        raise AffectuneError(
            f"{name!r} cannot be a person's name; use up to 64 letters and digits, "
            "with spaces, dots or dashes between them"
        )
    return composed
