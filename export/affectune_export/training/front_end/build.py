"""From pieces of sound to the front end's part of a model folder."""

import numpy as np

from affectune.core.arrays import npz_bytes
from affectune.core.files import checksum
from affectune.features.catalogue import TIMBRE
from affectune.model.engines import GRAPH_ENGINES
from affectune.model.files import network_file
from affectune.model.folder import graph_disagreement
from affectune_export.training.front_end.distillation import WIDTHS, output_layer, train_student
from affectune_export.training.front_end.material import Sounds, Speech, any_rows, heard
from affectune_export.writers.model_folder import ModelPart, checked_networks
from affectune_export.writers.onnx_file import OnnxGraph
from affectune_export.writers.tflite_file import TfliteGraph

_GRAPHS = {"onnx": OnnxGraph, "tflite": TfliteGraph}


def distil(speech: Speech, sounds: Sounds, batches: int, credit: str) -> dict[str, ModelPart]:
    """Train the front end and export it for each engine. `credit` names the teacher."""
    training_rng, output_rng = map(np.random.default_rng, (2, 3))
    learner = train_student(speech, sounds, batches, training_rng)
    matrix, bias = output_layer(learner, speech, sounds, output_rng)
    # A synthetic voice, so that the model holds nobody's sound.
    known = heard(any_rows(sounds.simulated, 1, output_rng), sounds, output_rng)
    units = learner.student(known)[0].detach().numpy()
    arrays = {"known_inputs": known.numpy(), "known_vectors": units @ matrix.T + bias}
    files = {f"{TIMBRE}.npz": npz_bytes(arrays)} | checked_networks(
        TIMBRE,
        lambda engine, int8: learner.student.export(_GRAPHS[engine](int8), (matrix, bias)),
        lambda engine, content: graph_disagreement(GRAPH_ENGINES[engine](content), arrays),
    )
    version = checksum(files[network_file(TIMBRE, "onnx", "float")])[:16]
    return {TIMBRE: ModelPart({"version": version, "widths": WIDTHS, "teacher": credit}, files)}
