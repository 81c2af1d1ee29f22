"""The front end's network."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_linear_bn_eval

from affectune.features.voice.mel import BANDS, FRAMES
from affectune_export.writers.weights import Pair

FIRST_WIDTH, WIDTH, UNITS = 160, 192, 512


def windows(length: int, size: int, stride: int, padding: int = 0) -> np.ndarray:
    """List the frames that each step of a convolution reads. Padding repeats the first and the last."""
    starts = np.arange(-padding, length + padding - size + 1, stride)
    return (starts[:, None] + np.arange(size)).clip(0, length - 1)


FIRST_WINDOWS = windows(FRAMES, 4, 2)
SECOND_WINDOWS = windows(len(FIRST_WINDOWS), 3, 2)
STEPS = len(SECOND_WINDOWS)
THIRD_WINDOWS = windows(STEPS, 3, 1, padding=1)


class Dense(nn.Module):
    """A linear layer with batch normalisation, which is folded into its weights when they are written."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs)

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        return self.norm(self.linear(steps.flatten(0, 1))).unflatten(0, steps.shape[:2])

    def folded(self) -> Pair:
        """Give one matrix and bias that do the work of both layers."""
        fused = fuse_linear_bn_eval(self.linear, self.norm)
        return fused.weight.detach().numpy(), fused.bias.detach().numpy()


class Student(nn.Module):
    """Three convolutions over a row's log-mel, and a wide layer averaged over its speech."""

    def __init__(self) -> None:
        super().__init__()
        self.first = Dense(FIRST_WINDOWS.shape[1] * BANDS, FIRST_WIDTH)
        self.second = Dense(SECOND_WINDOWS.shape[1] * FIRST_WIDTH, WIDTH)
        self.third = Dense(THIRD_WINDOWS.shape[1] * WIDTH, WIDTH)
        # Tells each step of the whole row, at a fraction of the cost of attention.
        self.context = Dense(WIDTH, WIDTH)
        self.wide = Dense(WIDTH, UNITS)
        self.gate = nn.Linear(WIDTH, 1)

    def forward(self, log_mel: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Give the row's mean units; and each step's units, and its logit of being in the foreground."""
        steps = self.first(_gather(log_mel, FIRST_WINDOWS)).relu()
        steps = self.second(_gather(steps, SECOND_WINDOWS)).relu()
        around = self.third(_gather(steps, THIRD_WINDOWS)) + self.context(steps.mean(1, keepdim=True))
        steps = steps + around.relu()
        units, gate = self.wide(steps).relu(), self.gate(steps)[..., 0]
        return weighted_mean(units, gate.detach().sigmoid()), units, gate

    def export(self, graph: Any, output: Pair) -> bytes:
        """Write `forward` and an output layer, for one row at a time, with an OnnxGraph or a TfliteGraph."""
        apply, dense, gather, total = graph.apply, graph.dense, graph.gather, graph.total
        # The first convolution stays in float: it has a tenth of the weights, but a third of int8's error.
        int8, graph.int8 = graph.int8, False
        log_mel = graph.reshape(graph.input("log_mel", 1, FRAMES, BANDS), FRAMES, BANDS)
        steps = apply("Relu", dense(gather(log_mel, FIRST_WINDOWS), *self.first.folded()))
        graph.int8 = int8
        steps = apply("Relu", dense(gather(steps, SECOND_WINDOWS), *self.second.folded()))
        near = dense(gather(steps, THIRD_WINDOWS), *self.third.folded())
        matrix, bias = self.context.folded()
        around = apply("Add", near, dense(total(steps), matrix / STEPS, bias))
        steps = apply("Add", steps, apply("Relu", around))
        gate = apply("Sigmoid", dense(steps, *(part.detach().numpy() for part in self.gate.parameters())))
        units = apply("Relu", dense(steps, *self.wide.folded()))
        dense(apply("Div", total(apply("Mul", units, gate)), total(gate)), *output)
        return graph.serialise()


def weighted_mean(steps: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (weights[:, None] @ steps)[:, 0] / weights.sum(1, keepdim=True).clamp(min=1e-6)


def _gather(steps: torch.Tensor, places: np.ndarray) -> torch.Tensor:
    chosen = steps.index_select(1, torch.from_numpy(places.ravel()))
    return chosen.view(len(steps), len(places), -1)
