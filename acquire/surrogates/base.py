"""The protocols of surrogates and their posteriors, and of their optional abilities. Strategies use nothing else."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Protocol, Self, runtime_checkable

from pydantic import ConfigDict, Field, InstanceOf
from torch import Tensor

from acquire.encoders.features import InputLayout
from acquire.encoders.words import WithWords, Words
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
        """Draw `n` functions from the posterior, or as many as it has."""

    def tensors(self) -> dict[str, Tensor]:
        """Everything that was fitted, on the CPU."""


@runtime_checkable
class Surrogate(Protocol):
    """Fits a posterior to answers."""

    def fit(self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None) -> Posterior:
        """Fit on the device of `x`, `[points, features]`, whose values are of about unit scale.

        `y` is `[points]`: class numbers, or standardised values. `init` is an earlier fit that a surrogate
        may start from. Campaigns pass none and the built-in surrogates ignore it, so a resumed fit is the same.
        """


@runtime_checkable
class HasDrawCount(Protocol):
    """Optional: a surrogate that says how many draws to score and predict with."""

    @property
    def draws(self) -> int: ...


@runtime_checkable
class ServesKinds(Protocol):
    """Optional: a surrogate for only some of `labelling`, `tuning` and `bandit`."""

    @property
    def kinds(self) -> Collection[str]: ...


@runtime_checkable
class ChecksTask(Protocol):
    """Optional: a surrogate for only some tasks."""

    def check_task(self, task: str) -> None:
        """Raise `InputError` to refuse the task, before any answer is paid for."""


@runtime_checkable
class ChecksLayout(Protocol):
    """Optional: a surrogate for only some kinds of row."""

    def check_layout(self, layout: InputLayout) -> None:
        """Raise `InputError` to refuse such rows."""


@runtime_checkable
class LimitsLabels(Protocol):
    """Optional: a surrogate that cannot fit more than `most_labels`."""

    @property
    def most_labels(self) -> int: ...


@runtime_checkable
class Restorable(Protocol):
    """Optional: a surrogate whose posteriors can be exported."""

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> Posterior:
        """Rebuild the posterior that gave those tensors."""


@runtime_checkable
class MeasuresNoise(Protocol):
    """Optional: a network surrogate that fits a second time to measure the noise, which a bandit turns off."""

    @property
    def measures_noise(self) -> bool: ...


@runtime_checkable
class HasCandidates(Protocol):
    """Optional: a surrogate made of the built-in ones in `candidate_names`. `changes` holds their settings, by name."""

    @property
    def candidate_names(self) -> Sequence[str]: ...
    @property
    def changes(self) -> Mapping[str, Mapping[str, object]]: ...


@runtime_checkable
class Adapter(Protocol):
    """A surrogate or a strategy that wraps an object of another library, whose settings `--set` reaches through it."""

    def settings(self) -> dict[str, Any]:
        """Those that `is_plain` accepts."""

    def with_settings(self, values: Mapping[str, Any]) -> Self: ...


def is_plain(value: object) -> bool:
    """Whether a setting can be stored as JSON."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value))


@runtime_checkable
class ChecksFeatures(Protocol):
    """Optional: a surrogate that can be tried on the pool's encoded rows."""

    def check_features(self, x: Tensor) -> None:
        """Raise `InputError` to refuse rows like `x`, `[points, features]`."""


@runtime_checkable
class TakesMerits(Protocol):
    """Optional: a surrogate that weighs its posterior's parts by how well they forecast the answers."""

    def with_merits(self, merits: Mapping[str, Sequence[float]]) -> Surrogate:
        """Return a copy that knows each part's merit on each answer, oldest first; NaN where it made no forecast."""


@runtime_checkable
class HasLeftOut(Protocol):
    """Optional: a posterior of classes that can predict each of its labels from the others."""

    @property
    def left_out(self) -> Tensor | None:
        """Logits, `[labels, classes]`, which are NaN for a label that was not left out."""


@runtime_checkable
class HasParts(Protocol):
    """Optional: a posterior that mixes the named `parts`, of which `leader` weighs most."""

    @property
    def parts(self) -> Mapping[str, Posterior]: ...
    @property
    def leader(self) -> str: ...


@runtime_checkable
class HasFeatures(Protocol):
    """Optional: a posterior that has learned features."""

    def features(self, x: Tensor) -> Tensor:
        """Map `[points, features]` to `[points, learned]`."""


@runtime_checkable
class HasPredictive(Protocol):
    """Optional: a posterior that predicts better than the mean of some draws does."""

    def predictive(self, seed: int) -> Draws:
        """Functions whose equal mixture is the predictive distribution."""


@runtime_checkable
class HasMoments(Protocol):
    """Optional: a Gaussian posterior, which can predict without sampling."""

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Exact mean and variance of the draws at `x`, `[points, outputs]` each."""


@runtime_checkable
class TakesWords(Protocol):
    """Optional: a surrogate that also learns from the texts' sparse words. Its posterior `ReadsWords`."""

    def with_words(self, words: Words, sought: int | None) -> Self:
        """Take the words of the rows to fit, `[points, terms]`, and the number of the class searched for, if any."""


@runtime_checkable
class TakesNames(Protocol):
    """Optional: a surrogate that also learns from the names of its outputs, where the rows are texts."""

    def with_names(self, names: WithWords) -> Self:
        """Take each output's name, encoded as if it were a row."""


@runtime_checkable
class ReadsWords(Protocol):
    """Optional: a posterior whose inputs are a row's features, followed by its words times `word_weights`."""

    @property
    def word_weights(self) -> Tensor:
        """`[terms, scores]`, on the CPU. With no terms, nothing follows the features."""


class TakesLayout(Settings):
    """A surrogate that can use what the features are: a picture, say."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    layout: InstanceOf[InputLayout] = Field(InputLayout(), exclude=True)

    def check_layout(self, layout: InputLayout) -> None:
        """Refuse settings that do not suit such rows."""


def with_layout(surrogate: Surrogate, layout: InputLayout) -> Surrogate:
    """Tell a surrogate what its features are, if it can use that."""
    return surrogate.model_copy(update={"layout": layout}) if isinstance(surrogate, TakesLayout) else surrogate


def check_size(surrogate: object, name: str, labels: int) -> None:
    """Refuse more labels than the surrogate can fit."""
    if isinstance(surrogate, LimitsLabels) and labels > (most := surrogate.most_labels):
        raise InputError(f"{name} takes at most {most:,} labels, and there are {labels:,}. Use another --surrogate.")


def learned_features(posterior: Posterior) -> Callable[[Tensor], Tensor]:
    """Return the map from `[points, features]` to `[points, learned]`, or the identity if nothing is learned."""
    return posterior.features if isinstance(posterior, HasFeatures) else lambda x: x


def left_out_logits(posterior: Posterior) -> Tensor | None:
    return posterior.left_out if isinstance(posterior, HasLeftOut) else None


def draw_count(surrogate: object) -> int:
    """How many draws to score and predict with."""
    return surrogate.draws if isinstance(surrogate, HasDrawCount) else DEFAULT_DRAWS


def predictor(posterior: Posterior, likelihood: Likelihood, n: int, seed: int) -> Draws:
    """Functions whose equal mixture is the predictive distribution."""
    if isinstance(posterior, HasPredictive):
        return posterior.predictive(seed)
    if isinstance(posterior, HasMoments):
        return lambda x: likelihood.marginalise(*posterior.moments(x))[None]
    return posterior.draw(n, seed)
