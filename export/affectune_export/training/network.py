"""The generic network, a few small GRUs as the blocks of one, and how it learns: CCC loss, early stopping."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
import torch
from torch import nn

from affectune.head.scores import mean_ccc
from affectune.model.encoder import Encoder
from affectune_export.progress import progress
from affectune_export.training.inputs import NEUTRAL, Stretch, Windows, main_blocks
from affectune_export.training.settings import Settings
from affectune_export.writers.weights import Weights

CHECK_STEPS = 25
# The weights that are kept are a running mean over about this many steps.
AVERAGED_STEPS = 50


class Ensemble(nn.Module):
    """Linear, GRU, linear, tanh. Members share nothing; their outputs are averaged before the tanh."""

    def __init__(self, columns: int, settings: Settings, start: Weights | None = None) -> None:
        super().__init__()
        self.members, width = settings.members, settings.members * settings.width
        self.embed = nn.Linear(columns, width)
        self.gru = nn.GRU(width, width, settings.layers, batch_first=True)
        self.output = nn.Linear(width, 2)
        self.dropout = nn.Dropout(settings.dropout)
        own = torch.block_diag(*[torch.ones(settings.width, settings.width)] * self.members).repeat(3, 1)
        for name, matrix in self.gru.named_parameters():
            if name.startswith("weight"):
                matrix.data *= own * self.members**0.5
                matrix.register_hook(lambda gradient: gradient * own.to(gradient.device))
            elif name.startswith("bias_ih"):
                # Start forgetful: features carry their own history, and long memory learns people by heart.
                matrix.data[width : 2 * width] = -3
        if start:
            pairs = [start.embed, *chain(*start.layers), start.output]
            for parameter, earlier in zip(self._arrays(), chain(*pairs), strict=True):
                parameter.data = torch.tensor(earlier)

    def each_member(self, inputs: torch.Tensor) -> torch.Tensor:
        """Rate inputs of shape (windows, rows, columns), giving (windows, rows, members, 2)."""
        hidden, _ = self.gru(self.embed(self.dropout(inputs)))
        parts = hidden.unflatten(2, (self.members, -1))
        matrix = self.output.weight.unflatten(1, (self.members, -1))
        return torch.tanh(torch.einsum("wrmh,amh->wrma", parts, matrix) * self.members + self.output.bias)

    @torch.no_grad()
    def run(self, inputs: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Run over rows from a state, as an engine does."""
        self.eval()
        rows, start = (torch.from_numpy(part).to(self.output.bias.device) for part in (inputs, state))
        hidden, end = self.gru(self.embed(rows)[None], start)
        return torch.tanh(self.output(hidden[0])).cpu().numpy(), hidden[0].cpu().numpy(), end.cpu().numpy()

    @torch.no_grad()
    def estimate(self, stretches: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Rate several stretches at once, each from a blank state."""
        self.eval()
        embedded = [self.embed(torch.from_numpy(rows).to(self.output.bias.device)) for rows in stretches]
        hidden, _ = self.gru(nn.utils.rnn.pack_sequence(embedded, enforce_sorted=False))
        return [torch.tanh(self.output(own)).cpu().numpy() for own in nn.utils.rnn.unpack_sequence(hidden)]

    @property
    def state_shape(self) -> tuple[int, int, int]:
        return self.gru.num_layers, 1, self.gru.hidden_size

    def weights(self) -> Weights:
        arrays = [each.detach().cpu().numpy() for each in self._arrays()]
        embed, *gates, output = zip(arrays[::2], arrays[1::2], strict=True)
        return Weights(embed, list(zip(gates[::2], gates[1::2], strict=True)), output)

    def _arrays(self) -> list[nn.Parameter]:
        """List each matrix and then its bias, in the order of `Weights`."""
        # torch lists a layer's two matrices before its two biases.
        gates = [layer[at] for layer in self.gru.all_weights for at in (0, 2, 1, 3)]
        return [*self.embed.parameters(), *gates, *self.output.parameters()]


def ccc_loss(estimates: torch.Tensor, ratings: torch.Tensor) -> torch.Tensor:
    """Give one minus the concordance over the rated rows of the first dimension, averaged over others."""
    rated = (~ratings.isnan()).expand_as(estimates).float()
    count = rated.sum(0)
    share = rated / count.clamp(min=1)
    ratings = ratings.nan_to_num()
    x_mean, y_mean = (share * estimates).sum(0), (share * ratings).sum(0)
    x, y = estimates - x_mean, ratings - y_mean
    covariance = 2 * (share * x * y).sum(0)
    concordance = covariance / ((share * (x * x + y * y)).sum(0) + (x_mean - y_mean) ** 2 + 1e-8)
    return 1 - concordance.sum() / (count > 0).sum().clamp(min=1)


def score(network: Ensemble, people: Sequence[Sequence[Stretch]]) -> float:
    """Give the mean of these people's CCC."""
    estimates = iter(network.estimate([stretch.inputs for own in people for stretch in own]))
    scores = [
        mean_ccc(np.vstack([next(estimates) for _ in own]), np.vstack([stretch.ratings for stretch in own]))
        for own in people
    ]
    return float(np.mean(scores))


def scores_alone(encoder: Encoder, network: Ensemble, people: Sequence[Sequence[Stretch]]) -> np.ndarray:
    """Score each block's signal without the others, among those who have it; else NaN."""
    main = main_blocks(encoder)
    scores = np.full(len(main), np.nan)
    for signal in set(main):
        kept = main[encoder.input_blocks] == signal
        alone = [[each._replace(inputs=each.inputs * kept) for each in own] for own in people]
        if having := [own for own in alone if any(each.inputs.any() for each in own)]:
            scores[main == signal] = score(network, having)
    return scores


def learn(
    encoder: Encoder,
    people: Mapping[str, Sequence[Stretch]],
    held_out: Sequence[Sequence[Stretch]],
    settings: Settings,
    start: Weights | None = None,
) -> tuple[Ensemble, int, float]:
    """Train a network. Gives it at its best step on the people held out, or its last; that step; its score.

    From a `start`, weights decay towards it and not towards zero (L2-SP: Li, Grandvalet and Davoine, 2018).
    """
    torch.manual_seed(settings.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = Ensemble(len(encoder.centre), settings, start).to(device)
    anchors = [each.detach().clone() if start else torch.zeros_like(each) for each in network.parameters()]
    averaged = copy.deepcopy(network)
    optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate)
    weights = list(zip(network.parameters(), anchors, averaged.parameters(), strict=True))
    windows = Windows(encoder, people, settings)
    best, best_step, best_score = averaged, settings.steps, -np.inf
    if start and held_out:
        best, best_step, best_score = copy.deepcopy(averaged), 0, score(averaged, held_out)
    for step in progress(range(1, settings.steps + 1), f"Training {encoder.name}"):
        inputs, ratings = (torch.from_numpy(part).to(device) for part in windows.draw())
        optimiser.zero_grad()
        _loss(network, inputs, ratings, settings).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        with torch.no_grad():
            for latest, anchor, mean in weights:
                latest.lerp_(anchor, min(1.0, settings.learning_rate * settings.weight_decay))
                mean.lerp_(latest, max(1 / AVERAGED_STEPS, min(1.0, 3 / step)))
        if held_out and (step % CHECK_STEPS == 0 or step == settings.steps):
            if (latest_score := score(averaged, held_out)) > best_score:
                best, best_step, best_score = copy.deepcopy(averaged), step, latest_score
            elif step - best_step >= settings.patience:
                break
    return best.cpu(), best_step, best_score


def _loss(network: Ensemble, inputs: torch.Tensor, ratings: torch.Tensor, settings: Settings) -> torch.Tensor:
    """Take the loss person by person and member by member. Half of a window only warms the state up."""
    estimates = network.each_member(inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2])
    # Both become (rows, people, members, axes).
    estimates, ratings = (
        part[:, :, settings.window_rows // 2 :].flatten(1, 2).transpose(0, 1)
        for part in (estimates, ratings[..., None, :])
    )
    neutral = (ratings.abs() < NEUTRAL).all(dim=3, keepdim=True)
    bias = (estimates * neutral).sum(0) / neutral.sum(0).clamp(min=1)
    return ccc_loss(estimates, ratings) + settings.neutral_penalty * bias.square().mean()


def with_network(encoder: Encoder, network: Ensemble) -> Encoder:
    return dataclasses.replace(encoder, network=network.run, state_shape=network.state_shape)
