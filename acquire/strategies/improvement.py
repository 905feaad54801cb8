"""Log expected improvement (Ament et al. 2023), in closed form or over draws, from BoTorch's parts.

What would be an improvement is cut into boxes, and a point scores the volume that it is expected
to gain in them. One objective has one box, from the best result up; with several, this is the
expected hypervolume improvement.
"""

from collections.abc import Callable
from typing import Any

import torch
from botorch.acquisition.analytic import _log_ei_helper
from botorch.utils.multi_objective.box_decompositions.non_dominated import FastNondominatedPartitioning
from botorch.utils.multi_objective.pareto import is_non_dominated
from botorch.utils.safe_math import log1mexp, log_fatmoid, log_fatplus, logmeanexp
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from acquire.strategies.optim.multi_output import MultiOutputPosterior

# Boxes multiply with the front, the more so the more objectives there are.
_MOST_ON_FRONT = {2: 128, 3: 32, 4: 12}
_ELEMENTS_AT_ONCE = 2**20
# Stands for infinity, on a scale where results have unit variance.
_FAR = 1e6
_SMOOTHING = 1e-3
_SLIVER = 0.01


class _LogEi(torch.autograd.Function):
    """Log EI of a standard normal over `-z`. Its derivative takes three operations, where autograd takes forty."""

    @staticmethod
    def forward(context: Any, z: Tensor) -> Tensor:
        value: Tensor = _log_ei_helper(z)
        context.save_for_backward(z, value)
        return value

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        z, value = context.saved_tensors
        # Far out, the difference of the two logs is lost in rounding.
        return gradient * torch.where(z < -1e4, -z, (torch.special.log_ndtr(z) - value).exp())


_log_ei: Callable[[Tensor], Tensor] = _LogEi.apply


def open_boxes(gains: Tensor, reference: Tensor) -> Tensor:
    """Cut what beats `reference` and all `gains`, `[points, objectives]`, into boxes, `[2, boxes, objectives]`."""
    if len(reference) == 1 or not (gains > reference).all(1).any():
        lower = torch.cat([gains, reference[None]]).amax(0) if len(reference) == 1 else reference
        return torch.stack([lower, torch.full_like(lower, _FAR)])[:, None]
    front = gains[is_non_dominated(gains)].cpu()
    front = front[_spread_out(front, _MOST_ON_FRONT[len(reference)])]
    boxes: Tensor = FastNondominatedPartitioning(reference.cpu(), front).get_hypercell_bounds()
    return boxes.clamp(max=_FAR).to(gains)


def capped(boxes: Tensor, ceilings: Tensor) -> Tensor:
    """Cut `[2, boxes, objectives]` off at `ceilings`, as nothing is gained beyond a result's bound.

    Each box keeps a sliver, so that a search that has reached the bound looks for other points that reach it.
    """
    return torch.stack([boxes[0], torch.minimum(boxes[1], torch.maximum(ceilings, boxes[0] + _SLIVER))])


def log_expected_gain(mean: Tensor, deviation: Tensor, boxes: Tensor) -> Tensor:
    """Compute the log expected volume gained, `[points]`, by independent Gaussians, `[points, objectives]`."""
    mean, deviation = mean[:, None], deviation[:, None]
    log_sides: Tensor = _log_ei((mean - boxes[0]) / deviation)
    if mean.shape[-1] == 1 and boxes[1, 0, 0] >= _FAR:
        return (log_sides + deviation.log())[:, 0, 0]
    beyond = _log_ei((mean - boxes[1]) / deviation)
    log_sides = log_sides + log1mexp((beyond - log_sides).clamp(max=-1e-12))
    return (log_sides + deviation.log()).sum(-1).logsumexp(-1)


