"""Users' text stays text: in a spreadsheet, on a terminal, and as a name."""

import unicodedata


def spreadsheet_text(text: str) -> str:
    """Mark text so that no spreadsheet takes it for a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def printable(text: str) -> str:
    """Replace each character that could steer a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def name_key(name: str) -> str:
    """Give a key that is the same for every spelling of a name, in letter case and in composed accents."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name.strip()).casefold())
