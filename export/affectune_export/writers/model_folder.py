"""A model folder as parts, which can be read, exchanged and written again. Needs no torch."""

import itertools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from affectune.core.arrays import npz_bytes
from affectune.core.errors import AffectuneError
from affectune.core.profiles import Profile
from affectune.head.prior import Pool
from affectune.model.engines import ENGINES
from affectune.model.files import FORMAT_VERSION, ModelFiles, network_file, seal
from affectune.model.folder import TOLERANCE, Model
from affectune.model.signatures import known_signatures

# Credits the data behind a model, and goes with every model that is made from it.
NOTICE = "NOTICE"


class ModelPart(NamedTuple):
    """An encoder or a front end: its entry in the manifest, and its files."""

    entry: dict[str, Any]
    files: dict[str, bytes]


@dataclass(frozen=True)
class ModelParts:
    """A whole model. It holds only bytes, so that it can be sent to a worker."""

    front_ends: Mapping[str, ModelPart]
    encoders: Mapping[str, ModelPart] = field(default_factory=dict)
    # Networks in other precisions are not written.
    precisions: tuple[str, ...] = tuple(TOLERANCE)
    notice: bytes = b""

    @classmethod
    def read(cls, folder: Path, pool_bytes: int | None = None) -> "ModelParts":
        """Read a model folder. With `pool_bytes`, each encoder keeps no more of its pool than that."""
        files = ModelFiles(folder)
        encoders = _parts(files, "encoders")
        if pool_bytes is not None:
            model = Model(folder, profile=Profile(pool_bytes=pool_bytes))
            encoders = {name: with_pool(name, part, model.pool(name)) for name, part in encoders.items()}
        notice = files.open(NOTICE).read() if NOTICE in files.manifest["files"] else b""
        return cls(_parts(files, "front_ends"), encoders, tuple(files.manifest["precisions"]), notice)

    def with_encoders(self, trained: Mapping[str, ModelPart]) -> "ModelParts":
        """Add or replace encoders, and drop the front ends that none of them reads."""
        encoders = {**self.encoders, **trained}
        read = {block for part in encoders.values() for block, _ in part.entry["columns"]}
        front_ends = {name: part for name, part in self.front_ends.items() if name in read}
        notice = self.notice if front_ends or self.encoders else b""
        return replace(self, front_ends=front_ends, encoders=encoders, notice=notice)

    def write(self, folder: Path) -> None:
        """Write the model folder, in one step."""
        files = {NOTICE: self.notice} if self.notice else {}
        manifest: dict[str, Any] = {"format": FORMAT_VERSION, "precisions": list(self.precisions)}
        for section, parts in (("encoders", self.encoders), ("front_ends", self.front_ends)):
            manifest[section] = {name: part.entry for name, part in parts.items()}
            for name, part in parts.items():
                unwanted = _networks(name, TOLERANCE.keys() - self.precisions)
                files |= {file: content for file, content in part.files.items() if file not in unwanted}
        seal(folder, manifest, files)


def with_pool(name: str, encoder: ModelPart, pool: Pool | None) -> ModelPart:
    """Give an encoder this pool, or none, in the place of any that it has."""
    files = {file: content for file, content in encoder.files.items() if file != f"{name}.pool.npz"}
    if pool:
        files[f"{name}.pool.npz"] = npz_bytes(vars(pool))
    return ModelPart({**encoder.entry, "pool_segments": len(pool or ())}, files)


def checked_networks(
    name: str, write: Callable[[str, bool], bytes], miss: Callable[[str, bytes], float]
) -> dict[str, bytes]:
    """Write a network for each engine, in float and in int8. Refuse any file that misses torch's output."""
    files = {}
    for engine, precision in itertools.product(ENGINES, TOLERANCE):
        file = network_file(name, engine, precision)
        files[file] = write(engine, precision == "int8")
        if (error := miss(engine, files[file])) > TOLERANCE[precision]:
            raise AffectuneError(
                f"{file} differs from torch by {error:.2g}, over {TOLERANCE[precision]}, so nothing is "
                "written; try a lower learning_rate or a higher weight_decay"
            )
    return files


def _parts(model: ModelFiles, section: str) -> dict[str, ModelPart]:
    """Read a section of the manifest with its files, but without the people's names that format 1 lists."""
    parts = {}
    for name, stored in model.manifest.get(section, {}).items():
        entry = {key: value for key, value in stored.items() if key != "people"}
        if "people" in stored:
            entry["signatures"] = sorted(known_signatures(stored))
        own = [f"{name}.npz", f"{name}.pool.npz", entry.get("graph", ""), *_networks(name, TOLERANCE)]
        present = [file for file in own if file in model.manifest["files"]]
        parts[name] = ModelPart(entry, {file: model.open(file).read() for file in present})
    return parts


def _networks(name: str, precisions: Collection[str]) -> list[str]:
    return [network_file(name, engine, precision) for engine in ENGINES for precision in precisions]


def named_model(name: str | Path) -> Model:
    """Open a model's folder; or the starter, for the word "starter"."""
    return Model(None if str(name) == "starter" and not Path(name).exists() else name)
