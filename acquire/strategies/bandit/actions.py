"""What the bandit strategies share: the best action of a draw, and the posterior where there is no context."""

import torch
from torch import Tensor

_ARM_DRAWS = 1000


def best_actions(values: Tensor) -> Tensor:
    """Give all the chance to the highest of `[..., actions]`, shared equally between ties."""
    is_best = (values == values.amax(-1, keepdim=True)).double()
    return is_best / is_best.sum(-1, keepdim=True)


def arm_draws(actions: Tensor, rewards: Tensor, weights: Tensor, count: int, seed: int) -> Tensor:
    """Draw each action's mean reward where there is no context, `[draws, 1, count]`. The inputs are `[rewards]` each.

    The posterior is Gaussian. Every action has one imaginary reward, with the mean and the variance of them all.
    """
    centre = weights @ rewards / weights.sum()
    offsets = rewards - centre
    spread = (weights @ offsets.square() / weights.sum()).clamp(min=1e-300)
    sizes, sums, squares = (actions.bincount(weights * offsets**power, count) for power in range(3))
    means = sums / (sizes + 1)
    variances = (spread + squares - sums * means).clamp(min=0) / (sizes + 1) ** 2
    noise = torch.randn(_ARM_DRAWS, 1, count, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    return centre + means + variances.sqrt() * noise
