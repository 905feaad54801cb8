"""SWAG (Maddox et al. 2019): a Gaussian over the iterates of SGD at a constant rate, from a trained network on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates._nn.base import NetworkPosterior, Tempered
from acquire.surrogates._nn.flat_weights import FlatWeights, sharpness, with_gradient
from acquire.surrogates._nn.layers import StackedNetwork
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.base import DEFAULT_DRAWS
from acquire.surrogates.likelihoods import Likelihood

_MOMENTUM = 0.9
_L2 = 1e-4


def moments_of(iterates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Map `[snapshots, size]` to the mean, `[1, size]`, and roots of the covariance's diagonal and low-rank halves."""
    running = iterates.cumsum(0) / torch.arange(1, len(iterates) + 1, device=iterates.device)[:, None]
    diagonal = (iterates.var(0, correction=0, keepdim=True) / 2).sqrt()
    return running[-1:], diagonal, (iterates - running) / math.sqrt(2 * (len(iterates) - 1))


@dataclass(frozen=True, kw_only=True)
class SwagPosterior(NetworkPosterior):
    """A Gaussian over weights, with a `diagonal`, `[1, size]`, and low-rank `columns`, `[snapshots, size]`."""

    mean: StackedNetwork
    diagonal: Tensor
    columns: Tensor

    def sample(self, n: int, generator: torch.Generator) -> StackedNetwork:
        each, along = (
            torch.randn(n, size, generator=generator, dtype=torch.float32).to(self.columns)
            for size in reversed(self.columns.shape)
        )
        flat = FlatWeights(self.mean)
        return flat.network(flat.vectors(self.mean) + each * self.diagonal + along @ self.columns)

    def weights(self) -> dict[str, Tensor]:
        return self.mean.tensors() | {"diagonal": self.diagonal, "columns": self.columns}

    def features(self, x: Tensor) -> Tensor:
        return self.mean.hidden(x[None])[0]


class Swag(Tempered):
    """A Gaussian over the weights that SGD passes through (Maddox et al. 2019)."""

    snapshots: int = Field(20, ge=2, le=256)
    """Iterates to keep, which is the rank of the covariance."""
    sgd_rate: float = Field(0.05, gt=0, le=10)
    """SGD's constant rate, unless the loss is too sharp for it."""
    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Functions to draw from the posterior, for scoring and predicting."""

    def _fit(self, training_set: TrainingSet) -> NetworkPosterior:
        start = self._trained(training_set, 1).network
        flat, between = FlatWeights(start), math.ceil(training_set.steps / 2 / self.snapshots)
        # On a quarter of a few labels, or a batch would be all of them, and SGD would have no noise.
        minibatch = min(training_set.minibatch, len(training_set.x) // 4 + 1)
        sgd_set = replace(training_set, steps=between * self.snapshots, minibatch=minibatch)
        at, batches = flat.vectors(start), sgd_set.batches(1).to(training_set.x.device)

        def loss(weights: Tensor, batch: Tensor) -> Tensor:
            return sgd_set.losses(flat.network(weights), batch) + _L2 * weights.square().sum(1) / 2

        curvature = sharpness(partial(loss, batch=batches[0]), at, training_set.normal(*at.shape))
        rate = (0.5 / curvature).clamp(max=self.sgd_rate)
        velocity, iterates = torch.zeros_like(at), []
        for step, batch in enumerate(batches, 1):
            value, gradient = with_gradient(partial(loss, batch=batch), at)
            velocity = _MOMENTUM * velocity + gradient / gradient.norm().clamp(min=1)
            at = at - rate * velocity
            if step % between == 0:
                iterates.append(at)
        mean, diagonal, columns = moments_of(torch.cat(iterates))
        return SwagPosterior(
            mean=flat.network(mean),
            diagonal=diagonal * self.tempering**0.5,
            columns=columns * self.tempering**0.5,
            likelihood=training_set.likelihood,
            diagnostics=training_set.checked(value.item()) | {"sgd_rate": rate.item()},
        )

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        mean, diagonal, columns = StackedNetwork.from_tensors(tensors), tensors["diagonal"], tensors["columns"]
        return SwagPosterior(mean=mean, diagonal=diagonal, columns=columns, likelihood=likelihood)
