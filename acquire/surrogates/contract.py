"""What a surrogate promises. Strategies rely on nothing else."""

from collections.abc import Callable, Mapping
from typing import Protocol, cast, runtime_checkable

from pydantic import ConfigDict, Field, InstanceOf
from torch import Tensor

from acquire.data.features import InputLayout
from acquire.errors import InputError
from acquire.settings import Settings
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


class TakesLayout(Settings):
    """A surrogate that can use what the features are: a picture, say."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    layout: InstanceOf[InputLayout] = Field(InputLayout(), exclude=True)

    def check_layout(self, layout: InputLayout) -> None:
        """Refuse settings that do not suit such rows."""


def with_layout(surrogate: Surrogate, layout: InputLayout) -> Surrogate:
    return surrogate.model_copy(update={"layout": layout}) if isinstance(surrogate, TakesLayout) else surrogate


def check_size(surrogate: object, name: str, labels: int) -> None:
    if labels > (most := getattr(surrogate, "most_labels", labels)):
        raise InputError(f"{name} takes at most {most:,} labels, and there are {labels:,}. Use another --surrogate.")


def learned_features(posterior: Posterior) -> Callable[[Tensor], Tensor]:
    """From `[points, features]` to `[points, learned]`. The inputs stand in where nothing is learned."""
    return getattr(posterior, "features", lambda x: x)


def draw_count(surrogate: Surrogate) -> int:
    """How many draws to score and predict with."""
    return getattr(surrogate, "draws", DEFAULT_DRAWS)


def predictor(posterior: Posterior, likelihood: Likelihood, n: int, seed: int) -> Draws:
    """Functions whose equal mixture is the predictive distribution."""
    if predictive := getattr(posterior, "predictive", None):
        return cast(Draws, predictive(seed))
    if isinstance(posterior, HasMoments):
        return lambda x: likelihood.marginalise(*posterior.moments(x))[None]
    return posterior.draw(n, seed)
