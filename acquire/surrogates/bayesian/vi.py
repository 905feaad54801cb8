"""Mean-field variational inference (Blundell et al. 2015). A draw is a whole set of weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates._nn.base import NetworkPosterior
from acquire.surrogates._nn.flat_weights import FlatWeights
from acquire.surrogates._nn.layers import StackedNetwork
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates._nn.weight_prior import Bayesian
from acquire.surrogates.base import DEFAULT_DRAWS
from acquire.surrogates.likelihoods import Gaussian, Likelihood

_FIRST_DEVIATION = 0.05


def divergence(means: Tensor, deviations: Tensor) -> Tensor:
    """Return the KL divergence from the standard normal, summed over the last axis."""
    return ((means.square() + deviations.square() - 1) / 2 - deviations.log()).sum(-1)


def annealing(steps: int) -> Tensor:
    """Return the share of the KL at each step, `[steps]`: all of it from halfway on."""
    return (2 * torch.arange(1, steps + 1, dtype=torch.float32) / steps).clamp(max=1)


def fit_mean_field(
    data_loss: Callable[[Tensor, Tensor], Tensor], start: Tensor, training_set: TrainingSet, tempering: float
) -> tuple[Tensor, Tensor, dict[str, float | str]]:
    """Fit means and deviations, `[1, size]` each, under a standard normal prior.

    `data_loss` takes weights, `[2, size]`, and a batch, and gives the negative log likelihood of all the labels, `[2]`.
    """
    means, logs = training_set.trainable(start), training_set.trainable(torch.full_like(start, _FIRST_DEVIATION).log())

    def loss(batch: Tensor, share: Tensor) -> Tensor:
        noise = logs.exp() * training_set.normal(*means.shape)
        # Opposite draws cancel most of each other's noise in the means' gradient.
        expected = data_loss(torch.cat([means + noise, means - noise]), batch).mean()
        return (expected + share * tempering * divergence(means, logs.exp()).sum()) / len(training_set.x)

    plan = training_set.batches(1), annealing(training_set.steps)
    diagnostics = replace(training_set, weight_decay=0).train([means, logs], loss, *plan, replayable=False)
    return means.detach(), logs.detach().exp(), diagnostics


@dataclass(frozen=True, kw_only=True)
class MeanField(NetworkPosterior):
    """Independent Gaussians with `deviations`, `[1, size]`, about the one member of `mean`."""

    mean: StackedNetwork
    deviations: Tensor

    def sample(self, n: int, generator: torch.Generator) -> StackedNetwork:
        noise = torch.randn(n, self.deviations.shape[1], generator=generator, dtype=torch.float32)
        flat = FlatWeights(self.mean)
        return flat.network(flat.vectors(self.mean) + self.deviations * noise.to(self.deviations))

    def weights(self) -> dict[str, Tensor]:
        return self.mean.tensors() | {"deviations": self.deviations}

    def features(self, x: Tensor) -> Tensor:
        return self.mean.hidden(x[None])[0]


class Vi(Bayesian):
    """An independent Gaussian for each weight, by variational inference (Blundell et al. 2015)."""

    tempering: float = Field(0.05, gt=0, le=100)
    """The weight of the KL term. At 1, the true bound, a network of this size underfits."""
    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Functions to draw from the posterior, for scoring and predicting."""

    def _fit(self, training_set: TrainingSet) -> NetworkPosterior:
        target, start = self._near_modes(training_set, 1)
        in_prior_units = replace(target.training_set, rate=2 * training_set.rate)
        means, deviations, diagnostics = fit_mean_field(target.data_loss, start, in_prior_units, self.tempering)
        spread = target.flat.network(deviations * target.prior).map(torch.clone)
        if isinstance(training_set.likelihood, Gaussian):  # The noise is fixed.
            spread.weights[-1][..., 1] = spread.biases[-1][..., 1] = 0
        return MeanField(
            mean=target.networks(means),
            deviations=target.flat.vectors(spread),
            likelihood=training_set.likelihood,
            diagnostics=diagnostics,
        )

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        mean = StackedNetwork.from_tensors(tensors)
        return MeanField(mean=mean, deviations=tensors["deviations"], likelihood=likelihood)
