"""From the public corpora to the front end's part of a model folder."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import linear, normalize

from affectune.core.arrays import npz_bytes
from affectune.core.files import checksum
from affectune.features.catalogue import SPEAKER, TIMBRE
from affectune.features.voice.mel import FRAMES, log_mel
from affectune.model.engines import GRAPH_ENGINES
from affectune.model.files import network_file
from affectune.model.folder import graph_disagreement
from affectune_export.training.front_end import distillation, material
from affectune_export.training.front_end.student import CREDIT, STEPS, Student, Teacher
from affectune_export.writers.model_folder import ModelPart, checked_networks
from affectune_export.writers.onnx_file import OnnxGraph
from affectune_export.writers.tflite_file import TfliteGraph
from affectune_export.writers.weights import Pair

BATCHES = 4400
ACTED, READ_ALOUD, SOUNDS = ("emodb", "cremad", "banglaser"), "librispeech", "sounds"
# These train nothing and choose nothing, so they show how an unknown kind of sound is judged.
HELD_OUT_SOUNDS = ("chainsaw", "music-jazz", "music-trumpet", "rooster")
TIMBRE_WIDTH = 96
_ROWS_A_PIECE = 2
_SPEAKER_SHARE, _CORPUS_WEIGHT, _SHIFT_WEIGHT = 0.4, 9.0, 2.0
_SHRINKAGE, _RIDGE = 0.3, 1e-3
_GRAPHS = {"onnx": OnnxGraph, "tflite": TfliteGraph}


def readers(data: Path, held_out: bool) -> list[Path]:
    """List the readers who train; or every third, who is held out to show how plain speech is read."""
    everyone = sorted(path for path in (data / READ_ALOUD).iterdir() if path.is_dir())
    return [path for number, path in enumerate(everyone) if (number % 3 == 2) == held_out]


def distil(data: Path, batches: int = BATCHES) -> dict[str, ModelPart]:
    """Train the front end on the corpora in `data`, and export it for each engine."""
    speech_rng, sounds_rng, training_rng, output_rng = map(np.random.default_rng, range(4))
    corpora = [sorted((data / name).glob("*/*/audio.*")) for name in ACTED]
    corpora.append([file for reader in readers(data, held_out=False) for file in reader.glob("*/audio.*")])
    speech = material.cut_speech(corpora, Teacher(), speech_rng)
    others = [file for file in sorted((data / SOUNDS).iterdir()) if file.stem not in HELD_OUT_SOUNDS]
    sounds = material.cut_sounds(others, sounds_rng)
    student, heads = distillation.train_student(
        speech, distillation.targets_of(speech), sounds, batches, training_rng
    )
    matrix, bias = output_layer(heads, sample_units(student, speech, sounds, output_rng))
    # A synthetic voice, so that the model holds nobody's sound.
    known = material.heard(material.any_rows(sounds.simulated, 1, output_rng), sounds, output_rng)
    with torch.no_grad():
        arrays = {"known_inputs": known.numpy(), "known_vectors": student(known)[0].numpy() @ matrix.T + bias}
    files = {f"{TIMBRE}.npz": npz_bytes(arrays)} | checked_networks(
        TIMBRE,
        lambda engine, int8: student.export(_GRAPHS[engine](int8), (matrix, bias)),
        lambda engine, content: graph_disagreement(GRAPH_ENGINES[engine](content), arrays),
    )
    entry = {
        "version": checksum(files[network_file(TIMBRE, "onnx", "float")])[:16],
        "widths": {SPEAKER: distillation.SPEAKER_WIDTH, TIMBRE: TIMBRE_WIDTH},
        "teacher": CREDIT,
    }
    return {TIMBRE: ModelPart(entry, files)}


class Sample(NamedTuple):
    """The student's mean units for rows of speech."""

    units: torch.Tensor
    # How far the room, the noise and the microphone moved them.
    shifts: torch.Tensor
    speaker: torch.Tensor
    utterance: torch.Tensor
    corpus: torch.Tensor


@torch.no_grad()
def sample_units(
    student: Student, speech: material.Speech, sounds: material.Sounds, rng: np.random.Generator
) -> Sample:
    pieces, parts = np.arange(len(speech.dry)).repeat(_ROWS_A_PIECE), []
    for chosen in np.array_split(pieces, 1 + len(pieces) // 256):
        power, first, starts = distillation.speech_rows(speech, chosen, rng)
        full = (material.crop(speech.active, chosen, first, STEPS).mean(1) >= distillation.FULL_SHARE).numpy()
        units, kept = student(material.heard(power[full], sounds, rng))[0], chosen[full]
        clean = student(
            torch.from_numpy(log_mel(material.crop(speech.dry, kept, starts[full], FRAMES).numpy()))
        )[0]
        origins = speech.speaker[kept], speech.utterance[kept], speech.corpus[kept]
        parts.append((units, units - clean, *origins))
    return Sample(*map(torch.cat, zip(*parts, strict=True)))


def output_layer(heads: distillation.Heads, sample: Sample) -> Pair:
    """Make the student's last layer: speech, speaker, timbre and reliability, side by side."""
    speech = heads.speech.weight.detach().numpy(), heads.speech.bias.detach().numpy()
    speaker = heads.speaker.folded()
    matrices, biases = zip(speech, speaker, _timbre(sample), _reliability(sample, speaker), strict=True)
    return np.vstack(matrices), np.hstack(biases)


def _timbre(sample: Sample) -> Pair:
    """Find what changes between a person's utterances, and not with the words, conditions or corpus."""
    groupings = sample.utterance, sample.speaker, sample.corpus
    utterance, speaker, corpus = (distillation.group_means(sample.units, groups) for groups in groupings)
    wanted = (utterance - speaker + _SPEAKER_SHARE * (speaker - corpus)).T.cov()
    unwanted = (sample.units - utterance).T.cov() + _CORPUS_WEIGHT * corpus.T.cov()
    unwanted += _SHIFT_WEIGHT * sample.shifts.T @ sample.shifts / len(sample.shifts)
    directions = distillation.discriminants(wanted, unwanted, TIMBRE_WIDTH, _SHRINKAGE)
    return _centred(directions / (sample.units @ directions).std(0), sample)


def _reliability(sample: Sample, speaker: Pair) -> Pair:
    """Fit a ridge regression for how much nearer than usual a row's vector lies to its speaker's mean."""
    vectors = normalize(linear(sample.units, *map(torch.from_numpy, speaker)))
    cosines = (vectors * normalize(distillation.group_means(vectors, sample.speaker))).sum(1, keepdim=True)
    covariance = sample.units.T.cov() + _RIDGE * torch.eye(sample.units.shape[1])
    moment = sample.units.T @ (cosines - cosines.mean()) / len(cosines)
    return _centred(torch.linalg.solve(covariance, moment), sample)


def _centred(directions: torch.Tensor, sample: Sample) -> Pair:
    return directions.T.numpy(), -(sample.units.mean(0) @ directions).numpy()
