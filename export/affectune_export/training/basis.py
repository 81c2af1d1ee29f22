"""What training starts from: the front ends that give its features, and any model that it fine-tunes."""

import dataclasses
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from affectune.core.arrays import read_npz
from affectune.core.errors import AffectuneError
from affectune.features.catalogue import EMBEDDING
from affectune.features.extractor import Context, FrontEnd
from affectune.model.encoder import Encoder
from affectune.model.engines import load_onnx_graph
from affectune.model.files import ModelFiles, network_file
from affectune.model.folder import STARTER, Model
from affectune_export.training.own_front_end import own_front_end
from affectune_export.training.settings import voice_settings
from affectune_export.writers.model_folder import (
    FRONT_ENDS,
    ModelPart,
    encoders_of,
    notice_of,
    parts_of,
    write_model,
)
from affectune_export.writers.onnx_file import from_onnx
from affectune_export.writers.weights import Weights


@dataclass(frozen=True)
class Basis:
    """It holds only bytes, so that it can be sent to a worker."""

    front_ends: Mapping[str, ModelPart]
    # Those to fine-tune or, where the corpus lacks their signals, to keep.
    encoders: Mapping[str, ModelPart]
    precisions: tuple[str, ...]
    notice: bytes

    @classmethod
    def of(cls, start: str | Path | None = None, given: Mapping[str, Any] | None = None) -> "Basis":
        """All of the model `start`, or else the starter's front end alone; and any that the settings name."""
        settings = voice_settings(given or {})
        if start is None:
            basis = dataclasses.replace(cls.read(STARTER), encoders={})
        else:
            model = Model(None if str(start) == "starter" and not Path(start).exists() else start)
            basis = cls.read(model.folder, (given or {}).get("pool_bytes"))
        if not settings.front_end:
            return basis
        own = own_front_end(Path(settings.front_end), settings.front_end_seconds)
        if basis.front_ends.get(EMBEDDING, own).entry != own.entry:
            raise AffectuneError(f"{start} reads another front end; leave out --from, or front_end")
        return dataclasses.replace(basis, front_ends={**basis.front_ends, EMBEDDING: own})

    @classmethod
    def read(cls, folder: Path, pool_bytes: int | None = None) -> "Basis":
        files = ModelFiles(folder)
        return cls(
            parts_of(files, FRONT_ENDS),
            encoders_of(folder, pool_bytes),
            tuple(files.manifest["precisions"]),
            notice_of(files),
        )

    @property
    def context(self) -> Context:
        front_ends = {}
        for name, part in self.front_ends.items():
            graph = load_onnx_graph(self._onnx(name, part))
            front_ends[name] = FrontEnd(graph, part.entry["version"], _arrays(name, part), part.entry)
        return Context(front_ends)

    def start(self, name: str) -> tuple[Encoder, Weights, np.ndarray]:
        """An encoder to fine-tune: its columns and scaling, its weights, and its skill."""
        part = self.encoders[name]
        arrays, columns = _arrays(name, part), {block: tuple(own) for block, own in part.entry["columns"]}
        encoder = Encoder(name, columns, arrays["centre"], arrays["gain"], tuple(part.entry["shares"]))
        return encoder, from_onnx(self._onnx(name, part)), arrays["skill"]

    def write(self, folder: Path, trained: Mapping[str, ModelPart]) -> None:
        encoders = {**self.encoders, **trained}
        read = {block for part in encoders.values() for block, _ in part.entry["columns"]}
        front_ends = {name: part for name, part in self.front_ends.items() if name in read}
        write_model(
            folder, encoders, front_ends, self.precisions, self.notice if front_ends or self.encoders else b""
        )

    def _onnx(self, name: str, part: ModelPart) -> bytes:
        return part.files[part.entry.get("graph") or network_file(name, "onnx", self.precisions[0])]


def _arrays(name: str, part: ModelPart) -> dict[str, np.ndarray]:
    return read_npz(io.BytesIO(part.files[f"{name}.npz"]))
