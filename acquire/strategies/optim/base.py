"""What a tuning strategy is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from acquire.spaces.axes import Floats, UnorderedAxis
from acquire.spaces.domain import Domain
from acquire.spaces.parameters import Point
from acquire.spaces.space import Space
from acquire.strategies.optim.discrete import Candidate, DiscreteRegion, Region
from acquire.surrogates import Surrogate
from acquire.surrogates.gp._prior_mean import PriorMean
from acquire.surrogates.gp.warped_gp import WarpedGP

if TYPE_CHECKING:
    from acquire.strategies.optim.multi_output import MultiOutputPosterior

Json = dict[str, Any]


@dataclass(frozen=True)
class Trials:
    """The trials, in the order they were made. `results` is `[trials, targets]`, with NaN where there is none.

    `sides`, of the same shape, is -1 where a result lies below the number given, and 1 where above. None means all 0.
    """

    points: list[Point]
    coordinates: Floats
    results: Floats
    states: NDArray[np.str_]
    sides: Floats | None = None

    def __len__(self) -> int:
        return len(self.points)

    @property
    def has_result(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.results).any(1))

    def rated(self, space: Space) -> list[dict[str, float]]:
        """Give the results, by name, of the trials that obey the rules or, if none has any, of all."""
        results = [
            {name: value for name, value in zip(space.targets, row, strict=True) if np.isfinite(value)}
            for row in self.results.tolist()
        ]
        return [
            found for found, point in zip(results, self.points, strict=True) if found and space.allows(point)
        ] or results

    def forgetting(self, count: int) -> Self:
        """Drop the results of the first `count` trials, whose failures still stand."""
        results = self.results.copy()
        results[:count] = np.nan
        return replace(self, results=results)


@dataclass(frozen=True, kw_only=True)
class Search:
    """Choose `size` points from `region`. `memory` is what the last round left, if the space is still the same.

    `prior_means` has what is believed of each objective beforehand, as from earlier campaigns. `log_cost` maps
    `[points, features]` to the log of what each would cost beside a usual trial, `[points]`, if cost matters.
    `smoothness`, from 0 to 1, is how far the model is to expect broad trends rather than fine detail.
    """

    domain: Domain
    region: Region
    trials: Trials
    size: int
    seed: int
    device: torch.device
    surrogate: Surrogate | WarpedGP
    memory: Json
    prior_means: Mapping[str, Sequence[PriorMean]] = field(default_factory=dict)
    log_cost: Callable[[torch.Tensor], torch.Tensor] | None = None
    smoothness: float = 0.0

    @property
    def is_table(self) -> bool:
        """Whether the points are rows of a table of candidates, whose results are usually measurements."""
        return isinstance(self.region, DiscreteRegion) and self.region.is_table

    @property
    def has_descriptors(self) -> bool:
        return any(isinstance(axis, UnorderedAxis) and axis.is_described for axis in self.domain.axes.values())

    def informed(self, least: int) -> Self | None:
        """Leave out the targets with fewer than `least` results, such as a slow assay. None if no objective is left."""
        space, is_known = self.domain.space, np.isfinite(self.trials.results).sum(0) >= least
        if is_known.all():
            return self
        if not is_known[: len(space.signs)].any():
            return None
        domain = copy(self.domain)
        domain.space = space.without([name for name, known in zip(space.targets, is_known, strict=True) if not known])
        columns = [space.targets.index(name) for name in domain.space.targets]
        sides = None if self.trials.sides is None else self.trials.sides[:, columns]
        trials = replace(self.trials, results=self.trials.results[:, columns], sides=sides)
        return replace(self, domain=domain, trials=trials)

    @cached_property
    def contenders(self) -> Floats:
        """The points to beat, `[points, parameters]`: those with results that the space still allows.

        They are moved to this round's contexts. If it allows none, a sample of it stands in, for the model to rate.
        """
        trials = self.trials
        inside = trials.has_result & np.array([self.domain.space.spans(point) for point in trials.points], dtype=bool)
        moved = self.domain.with_contexts(trials.coordinates)
        if (inside := inside & self.domain.allows(moved)).any():
            return np.compress(inside, moved, axis=0)
        sample = self.region.sample(64, np.random.default_rng(self.seed))
        return sample if len(sample) else np.compress(trials.has_result, trials.coordinates, axis=0)


@dataclass(frozen=True)
class Pick:
    """A chosen point, and the reason that is stored with it."""

    candidate: Candidate
    reason: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Choices:
    """A strategy's batch. Fewer `picks` than were asked for mean that the region is used up.

    `posterior` is the model that chose them, if it was fitted on all the results.
    """

    picks: list[Pick]
    is_start: bool = False
    fit_seconds: float | None = None
    diagnostics: Json = field(default_factory=dict)
    memory: Json = field(default_factory=dict)
    posterior: "MultiOutputPosterior | None" = None
