"""A space with too many points to list: the best is found by sampling, then by gradient and by small changes."""

import numpy as np
import torch
from scipy.optimize import Bounds, minimize

from acquire.data.axes import Floats
from acquire.data.domain import Domain
from acquire.strategies.search.regions import (
    RISK_AT_START,
    Candidate,
    Focus,
    Listed,
    Region,
    Score,
    closeness,
    sobol,
)

_ALWAYS_LISTED = 4096
_MOST_LISTED = 200_000
_LONGEST_SEQUENCE = 20_000
_FAR, _NEAR = 256, 96
_ITERATIONS = 20


def region_of(domain: Domain, taken: Floats, seed: int) -> Region:
    """A finite space is listed if it is small, or if sampling could miss the last of its points."""
    is_thinned = domain.polytope or any(parameter.when for parameter in domain.space.parameters.values())
    if domain.combinations <= (_MOST_LISTED if is_thinned else max(_ALWAYS_LISTED, 4 * len(taken))):
        return Listed(domain, domain.every_point(), None, taken, seed)
    return Unlisted(domain, taken, seed)


class Unlisted:
    is_used_up = False

    def __init__(self, domain: Domain, taken: Floats, seed: int) -> None:
        self._domain, self._seed = domain, seed
        self._taken = set(domain.keys(taken).tolist())
        self._count = len(taken)
        self._sequence: Floats | None = None
        self._smooth = [column for column in domain.ordered if column not in domain.constrained]
        self._has_steps = any(axis.count for axis in domain.axes.values())

    def next_spread(self, safety: Score | None = None, *, centre: bool = False) -> Candidate | None:
        domain = self._domain
        if self._sequence is None or len(self._sequence) <= self._count:
            count = min(20 * (self._count + 16), _LONGEST_SEQUENCE) if domain.polytope else 2 * self._count + 128
            self._sequence = domain.sample(count, self._seed, sobol(count, self._seed, domain, centre=centre))
        points = self._free(np.roll(self._sequence, -self._count, axis=0)[:128])
        if safety and len(points):
            safe = safety.at(domain, points)
            points = points[np.argsort(safe < safe.max() - RISK_AT_START, kind="stable")]
        random = np.random.default_rng([self._seed, self._count])
        return self._take_first(points) or self._take_first(self.sample(_LONGEST_SEQUENCE, random))

    def best(self, score: Score, focus: Focus, random: np.random.Generator) -> Candidate | None:
        domain, size = self._domain, len(self._domain.axes)
        centres = domain.units(focus.centres, random)
        low, high = np.zeros(size), np.ones(size)
        if focus.reach is not None:
            low, high = (centres[0] - focus.reach).clip(0, 1), (centres[0] + focus.reach).clip(0, 1)

        def scored(units: Floats) -> tuple[Floats, Floats]:
            points = self._free(domain.settled(domain.from_units(units.clip(low, high))))
            return points, score.at(domain, points)

        far = low + (high - low) * random.random((_FAR, size))
        bases = centres[random.integers(len(centres), size=_NEAR)]
        one_changed = np.where(random.random(bases.shape) < min(1.5 / size, 0.5), far[:_NEAR], bases)
        families = [scored(far), scored(self._around(bases, 0.3, random)), scored(one_changed)]
        found = _joined(families)
        if not len(found[0]):
            return self.best(score, Focus(focus.centres), random) if focus.reach is not None else self.next_spread()
        starts = np.concatenate([_top(*family, 2) for family in families])
        found = _joined([found, scored(self._climbed(score, starts, low, high, random))])
        if self._has_steps or domain.polytope:
            for width in (0.3, 0.1, 0.1, 0.03, 0.01) if domain.polytope else (0.3, 0.1):
                leaders = domain.units(np.resize(_top(*found, 3), (_NEAR, size)), random)
                found = _joined([found, scored(self._around(leaders, width, random))])
            found = _joined([found, scored(self._climbed(score, _top(*found, 1), low, high, random))])
        order = np.argsort(-found[1], kind="stable")
        return self._take_first(found[0][order], found[1][order]) or self.next_spread()

    def nearest(self, coordinates: Floats, random: np.random.Generator) -> Candidate | None:
        domain = self._domain
        settled = domain.settled(domain.from_units(domain.units(coordinates[None], random)))
        return self._take_first(settled) or self.best(closeness(domain, coordinates), Focus(coordinates[None]), random)

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        return self._free(self._domain.sample(count, int(random.integers(2**62))))

    def _around(self, units: Floats, width: float, random: np.random.Generator) -> Floats:
        """Moves of all sizes up to `width`. Now and then a choice is redrawn, or a count goes up or down by one."""
        moved = units + random.normal(size=units.shape) * width * np.logspace(-2, 0, len(units))[:, None]
        chance = min(1 / units.shape[1], 0.5)
        for column, axis in enumerate(self._domain.axes.values()):
            if axis.count:
                jumps = random.random(len(units)) < chance
                if column in self._domain.ordered:
                    moved[:, column] += jumps * random.choice([-1, 1], len(units)) * axis.gap
                else:
                    moved[:, column] = np.where(jumps, random.random(len(units)), units[:, column])
        return moved

    def _climbed(self, score: Score, starts: Floats, low: Floats, high: Floats, random: np.random.Generator) -> Floats:
        """Units after L-BFGS-B on the ordered parameters that no constraint names, steps or not."""
        domain, columns = self._domain, self._smooth
        units = domain.units(starts, random)
        if not columns:
            return units
        features = torch.from_numpy(domain.features(starts)).to(score.device)
        places = [domain.feature_of[column] for column in columns]
        is_inactive = np.isnan(starts[:, columns])

        def loss(values: Floats) -> tuple[float, Floats]:
            x = features.clone()
            x[:, places] = x.new_tensor(values.reshape(len(x), -1))
            with torch.enable_grad():
                total = -score.function(x.requires_grad_()).sum()
                (gradient,) = torch.autograd.grad(total, x)
            return total.item(), np.nan_to_num(gradient.cpu().numpy()[:, places]).ravel()

        bounds = Bounds(*(np.where(is_inactive, 0.5, side[columns]).ravel() for side in (low, high)))
        start = units[:, columns].ravel().clip(bounds.lb, bounds.ub)
        options = {"maxiter": _ITERATIONS, "maxfun": _ITERATIONS + 5, "ftol": 1e-5}
        climbed = minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options).x
        units[:, columns] = np.where(is_inactive, units[:, columns], np.nan_to_num(climbed).reshape(len(units), -1))
        return units

    def _free(self, points: Floats) -> Floats:
        return np.compress([key not in self._taken for key in self._domain.keys(points).tolist()], points, axis=0)

    def _take_first(self, points: Floats, scores: Floats | None = None) -> Candidate | None:
        for place, coordinates in enumerate(points):
            point = self._domain.point(coordinates)
            tidy = self._domain.coordinates([point])
            if len(self._free(tidy)):
                self._taken.update(self._domain.keys(np.stack([tidy[0], coordinates])).tolist())
                self._count += 1
                return Candidate(tidy[0], point, None, None if scores is None else float(scores[place]))
        return None


def _joined(found: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    return np.concatenate([points for points, _ in found]), np.concatenate([scores for _, scores in found])


def _top(points: Floats, scores: Floats, count: int) -> Floats:
    return points[np.argsort(-scores, kind="stable")[:count]]
