"""The trust region: a box around the best trial that shrinks as trials gather there."""

import numpy as np
import torch
from botorch.utils.multi_objective.pareto import is_non_dominated

from acquire.strategies.optim.base import Search
from acquire.strategies.optim.discrete import TrustRegion
from acquire.strategies.optim.multi_output import MultiOutputPosterior


def trust_region_of(search: Search, posterior: MultiOutputPosterior) -> TrustRegion:
    """Place the trust region. It reaches as many trials as there are parameters, and follows the length scales.

    It needs no record of successes and failures, so results that were told or imported count like any others.
    """
    domain, points = search.domain, search.contenders
    expected = posterior.moments(posterior.tried)[0]
    shortfall = posterior.margins(expected).clamp(max=0).sum(1)
    gains = torch.where((shortfall == shortfall.max())[:, None], expected[:, : posterior.objectives], -1e9)
    if posterior.objectives > 1:
        return TrustRegion(points[is_non_dominated(gains).cpu().numpy()])
    best, ordered = int(gains.argmax()), list(domain.ordered)
    if not ordered or len(points) < 2 * len(domain.axes) + 4:
        return TrustRegion(points[[best]])

    features = list(domain.feature_of.values())
    lengths = np.repeat(posterior.responses[0].kernel.lengths.cpu().numpy(), domain.layout.blocks)[features]
    shape = (lengths / np.exp(np.log(lengths).mean())).clip(0.5, 2)
    units = posterior.tried[:, features].cpu().numpy()
    radius = np.sort(np.sqrt(np.square((units - units[best]) / shape).mean(1)))[len(domain.axes)]
    # A parameter with only a few levels has no neighbourhood to speak of.
    steps = [1.0 if axis.gap > 0.25 else axis.gap or 1e-4 for axis in domain.ordered.values()]
    reach = np.ones(len(domain.axes))
    reach[ordered] = np.maximum(radius * shape, steps)
    return TrustRegion(points[[best]], reach)
