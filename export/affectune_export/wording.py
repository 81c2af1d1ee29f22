"""Counts in messages."""


def counted(number: int, one: str, many: str = "") -> str:
    """Such as "1 person" or "2 runs"."""
    return f"{number} {one if number == 1 else many or one + 's'}"
