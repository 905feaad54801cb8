"""Gathers what a campaign believes before its own results, as prior means for each objective."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from acquire.loops.tuning.importing.earlier import EarlierTrials
from acquire.spaces.defaults import default_point
from acquire.strategies.optim.base import Search
from acquire.strategies.optim.multi_output import features_of
from acquire.strategies.optim.prior_means import mean_around, related_mean
from acquire.strategies.optim.smoothness import expects_trends
from acquire.surrogates.gp._prior_mean import PriorMean

# What all related problems together are expected to count for. It is above 1, since the warp gives unit variance to
# results that come from the good part of the space alone.
_RELATED_WEIGHT = 2.0
_DEFAULT_WEIGHT = 0.5
_SAMPLE = 64

Means = dict[str, Callable[[Tensor], Tensor]]


class Priors:
    """Keeps each source's model from one round to the next, until the source or the space changes."""

    def __init__(self) -> None:
        self._fitted: dict[str, tuple[object, Means]] = {}

    def of(self, search: Search, sources: Sequence[EarlierTrials]) -> dict[str, list[PriorMean]]:
        """Return the means of the related `sources` and of the defaults, for each objective that has any."""
        fitted, around = [(source.name, self._means(search, source)) for source in sources], _around_default(search)
        found = {}
        for objective in search.domain.space.signs:
            related = [(name, means[objective]) for name, means in fitted if objective in means]
            found[objective] = [PriorMean(name, mean, _RELATED_WEIGHT / len(related)) for name, mean in related]
            # The defaults' mean expects higher results near them, and a result to match is not better for being higher.
            if objective not in search.domain.space.match:
                found[objective] += around
        return {objective: means for objective, means in found.items() if means}

    def _means(self, search: Search, source: EarlierTrials) -> Means:
        basis = source, search.domain.space.parameters, search.domain.layout, search.device
        if source.name not in self._fitted or self._fitted[source.name][0] != basis:
            self._fitted[source.name] = basis, _related_means(search, source)
        return self._fitted[source.name][1]


def _related_means(search: Search, source: EarlierTrials) -> Means:
    """Fit each objective, on those of the source's trials that have a place in today's space."""
    x, means = features_of(search, search.domain.coordinates(source.points)), {}
    for objective, values in source.gains.items():
        gains = np.array(values, dtype=np.float64)
        rows = np.flatnonzero(np.isfinite(gains) & x.isfinite().all(1).cpu().numpy())
        if mean := related_mean(x[rows], gains[rows], search.domain.layout, float(expects_trends(search))):
            means[objective] = mean
    return means


def _around_default(search: Search) -> list[PriorMean]:
    """Make the prior mean that favours points near the defaults, if there are any.

    Only the parameters that have a default count, as the others' values in the first trial are arbitrary.
    """
    domain = search.domain
    if (point := default_point(domain.space)) is None:
        return []
    sample = features_of(search, domain.sample(_SAMPLE, 0))
    counts = [
        parameter.default is not None and name in point
        for name, parameter in domain.space.parameters.items()
        for block in domain.axes[name].features(np.zeros(0))
        for _ in range(block.shape[1])
    ]
    if not any(counts):
        return []
    columns = np.flatnonzero(counts).tolist()
    mean = mean_around(features_of(search, domain.coordinates([point]))[0, columns], sample[:, columns])
    return [PriorMean("the defaults", lambda x: mean(x[:, columns]), _DEFAULT_WEIGHT)]
