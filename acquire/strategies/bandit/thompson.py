"""Thompson sampling of actions."""

from torch import Tensor

from acquire.settings import Settings
from acquire.strategies.bandit.actions import best_actions
from acquire.strategies.base import require_draws


class Thompson(Settings):
    """The best action under one draw, and another draw for each choice."""

    def check(self, task: str, draws: int) -> None:
        require_draws("thompson", draws)

    def chances(self, rewards: Tensor) -> Tensor:
        return best_actions(rewards).mean(0)
