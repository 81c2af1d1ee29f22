"""Trains the student to imitate the teacher, tell speakers apart and know speech. No rating is used."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as logistic_loss
from torch.nn.functional import cross_entropy, linear, mse_loss, normalize, one_hot

from affectune.features.catalogue import SPEAKER, TIMBRE
from affectune.features.voice.mel import FRAMES, log_mel
from affectune_export.progress import progress
from affectune_export.training.front_end.material import Sounds, Speech, any_rows, crop, heard, speech_rows
from affectune_export.training.front_end.student import STEPS, UNITS, Dense, Student, weighted_mean
from affectune_export.writers.weights import Pair

# The columns of the two blocks that the student gives.
WIDTHS = {SPEAKER: 48, TIMBRE: 96}
_STEP_TARGETS, _ROW_TARGETS = 96, 192
# Rows in a batch.
_SPEECH, _SIMULATED, _RECORDED, _SYNTHETIC = 256, 4, 32, 28
_STEP_WEIGHT, _ROW_WEIGHT, _SPEAKER_WEIGHT, _SPEECH_WEIGHT, _GATE_WEIGHT = 1.0, 3.0, 0.3, 0.6, 0.3
# Additive-margin softmax (Wang et al., IEEE Signal Processing Letters 25(7), 2018).
_MARGIN, _SHARPNESS = 0.1, 16.0
_MUON_RATE, _ADAM_RATE, _DECAY = 0.02, 0.004, 0.03
_WARMUP_STEPS = 40
_MOMENTUM, _ITERATIONS = 0.9, 4
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
# A row with at least this share of speech counts in full.
FULL_SHARE = 0.4
# Of the output layer, which is solved for once the student has learnt.
_ROWS_A_PIECE = 2
_SPEAKER_SHARE, _CORPUS_WEIGHT, _SHIFT_WEIGHT = 0.4, 9.0, 2.0
_SHRINKAGE, _RIDGE = 0.3, 1e-3


class Targets(NamedTuple):
    """The teacher's vectors for each step of each piece, in two bases."""

    # Its principal components, which are mostly the speech sounds.
    steps: torch.Tensor
    # What lasts through an utterance. These are averaged over a row.
    rows: torch.Tensor


class Learner(nn.Module):
    """The student, and the heads that read its units while it learns."""

    def __init__(self, speakers: int) -> None:
        super().__init__()
        self.student = Student()
        self.steps, self.row = nn.Linear(UNITS, _STEP_TARGETS), nn.Linear(UNITS, _ROW_TARGETS)
        self.speaker, self.speech = Dense(UNITS, WIDTHS[SPEAKER]), nn.Linear(UNITS, 1)
        self.speakers = nn.Parameter(torch.randn(speakers, WIDTHS[SPEAKER]) * 0.1)


