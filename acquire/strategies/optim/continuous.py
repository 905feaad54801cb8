"""A space with too many points to list: the best is found by sampling, then by gradient or by evolution."""

import numpy as np
import torch
from scipy.optimize import Bounds, minimize

from acquire.spaces.axes import Floats
from acquire.spaces.domain import Domain
from acquire.strategies.optim.discrete import (
    RISK_AT_START,
    Candidate,
    DiscreteRegion,
    Region,
    Score,
    TrustRegion,
    closeness,
    sobol,
)
from acquire.strategies.optim.shared_settings import least_used

_ALWAYS_LISTED = 4096
_MOST_LISTED = 200_000
_LONGEST_SEQUENCE = 20_000
_FAR, _NEAR = 256, 96
_ITERATIONS = 20
_PARENTS, _CHILDREN = 8, 192
_MUTATION_WIDTHS = (1.0, 0.5, 0.5, 0.3, 0.3, 0.1, 0.1, 0.03)


def region_of(domain: Domain, taken: Floats, seed: int, size: int = 1) -> Region:
    """List a finite space if it is small, or if sampling could miss its last points. `size` is the batch's."""
    is_thinned = domain.polytope or domain.rules or any(p.when for p in domain.space.parameters.values())
    if domain.combinations <= (_MOST_LISTED if is_thinned else max(_ALWAYS_LISTED, 4 * len(taken))):
        return DiscreteRegion(domain, domain.every_point(), None, taken, seed, size=size)
    return ContinuousRegion(domain, taken, seed)


