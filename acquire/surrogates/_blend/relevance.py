"""Shrinks the features that extra trees find little use for, before another surrogate sees them.

A GP or a network with a few hundred labels cannot tell which of many columns matter, and trees can.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from acquire.surrogates._forest.grow import grow
from acquire.surrogates.base import DEFAULT_DRAWS, Draws, Posterior, learned_features, left_out_logits, predictor
from acquire.surrogates.likelihoods import Likelihood

_TREES, _LEAF = 60, 3
_LEAST_LABELS, _MOST_LABELS = 20, 4000
_LEAST_SHARE_OF_MEAN = 0.01


def relevance(x: Tensor, y: Tensor, likelihood: Likelihood, seed: int) -> Tensor:
    """Find a factor for each feature, `[features]`: the root of its importance. The important ones get about 1."""
    if len(x) < _LEAST_LABELS:
        return x.new_ones(x.shape[1])
    some = torch.randperm(len(x), generator=torch.Generator().manual_seed(seed))[:_MOST_LABELS]
    grown = grow(x[some], y[some], likelihood, seed, _TREES, _LEAF, is_bagged=False)
    # A feature that the labels say nothing of yet must still tell rows apart.
    shares = grown.importances + _LEAST_SHARE_OF_MEAN / x.shape[1]
    return (shares * shares.sum() / shares.square().sum()).sqrt().to(x.dtype).to(x.device)


@dataclass(frozen=True)
class Rescaled:
    """A posterior whose `inner` was fitted on the rows times `factors`, `[features]`."""

    inner: Posterior
    factors: Tensor
    likelihood: Likelihood

    @property
    def diagnostics(self) -> Mapping[str, float | str]:
        return self.inner.diagnostics

    @property
    def left_out(self) -> Tensor | None:
        return left_out_logits(self.inner)

    def draw(self, n: int, seed: int) -> Draws:
        return self._rescaling(self.inner.draw(n, seed))

    def predictive(self, seed: int) -> Draws:
        return self._rescaling(predictor(self.inner, self.likelihood, DEFAULT_DRAWS, seed))

    def features(self, x: Tensor) -> Tensor:
        return learned_features(self.inner)(x * self.factors)

    def tensors(self) -> dict[str, Tensor]:
        return self.inner.tensors() | {"relevance": self.factors.cpu()}

    def _rescaling(self, draws: Draws) -> Draws:
        return lambda x: draws(x * self.factors)
