"""Settings from a user's file, checked against the dataclass that declares them."""

import sys
from collections.abc import Mapping
from dataclasses import Field, field, fields
from pathlib import Path
from typing import Any

from affectune.core.errors import AffectuneError


def read_toml(path: Path) -> dict[str, Any]:
    """Read a user's TOML file, with or without a byte order mark."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise AffectuneError(f"{path} is not TOML: {error}") from error


def number(default: Any, least: float, most: float) -> Any:
    """Declare a number from `least` to `most`, or a tuple of them. It must be whole if `least` is."""
    return field(default=default, metadata={"range": (least, most)})


def numbers_by_name(least: float, most: float) -> Any:
    """Declare a table of numbers, each from `least` to `most`."""
    return field(default_factory=dict, metadata={"range": (least, most)})


def choice(default: Any, *choices: str) -> Any:
    """Declare one of some words, in any letter case."""
    return field(default=default, metadata={"choices": choices})


def checked(declared: Any, given: Mapping[str, Any], source: object) -> dict[str, Any]:
    """Check the `given` values against the dataclass `declared`, and convert them to their fields' types.

    `source` names their file in a refusal. Where the default is a tuple, one value stands for a list.
    """
    known = {setting.name: setting for setting in fields(declared)}
    values: dict[str, Any] = {}
    for name, value in given.items():
        if name not in known:
            raise AffectuneError(f"{source}: there is no setting {name!r}; choose from {', '.join(known)}")
        default = known[name].default
        if isinstance(default, tuple):
            listed = value if isinstance(value, list | tuple) and (value or not default) else [value]
            values[name] = tuple(dict.fromkeys(_converted(known[name], each, source) for each in listed))
        elif known[name].default_factory is dict:
            if not isinstance(value, Mapping):
                raise AffectuneError(f"{source}: {name} is {value!r}; give a table, such as {{first = 2}}")
            values[name] = {key: _converted(known[name], each, source) for key, each in value.items()}
        else:
            values[name] = _converted(known[name], value, source)
    return values


def _converted(setting: Field, value: Any, source: object) -> Any:
    if "range" in setting.metadata:
        least, most = setting.metadata["range"]
        kind = type(least)
        if type(value) in (int, float) and least <= value <= most and kind(value) == value:
            return kind(value)
        wanted = f"{'a whole number' if kind is int else 'a number'} from {least:,} to {most:,}"
    elif "choices" in setting.metadata:
        if str(value).lower() in setting.metadata["choices"]:
            return value.lower()
        wanted = " or ".join(map(repr, setting.metadata["choices"]))
    elif isinstance(value, str):
        return value
    else:
        wanted = "text in quotes"
    raise AffectuneError(f"{source}: {setting.name} is {value!r}; give {wanted}")
