"""Rank-1 Bayesian network (Dusenberry et al. 2020): BatchEnsemble with a Gaussian over each member's factors."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates._nn.base import NetworkPosterior, Tempered
from acquire.surrogates._nn.layers import StackedNetwork
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.base import DEFAULT_DRAWS
from acquire.surrogates.bayesian.vi import annealing, divergence
from acquire.surrogates.ensembles.batch_ensemble import Factored, with_factors
from acquire.surrogates.likelihoods import Likelihood

_FIRST_DEVIATION = 0.03


@dataclass(frozen=True, kw_only=True)
class Rank1Posterior(NetworkPosterior):
    """Shared weights, and Gaussians over the factors, whose `means` and `deviations` are `[components, size]`."""

    shared: StackedNetwork
    means: Tensor
    deviations: Tensor

    def sample(self, n: int, generator: torch.Generator) -> StackedNetwork:
        chosen = torch.randperm(len(self.means), generator=generator)[torch.arange(n) % len(self.means)]
        noise = torch.randn(n, self.means.shape[1], generator=generator, dtype=torch.float32).to(self.means)
        shared = self.shared.map(lambda tensor: tensor[chosen] if len(tensor) > 1 else tensor)
        return with_factors(shared, self.means[chosen] + self.deviations[chosen] * noise)

    def weights(self) -> dict[str, Tensor]:
        return self.shared.tensors() | {"means": self.means, "deviations": self.deviations}


class Rank1(Factored, Tempered):
    """A mixture of variational posteriors over BatchEnsemble's factors (Dusenberry et al. 2020)."""

    members: int = Field(4, ge=1, le=256)
    """Networks in the ensemble."""
    factor_prior: float = Field(0.1, gt=0, le=10)
    """The prior deviation of a factor about 1."""
    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Functions to draw from the posterior, for scoring and predicting."""

    def _fit(self, training_set: TrainingSet) -> NetworkPosterior:
        shared, start, offsets = self._start_factored(training_set)
        logs = training_set.trainable(torch.zeros_like(start))
        # A regression's loss is a squared error, which is a log likelihood times about twice the noise.
        weight = self.tempering / len(training_set.x) * (1 if training_set.y.dtype == torch.long else 0.02)

        def loss(batch: Tensor, share: Tensor) -> Tensor:
            means, deviations = start + offsets, _FIRST_DEVIATION * logs.exp()
            network = with_factors(shared, means + deviations * training_set.normal(*means.shape))
            penalty = divergence((means - 1) / self.factor_prior, deviations / self.factor_prior)
            return training_set.loss(network, batch) + share * weight * penalty.mean()

        plan = training_set.batches(self.members), annealing(training_set.steps)
        diagnostics = training_set.train([*shared.parameters(), offsets, logs], loss, *plan, replayable=False)
        return Rank1Posterior(
            shared=shared.map(Tensor.detach),
            means=start + offsets.detach(),
            deviations=_FIRST_DEVIATION * logs.detach().exp(),
            likelihood=training_set.likelihood,
            diagnostics=diagnostics,
        )

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        shared, means, deviations = StackedNetwork.from_tensors(tensors), tensors["means"], tensors["deviations"]
        return Rank1Posterior(shared=shared, means=means, deviations=deviations, likelihood=likelihood)
