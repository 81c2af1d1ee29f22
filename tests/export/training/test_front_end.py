import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch

from affectune.core.items import Audio, Tick
from affectune.features.bank import extract
from affectune.model.folder import Model
from affectune.sources.sim import SimulatedWearer
from affectune_export.training.front_end.distillation import discriminants, group_means
from helpers.manual import PROJECT
from helpers.streams import melody

RATE = 16_000


def voice(seed, seconds=24):
    return np.concatenate(
        [item.values for item in SimulatedWearer(seed).items(seconds) if isinstance(item, Audio)]
    )


def test_a_short_distillation_from_the_real_teacher_gives_a_front_end_that_knows_speech(tmp_path):
    rng = np.random.default_rng(0)
    for seed, corpus in enumerate(["emodb", "cremad", "banglaser", "librispeech"]):
        (folder := tmp_path / corpus / "p01" / "reading").mkdir(parents=True)
        soundfile.write(folder / "audio.wav", voice(seed), RATE)
    (tmp_path / "emodb/p01/reading/labels.csv").write_text("start,end,valence,arousal\n0,3,0,0\n4,9,0,0\n")
    (tmp_path / "sounds").mkdir()
    soundfile.write(tmp_path / "sounds" / "hiss.wav", rng.normal(0, 0.1, 4 * RATE), RATE)

    command = [sys.executable, "-m", "tools.front_end.starter", tmp_path, tmp_path / "model", "60"]
    subprocess.run(command, cwd=PROJECT, check=True)

    other = melody(20)
    for engine in ("onnx", "tflite"):
        context = Model(tmp_path / "model", engine).context
        read = [
            extract([Audio(0, RATE, np.float32(sound)), Tick(20)], context).features["timbre"].quality > 0
            for sound in (voice(9), other)
        ]
        assert read[0].mean() > 0.9 and read[1].mean() < 0.2


def test_discriminants_find_what_lasts_under_larger_noise():
    torch.manual_seed(0)
    groups = torch.arange(50).repeat_interleave(20)
    vectors = torch.randn(1000, 3) * torch.tensor([5, 0.1, 1])
    vectors[:, 1] += torch.randn(50)[groups]
    means = group_means(vectors, groups)
    [best] = discriminants(means.T.cov(), (vectors - means).T.cov(), 1, 0.0).T
    assert best[1].abs() / best.norm() == pytest.approx(1, abs=0.01)