class ContinuousRegion:
    """The untried points of a space that cannot be listed."""

    is_used_up = False

    def __init__(self, domain: Domain, taken: Floats, seed: int) -> None:
        self._domain, self._seed = domain, seed
        # The first pick pins the shared settings in `_domain`, while `sample` goes on drawing from the whole space.
        self._whole, self._before = domain, taken
        self._taken = set(domain.keys(taken).tolist())
        self._count = len(taken)
        self._sequence: Floats | None = None
        self._smooth = [column for column in domain.ordered if column not in domain.constrained]
        self._has_steps = any(axis.count for axis in domain.axes.values())

    def next_spread(self, failure_model: Score | None = None, *, centre: bool = False) -> Candidate | None:
        domain = self._domain
        if self._sequence is None or len(self._sequence) <= self._count:
            is_thinned = domain.polytope or domain.rules
            count = min(20 * (self._count + 16), _LONGEST_SEQUENCE) if is_thinned else 2 * self._count + 128
            self._sequence = domain.sample(count, self._seed, sobol(count, self._seed, domain, centre=centre))
        points = self._free(np.roll(self._sequence, -self._count, axis=0)[:128])
        points = points[np.argsort(~least_used(domain, points, self._before), kind="stable")]
        if failure_model and len(points):
            safe = failure_model.at(domain, points)
            points = points[np.argsort(safe < safe.max() - RISK_AT_START, kind="stable")]
        random = np.random.default_rng([self._seed, self._count])
        return self._take_first(points) or self._take_first(self._sample(domain, _LONGEST_SEQUENCE, random))

    def best(self, score: Score, focus: TrustRegion, random: np.random.Generator) -> Candidate | None:
        domain, size = self._domain, len(self._domain.axes)
        centres = domain.units(focus.centres, random)
        low, high = np.zeros(size), np.ones(size)
        if focus.reach is not None:
            low, high = (centres[0] - focus.reach).clip(0, 1), (centres[0] + focus.reach).clip(0, 1)

        def scored(units: Floats) -> tuple[Floats, Floats]:
            points = self._free(domain.settled(domain.from_units(units.clip(low, high))))
            return points, score.at(domain, points)

        far = low + (high - low) * random.random((_FAR, size))
        far = domain.sparse(far) if focus.reach is None else far
        bases = centres[random.integers(len(centres), size=_NEAR)]
        one_changed = np.where(random.random(bases.shape) < min(1.5 / size, 0.5), far[:_NEAR], bases)
        families = [scored(far), scored(self._around(bases, 0.3, random)), scored(one_changed)]
        found = _joined(families)
        if not len(found[0]):
            return (
                self.best(score, TrustRegion(focus.centres), random) if focus.reach is not None else self.next_spread()
            )
        if score.has_gradient:
            starts = np.concatenate([_top(*family, 2) for family in families])
            found = _joined([found, scored(self._climbed(score, starts, low, high, random))])
        else:
            for width in _MUTATION_WIDTHS:
                parents = domain.units(_top(*found, _PARENTS), random)
                found = _joined([found, scored(self._offspring(parents, width, random))])
        if score.has_gradient and (self._has_steps or domain.polytope or domain.rules):
            for width in (0.3, 0.1, 0.1, 0.03, 0.01) if domain.polytope else (0.3, 0.1):
                leaders = domain.units(np.resize(_top(*found, 3), (_NEAR, size)), random)
                found = _joined([found, scored(self._around(leaders, width, random))])
            found = _joined([found, scored(self._climbed(score, _top(*found, 1), low, high, random))])
        order = np.argsort(-found[1], kind="stable")
        return self._take_first(found[0][order], found[1][order]) or self.next_spread()

    def nearest(self, coordinates: Floats, random: np.random.Generator) -> Candidate | None:
        domain = self._domain
        settled = domain.settled(domain.from_units(domain.units(coordinates[None], random)))
        return self._take_first(settled) or self.best(
            closeness(domain, coordinates), TrustRegion(coordinates[None]), random
        )

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        return self._sample(self._whole, count, random)

    def _sample(self, domain: Domain, count: int, random: np.random.Generator) -> Floats:
        return self._free(domain.sample(count, int(random.integers(2**62))))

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

    def _offspring(self, parents: Floats, width: float, random: np.random.Generator) -> Floats:
        """Cross pairs of `parents`, `[k, parameters]`, and mutate a few parameters of each child.

        A forest's score is flat between axis-parallel steps, so moving all parameters at once mostly loses ground.
        """
        first, second = parents[random.integers(len(parents), size=(2, _CHILDREN))]
        crossed = np.where(random.random(first.shape) < 0.3, second, first)
        luck = random.random(crossed.shape)
        is_mutated = (luck < min(2 / crossed.shape[1], 0.5)) | (luck == luck.min(1, keepdims=True))
        return np.where(is_mutated, self._around(crossed, width, random), crossed)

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

        is_held, at = is_inactive | domain.held(starts)[:, columns], features[:, places].cpu().numpy()
        bounds = Bounds(*(np.where(is_held, at, side[columns]).ravel() for side in (low, high)))
        start = units[:, columns].ravel().clip(bounds.lb, bounds.ub)
        options = {"maxiter": _ITERATIONS, "maxfun": _ITERATIONS + 5, "ftol": 1e-5}
        climbed = minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options).x
        units[:, columns] = np.where(is_held, units[:, columns], np.nan_to_num(climbed).reshape(len(units), -1))
        return units

    def _free(self, points: Floats) -> Floats:
        return np.compress([key not in self._taken for key in self._domain.keys(points).tolist()], points, axis=0)

    def _take_first(self, points: Floats, scores: Floats | None = None) -> Candidate | None:
        for place, coordinates in enumerate(points):
            point = self._domain.point(coordinates)
            tidy = self._domain.with_contexts(self._domain.coordinates([point]))
            if len(self._free(tidy)) and self._domain.space.allows(point) and self._domain.allows(tidy)[0]:
                if self._domain.open_shared:
                    self._domain, self._sequence = self._domain.sharing(point), None
                self._taken.update(self._domain.keys(np.stack([tidy[0], coordinates])).tolist())
                self._count += 1
                return Candidate(tidy[0], point, None, None if scores is None else float(scores[place]))
        return None


def _joined(found: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    return np.concatenate([points for points, _ in found]), np.concatenate([scores for _, scores in found])


def _top(points: Floats, scores: Floats, count: int) -> Floats:
    return points[np.argsort(-scores, kind="stable")[:count]]
