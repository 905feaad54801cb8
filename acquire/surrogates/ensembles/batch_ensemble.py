"""BatchEnsemble (Wen et al. 2020): a member's weight is a shared one times the outer product of two vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates._nn.base import FittedNetwork, NetworkPosterior, NetworkSurrogate
from acquire.surrogates._nn.layers import StackedNetwork
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.likelihoods import Likelihood


def factor_sizes(shared: StackedNetwork) -> list[int]:
    """Return the sizes of each layer's inputs and outputs in turn. A convolution's are its channels."""
    return [size for w in shared.weights for size in (w.shape[1:] if w.ndim == 3 else (w.shape[2], w.shape[1]))]


def with_factors(shared: StackedNetwork, factors: Tensor) -> StackedNetwork:
    """Scale the shared weights by each member's factors.

    `shared` has one weight a layer, and a bias for each member. `factors` is `[members, sum of factor_sizes]`.
    """
    parts = factors.split(factor_sizes(shared), 1)
    weights = [
        w * (into[:, :, None] * out[:, None] if w.ndim == 3 else (out[:, :, None] * into[:, None])[..., None, None])
        for w, into, out in zip(shared.weights, parts[::2], parts[1::2], strict=True)
    ]
    return replace(shared, weights=weights)


@dataclass(frozen=True, kw_only=True)
class FactorPosterior(FittedNetwork):
    """An ensemble whose `network` is `with_factors(shared, factors)`. Only those two are stored."""

    shared: StackedNetwork
    factors: Tensor

    def weights(self) -> dict[str, Tensor]:
        return self.shared.tensors() | {"factors": self.factors}


class Factored(NetworkSurrogate):
    members: int = Field(8, ge=1, le=256)
    """Networks in the ensemble."""

    def _start_factored(self, training_set: TrainingSet) -> tuple[StackedNetwork, Tensor, Tensor]:
        """Return shared weights, first factors, and offsets to train. Decaying the factors would make members alike."""
        start = self._start(training_set, 1)
        biases = [training_set.trainable(bias.repeat(self.members, 1, 1)) for bias in start.biases]
        shared = replace(start, biases=biases)
        factors = 1 + 0.5 * training_set.normal(self.members, sum(factor_sizes(shared)))
        return shared, factors, training_set.trainable(torch.zeros_like(factors))


class BatchEnsemble(Factored):
    """An ensemble at little more than one network's size: shared weights, scaled for each member (Wen et al. 2020)."""

    @property
    def draws(self) -> int:
        return self.members

    def _fit(self, training_set: TrainingSet) -> NetworkPosterior:
        shared, start, offsets = self._start_factored(training_set)

        def loss(batch: Tensor) -> Tensor:
            return training_set.loss(with_factors(shared, start + offsets), batch)

        diagnostics = training_set.train([*shared.parameters(), offsets], loss, training_set.batches(self.members))
        fitted = _posterior(shared.map(Tensor.detach), start + offsets.detach(), training_set.likelihood)
        return replace(fitted, diagnostics=diagnostics)

    def _restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> NetworkPosterior:
        return _posterior(StackedNetwork.from_tensors(tensors), tensors["factors"], likelihood)


def _posterior(shared: StackedNetwork, factors: Tensor, likelihood: Likelihood) -> FactorPosterior:
    return FactorPosterior(network=with_factors(shared, factors), shared=shared, factors=factors, likelihood=likelihood)
