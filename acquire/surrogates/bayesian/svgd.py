"""Stein variational gradient descent (Liu and Wang 2016): particles that share gradients, and repel each other."""

import math
from dataclasses import replace
from functools import partial

from pydantic import Field
from torch import Tensor

from acquire.surrogates._nn.base import FittedNetwork, HasMembers
from acquire.surrogates._nn.flat_weights import with_gradient
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates._nn.weight_prior import Bayesian


def stein_direction(particles: Tensor, scores: Tensor, temperature: float = 1.0) -> Tensor:
    """Return each particle's direction, given `scores`, the log density's gradients. All are `[particles, size]`."""
    if (count := len(particles)) == 1:
        return scores
    centred = particles - particles.mean(0)
    products = centred @ centred.T
    squares = (products.diagonal() + products.diagonal()[:, None] - 2 * products).clamp(min=0)
    # The diagonal's zeros sort first, and the median is of the others.
    bandwidth = squares.flatten().sort().values[count + count * (count - 1) // 2].clamp(min=1e-12) / math.log(count)
    kernel = (-squares / bandwidth).exp()
    repulsion = 2 / bandwidth * (kernel.sum(1, keepdim=True) * centred - kernel @ centred)
    return (kernel @ scores + temperature * repulsion) / count


class Svgd(HasMembers, Bayesian):
    """Networks that move together towards the posterior, and keep apart (Liu and Wang 2016)."""

    prior: float = Field(5.0, gt=0, le=100)
    """A weight's prior standard deviation is this over the square root of its layer's inputs."""

    def _fit(self, training_set: TrainingSet) -> FittedNetwork:
        halved = replace(training_set, steps=math.ceil(training_set.steps / 2))
        target, start = self._near_modes(halved, self.members)
        particles = training_set.trainable(start)

        def loss(batch: Tensor) -> Tensor:
            energy, gradient = with_gradient(partial(target.energy, batch=batch), particles)
            direction = stein_direction(particles.detach(), -gradient, self.tempering)
            # Its value is the energy, and its gradient leads the optimiser along the direction.
            return (energy.mean() - ((particles - particles.detach()) * direction).sum()) / len(training_set.x)

        moving = replace(target.training_set, weight_decay=0)
        diagnostics = moving.train([particles], loss, moving.batches(self.members))
        return FittedNetwork.of(target.networks(particles), training_set, diagnostics)
