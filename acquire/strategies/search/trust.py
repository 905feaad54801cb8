"""The trust region: a box around the best trial that shrinks as trials gather there."""

import numpy as np
import torch
from botorch.utils.multi_objective.pareto import is_non_dominated

from acquire.strategies.search.belief import Belief
from acquire.strategies.search.contract import Search
from acquire.strategies.search.regions import Focus


def focus_of(search: Search, belief: Belief) -> Focus:
    """The box reaches the nearest trials, as many as there are parameters. Its shape follows the length scales.

    It needs no record of successes and failures, so results that were told or imported count like any others.
    """
    domain, points = search.domain, search.contenders
    expected = belief.moments(belief.tried)[0]
    shortfall = belief.margins(expected).clamp(max=0).sum(1)
    gains = torch.where((shortfall == shortfall.max())[:, None], expected[:, : belief.objectives], -1e9)
    if belief.objectives > 1:
        return Focus(points[is_non_dominated(gains).cpu().numpy()])
    best, ordered = int(gains.argmax()), list(domain.ordered)
    if not ordered or len(points) < 2 * len(domain.axes) + 4:
        return Focus(points[[best]])

    features = list(domain.feature_of.values())
    lengths = np.repeat(belief.responses[0].kernel.lengths.cpu().numpy(), domain.layout.blocks)[features]
    shape = (lengths / np.exp(np.log(lengths).mean())).clip(0.5, 2)
    units = belief.tried[:, features].cpu().numpy()
    radius = np.sort(np.sqrt(np.square((units - units[best]) / shape).mean(1)))[len(domain.axes)]
    # A parameter with only a few levels has no neighbourhood to speak of.
    steps = [1.0 if axis.gap > 0.25 else axis.gap or 1e-4 for axis in domain.ordered.values()]
    reach = np.ones(len(domain.axes))
    reach[ordered] = np.maximum(radius * shape, steps)
    return Focus(points[[best]], reach)
