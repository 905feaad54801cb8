"""Chooses start-up points where the prior means expect most."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from acquire.strategies.optim.base import Pick, Search
from acquire.strategies.optim.discrete import Score, TrustRegion
from acquire.strategies.optim.multi_output import features_of
from acquire.surrogates.gp._prior_mean import weighted_sum

GUIDED = "guided"
"""In the reason of a start-up trial that the prior means chose."""
GUIDED_TRIALS = 3
# Points whose features differ by less than about this, in the root of their mean square, repeat each other.
_NEAR = 0.2


def guided_start(search: Search, chance: Score | None) -> list[Pick]:
    """Take the points that the prior rates best, kept apart. After the first few, every other one is a Sobol point."""
    space = search.domain.space
    means = [mean for name in space.signs if name not in space.match for mean in search.prior_means.get(name, ())]
    random, picks = np.random.default_rng(search.seed), list[Pick]()
    tried = features_of(search, search.trials.coordinates)

    def score(tried: Tensor, x: Tensor) -> Tensor:
        distances = (x[:, None] - tried).square().mean(-1) / _NEAR**2
        apart = torch.log(1e-9 - torch.expm1(-distances)).sum(1)
        return weighted_sum(means, x) + apart / 2 + (chance.function(x) if chance else 0)

    for _ in range(search.size):
        is_sobol = len(tried) >= GUIDED_TRIALS and len(tried) % 2 == 1
        if is_sobol:
            candidate = search.region.next_spread(chance)
        else:
            anywhere = TrustRegion(search.domain.spread(random.random((8, len(search.domain.axes)))))
            candidate = search.region.best(Score(partial(score, tried), tried.device), anywhere, random)
        if candidate is None:
            break
        picks.append(Pick(candidate, {} if is_sobol else {GUIDED: True}))
        tried = torch.cat([tried, features_of(search, candidate.coordinates[None])])
    return picks
