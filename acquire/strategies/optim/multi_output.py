"""What the surrogate believes about each result, as a warped gain: higher is better.

The GP is fitted whatever the surrogate is. It chooses the warp, and keeps a batch's points apart.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from acquire.evaluation.metrics import Z_90
from acquire.seeds import derive_seed
from acquire.spaces.axes import Floats
from acquire.spaces.bounds import Bounds
from acquire.spaces.space import Space
from acquire.strategies.optim.base import Json, Search
from acquire.strategies.optim.continuous import ContinuousRegion
from acquire.surrogates import Gaussian, Posterior
from acquire.surrogates.base import draw_count
from acquire.surrogates.gp._prior_mean import ShiftedPosterior, with_prior_means
from acquire.surrogates.gp._warps import Warp
from acquire.surrogates.gp.warped_gp import WarpedGP, WarpedPosterior

# A fit takes its scale, warp and kernel as known, so its interval for a new result is widened by 1 + this / results.
# Fitted to seeds 0 to 11 of benchmarks/lab/intervals.py, which checks it on other seeds.
_RESULTS_THAT_DOUBLE = 10
_MOST_BELIEVED = 200
_GP_DRAWS = 64


def gain_signs(space: Space) -> Floats:
    """Give each target's direction, `[targets]`: the objective's, or else that in which a requirement is met."""
    required = {
        name: -np.sign(weight) for need in reversed(space.requirements) for name, weight in need.weights.items()
    }
    return np.array([(required | space.signs)[name] for name in space.targets])


def _gain_bounds(space: Space, target: str) -> list[float]:
    return sorted(
        gain_signs(space)[space.targets.index(target)] * end for end in space.results.get(target, Bounds()).ends
    )


@dataclass(frozen=True)
class MultiOutputPosterior:
    """The posterior of every target. `tried`, the search's contenders, and `pending` are `[points, features]`.

    `informed` are the `responses`, given the pending points too. `networks` has a posterior for each
    target where the surrogate is not the GP.
    """

    space: Space
    responses: Sequence[WarpedPosterior]
    informed: Sequence[WarpedPosterior]
    networks: Sequence[Posterior] | None
    draws: int
    seed: int
    device: torch.device
    tried: Tensor
    pending: Tensor

    @classmethod
    def of(cls, search: Search, starts: Json) -> Self:
        """Fit every target. `starts` has the earlier `logs` of each target's kernel."""
        domain, trials, surrogate = search.domain, search.trials, search.surrogate
        gp = surrogate if isinstance(surrogate, WarpedGP) else WarpedGP()
        x = features_of(search, trials.coordinates)
        responses, networks, several = [], [], len(domain.space.signs) > 1
        signs = gain_signs(domain.space)
        sides = signs * (np.zeros_like(trials.results) if trials.sides is None else trials.sides)
        for name, gains, side in zip(domain.space.targets, (trials.results * signs).T, sides.T, strict=True):
            known = np.flatnonzero(np.isfinite(gains))
            mild = several or name in domain.space.match
            wary = 1 - search.smoothness if not mild and isinstance(search.region, ContinuousRegion) else 0.0
            warps = partial(Warp.candidates, mild=mild, wary=wary)
            response = gp.fit_response(
                x[known],
                gains[known],
                domain.layout,
                starts.get(name),
                warps,
                sides=side[known],
                is_measured=search.is_table or search.has_descriptors,
                smoothness=search.smoothness,
            )
            response = replace(response, warp=response.warp.within(*_gain_bounds(domain.space, name)))
            responses.append(response := with_prior_means(response, search.prior_means.get(name, ())))
            if not isinstance(surrogate, WarpedGP):
                y = x.new_tensor(response.warp(gains[known]) - response.level) - _trend(response, x[known])
                y = y.float().to(search.device)
                seed = derive_seed(search.seed, "fit", name)
                networks.append(surrogate.fit(_network_inputs(x[known], search.device), y, Gaussian(), seed))
        draws = _GP_DRAWS if isinstance(surrogate, WarpedGP) else draw_count(surrogate)
        tried = features_of(search, search.contenders)
        posterior = cls(
            domain.space, responses, responses, networks or None, draws, search.seed, search.device, tried, x[:0]
        )
        # Nothing more is to be learned at a failed point, but it is no incumbent, as a pending one may be.
        failed = x[np.flatnonzero(trials.states == "failed")[-_MOST_BELIEVED:]]
        waiting = x[np.flatnonzero(np.isin(trials.states, ["pending", "skipped"]))[-_MOST_BELIEVED:]]
        return replace(posterior.expecting(failed), pending=x[:0]).expecting(waiting)

    @property
    def fits(self) -> Sequence[WarpedPosterior | Posterior]:
        return self.networks or self.responses

    @property
    def is_exact(self) -> bool:
        return self.networks is None

    @property
    def objectives(self) -> int:
        """The number of objectives, which come first among the targets."""
        return len(self.space.signs)

    def expecting(self, x: Tensor) -> Self:
        """Add `[points, features]` to the pending points."""
        if not len(x):
            return self
        informed = [response.believing(x) for response in self.informed]
        return replace(self, informed=informed, pending=torch.cat([self.pending, x]))

    def without_pending(self) -> Self:
        return replace(self, informed=self.responses, pending=self.pending[:0])

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and deviation, `[points, targets]` each. Only the GP's deviation knows of the pending points."""
        if self.networks:
            drawn = self.outputs(x)[..., 0]
            return drawn.mean(0), (drawn.var(0, correction=0) + 1e-12).sqrt()
        means, deviations = zip(*(response.moments(x) for response in self.informed), strict=True)
        return torch.stack(means, 1), torch.stack(deviations, 1)

    @cached_property
    def outputs(self) -> Callable[[Tensor], Tensor]:
        return self.draw(self.draws, self.seed)

    @cached_property
    def has_gradient(self) -> bool:
        """Whether the draws can be differentiated, which is found by trying."""
        if self.is_exact:
            return True
        x = self.tried[:2].clone().requires_grad_()
        try:
            with torch.enable_grad():
                (gradient,) = torch.autograd.grad(self.outputs(x)[..., 0].sum(), x)
        except RuntimeError:  # They leave torch, or are detached from their input.
            return False
        return bool(gradient.any())

    def draw(self, n: int, seed: int) -> Callable[[Tensor], Tensor]:
        """Functions from `[points, features]` to a mean and a noise variance, `[draws, points, targets, 2]`."""
        functions = [fit.draw(n, derive_seed(seed, "draw", place)) for place, fit in enumerate(self.fits)]
        if not self.networks:
            return lambda x: torch.stack([function(x) for function in functions], 2)
        levels = self.tried.new_tensor([[response.level, 0] for response in self.responses])

        def drawn(x: Tensor) -> Tensor:
            outputs = torch.stack([f(_network_inputs(x, self.device)) for f in functions], 2).cpu().to(x) + levels
            trends = torch.stack([_trend(response, x) for response in self.responses], 1)
            return outputs + torch.stack([trends, torch.zeros_like(trends)], -1)

        return drawn

    def noise(self, x: Tensor) -> Tensor:
        """The variance of a result about its mean, `[points, targets]` or `[targets]`."""
        if self.networks:
            return self.outputs(x)[..., 1].mean(0)
        return torch.stack([response.kernel.noise for response in self.responses])

    def crowding(self, x: Tensor) -> Tensor:
        """Give the log of the share of the GP's deviation that the pending and failed points leave, `[points]`."""
        if self.informed is self.responses:
            return x.new_zeros(len(x))
        return (self.informed[0].moments(x)[1] / self.responses[0].moments(x)[1]).log()

    def margins(self, gains: Tensor) -> Tensor:
        """Measure by how much `[..., targets]` meet each requirement, `[..., requirements]`. Negative if not."""
        columns, sides, limits = self._limits
        return sides * (gains[..., columns] - limits)

    def log_acceptable(self, mean: Tensor, deviation: Tensor) -> Tensor:
        """Give the log probability that the requirements are met, `[points]`, from `[points, targets]` each."""
        log_each: Tensor = torch.special.log_ndtr(self.margins(mean) / deviation[:, self._limits[0]])
        return log_each.sum(1)

    def predictions(self, x: Tensor, *, with_noise: bool) -> list[Json]:
        """Predict `[points, features]`: the median `prediction` of each target, and its 90% `interval`."""
        mean, deviation = self.without_pending().moments(x)
        reach = Z_90 * (deviation.square() + self.noise(x) * with_noise).sqrt()
        if with_noise:
            reach = reach * x.new_tensor([1 + _RESULTS_THAT_DOUBLE / len(r.anchors) for r in self.responses])
        in_units = self._in_units(torch.stack([mean, mean - reach, mean + reach]))
        values = dict(zip(self.space.targets, in_units.T.tolist(), strict=True))
        return [
            {
                "prediction": {name: rows[point][0] for name, rows in values.items()},
                "interval": {name: sorted(rows[point][1:]) for name, rows in values.items()},
            }
            for point in range(len(x))
        ]

    def purposes(self, x: Tensor) -> list[str]:
        """Say of `[points, features]` whether each is there to `improve` or to `explore`.

        The first is expected to meet the requirements, and in some objective to beat three quarters of the trials.
        """
        expected, tried = (self.without_pending().moments(points)[0] for points in (x, self.tried))
        is_good = (expected >= tried.quantile(0.75, dim=0))[:, : self.objectives].any(1)
        return ["improve" if good else "explore" for good in is_good & (self.margins(expected) >= 0).all(1)]

    def medians(self, x: Tensor) -> Floats:
        """Predict `[points, features]` in the results' own units, `[points, targets]`."""
        return self._in_units(self.without_pending().moments(x)[0])

    def sampled_results(self, x: Tensor, n: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw true and measured results at `[points, features]`, `[n, points, targets]` each, in their units."""
        normal = x.new_tensor(random.standard_normal((2, n, len(x), len(self.responses))))
        if self.networks:
            true, noise = self.outputs(x)[torch.arange(n) % self.draws].unbind(-1)
        else:
            true = torch.stack([r.sampled(x, normal[0, ..., place]) for place, r in enumerate(self.responses)], -1)
            noise = self.noise(x)
        return self._in_units(true), self._in_units(true + noise.sqrt() * normal[1])

    @cached_property
    def ceilings(self) -> Tensor:
        """The highest warped gain that each objective's bounds allow, `[objectives]`. Infinite without one."""
        warps = [response.warp for response in self.responses[: self.objectives]]
        return self.tried.new_tensor([np.inf if w.most is None else float(w(np.array(w.most))) for w in warps])

    def _in_units(self, warped: Tensor) -> Floats:
        """Turn warped gains, `[..., targets]`, back into results."""
        gains = [r.warp.inverse(each.cpu().numpy()) for r, each in zip(self.responses, warped.unbind(-1), strict=True)]
        return np.asarray(np.stack(gains, -1) * gain_signs(self.space) + 0.0)

    @cached_property
    def _limits(self) -> tuple[list[int], Tensor, Tensor]:
        signs, columns, sides, limits = gain_signs(self.space), [], [], []
        for need in self.space.requirements:
            ((name, weight),) = need.weights.items()
            columns.append(column := self.space.targets.index(name))
            sides.append(-np.sign(weight) * signs[column])
            limits.append(float(self.responses[column].warp(np.array(signs[column] * need.bound / weight))))
        return columns, self.tried.new_tensor(sides), self.tried.new_tensor(limits)


def features_of(search: Search, coordinates: Floats) -> Tensor:
    """Float64 `[points, features]`, on the GP's device. Apple's GPUs have no float64."""
    return torch.from_numpy(search.domain.features(coordinates)).to(
        "cpu" if search.device.type == "mps" else search.device
    )


def _trend(response: WarpedPosterior, x: Tensor) -> Tensor:
    """The part of a result, `[points]`, that prior means explain. Another surrogate learns only the rest."""
    return response.trend(x) if isinstance(response, ShiftedPosterior) else x.new_zeros(len(x))


def _network_inputs(x: Tensor, device: torch.device) -> Tensor:
    return (3 * x - 1.5).float().to(device)
