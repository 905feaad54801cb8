"""The upper confidence bound over a space."""

from collections.abc import Callable

from pydantic import Field
from torch import Tensor

from acquire.strategies.improvement import scalarised
from acquire.strategies.optim.greedy import Greedy
from acquire.strategies.optim.multi_output import MultiOutputPosterior


class Ucb(Greedy):
    """The upper confidence bound: the mean, plus some deviations."""

    deviations: float = Field(2.0, ge=0, le=100)
    """How many standard deviations of optimism: more explores more."""

    def score(self, posterior: MultiOutputPosterior, seed: int) -> Callable[[Tensor], Tensor]:
        combined = scalarised(posterior, seed)

        def bound(x: Tensor) -> Tensor:
            mean, deviation = posterior.moments(x)
            score = combined(mean + self.deviations * deviation) + posterior.log_acceptable(mean, deviation)
            return score if posterior.is_exact and self.deviations else score + posterior.crowding(x)

        return bound
