"""MC dropout (Gal and Ghahramani 2016). A draw is the network under one frozen set of masks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import embedding

from acquire.surrogates.contract import DEFAULT_DRAWS, Posterior
from acquire.surrogates.layers import StackedNetwork, dropout_masks
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.likelihoods import Likelihood
from acquire.surrogates.network import FittedNetwork, NetworkPosterior
from acquire.surrogates.own_network import TakesOwnNetwork

# Training picks each row's masks from a bank. Fresh ones would cost more than the step's arithmetic.
_MASKS_IN_BANK = 4096


@dataclass(frozen=True, kw_only=True)
class DropoutPosterior(FittedNetwork):
    rate: float

    def sample(self, n: int, generator: torch.Generator) -> StackedNetwork:
        weights, shared = self.network.weights, self.network.convolutions + 1
        # Dropping a unit zeroes a row of the next weight, so scoring needs no masking at all.
        folded = [w * dropout_masks((n, w.shape[1], 1), self.rate, generator).to(w.device) for w in weights[shared:]]
        return replace(self.network, weights=[*weights[:shared], *folded])


class Dropout(TakesOwnNetwork):
    """One network with dropout: the quickest network to fit."""

    rate: float = Field(0.2, gt=0, lt=1)
    """Share of hidden units dropped. Your own network keeps its own."""
    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Sets of masks to score and predict with."""

    def _fit(self, lesson: Lesson, init: Posterior | None) -> NetworkPosterior:
        if self._is_own:
            return self._fit_own(lesson, 1, drops=True)
        network, batches = self._start(lesson, 1, init), lesson.batches(1)
        bank = dropout_masks((_MASKS_IN_BANK, self.width), self.rate, lesson.generator).to(lesson.x.device)
        picks = torch.randint(_MASKS_IN_BANK, (lesson.steps, self.depth, lesson.minibatch), generator=lesson.generator)

        def loss(batch: Tensor, picked: Tensor) -> Tensor:
            return lesson.loss(lambda x: network(x, embedding(picked, bank)), batch)

        diagnostics = lesson.train(network.parameters(), loss, batches, picks)
        return DropoutPosterior(
            network=network.map(Tensor.detach), likelihood=lesson.likelihood, diagnostics=diagnostics, rate=self.rate
        )

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        if self._is_own:
            return super()._restore(tensors, likelihood)
        return DropoutPosterior(
            network=self._stored_network(tensors, likelihood), likelihood=likelihood, rate=self.rate
        )
