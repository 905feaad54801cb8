"""Stein variational gradient descent (Liu and Wang 2016): particles that share gradients, and repel each other."""

import math
from dataclasses import replace
from functools import partial

from pydantic import Field
from torch import Tensor

from acquire.surrogates.bayesian import Bayesian
from acquire.surrogates.contract import Posterior
from acquire.surrogates.flat import with_gradient
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.network import FittedNetwork


def stein_direction(particles: Tensor, scores: Tensor, temperature: float = 1.0) -> Tensor:
    """`scores` are gradients of the log density. All are `[particles, size]`."""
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


class Svgd(Bayesian):
    """Networks that move together towards the posterior, and keep apart (Liu and Wang 2016)."""

    prior: float = Field(5.0, gt=0, le=100)
    """The prior deviation of a weight, times the root of its layer's inputs."""
    members: int = Field(8, ge=1, le=256)
    """Networks in the ensemble."""

    @property
    def draws(self) -> int:
        return self.members

    def _fit(self, lesson: Lesson, init: Posterior | None) -> FittedNetwork:
        halved = replace(lesson, steps=math.ceil(lesson.steps / 2))
        target, start = self._near_modes(halved, self.members)
        particles = lesson.trainable(start)

        def loss(batch: Tensor) -> Tensor:
            energy, gradient = with_gradient(partial(target.energy, batch=batch), particles)
            direction = stein_direction(particles.detach(), -gradient, self.tempering)
            # Its value is the energy, and its gradient leads the optimiser along the direction.
            return (energy.mean() - ((particles - particles.detach()) * direction).sum()) / len(lesson.x)

        moving = replace(target.lesson, weight_decay=0)
        diagnostics = moving.train([particles], loss, moving.batches(self.members))
        return FittedNetwork(network=target.networks(particles), likelihood=lesson.likelihood, diagnostics=diagnostics)
