"""A corpus: CORPUS/PERSON/RECORDING."""

from pathlib import Path


def list_corpus(folder: Path) -> dict[str, list[Path]]:
    people: dict[str, list[Path]] = {}
    for path in sorted(Path(folder).glob("*/*")):
        if path.is_dir():
            people.setdefault(path.parent.name, []).append(path)
    return people


def is_corpus(path: Path) -> bool:
    return bool(list_corpus(path))
