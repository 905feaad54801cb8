"""Adds what was believed beforehand to a fitted GP, as prior means whose weights the results decide."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from acquire.surrogates.base import Draws
from acquire.surrogates.gp.warped_gp import WarpedPosterior

# With this many results, half of the weight that a prior mean was expected to have must be earned from them.
_HALF_LIFE = 15


@dataclass(frozen=True)
class PriorMean:
    """A guess at a gain, from `[points, features]` to `[points]`, which varies by about 1 over the space.

    `weight` is what it is expected to count for, before any result.
    """

    name: str
    function: Callable[[Tensor], Tensor]
    weight: float


@dataclass(frozen=True)
class ShiftedPosterior(WarpedPosterior):
    """A GP of what the weighted `means`, less their `offset`, leave unexplained. Predictions add them back."""

    means: Sequence[PriorMean]
    offset: float

    @property
    def diagnostics(self) -> Mapping[str, float | str]:
        return {**super().diagnostics, **{f"weight of {mean.name}": mean.weight for mean in self.means}}

    def trend(self, x: Tensor) -> Tensor:
        return weighted_sum(self.means, x) - self.offset

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, deviation = super().moments(x)
        return mean + self.trend(x), deviation

    def sampled(self, x: Tensor, normal: Tensor) -> Tensor:
        return super().sampled(x, normal) + self.trend(x)

    def draw(self, n: int, seed: int) -> Draws:
        draws = super().draw(n, seed)  # Each gives a mean and a noise variance.
        return lambda x: draws(x) + torch.stack([self.trend(x), x.new_zeros(len(x))], -1)


def weighted_sum(means: Sequence[PriorMean], x: Tensor) -> Tensor:
    return sum((mean.weight * mean.function(x) for mean in means if mean.weight), x.new_zeros(len(x)))


def with_prior_means(response: WarpedPosterior, means: Sequence[PriorMean]) -> WarpedPosterior:
    """Weigh the `means` by generalised least squares under the GP's covariance, with no weight below 0."""
    if not means:
        return response
    values = torch.stack([mean.function(response.anchors) for mean in means], 1)
    centres = values.mean(0)
    whitened = torch.linalg.solve_triangular(response.factor, values - centres, upper=False)
    expected = np.array([mean.weight for mean in means])
    spreads = np.sqrt(expected * expected.sum()) / 2
    expected /= 1 + (len(values) / _HALF_LIFE) ** 2
    weights = nnls(
        np.vstack([whitened.cpu().numpy(), np.diag(1 / spreads)]),
        np.concatenate([response.whitened.cpu().numpy(), expected / spreads]),
    )[0]
    learned = values.new_tensor(weights)
    return ShiftedPosterior(
        **vars(response) | {"whitened": response.whitened - whitened @ learned},
        means=[PriorMean(mean.name, mean.function, float(w)) for mean, w in zip(means, weights, strict=True)],
        offset=float(centres @ learned),
    )