def log_sampled_gain(gains: Tensor, boxes: Tensor) -> Tensor:
    """Compute the log volume that each draw gains in its own boxes, `[draws, points]`.

    `gains` is `[draws, points, objectives]`, and `boxes` `[2, draws, boxes, objectives]`.
    """
    lower, upper = boxes[:, :, None]
    log_sides: Tensor = log_fatplus(torch.minimum(gains[:, :, None], upper) - lower, tau=_SMOOTHING)
    return log_sides.sum(-1).logsumexp(-1)


def log_improvement(
    posterior: MultiOutputPosterior, *, sampled: bool, deviation_scale: float
) -> Callable[[Tensor], Tensor]:
    """Make the log EI score. `sampled` compares each draw with its values at tried and pending points (noisy EI).

    `deviation_scale` multiplies the objectives' deviation in the closed form.
    """
    known, count = torch.cat([posterior.tried, posterior.pending]), posterior.objectives
    expected = posterior.moments(known)[0]
    acceptable = expected[(posterior.margins(expected) >= 0).all(1), :count]
    if not len(acceptable):
        return lambda x: posterior.log_acceptable(*posterior.moments(x)) + posterior.crowding(x)
    reference = reference_point(acceptable) if count > 1 else expected[:, :1].amin(0)

    if not sampled:
        boxes = capped(open_boxes(acceptable, reference), posterior.ceilings)

        def closed_form(x: Tensor) -> Tensor:
            mean, deviation = posterior.moments(x)
            gain = log_expected_gain(mean[:, :count], deviation_scale * deviation[:, :count], boxes)
            return gain + posterior.log_acceptable(mean, deviation) if posterior.space.requirements else gain

        return _in_chunks(closed_form, boxes)

    each = [
        open_boxes(d[(posterior.margins(d) >= 0).all(1), :count], reference) for d in posterior.outputs(known)[..., 0]
    ]
    # Boxes far out of reach make up the numbers.
    padded = pad_sequence(
        [capped(boxes, posterior.ceilings).transpose(0, 1) for boxes in each], padding_value=_FAR
    ).permute(2, 1, 0, 3)

    def over_draws(x: Tensor) -> Tensor:
        gains = posterior.outputs(x)[..., 0]
        log_met = log_fatmoid(posterior.margins(gains), tau=_SMOOTHING).sum(-1)
        gain: Tensor = logmeanexp(log_sampled_gain(gains[..., :count], padded) + log_met, dim=0)
        return gain + posterior.crowding(x)

    return _in_chunks(over_draws, padded)


def reference_point(gains: Tensor) -> Tensor:
    """A standard deviation behind the front of `[points, objectives]`, so that widening the front pays too."""
    return gains[is_non_dominated(gains)].amin(0) - 1


def scalarised(posterior: MultiOutputPosterior, seed: int) -> Callable[[Tensor], Tensor]:
    """Scalarise `[points, targets]` to `[points]`, along a random direction (Golovin and Zhang 2020)."""
    count = posterior.objectives
    if count == 1:
        return lambda gains: gains[:, 0]
    expected = posterior.moments(posterior.tried)[0][:, :count]
    reference = reference_point(expected)
    direction = torch.randn(count, generator=torch.Generator().manual_seed(seed)).abs().clamp(min=0.01).to(reference)
    direction = direction * (expected.amax(0) - reference)
    return lambda gains: ((gains[:, :count] - reference) / direction).amin(1) * direction.norm()


def _spread_out(points: Tensor, count: int) -> list[int]:
    """Choose up to `count` of `[points, objectives]`, each as far as can be from those before."""
    if len(points) <= count:
        return list(range(len(points)))
    chosen = points.argmax(0).unique().tolist()
    while len(chosen) < count:
        chosen.append(int(torch.cdist(points, points[chosen]).amin(1).argmax()))
    return list(chosen)


def _in_chunks(function: Callable[[Tensor], Tensor], boxes: Tensor) -> Callable[[Tensor], Tensor]:
    rows = max(8, _ELEMENTS_AT_ONCE // boxes.numel())
    return lambda x: function(x) if len(x) <= rows else torch.cat([function(part) for part in x.split(rows)])
