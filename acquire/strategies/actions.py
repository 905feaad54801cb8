"""How a bandit chooses: from draws of the rewards, `[draws, contexts, actions]`, to chances, `[contexts, actions]`."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from acquire.settings import Settings
from acquire.strategies.uncertainty import require_draws

_ARM_DRAWS = 1000


def _best(values: Tensor) -> Tensor:
    """Shared equally between ties."""
    is_best = (values == values.amax(-1, keepdim=True)).double()
    return is_best / is_best.sum(-1, keepdim=True)


class Thompson(Settings):
    """The best action under one draw, and another draw for each choice."""

    def check(self, task: str, draws: int) -> None:
        require_draws("thompson", draws)

    def chances(self, rewards: Tensor) -> Tensor:
        return _best(rewards).mean(0)


class Ucb(Settings):
    """The action whose mean plus some deviations is highest."""

    deviations: float = Field(2.0, ge=0, le=100)
    """Standard deviations to add to the mean."""

    def check(self, task: str, draws: int) -> None:
        require_draws("ucb", draws)

    def chances(self, rewards: Tensor) -> Tensor:
        return _best(rewards.mean(0) + self.deviations * rewards.std(0))


class EpsilonGreedy(Settings):
    """The action that looks best, but now and then any."""

    epsilon: float = Field(0.05, ge=0, le=1)
    """The share of choices that are made at random."""

    def chances(self, rewards: Tensor) -> Tensor:
        return (1 - self.epsilon) * _best(rewards.mean(0)) + self.epsilon / rewards.shape[-1]


class Uniform(Settings):
    """Any action, with equal chances."""

    needs_model: ClassVar[bool] = False


def arm_draws(actions: Tensor, rewards: Tensor, weights: Tensor, count: int, seed: int) -> Tensor:
    """With no context: draws of each action's mean, `[draws, 1, count]`, from `[rewards]` each.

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
