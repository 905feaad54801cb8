"""What a tuning strategy is given, and what it gives back."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray

from acquire.data.axes import Floats
from acquire.data.domain import Domain
from acquire.data.parameters import Point
from acquire.strategies.search.regions import Candidate, Region
from acquire.surrogates import Surrogate
from acquire.surrogates.response import ResponseGP

Json = dict[str, Any]


@dataclass(frozen=True)
class Trials:
    """In the order they were made. `results` is `[trials, targets]`, with NaN where there is none."""

    points: list[Point]
    coordinates: Floats
    results: Floats
    states: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.points)

    @property
    def has_result(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.results).any(1))

    def forgetting(self, count: int) -> Self:
        """Without the results of the first `count`, whose failures still stand."""
        results = self.results.copy()
        results[:count] = np.nan
        return replace(self, results=results)


@dataclass(frozen=True, kw_only=True)
class Search:
    """Choose `size` points from `region`. `memory` is what the last round left, if the space is still the same."""

    domain: Domain
    region: Region
    trials: Trials
    size: int
    seed: int
    device: torch.device
    surrogate: Surrogate | ResponseGP
    memory: Json

    @cached_property
    def contenders(self) -> Floats:
        """The points to beat, `[points, parameters]`: those with results that the space still allows.

        If it allows none, a sample of it stands in, for the model to rate.
        """
        trials = self.trials
        inside = trials.has_result & np.array([self.domain.space.spans(point) for point in trials.points], dtype=bool)
        if inside.any():
            return np.compress(inside, trials.coordinates, axis=0)
        sample = self.region.sample(64, np.random.default_rng(self.seed))
        return sample if len(sample) else np.compress(trials.has_result, trials.coordinates, axis=0)


@dataclass(frozen=True)
class Pick:
    candidate: Candidate
    reason: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Choices:
    """Fewer `picks` than were asked for mean that the region is used up."""

    picks: list[Pick]
    is_start: bool = False
    fit_seconds: float | None = None
    diagnostics: Json = field(default_factory=dict)
    memory: Json = field(default_factory=dict)


class SearchStrategy(Protocol):
    def propose(self, search: Search) -> Choices: ...
