"""MC dropout (Gal and Ghahramani 2016). A draw is the network under one frozen set of masks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import embedding

from acquire.surrogates.contract import DEFAULT_DRAWS
from acquire.surrogates.layers import StackedNetwork
from acquire.surrogates.likelihoods import Likelihood
from acquire.surrogates.network import FittedNetwork, NetworkSurrogate, Objective

# Training picks each row's masks from a bank. Fresh ones would cost more than the step's arithmetic.
_MASKS_IN_BANK = 4096


def _masks(shape: Sequence[int], rate: float, generator: torch.Generator) -> Tensor:
    return (torch.rand(shape, generator=generator, dtype=torch.float32) >= rate).float() / (1 - rate)


@dataclass(frozen=True)
class DropoutPosterior(FittedNetwork):
    rate: float

    def sample(self, n: int, generator: torch.Generator) -> StackedNetwork:
        first, *later = self.network.weights
        # Dropping a unit zeroes a row of the next weight, so scoring needs no masking at all.
        folded = [weight * _masks((n, weight.shape[1], 1), self.rate, generator).to(weight.device) for weight in later]
        return replace(self.network, weights=[first, *folded])


class Dropout(NetworkSurrogate):
    """One network with dropout: the quickest network to fit."""

    rate: float = Field(0.2, gt=0, lt=1)
    """Share of hidden units dropped."""
    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Sets of masks to score and predict with."""

    def _objective(
        self, loss: Callable[..., Tensor], batches: Tensor, generator: torch.Generator, device: torch.device
    ) -> Objective:
        steps, _, minibatch = batches.shape
        bank = _masks((_MASKS_IN_BANK, self.width), self.rate, generator).to(device)
        picks = torch.randint(_MASKS_IN_BANK, (steps, self.depth, minibatch), generator=generator)
        return lambda rows, picked: loss(rows, embedding(picked, bank)), [batches, picks]

    def _posterior(
        self, network: StackedNetwork, likelihood: Likelihood, diagnostics: Mapping[str, float]
    ) -> DropoutPosterior:
        return DropoutPosterior(network, likelihood, diagnostics, 0.0, self.rate)
