"""Turns results on a related problem, or a point that is thought to be good, into a prior mean for this one."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import ndtri
from scipy.stats import rankdata
from torch import Tensor

from acquire.spaces.axes import Floats
from acquire.spaces.domain import Layout
from acquire.surrogates.gp._warps import Warp
from acquire.surrogates.gp.warped_gp import WarpedGP

LEAST_RELATED = 3
_MOST_RELATED = 200
# From this many results on, a model that cannot predict them from one another is not used.
_ENOUGH_TO_CHECK = 15


def related_mean(
    x: Tensor, gains: Floats, layout: Layout, smoothness: float = 0.0
) -> Callable[[Tensor], Tensor] | None:
    """Fit a GP on the ranks of `gains`, `[n]`, at `[n, features]`, and return its mean. None if they teach nothing.

    Ranks make their scale irrelevant. The mean ignores a feature that they did not vary, such as a new parameter's.
    """
    is_varied = (x != x[:1]).any(0)
    if len(gains) < LEAST_RELATED or not np.ptp(gains) or not is_varied.any():
        return None
    scores = ndtri((rankdata(gains) - 0.5) / len(gains))
    response = WarpedGP(most_trials=_MOST_RELATED).fit_response(
        x, scores, layout, None, lambda kept: [Warp.straight(kept)], is_measured=True, smoothness=smoothness
    )
    targets, precision = response.factor @ response.whitened, torch.cholesky_inverse(response.factor)
    weights = precision @ targets
    left_out_errors = weights / precision.diagonal()
    if len(gains) >= _ENOUGH_TO_CHECK and left_out_errors.square().mean() >= targets.square().mean():
        return None
    kernel, anchors = response.kernel, response.anchors
    return lambda points: kernel.covariance(torch.where(is_varied, points, anchors[0]), anchors) @ weights


def mean_around(centre: Tensor, sample: Tensor) -> Callable[[Tensor], Tensor]:
    """Make a mean that falls with the distance from `centre`, `[features]`, by about 1 over a `sample` of the space."""
    spread = float((sample - centre).square().sum(1).std(correction=0)) or 1.0
    return lambda points: -(points - centre).square().sum(1) / spread
