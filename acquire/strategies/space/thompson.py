"""Thompson sampling over a space."""

from collections.abc import Callable

from torch import Tensor

from acquire.seeds import derive_seed
from acquire.strategies.improvement import scalarised
from acquire.strategies.optim.greedy import Greedy
from acquire.strategies.optim.multi_output import MultiOutputPosterior


class Thompson(Greedy):
    """The best point of one function drawn from the posterior, and of another for each pick."""

    def score(self, posterior: MultiOutputPosterior, seed: int) -> Callable[[Tensor], Tensor]:
        combined, drawn = scalarised(posterior, seed), posterior.draw(1, derive_seed(seed, "thompson"))

        def value(x: Tensor) -> Tensor:
            score = combined(drawn(x)[0, ..., 0]) + posterior.crowding(x)
            return score + posterior.log_acceptable(*posterior.moments(x)) if posterior.space.requirements else score

        return value
