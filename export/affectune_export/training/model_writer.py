"""A trained encoder as a part of a model folder, once every exported network agrees with torch."""

import dataclasses
from typing import Any

import numpy as np

from affectune.core.arrays import npz_bytes
from affectune.core.errors import AffectuneError
from affectune.head.prior import ARRAYS
from affectune.model.engines import ENGINES
from affectune.model.files import network_file
from affectune.model.folder import TOLERANCE, disagreement
from affectune_export.training.encoder_training import Trained
from affectune_export.writers.model_folder import ModelPart
from affectune_export.writers.onnx_file import to_onnx
from affectune_export.writers.tflite_file import to_tflite

WRITERS = {"onnx": to_onnx, "tflite": to_tflite}


def encoder_part(trained: Trained) -> ModelPart:
    return ModelPart(_entry(trained), _files(trained))


def _entry(trained: Trained) -> dict[str, Any]:
    settings = dataclasses.asdict(trained.settings)
    # The names of folders may be people's.
    del settings["weights"], settings["front_end"]
    return {
        "versions": trained.versions,
        "hyperparameters": dataclasses.asdict(trained.prior.hyperparameters),
        "settings": settings,
        "shares": trained.encoder.shares,
        "pool_segments": len(trained.prior.pool or ()),
        "signatures": sorted(trained.signatures),
        "columns": list(trained.encoder.columns.items()),
    }


def _files(trained: Trained) -> dict[str, bytes]:
    encoder, prior = trained.encoder, trained.prior
    state = np.zeros(encoder.state_shape, np.float32)

    def known(inputs: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "known_inputs": inputs,
            "known_state": state,
            "known_ratings": trained.network.run(inputs, state)[0],
        }

    # The input that ships is noise, so that a model without a pool holds nobody's data.
    noise = np.random.default_rng(0).normal(0, 0.5, (8, len(encoder.centre))).astype(np.float32)
    arrays = {"centre": encoder.centre, "gain": encoder.gain, **{key: getattr(prior, key) for key in ARRAYS}}
    files = {f"{encoder.name}.npz": npz_bytes(arrays | known(noise))}
    if prior.pool:
        files[f"{encoder.name}.pool.npz"] = npz_bytes(vars(prior.pool))
    for engine, write in WRITERS.items():
        for precision, tolerance in TOLERANCE.items():
            name = network_file(encoder.name, engine, precision)
            files[name] = write(trained.network.weights(), precision == "int8")
            network = ENGINES[engine](files[name])
            error = max(disagreement(network, known(inputs)) for inputs in (noise, trained.sample))
            if error > tolerance:
                raise AffectuneError(
                    f"{name} differs from torch by {error:.2g}, over {tolerance}, so nothing is written; "
                    "try a lower learning_rate or a higher weight_decay"
                )
    return files
