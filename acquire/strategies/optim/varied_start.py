"""Chooses start-up points whose described values, such as ligands, are as unlike one another as can be."""

import numpy as np

from acquire.spaces.axes import Floats, UnorderedAxis
from acquire.strategies.optim.base import Pick, Search
from acquire.strategies.optim.discrete import sobol

# How fast a value's likeness to another falls with their squared distance, in units of the mean one.
_DECAY = 3


def varied_start(search: Search) -> list[Pick]:
    """Take the next Sobol points, but with each described choice at its value least like those tried so far."""
    domain, random = search.domain, np.random.default_rng(search.seed)
    tried, picks = search.trials.coordinates, list[Pick]()
    for uniform in sobol(len(tried) + search.size, search.seed, domain, centre=True)[len(tried) :]:
        target = domain.spread(uniform[None])[0]
        for column, axis in enumerate(domain.axes.values()):
            if isinstance(axis, UnorderedAxis) and axis.is_described and len(tried):
                target[column] = _least_crowded(axis, tried[:, column], random)
        if (candidate := search.region.nearest(target, random)) is None:
            break
        picks.append(Pick(candidate))
        tried = np.concatenate([tried, candidate.coordinates[None]])
    return picks


def _least_crowded(axis: UnorderedAxis, tried: Floats, random: np.random.Generator) -> float:
    levels = random.permutation(axis.levels())
    values, used = (np.hstack(axis.features(coordinates)) for coordinates in (levels, tried))
    squares = np.square(values).sum(1)[:, None] + np.square(used).sum(1) - 2 * values @ used.T
    crowding = np.exp(-_DECAY * squares / (2 * values.var(0).sum())).sum(1)
    return float(levels[crowding.round(9).argmin()])
