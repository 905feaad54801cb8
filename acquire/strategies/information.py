"""What a row's answer would tell about the draw, given the answers to rows that were picked before it."""

import math

import torch
from torch import Tensor

_CELLS_AT_ONCE = 2**19
_RESCORED_AT_ONCE = 32


def entropy(probabilities: Tensor, dim: int = -1) -> Tensor:
    """Compute the entropy in nats, along `dim`."""
    # The clamp keeps 0 * -inf out.
    return -(probabilities * probabilities.clamp(min=1e-20).log()).sum(dim)


class ClassInformation:
    """The conditional information of class labels. `probabilities` is `[candidates, draws, classes]`.

    The picked rows' answers are enumerated while they have at most `most` combinations, and then sampled. Each
    combination has its chance, `[combinations]`, and leaves a belief about the draw, `[combinations, draws]`.
    """

    def __init__(self, probabilities: Tensor, most: int, generator: torch.Generator) -> None:
        self._probabilities, self._most, self._generator = probabilities, most, generator
        self._entropies = entropy(probabilities)
        draws = probabilities.shape[1]
        self._chances, self._beliefs = probabilities.new_ones(1), probabilities.new_full((1, draws), 1 / draws)
        self._bounds = self.exact_gains(torch.arange(len(probabilities), device=probabilities.device))
        self._is_stale = torch.zeros_like(self._bounds, dtype=torch.bool)

    @property
    def share_unknown(self) -> float:
        """Of the entropy about the draw, what the picked rows' answers would leave."""
        return float(self._chances @ entropy(self._beliefs)) / math.log(self._beliefs.shape[1])

    def exact_gains(self, candidates: Tensor) -> Tensor:
        gains = []
        for some in candidates.split(max(_CELLS_AT_ONCE // (len(self._beliefs) * self._probabilities.shape[2]), 1)):
            predicted = self._probabilities[some].mT @ self._beliefs.T
            gains.append((entropy(predicted, 1) - self._entropies[some] @ self._beliefs.T) @ self._chances)
        return torch.cat(gains).clamp(min=0)

    def gains(self) -> Tensor:
        """The largest is exact. Gains only fall, so the others need not be worked out again."""
        count = _RESCORED_AT_ONCE
        while self._is_stale[self._bounds.argmax()]:
            leaders = self._bounds.topk(min(count, len(self._bounds))).indices
            stale = leaders[self._is_stale[leaders]]
            self._bounds[stale], self._is_stale[stale], count = self.exact_gains(stale), False, 2 * count
        return self._bounds

    def pick(self, candidate: int) -> None:
        self.condition(self._probabilities[candidate])
        self._bounds[candidate], self._is_stale[candidate] = -torch.inf, False

    def condition(self, probabilities: Tensor) -> None:
        """On the answer to a row, `[draws, classes]`."""
        joint = (self._beliefs[:, None, :] * probabilities.T).flatten(0, 1)
        chances = (self._chances[:, None] * joint.sum(1).view(len(self._chances), -1)).flatten()
        if len(chances) > self._most:
            # Systematic resampling: unbiased, and steadier than independent samples.
            marks = (torch.arange(self._most) + torch.rand((), generator=self._generator)) / self._most
            edges = chances.cpu().double().cumsum(0)
            kept, counts = torch.searchsorted(edges, marks * edges[-1]).unique(return_counts=True)
            joint, chances = joint[kept.clamp(max=len(joint) - 1)], (counts / self._most).to(chances)
        self._chances, self._beliefs = chances, joint / joint.sum(1, keepdim=True).clamp(min=1e-30)
        self._is_stale = self._bounds.isfinite()


class ValueInformation:
    """The conditional information of values, `[candidates, draws]`, as jointly Gaussian with `noise`."""

    def __init__(self, values: Tensor, noise: Tensor) -> None:
        self._deviations, self._noise = _deviations(values), noise
        self._covariance = torch.eye(values.shape[1], dtype=values.dtype, device=values.device)

    @property
    def share_unknown(self) -> float:
        """A candidate's variance, as a share of what it was at first."""
        return float(self.variances().sum() / self._deviations.square().sum().clamp(min=1e-30))

    def variances(self) -> Tensor:
        return ((self._deviations @ self._covariance) * self._deviations).sum(1).clamp(min=0)

    def gains(self) -> Tensor:
        return torch.log1p(self.variances() / self._noise) / 2

    def pick(self, candidate: int) -> None:
        self._observe(self._deviations[candidate], self._noise[candidate])

    def condition(self, outputs: Tensor) -> None:
        """On the answer to a row, whose means and noise variances are `[draws, 2]`."""
        self._observe(_deviations(outputs[:, 0]), outputs[:, 1].mean())

    def _observe(self, deviation: Tensor, noise: Tensor) -> None:
        reach = self._covariance @ deviation
        self._covariance = self._covariance - reach.outer(reach) / (deviation @ reach + noise)


def _deviations(values: Tensor) -> Tensor:
    return (values - values.mean(-1, keepdim=True)) / math.sqrt(values.shape[-1])
