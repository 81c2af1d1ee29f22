"""The starter's front end: its corpora and its teacher.

`python -m tools.front_end.starter DATA OUT BATCHES` is a trial, whose model holds nothing else.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import avg_pool1d, gelu

from affectune.core.errors import require
from affectune.features.voice.mel import spectrogram
from affectune.model.folder import TOLERANCE
from affectune_export.training.front_end.build import distil
from affectune_export.writers.model_folder import ModelPart, ModelParts
from tools.front_end.pieces import cut_sounds, cut_speech

BATCHES = 4400
ACTED, READ_ALOUD, SOUNDS = ("emodb", "cremad", "banglaser"), "librispeech", "sounds"
LEARNERS = "speechocean"
# These train nothing and choose nothing, so they show how an unknown kind of sound is judged.
HELD_OUT_SOUNDS = ("chainsaw", "music-jazz", "music-trumpet", "rooster")
TEACHER, TEACHER_LAYERS = "openai/whisper-tiny", 2
CREDIT = "Whisper-tiny (Radford et al., ICML 2023; OpenAI; MIT licence)"
# In powers of ten: where the loudest band is put, and how far below it the floor lies.
_PEAK, _RANGE = 1.0, 6.0


def readers(data: Path, held_out: bool, corpus: str = READ_ALOUD) -> list[Path]:
    """List the readers who train; or every third, who is held out to show how plain speech is read."""
    everyone = sorted(path for path in (data / corpus).iterdir() if path.is_dir())
    return [path for number, path in enumerate(everyone) if (number % 3 == 2) == held_out]


class Teacher:
    """Whisper's first layers, which hold how speech sounds. Its later layers hold the words.

    Radford et al., "Robust speech recognition via large-scale weak supervision", ICML 2023.
    """

    def __init__(self) -> None:
        transformers = require("transformers", "distil")
        self._encoder = transformers.WhisperModel.from_pretrained(TEACHER).encoder.float().eval()
        self._mel = transformers.WhisperFeatureExtractor().mel_filters.astype(np.float32)

    @torch.no_grad()
    def __call__(self, sounds: list[np.ndarray]) -> torch.Tensor:
        """Embed sounds of one length, each alone and at one level: (sounds, steps of 40 ms, units)."""
        power = torch.from_numpy(np.stack([spectrogram(sound) @ self._mel for sound in sounds]))
        level = (power / (power.amax((1, 2), keepdim=True) + 1e-20) + 10**-_RANGE).log10() + _PEAK
        encoder = self._encoder
        hidden = gelu(encoder.conv2(gelu(encoder.conv1((level.mT + 4) / 4)))).mT
        hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
        outputs = []
        for layer in encoder.layers[:TEACHER_LAYERS]:
            result = layer(hidden, None)
            hidden = result[0] if isinstance(result, tuple) else result
            outputs.append(hidden)
        return avg_pool1d(torch.cat(outputs, dim=2).mT, 2).mT.half()


def front_end(data: Path, batches: int = BATCHES) -> dict[str, ModelPart]:
    """Distil the front end from the corpora in `data`."""
    speech_rng, sounds_rng = map(np.random.default_rng, range(2))
    corpora = [sorted((data / name).glob("*/*/audio.*")) for name in ACTED]
    corpora.append([file for reader in readers(data, held_out=False) for file in reader.glob("*/audio.*")])
    speech = cut_speech(corpora, Teacher(), speech_rng)
    others = [file for file in sorted((data / SOUNDS).iterdir()) if file.stem not in HELD_OUT_SOUNDS]
    return distil(speech, cut_sounds(others, batches / BATCHES, sounds_rng), batches, CREDIT)


if __name__ == "__main__":
    # A student that has hardly learnt is more easily upset by rounding.
    TOLERANCE["int8"] = 0.1
    ModelParts(front_end(Path(sys.argv[1]), int(sys.argv[3]))).write(Path(sys.argv[2]))
