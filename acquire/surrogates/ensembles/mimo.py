"""MIMO (Havasi et al. 2021): one network takes several rows at once, and predicts each with a head of its own.

To predict, every slot gets the same row. That is a network whose first layer is the sum over the slots.
"""

from dataclasses import replace
from functools import partial
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates._nn.base import FittedNetwork, NetworkSurrogate
from acquire.surrogates._nn.layers import StackedNetwork
from acquire.surrogates._nn.training_set import TrainingSet


def through_slots(network: StackedNetwork, x: Tensor) -> Tensor:
    """Map `[heads, points, features]` to `[heads, points, outputs]`."""
    return network(x.transpose(0, 1).flatten(1)[None]).view(x.shape[1], len(x), -1).transpose(0, 1)


def as_members(network: StackedNetwork, heads: int) -> StackedNetwork:
    first, *middle, last = network.weights
    by_head = [
        tensor[0].unflatten(1, (heads, -1)).transpose(0, 1).contiguous() for tensor in (last, network.biases[-1])
    ]
    weights = [first.unflatten(1, (heads, -1)).sum(1), *middle, by_head[0]]
    return replace(network, weights=weights, biases=[*network.biases[:-1], by_head[1]])


class Mimo(NetworkSurrogate):
    """Subnetworks inside one network, each with its own input and head (Havasi et al. 2021)."""

    network: Literal["dense"] = Field("dense", exclude=True)
    width: int = Field(256, ge=1, le=4096)
    """Units in each hidden layer."""
    heads: int = Field(3, ge=1, le=32)
    """Subnetworks."""
    repetition: float = Field(0.2, ge=0, le=1)
    """Share of training rows that all heads see together. More makes them more alike."""

    @property
    def draws(self) -> int:
        return self.heads

    def train_slots(self, training_set: TrainingSet) -> tuple[StackedNetwork, dict[str, float | str]]:
        features, outputs = training_set.x.shape[1], training_set.likelihood.outputs
        sizes = [self.heads * features, *[self.width] * self.depth, self.heads * outputs]
        start = StackedNetwork.random(1, sizes, self._activation(training_set), training_set.generator)
        network, batches = start.map(training_set.trainable), training_set.batches(self.heads)
        is_repeated = torch.rand(batches[:, :1].shape, generator=training_set.generator) < self.repetition
        loss = partial(training_set.loss, partial(through_slots, network))
        diagnostics = training_set.train(network.parameters(), loss, torch.where(is_repeated, batches[:, :1], batches))
        return network.map(Tensor.detach), diagnostics

    def _fit(self, training_set: TrainingSet) -> FittedNetwork:
        # The heads share their units, and take longer to part ways than an ensemble takes to learn.
        network, diagnostics = self.train_slots(replace(training_set, steps=self.steps or 2 * training_set.steps))
        return FittedNetwork.of(as_members(network, self.heads), training_set, diagnostics)
