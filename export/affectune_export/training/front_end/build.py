"""From the public corpora to the front end's part of a model folder."""

from pathlib import Path

import numpy as np

from affectune.core.arrays import npz_bytes
from affectune.core.files import checksum
from affectune.features.catalogue import TIMBRE
from affectune.model.engines import GRAPH_ENGINES
from affectune.model.files import network_file
from affectune.model.folder import graph_disagreement
from affectune_export.training.front_end.distillation import WIDTHS, output_layer, train_student
from affectune_export.training.front_end.material import any_rows, cut_sounds, cut_speech, heard
from affectune_export.training.front_end.student import CREDIT, Teacher
from affectune_export.writers.model_folder import ModelPart, checked_networks
from affectune_export.writers.onnx_file import OnnxGraph
from affectune_export.writers.tflite_file import TfliteGraph

BATCHES = 4400
ACTED, READ_ALOUD, SOUNDS = ("emodb", "cremad", "banglaser"), "librispeech", "sounds"
LEARNERS = "speechocean"
# These train nothing and choose nothing, so they show how an unknown kind of sound is judged.
HELD_OUT_SOUNDS = ("chainsaw", "music-jazz", "music-trumpet", "rooster")
_GRAPHS = {"onnx": OnnxGraph, "tflite": TfliteGraph}


def readers(data: Path, held_out: bool, corpus: str = READ_ALOUD) -> list[Path]:
    """List the readers who train; or every third, who is held out to show how plain speech is read."""
    everyone = sorted(path for path in (data / corpus).iterdir() if path.is_dir())
    return [path for number, path in enumerate(everyone) if (number % 3 == 2) == held_out]


def distil(data: Path, batches: int = BATCHES) -> dict[str, ModelPart]:
    """Train the front end on the corpora in `data`, and export it for each engine."""
    speech_rng, sounds_rng, training_rng, output_rng = map(np.random.default_rng, range(4))
    corpora = [sorted((data / name).glob("*/*/audio.*")) for name in ACTED]
    corpora.append([file for reader in readers(data, held_out=False) for file in reader.glob("*/audio.*")])
    speech = cut_speech(corpora, Teacher(), speech_rng)
    others = [file for file in sorted((data / SOUNDS).iterdir()) if file.stem not in HELD_OUT_SOUNDS]
    sounds = cut_sounds(others, sounds_rng)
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
    return {TIMBRE: ModelPart({"version": version, "widths": WIDTHS, "teacher": CREDIT}, files)}