def targets_of(speech: Speech) -> Targets:
    """Reduce the teacher's vectors to the two bases that the student learns."""
    sample = speech.taught[:: max(1, len(speech.taught) // 2000)].float()
    # The mean of each position takes the teacher's positional code away.
    centre, spread = sample.mean(0), (sample - sample.mean(0)).std((0, 1))

    def standard() -> Iterable[torch.Tensor]:
        return ((part.float() - centre) / spread for part in speech.taught.split(256))

    variances, axes = torch.linalg.eigh(((sample - centre) / spread).flatten(0, 1).T.cov())
    variances, axes = variances[-_STEP_TARGETS:], axes[:, -_STEP_TARGETS:]
    # Half whitened, with a mean variance of 1.
    principal = axes / variances**0.25 / variances.sqrt().mean().sqrt()
    means = torch.cat([*map(weighted_mean, standard(), speech.active.float().split(256))])
    within = (means - group_means(means, speech.utterance)).T.cov()
    lasting = discriminants(means.T.cov(), within, _ROW_TARGETS, 0.1)
    lasting /= (means @ lasting).std(0)
    both = torch.cat([(part @ torch.hstack([principal, lasting])).half() for part in standard()])
    return Targets(both[..., :_STEP_TARGETS].contiguous(), both[..., _STEP_TARGETS:].contiguous())


def train_student(speech: Speech, sounds: Sounds, batches: int, rng: np.random.Generator) -> Learner:
    """Train the student and its heads for so many batches."""
    targets = targets_of(speech)
    torch.manual_seed(int(rng.integers(2**31)))
    learner = Learner(int(speech.speaker.max()) + 2)
    matrices = [layer.linear.weight for layer in learner.student.children() if isinstance(layer, Dense)]
    momenta = {matrix: torch.zeros_like(matrix) for matrix in matrices}
    others = [each for each in learner.parameters() if each not in momenta]
    adam = torch.optim.AdamW(others, _ADAM_RATE, fused=True)
    for batch in progress(range(batches), "distilling"):
        pace = min((batch + 1) / _WARMUP_STEPS, 1, 1.5 * (1 - batch / batches))
        _losses(learner, speech, targets, sounds, rng).sum().backward()
        for matrix, momentum in momenta.items():
            _muon_step(matrix, momentum, pace * _MUON_RATE)
        adam.param_groups[0]["lr"] = pace * _ADAM_RATE
        adam.step()
        adam.zero_grad()
    return learner.eval()


def _losses(
    learner: Learner, speech: Speech, targets: Targets, sounds: Sounds, rng: np.random.Generator
) -> torch.Tensor:
    chosen = rng.integers(len(speech.dry), size=_SPEECH)
    power, first, _ = speech_rows(speech, chosen, rng)
    others = (sounds.simulated, _SIMULATED), (sounds.recorded, _RECORDED), (sounds.synthetic, _SYNTHETIC)
    power = np.concatenate([power, *(any_rows(pieces, count, rng) for pieces, count in others)])
    means, units, gate = learner.student(heard(power, sounds, rng))

    active, steps, rows = (crop(whole, chosen, first, STEPS) for whole in (speech.active, *targets))
    voices = _SPEECH + _SIMULATED
    weights = torch.ones(len(power))
    weights[:_SPEECH] = (active.mean(1) / FULL_SHARE).clamp(max=1) ** 2
    step_errors = mse_loss(learner.steps(units[:_SPEECH]), steps, reduction="none").mean(2)
    row_errors = mse_loss(learner.row(means[:_SPEECH]), weighted_mean(rows, active), reduction="none").mean(1)

    speakers = torch.cat([speech.speaker[chosen], torch.full([_SIMULATED], len(learner.speakers) - 1)])
    cosines = normalize(learner.speaker(means[:voices, None])[:, 0]) @ normalize(learner.speakers).T
    logits = _SHARPNESS * (cosines - _MARGIN * one_hot(speakers, len(learner.speakers)))
    is_speech = (torch.arange(len(power)) < voices).float()
    losses = (
        _STEP_WEIGHT * (step_errors * active).sum() / active.sum(),
        _ROW_WEIGHT * (row_errors * weights[:_SPEECH]).mean(),
        _SPEAKER_WEIGHT * (cross_entropy(logits, speakers, reduction="none") * weights[:voices]).mean(),
        _SPEECH_WEIGHT * logistic_loss(learner.speech(means)[:, 0], is_speech, weights * (3 - 2 * is_speech)),
        _GATE_WEIGHT * logistic_loss(gate[:_SPEECH], active),
    )
    return torch.stack(losses)


class Sample(NamedTuple):
    """The student's mean units for rows of speech."""

    units: torch.Tensor
    # How far the room, the noise and the microphone moved them.
    shifts: torch.Tensor
    # The piece of speech that each row is from.
    piece: torch.Tensor


@torch.no_grad()
def _sample(student: Student, speech: Speech, sounds: Sounds, rng: np.random.Generator) -> Sample:
    pieces, parts = np.arange(len(speech.dry)).repeat(_ROWS_A_PIECE), []
    for chosen in np.array_split(pieces, 1 + len(pieces) // 256):
        power, first, starts = speech_rows(speech, chosen, rng)
        full = (crop(speech.active, chosen, first, STEPS).mean(1) >= FULL_SHARE).numpy()
        units, kept = student(heard(power[full], sounds, rng))[0], chosen[full]
        clean = student(torch.from_numpy(log_mel(crop(speech.dry, kept, starts[full], FRAMES).numpy())))[0]
        parts.append((units, units - clean, torch.from_numpy(kept)))
    return Sample(*map(torch.cat, zip(*parts, strict=True)))


def output_layer(learner: Learner, speech: Speech, sounds: Sounds, rng: np.random.Generator) -> Pair:
    """Make the student's last layer: speech, speaker, timbre and reliability, side by side."""
    sample, speaker = _sample(learner.student, speech, sounds, rng), learner.speaker.folded()
    is_speech = learner.speech.weight.detach().numpy(), learner.speech.bias.detach().numpy()
    layers = is_speech, speaker, _timbre(sample, speech), _reliability(sample, speech, speaker)
    return np.vstack([matrix for matrix, _ in layers]), np.hstack([bias for _, bias in layers])


def _timbre(sample: Sample, speech: Speech) -> Pair:
    """Find what changes between a person's utterances, and not with the words, conditions or corpus."""
    groupings = speech.utterance, speech.speaker, speech.corpus
    utterance, speaker, corpus = (group_means(sample.units, groups[sample.piece]) for groups in groupings)
    wanted = (utterance - speaker + _SPEAKER_SHARE * (speaker - corpus)).T.cov()
    unwanted = (sample.units - utterance).T.cov() + _CORPUS_WEIGHT * corpus.T.cov()
    unwanted += _SHIFT_WEIGHT * sample.shifts.T @ sample.shifts / len(sample.shifts)
    directions = discriminants(wanted, unwanted, WIDTHS[TIMBRE], _SHRINKAGE)
    return _centred(directions / (sample.units @ directions).std(0), sample)


def _reliability(sample: Sample, speech: Speech, speaker: Pair) -> Pair:
    """Fit a ridge regression for how much nearer than usual a row's vector lies to its speaker's mean."""
    vectors = normalize(linear(sample.units, *map(torch.from_numpy, speaker)))
    cosines = (vectors * normalize(group_means(vectors, speech.speaker[sample.piece]))).sum(1, keepdim=True)
    covariance = sample.units.T.cov() + _RIDGE * torch.eye(sample.units.shape[1])
    moment = sample.units.T @ (cosines - cosines.mean()) / len(cosines)
    return _centred(torch.linalg.solve(covariance, moment), sample)


def _centred(directions: torch.Tensor, sample: Sample) -> Pair:
    return directions.T.numpy(), -(sample.units.mean(0) @ directions).numpy()


def group_means(vectors: torch.Tensor, groups: torch.Tensor) -> torch.Tensor:
    """Give each vector the mean of its group."""
    _, index, counts = groups.unique(return_inverse=True, return_counts=True)
    sums = vectors.new_zeros(len(counts), vectors.shape[1]).index_add(0, index, vectors)
    return (sums / counts[:, None])[index]


def discriminants(between: torch.Tensor, within: torch.Tensor, count: int, shrinkage: float) -> torch.Tensor:
    """Find Fisher's linear discriminants, the best first, from the wanted and the unwanted covariance."""
    noise = within.double()
    noise = noise + shrinkage * noise.diag().mean() * torch.eye(len(noise))
    variances, axes = torch.linalg.eigh(noise)
    whiten = axes / variances.sqrt()
    _, axes = torch.linalg.eigh(whiten.T @ between.double() @ whiten)
    return (whiten @ axes.flip(1)[:, :count]).float()


@torch.no_grad()
def _muon_step(matrix: torch.Tensor, momentum: torch.Tensor, rate: float) -> None:
    """Step by Muon (Jordan et al., 2024): momentum, with the update made orthogonal.

    torch's own works in bfloat16, which most processors only emulate.
    """
    assert matrix.grad is not None
    momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
    matrix.mul_(1 - rate * _DECAY).sub_(_orthogonal(matrix.grad.lerp(momentum, _MOMENTUM)), alpha=rate)
    matrix.grad = None


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    first, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=first)
    return matrix
