"""An opened model: the features that it declares, its networks on an engine, and its heads' priors."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from affectune.core.arrays import read_npz
from affectune.core.errors import AffectuneError, log
from affectune.core.kinds import FACE
from affectune.core.profiles import CPU, Profile
from affectune.features.catalogue import Version, signals_behind, version_of
from affectune.features.extractor import Context, FrontEnd
from affectune.features.table import AnyTable
from affectune.head.prior import ARRAYS, Hyperparameters, Pool, Prior
from affectune.model.encoder import Encoder
from affectune.model.engines import ENGINES, GRAPH_ENGINES, Graph, Network
from affectune.model.files import ModelFiles, network_file
from affectune.model.older_formats import upgrade_pool, upgrade_prior

STARTER = Path(__file__).parents[1] / "starter"
# How far an engine may stray from torch on the known input.
TOLERANCE = {"float": 1e-3, "int8": 0.03}


def disagreement(network: Network, arrays: dict[str, np.ndarray]) -> float:
    """The largest difference from torch on an encoder's known input."""
    ratings, _, _ = network(arrays["known_inputs"], np.zeros_like(arrays["known_state"]))
    return float(np.nan_to_num(np.abs(ratings - arrays["known_ratings"]), nan=np.inf).max())


def graph_disagreement(graph: Graph, arrays: dict[str, np.ndarray]) -> float:
    """The same for a front end, as a share of its known vectors' length."""
    known = arrays["known_vectors"]
    error = np.linalg.norm(graph(arrays["known_inputs"]) - known) / np.linalg.norm(known)
    return float(np.nan_to_num(error, nan=np.inf))


def _require_known_output(error: float, precision: str) -> None:
    if error > TOLERANCE[precision]:
        raise AffectuneError(f"it misses the known output by {error:.2g}; try another version or --engine")


class Model:
    """A checked model folder. Without `engine`, the profile's is tried first and then the other."""

    def __init__(
        self, folder: str | Path | None = None, engine: str | None = None, profile: Profile | None = None
    ) -> None:
        if engine not in (None, *ENGINES):
            raise AffectuneError(f"there is no engine {engine!r}; choose {' or '.join(ENGINES)}")
        if folder == "":
            raise AffectuneError("the model's folder is an empty name; give a folder, or leave it out")
        self.folder = Path(folder or STARTER)
        self.profile = profile or Profile()
        self._files = ModelFiles(self.folder)
        self.manifest = self._files.manifest
        self.fingerprint: str = self.manifest["fingerprint"]
        # The version of each block of features that it reads.
        self.blocks = self._declared_blocks()
        self.signals = signals_behind(self.blocks)
        # A model that was cut down for a board may hold one precision only.
        precisions = self.manifest["precisions"]
        self.precision = self.profile.precision if self.profile.precision in precisions else precisions[0]
        self.engine, self.encoders, front_ends = self._start(engine)
        # What a feature bank is built from.
        self.context = Context(front_ends)
        # Without their pools, which only fitting needs.
        self.priors = {name: self._prior(name) for name in self.encoders}

    def read(self, name: str) -> bytes:
        return self._files.read(name)

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        with self._files.lock:
            return read_npz(self._files.open(name))

    def pool(self, encoder: str) -> Pool | None:
        """Load as much of an encoder's pool as the profile has room for."""
        name = f"{encoder}.pool.npz"
        if name not in self.manifest["files"]:
            return None
        return Pool(**upgrade_pool(self.arrays(name))).within(self.profile.pool_bytes)

    def readable(self, table: AnyTable) -> AnyTable:
        """Stored features, without the blocks that are at another version than this model reads."""
        return table.without(
            [block for block, version in table.versions.items() if self.blocks.get(block, version) != version]
        )

    def _declared_blocks(self) -> dict[str, Version]:
        front_ends = self.manifest.get("front_ends", {})
        blocks = {}
        for entry in self.manifest["encoders"].values():
            for block, _ in entry["columns"]:
                # Format 1 has one version for all of an encoder's blocks.
                blocks[block] = entry["versions"][block] if "versions" in entry else entry["features_version"]
                computed = front_ends[block]["version"] if block in front_ends else version_of(block)
                if blocks[block] != computed:
                    raise AffectuneError(
                        f"{self.folder} was trained on version {blocks[block]} of the {block} features, "
                        "which this release does not compute; upgrade affectune, or train it again"
                    )
        return blocks

    def _start(self, engine: str | None) -> tuple[str, dict[str, Encoder], dict[str, FrontEnd]]:
        preferred = self.profile.engine
        if engine or self.profile.provider != CPU:
            choices = [engine or preferred]
        else:
            choices = [preferred, *(other for other in ENGINES if other != preferred)]
        failures: list[str] = []
        for choice in choices:
            try:
                encoders = {name: self._encoder(name, choice) for name in self.manifest["encoders"]}
                front_ends = {
                    name: self._front_end(name, facts, choice)
                    for name, facts in self.manifest.get("front_ends", {}).items()
                }
            # A broken build can fail in any way at all.
            except Exception as error:
                failures.append(f"the {choice} engine cannot run {self.folder}: {error}")
                continue
            if failures:
                log.warning("Using %s, since %s", choice, failures[0])
            return choice, encoders, front_ends
        raise AffectuneError(failures[0])

    def _encoder(self, name: str, engine: str) -> Encoder:
        arrays, entry = self.arrays(f"{name}.npz"), self.manifest["encoders"][name]
        columns = {block: tuple(names) for block, names in entry["columns"]}

        # It holds on to the files and not to the model, which would then close them only when collected.
        files, precision, profile = self._files, self.precision, self.profile

        @cache
        def network() -> Network:
            content = files.read(network_file(name, engine, precision))
            loaded = ENGINES[engine](content, profile.threads, profile.provider)
            _require_known_output(disagreement(loaded, arrays), precision)
            return loaded

        # Most runs have no camera, and so never load its network.
        run = (lambda inputs, state: network()(inputs, state)) if FACE in columns else network()
        scaling = arrays["centre"], arrays["gain"], tuple(entry["shares"])
        return Encoder(name, columns, *scaling, run, arrays["known_state"].shape)

    def _front_end(self, name: str, facts: dict[str, Any], engine: str) -> FrontEnd:
        arrays = self.arrays(f"{name}.npz")
        # A user's own graph comes as one file.
        engine = "onnx" if "graph" in facts else engine
        content = self.read(facts.get("graph") or network_file(name, engine, self.precision))
        graph = GRAPH_ENGINES[engine](content, self.profile.threads, self.profile.provider)
        _require_known_output(graph_disagreement(graph, arrays), self.precision)
        return FrontEnd(graph, facts["version"], arrays, facts)

    def _prior(self, name: str) -> Prior:
        hyperparameters, arrays = upgrade_prior(self.manifest["encoders"][name], self.arrays(f"{name}.npz"))
        return Prior(Hyperparameters(**hyperparameters), **{key: arrays[key] for key in ARRAYS}, pool=None)
