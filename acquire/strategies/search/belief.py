"""What the surrogate believes about each result, as a warped gain: higher is better.

The GP is fitted whatever the surrogate is. It chooses the warp, and keeps a batch's points apart.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import NormalDist
from typing import Self

import numpy as np
import torch
from torch import Tensor

from acquire.data.axes import Floats
from acquire.data.space import Space
from acquire.seeds import derive_seed
from acquire.strategies.search.contract import Json, Search
from acquire.strategies.search.unlisted import Unlisted
from acquire.surrogates import Gaussian, Posterior
from acquire.surrogates.contract import draw_count
from acquire.surrogates.response import Response, ResponseGP
from acquire.surrogates.warps import Warp

_NINETY_PERCENT = NormalDist().inv_cdf(0.95)
_MOST_BELIEVED = 200
_GP_DRAWS = 64


def gain_signs(space: Space) -> Floats:
    """`[targets]`: the objective's direction, or else that in which a requirement is met."""
    required = {
        name: -np.sign(weight) for need in reversed(space.requirements) for name, weight in need.weights.items()
    }
    return np.array([(required | space.signs)[name] for name in space.targets])


@dataclass(frozen=True)
class Belief:
    """`tried`, the search's contenders, and `pending` are `[points, features]`.

    `informed` are the `responses`, given the pending points too. `networks` has a posterior for each
    target where the surrogate is not the GP.
    """

    space: Space
    responses: Sequence[Response]
    informed: Sequence[Response]
    networks: Sequence[Posterior] | None
    draws: int
    seed: int
    device: torch.device
    tried: Tensor
    pending: Tensor

    @classmethod
    def of(cls, search: Search, starts: Json) -> Self:
        """`starts` has the earlier `logs` of each target's kernel."""
        domain, trials, surrogate = search.domain, search.trials, search.surrogate
        gp = surrogate if isinstance(surrogate, ResponseGP) else ResponseGP()
        x = features_of(search, trials.coordinates)
        responses, networks, several = [], [], len(domain.space.signs) > 1
        for name, gains in zip(domain.space.targets, (trials.results * gain_signs(domain.space)).T, strict=True):
            known = np.flatnonzero(np.isfinite(gains))
            warps = partial(Warp.candidates, mild=several, wary=not several and isinstance(search.region, Unlisted))
            response = gp.fit_response(x[known], gains[known], domain.layout, starts.get(name), warps)
            responses.append(response)
            if not isinstance(surrogate, ResponseGP):
                y = torch.from_numpy(response.warp(gains[known]) - response.level).float().to(search.device)
                seed = derive_seed(search.seed, "fit", name)
                networks.append(surrogate.fit(_network_inputs(x[known], search.device), y, Gaussian(), seed))
        draws = _GP_DRAWS if isinstance(surrogate, ResponseGP) else draw_count(surrogate)
        tried = features_of(search, search.contenders)
        belief = cls(
            domain.space, responses, responses, networks or None, draws, search.seed, search.device, tried, x[:0]
        )
        # Nothing more is to be learned at a failed point, but it is no incumbent, as a pending one may be.
        failed = x[np.flatnonzero(trials.states == "failed")[-_MOST_BELIEVED:]]
        waiting = x[np.flatnonzero(np.isin(trials.states, ["pending", "skipped"]))[-_MOST_BELIEVED:]]
        return replace(belief.expecting(failed), pending=x[:0]).expecting(waiting)

    @property
    def fits(self) -> Sequence[Response | Posterior]:
        return self.networks or self.responses

    @property
    def is_exact(self) -> bool:
        return self.networks is None

    @property
    def objectives(self) -> int:
        """They come first among the targets."""
        return len(self.space.signs)

    def expecting(self, x: Tensor) -> Self:
        """With `[points, features]` pending too."""
        if not len(x):
            return self
        informed = [response.believing(x) for response in self.informed]
        return replace(self, informed=informed, pending=torch.cat([self.pending, x]))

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

    def draw(self, n: int, seed: int) -> Callable[[Tensor], Tensor]:
        """Functions from `[points, features]` to a mean and a noise variance, `[draws, points, targets, 2]`."""
        functions = [fit.draw(n, derive_seed(seed, "draw", place)) for place, fit in enumerate(self.fits)]
        if not self.networks:
            return lambda x: torch.stack([function(x) for function in functions], 2)
        levels = self.tried.new_tensor([[response.level, 0] for response in self.responses])
        return lambda x: torch.stack([f(_network_inputs(x, self.device)) for f in functions], 2).cpu().to(x) + levels

    def noise(self, x: Tensor) -> Tensor:
        """The variance of a result about its mean, `[points, targets]` or `[targets]`."""
        if self.networks:
            return self.outputs(x)[..., 1].mean(0)
        return torch.stack([response.kernel.noise for response in self.responses])

    def crowding(self, x: Tensor) -> Tensor:
        """`[points]`: the log of the share of the GP's deviation that the pending and failed points leave."""
        if self.informed is self.responses:
            return x.new_zeros(len(x))
        return (self.informed[0].moments(x)[1] / self.responses[0].moments(x)[1]).log()

    def margins(self, gains: Tensor) -> Tensor:
        """`[..., targets]` to how well each requirement is met, `[..., requirements]`. Negative if it is not."""
        columns, sides, limits = self._limits
        return sides * (gains[..., columns] - limits)

    def log_acceptable(self, mean: Tensor, deviation: Tensor) -> Tensor:
        """`[points, targets]` each, to the log probability that the requirements are met, `[points]`."""
        log_each: Tensor = torch.special.log_ndtr(self.margins(mean) / deviation[:, self._limits[0]])
        return log_each.sum(1)

    def predictions(self, x: Tensor, *, with_noise: bool) -> list[Json]:
        """For each of `[points, features]`: the median `prediction` of each target, and its 90% `interval`."""
        mean, deviation = replace(self, informed=self.responses).moments(x)
        reach = _NINETY_PERCENT * (deviation.square() + self.noise(x) * with_noise).sqrt()
        warped = torch.stack([mean, mean - reach, mean + reach]).cpu().numpy()
        described = zip(self.space.targets, gain_signs(self.space), self.responses, warped.T, strict=True)
        values = {name: (sign * response.warp.inverse(each)).tolist() for name, sign, response, each in described}
        return [
            {
                "prediction": {name: rows[point][0] for name, rows in values.items()},
                "interval": {name: sorted(rows[point][1:]) for name, rows in values.items()},
            }
            for point in range(len(x))
        ]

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


def _network_inputs(x: Tensor, device: torch.device) -> Tensor:
    return (3 * x - 1.5).float().to(device)
