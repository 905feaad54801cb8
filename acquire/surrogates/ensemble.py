"""Deep ensemble (Lakshminarayanan et al. 2017): networks that differ in their start and their batches."""

from collections.abc import Callable, Mapping

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates.layers import StackedNetwork
from acquire.surrogates.likelihoods import Likelihood
from acquire.surrogates.network import FittedNetwork, NetworkSurrogate, Objective


class EnsemblePosterior(FittedNetwork):
    def sample(self, n: int, generator: torch.Generator) -> StackedNetwork:
        members = len(self.network.weights[0])
        if n >= members:
            return self.network
        chosen = torch.randperm(members, generator=generator)[:n]
        return self.network.map(lambda tensor: tensor[chosen])


class Ensemble(NetworkSurrogate):
    """Several networks, trained at once as stacked weights."""

    members: int = Field(8, ge=1, le=256)
    """Networks in the ensemble."""

    @property
    def draws(self) -> int:
        return self.members

    @property
    def _members(self) -> int:
        return self.members

    def _objective(
        self, loss: Callable[..., Tensor], batches: Tensor, generator: torch.Generator, device: torch.device
    ) -> Objective:
        return loss, [batches]

    def _posterior(
        self, network: StackedNetwork, likelihood: Likelihood, diagnostics: Mapping[str, float]
    ) -> EnsemblePosterior:
        return EnsemblePosterior(network, likelihood, diagnostics, 0.0)
