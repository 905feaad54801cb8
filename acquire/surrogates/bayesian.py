"""What the methods with a Gaussian prior on every weight share."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates.flat import Flat
from acquire.surrogates.layers import StackedNetwork
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.likelihoods import Gaussian
from acquire.surrogates.network import Tempered


@dataclass(frozen=True)
class WeightPosterior:
    """The density to approximate, over weights in units of the `prior`'s deviations, `[size]`."""

    lesson: Lesson
    flat: Flat
    prior: Tensor

    @classmethod
    def near(cls, mode: StackedNetwork, lesson: Lesson, gain: float) -> tuple[Self, Tensor]:
        """Also gives `mode`, `[members, size]`. A regression's noise is fixed at what that leaves unexplained."""
        if isinstance(lesson.likelihood, Gaussian):
            residual = (mode(lesson.x[None])[..., 0] - lesson.y).square().mean().item()
            lesson = replace(lesson, noise=max(residual, 0.25 / len(lesson.x)))
        flat = Flat(mode)
        return cls(lesson, flat, flat.prior(gain)), flat.vectors(mode) / flat.prior(gain)

    def misfit(self, weights: Tensor, batch: Tensor) -> Tensor:
        """The negative log likelihood of all the labels, `[members]`, as far as `batch` tells it."""
        network = self.flat.network(weights * self.prior)
        return len(self.lesson.x) * self.lesson.losses(network, batch.expand(len(weights), -1))

    def energy(self, weights: Tensor, batch: Tensor) -> Tensor:
        return self.misfit(weights, batch) + weights.square().sum(1) / 2

    def networks(self, weights: Tensor) -> StackedNetwork:
        network = self.flat.network(weights.detach() * self.prior).map(torch.clone)
        if noise := self.lesson.noise:
            network.weights[-1][..., 1], network.biases[-1][..., 1] = 0, math.log(math.expm1(noise))
        return network


class Bayesian(Tempered):
    prior: float = Field(2.0, gt=0, le=100)
    """The prior deviation of a weight, times the root of its layer's inputs."""

    def _near_modes(self, lesson: Lesson, members: int) -> tuple[WeightPosterior, Tensor]:
        return WeightPosterior.near(self._trained(lesson, members).network, lesson, self.prior)
