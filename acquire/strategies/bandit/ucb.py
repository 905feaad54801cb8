"""The upper confidence bound of each action."""

from pydantic import Field
from torch import Tensor

from acquire.settings import Settings
from acquire.strategies.bandit.actions import best_actions
from acquire.strategies.base import require_draws


class Ucb(Settings):
    """The action whose mean plus some deviations is highest."""

    deviations: float = Field(2.0, ge=0, le=100)
    """Standard deviations to add to the mean."""

    def check(self, task: str, draws: int) -> None:
        require_draws("ucb", draws)

    def chances(self, rewards: Tensor) -> Tensor:
        return best_actions(rewards.mean(0) + self.deviations * rewards.std(0))
