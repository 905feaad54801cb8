"""What a surrogate promises. Strategies rely on nothing else."""

from collections.abc import Callable, Mapping
from typing import Protocol, runtime_checkable

from torch import Tensor

from acquire.surrogates.likelihoods import Likelihood

Draws = Callable[[Tensor], Tensor]
"""Maps `[points, features]` to the likelihood's parameters, `[draws, points, outputs]`.

Each draw is one fixed, differentiable function: the same across rows, chunks and calls.
"""

DEFAULT_DRAWS = 20


class Posterior(Protocol):
    """A fitted surrogate. Asking it a question never changes it."""

    @property
    def diagnostics(self) -> Mapping[str, float | str]:
        """Figures about the fit, which are stored with the round."""

    def draw(self, n: int, seed: int) -> Draws:
        """`n` functions from the posterior, or as many as it has."""

    def tensors(self) -> dict[str, Tensor]:
        """Everything that was fitted, on the CPU."""


class Surrogate(Protocol):
    def fit(self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None) -> Posterior:
        """Fit on the device of `x`, `[points, features]`, whose values are of about unit scale.

        `y` is `[points]`: class numbers, or standardised values. `init` is an earlier fit to start
        from; one of another shape is ignored.
        """


@runtime_checkable
class HasMoments(Protocol):
    """A Gaussian posterior, which can predict without sampling."""

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Exact mean and variance of the draws at `x`, `[points, outputs]` each."""


def draw_count(surrogate: Surrogate) -> int:
    """How many draws to score and predict with."""
    return getattr(surrogate, "draws", DEFAULT_DRAWS)


def predictor(posterior: Posterior, likelihood: Likelihood, n: int, seed: int) -> Draws:
    """Functions whose equal mixture is the predictive distribution."""
    if isinstance(posterior, HasMoments):
        return lambda x: likelihood.marginalise(*posterior.moments(x))[None]
    return posterior.draw(n, seed)
