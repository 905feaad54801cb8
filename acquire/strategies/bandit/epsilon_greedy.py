"""Epsilon-greedy choice of actions."""

from pydantic import Field
from torch import Tensor

from acquire.settings import Settings
from acquire.strategies.bandit.actions import best_actions


class EpsilonGreedy(Settings):
    """The action with the highest mean reward, or with probability epsilon a random one."""

    epsilon: float = Field(0.05, ge=0, le=1)
    """The share of choices that are made at random."""

    def chances(self, rewards: Tensor) -> Tensor:
        return (1 - self.epsilon) * best_actions(rewards.mean(0)) + self.epsilon / rewards.shape[-1]
