"""A model folder from its parts: newly made ones, or those of another model. Needs no torch."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from affectune.core.arrays import npz_bytes
from affectune.core.profiles import Profile
from affectune.model.engines import ENGINES
from affectune.model.files import FORMAT_VERSION, ModelFiles, network_file, seal
from affectune.model.folder import TOLERANCE, Model
from affectune.model.signatures import known_signatures

ENCODERS, FRONT_ENDS = "encoders", "front_ends"
# Credits the data behind a model, and goes with every model that is made from it.
NOTICE = "NOTICE"


class ModelPart(NamedTuple):
    """An encoder or a front end: its entry in the manifest, and its files."""

    entry: dict[str, Any]
    files: dict[str, bytes]


def parts_of(model: ModelFiles, section: str) -> dict[str, ModelPart]:
    """A model's ENCODERS or FRONT_ENDS, without the people's names that format 1 lists."""
    parts = {}
    for name, stored in model.manifest.get(section, {}).items():
        entry = {key: value for key, value in stored.items() if key != "people"}
        if "people" in stored:
            entry["signatures"] = sorted(known_signatures(stored))
        own = [f"{name}.npz", f"{name}.pool.npz", entry.get("graph", ""), *_networks(name, TOLERANCE)]
        parts[name] = ModelPart(
            entry, {file: model.open(file).read() for file in own if file in model.manifest["files"]}
        )
    return parts


def encoders_of(folder: Path, pool_bytes: int | None = None) -> dict[str, ModelPart]:
    """A model's encoders, each with no more of its pool than `pool_bytes`, if that is given."""
    parts = parts_of(ModelFiles(folder), ENCODERS)
    if pool_bytes is None:
        return parts
    model = Model(folder, profile=Profile(pool_bytes=pool_bytes))
    for name, part in parts.items():
        pool = model.pool(name)
        part.entry["pool_segments"] = len(pool or ())
        part.files.pop(f"{name}.pool.npz", None)
        if pool:
            part.files[f"{name}.pool.npz"] = npz_bytes(vars(pool))
    return parts


def notice_of(model: ModelFiles) -> bytes:
    return model.open(NOTICE).read() if NOTICE in model.manifest["files"] else b""


def write_model(
    folder: Path,
    encoders: Mapping[str, ModelPart],
    front_ends: Mapping[str, ModelPart],
    precisions: Collection[str] = tuple(TOLERANCE),
    notice: bytes = b"",
) -> None:
    """Networks in other `precisions` are left out."""
    files = {NOTICE: notice} if notice else {}
    for name, part in (*encoders.items(), *front_ends.items()):
        unwanted = _networks(name, TOLERANCE.keys() - precisions)
        files |= {file: content for file, content in part.files.items() if file not in unwanted}
    manifest = {
        "format": FORMAT_VERSION,
        "precisions": list(precisions),
        ENCODERS: {name: part.entry for name, part in encoders.items()},
        FRONT_ENDS: {name: part.entry for name, part in front_ends.items()},
    }
    seal(folder, manifest, files)


def _networks(name: str, precisions: Collection[str]) -> list[str]:
    return [network_file(name, engine, precision) for engine in ENGINES for precision in precisions]
