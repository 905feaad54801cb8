"""BatchEnsemble (Wen et al. 2020): a member's weight is a shared one times the outer product of two vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates.contract import Posterior
from acquire.surrogates.layers import StackedNetwork
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.likelihoods import Likelihood
from acquire.surrogates.network import FittedNetwork, NetworkPosterior, NetworkSurrogate


def factor_sizes(shared: StackedNetwork) -> list[int]:
    """Of each layer's inputs and outputs in turn. A convolution's are its channels."""
    return [size for w in shared.weights for size in (w.shape[1:] if w.ndim == 3 else (w.shape[2], w.shape[1]))]


def with_factors(shared: StackedNetwork, factors: Tensor) -> StackedNetwork:
    """`shared` has one weight a layer, and a bias for each member. `factors` is `[members, sum of factor_sizes]`."""
    parts = factors.split(factor_sizes(shared), 1)
    weights = [
        w * (into[:, :, None] * out[:, None] if w.ndim == 3 else (out[:, :, None] * into[:, None])[..., None, None])
        for w, into, out in zip(shared.weights, parts[::2], parts[1::2], strict=True)
    ]
    return replace(shared, weights=weights)


@dataclass(frozen=True, kw_only=True)
class FactorPosterior(FittedNetwork):
    """`network` is `with_factors` of the other two, which are all that is stored."""

    shared: StackedNetwork
    factors: Tensor

    def weights(self) -> dict[str, Tensor]:
        return self.shared.tensors() | {"factors": self.factors}


class Factored(NetworkSurrogate):
    members: int = Field(8, ge=1, le=256)
    """Networks in the ensemble."""

    def _start_factored(self, lesson: Lesson) -> tuple[StackedNetwork, Tensor, Tensor]:
        """Shared weights, first factors, and offsets to train. Decaying the factors would make the members alike."""
        start = self._start(lesson, 1)
        shared = replace(start, biases=[lesson.trainable(bias.repeat(self.members, 1, 1)) for bias in start.biases])
        factors = 1 + 0.5 * lesson.normal(self.members, sum(factor_sizes(shared)))
        return shared, factors, lesson.trainable(torch.zeros_like(factors))


class BatchEnsemble(Factored):
    """An ensemble at little more than one network's size: shared weights, scaled for each member (Wen et al. 2020)."""

    @property
    def draws(self) -> int:
        return self.members

    def _fit(self, lesson: Lesson, init: Posterior | None) -> NetworkPosterior:
        shared, start, offsets = self._start_factored(lesson)

        def loss(batch: Tensor) -> Tensor:
            return lesson.loss(with_factors(shared, start + offsets), batch)

        diagnostics = lesson.train([*shared.parameters(), offsets], loss, lesson.batches(self.members))
        fitted = _posterior(shared.map(Tensor.detach), start + offsets.detach(), lesson.likelihood)
        return replace(fitted, diagnostics=diagnostics)

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        return _posterior(StackedNetwork.from_tensors(tensors), tensors["factors"], likelihood)


def _posterior(shared: StackedNetwork, factors: Tensor, likelihood: Likelihood) -> FactorPosterior:
    return FactorPosterior(network=with_factors(shared, factors), shared=shared, factors=factors, likelihood=likelihood)
