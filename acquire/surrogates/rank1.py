"""Rank-1 Bayesian network (Dusenberry et al. 2020): BatchEnsemble with a Gaussian over each member's factors."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates.batch_ensemble import Factored, with_factors
from acquire.surrogates.contract import DEFAULT_DRAWS, Posterior
from acquire.surrogates.layers import StackedNetwork
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.likelihoods import Likelihood
from acquire.surrogates.network import NetworkPosterior, Tempered
from acquire.surrogates.vi import annealing, divergence

_FIRST_DEVIATION = 0.03


@dataclass(frozen=True, kw_only=True)
class RankOnePosterior(NetworkPosterior):
    """`means` and `deviations` are of the factors, `[components, size]`."""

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


class RankOne(Factored, Tempered):
    """A mixture of variational posteriors over BatchEnsemble's factors (Dusenberry et al. 2020)."""

    members: int = Field(4, ge=1, le=256)
    """Networks in the ensemble."""
    factor_prior: float = Field(0.1, gt=0, le=10)
    """The prior deviation of a factor about 1."""
    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Functions to score and predict with."""

    def _fit(self, lesson: Lesson, init: Posterior | None) -> NetworkPosterior:
        shared, start, offsets = self._start_factored(lesson)
        logs = lesson.trainable(torch.zeros_like(start))
        # A regression's loss is a squared error, which is a log likelihood times about twice the noise.
        weight = self.tempering / len(lesson.x) * (1 if lesson.y.dtype == torch.long else 0.02)

        def loss(batch: Tensor, share: Tensor) -> Tensor:
            means, deviations = start + offsets, _FIRST_DEVIATION * logs.exp()
            network = with_factors(shared, means + deviations * lesson.normal(*means.shape))
            penalty = divergence((means - 1) / self.factor_prior, deviations / self.factor_prior)
            return lesson.loss(network, batch) + share * weight * penalty.mean()

        plan = lesson.batches(self.members), annealing(lesson.steps)
        diagnostics = lesson.train([*shared.parameters(), offsets, logs], loss, *plan, replayable=False)
        return RankOnePosterior(
            shared=shared.map(Tensor.detach),
            means=start + offsets.detach(),
            deviations=_FIRST_DEVIATION * logs.detach().exp(),
            likelihood=lesson.likelihood,
            diagnostics=diagnostics,
        )

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        shared, means, deviations = StackedNetwork.from_tensors(tensors), tensors["means"], tensors["deviations"]
        return RankOnePosterior(shared=shared, means=means, deviations=deviations, likelihood=likelihood)
