"""Shows strategies the goals of `match` and `weights` as if they were plain objectives.

Each result keeps its own model, as a pH is smoother than its distance from 7. The goals are worked out from those.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from acquire.spaces.axes import Floats
from acquire.spaces.space import Space
from acquire.strategies.optim.base import Search
from acquire.strategies.optim.multi_output import MultiOutputPosterior
from acquire.surrogates.gp._warps import Warp

# Equally likely values of a standard normal, with its variance.
_QUANTILES = ndtri((np.arange(24) + 0.5) / 24)
_QUANTILES /= _QUANTILES.std()


def for_goals(search: Search, posterior: MultiOutputPosterior) -> MultiOutputPosterior:
    """Return the posterior that a strategy should score, which is this one unless it has `match` or `weights`."""
    space = posterior.space
    if not space.match and not space.is_weighted:
        return posterior
    shared = {field.name: getattr(posterior, field.name) for field in fields(MultiOutputPosterior)}
    return GoalPosterior(**shared, plain=posterior, factors=posterior.tried.new_tensor(_factors(search, space)))


@dataclass(frozen=True)
class GoalPosterior(MultiOutputPosterior):
    """Has the goals first, and after them every target of the `plain` posterior, which the requirements refer to.

    `factors`, `[objectives, goals]`, sum the objectives' gains to goals of about unit variance.
    """

    plain: MultiOutputPosterior
    factors: Tensor

    @property
    def objectives(self) -> int:
        return self.factors.shape[1]

    def expecting(self, x: Tensor) -> Self:
        plain = self.plain.expecting(x)
        return replace(self, plain=plain, informed=plain.informed, pending=plain.pending)

    def without_pending(self) -> Self:
        return replace(super().without_pending(), plain=self.plain.without_pending())

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, deviation = self.plain.moments(x)
        gains = self._gains(mean + deviation * x.new_tensor(_QUANTILES)[:, None, None])
        # The results are modelled apart, so their variances add up.
        variance = gains.var(0, correction=0) @ self.factors.square() + 1e-12
        return torch.cat([gains.mean(0) @ self.factors, mean], 1), torch.cat([variance.sqrt(), deviation], 1)

    def draw(self, n: int, seed: int) -> Callable[[Tensor], Tensor]:
        plain = self.plain.draw(n, seed)

        def drawn(x: Tensor) -> Tensor:
            means, noises = plain(x).unbind(-1)
            return torch.stack([torch.cat([self._gains(means) @ self.factors, means], -1), self._noises(noises)], -1)

        return drawn

    def noise(self, x: Tensor) -> Tensor:
        return self._noises(self.plain.noise(x))

    def margins(self, gains: Tensor) -> Tensor:
        return self.plain.margins(gains[..., self.objectives :])

    def log_acceptable(self, mean: Tensor, deviation: Tensor) -> Tensor:
        return self.plain.log_acceptable(mean[:, self.objectives :], deviation[:, self.objectives :])

    @cached_property
    def has_gradient(self) -> bool:
        return self.plain.has_gradient

    @cached_property
    def ceilings(self) -> Tensor:
        if self.space.is_weighted:
            return self.tried.new_tensor([np.inf])
        is_matched = torch.tensor([name in self.space.match for name in self.space.signs], device=self.tried.device)
        return torch.where(is_matched, 0.0, self.plain.ceilings)

    def _gains(self, warped: Tensor) -> Tensor:
        """Map `[..., targets]` to `[..., objectives]`. One that is neither matched nor weighted stays warped."""
        space, gains = self.space, []
        for place, name in enumerate(space.signs):
            gain = warped[..., place]
            if name in space.match or space.is_weighted:
                gain = _unwarped(self.responses[place].warp, gain)
            if name in space.match:
                low, high = space.match[name].ends
                if len(space.signs) == 1 and np.isfinite(high - low):
                    low = high = (low + high) / 2  # With nothing to trade, the middle is the surest to be inside.
                gain = -(low - gain).clamp(min=0) - (gain - high).clamp(min=0)
            gains.append(gain)
        return torch.stack(gains, -1)

    def _noises(self, noises: Tensor) -> Tensor:
        """Put the goals' noise variances before the targets', `[..., targets]`, as if they were linear in those."""
        shares = self.factors.square() / self.factors.square().sum(0)
        return torch.cat([noises[..., : len(self.factors)] @ shares, noises], -1)


def _factors(search: Search, space: Space) -> Floats:
    targets = search.domain.space.targets
    columns = {name: search.trials.results[:, targets.index(name)] for name in space.signs}
    spreads = np.array([np.nanstd(values) or 1.0 for values in columns.values()])
    if not space.is_weighted:
        return np.diag(
            [1 / spread if name in space.match else 1.0 for name, spread in zip(columns, spreads, strict=True)]
        )
    scales = space.scales(search.trials.rated(search.domain.space))
    factors = np.array([space.weights[name] / scales[name][1] for name in columns])
    return np.asarray(factors / np.linalg.norm(factors * spreads))[:, None]


def _unwarped(warp: Warp, values: Tensor) -> Tensor:
    """Do what `Warp.inverse` does, with a gradient."""
    bent = warp.side * (values * warp.scale + warp.centre)
    away = torch.where(bent > 0, bent.clamp(0, 200).expm1(), bent)
    if warp.reach is not None:
        away = torch.where(away > warp.reach, bent * warp.reach / np.log1p(warp.reach), away)
    least, most = -np.inf if warp.least is None else warp.least, np.inf if warp.most is None else warp.most
    return (warp.pivot + warp.side * warp.width * away).clamp(least, most)
