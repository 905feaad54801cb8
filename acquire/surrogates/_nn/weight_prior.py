"""Defines what the methods with a Gaussian prior on every weight share."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates._nn.base import Tempered
from acquire.surrogates._nn.flat_weights import FlatWeights
from acquire.surrogates._nn.layers import StackedNetwork
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.likelihoods import Gaussian


@dataclass(frozen=True)
class WeightPosterior:
    """The density to approximate, over weights in units of the `prior`'s deviations, `[size]`."""

    training_set: TrainingSet
    flat: FlatWeights
    prior: Tensor

    @classmethod
    def near(cls, mode: StackedNetwork, training_set: TrainingSet, gain: float) -> tuple[Self, Tensor]:
        """Return the density and `mode` in its units, `[members, size]`.

        A regression's noise is the mode's residual.
        """
        if isinstance(training_set.likelihood, Gaussian):
            residual = (mode(training_set.x[None])[..., 0] - training_set.y).square().mean().item()
            training_set = replace(training_set, noise=max(residual, 0.25 / len(training_set.x)))
        flat = FlatWeights(mode)
        return cls(training_set, flat, flat.prior(gain)), flat.vectors(mode) / flat.prior(gain)

    def data_loss(self, weights: Tensor, batch: Tensor) -> Tensor:
        """Estimate the negative log likelihood of all the labels, `[members]`, from `batch`."""
        network = self.flat.network(weights * self.prior)
        return len(self.training_set.x) * self.training_set.losses(network, batch.expand(len(weights), -1))

    def energy(self, weights: Tensor, batch: Tensor) -> Tensor:
        return self.data_loss(weights, batch) + weights.square().sum(1) / 2

    def networks(self, weights: Tensor) -> StackedNetwork:
        network = self.flat.network(weights.detach() * self.prior).map(torch.clone)
        if noise := self.training_set.noise:
            network.weights[-1][..., 1], network.biases[-1][..., 1] = 0, math.log(math.expm1(noise))
        return network


class Bayesian(Tempered):
    prior: float = Field(2.0, gt=0, le=100)
    """A weight's prior standard deviation is this over the square root of its layer's inputs."""

    def _near_modes(self, training_set: TrainingSet, members: int) -> tuple[WeightPosterior, Tensor]:
        return WeightPosterior.near(self._trained(training_set, members).network, training_set, self.prior)


class Mcmc(Bayesian):
    chains: int = Field(4, ge=1, le=64)
    """Independent chains."""
    samples: int = Field(5, ge=1, le=256)
    """Samples to keep from each chain."""

    @property
    def draws(self) -> int:
        return self.chains * self.samples
