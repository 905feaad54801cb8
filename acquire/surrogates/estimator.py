"""Any scikit-learn estimator as a surrogate. Its draws are a forest's trees, or else refits on bootstrap resamples."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from torch import Tensor

from acquire.errors import AcquireError, InputError
from acquire.seeds import derive_seed
from acquire.surrogates.base import Draws, Posterior, is_plain
from acquire.surrogates.likelihoods import Categorical, Gaussian, Likelihood

Array = NDArray[Any]

_FORESTS = (RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor)
_REFITS, _MOST_TREES, _MOST_DRAWS, _FOLDS = 10, 100, 1024, 3
# Enough for the neighbours, folds and components that estimators usually ask for.
_REPEATED_ROWS, _REPEATED_OF_A_CLASS = 128, 10
# The probability that is shared among all classes, as a tree gives most of them exactly 0.
_SMOOTHING = 1e-3
_LEAST_NOISE_SHARE = 0.1


@dataclass(frozen=True)
class EstimatorSurrogate:
    """Fits copies of `estimator`. `count` is the number of draws, if it was set."""

    estimator: Any
    count: int | None = None

    @property
    def draws(self) -> int:
        last = _last_step(self.estimator)
        if isinstance(last, _FORESTS):
            return int(min(self.count or _MOST_TREES, last.n_estimators))
        return self.count or _REFITS

    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.estimator.get_params().items() if is_plain(value)} | {
            "draws": self.count
        }

    def with_settings(self, values: Mapping[str, Any]) -> Self:
        parameters = {key: tuple(value) if isinstance(value, list) else value for key, value in values.items()}
        count = parameters.pop("draws", self.count)
        if count is not None and not (isinstance(count, int) and 1 <= count <= _MOST_DRAWS):
            raise InputError(f"--set draws={count} is out of range. Give a whole number from 1 to {_MOST_DRAWS}.")
        try:
            return replace(self, estimator=clone(self.estimator).set_params(**parameters), count=count)
        except ValueError as error:
            raise InputError(f"The settings do not suit {_name(self.estimator)} ({_cause(error)}).") from None

    def check_task(self, task: str) -> None:
        """Refuse an estimator of the other sort, or one that fails on a few made-up rows."""
        check_sort(self.estimator, is_for_values=task == "regress")
        rows = torch.randn(8, _REPEATED_ROWS, generator=torch.Generator().manual_seed(0))
        try:
            self.check_features(rows[:, :4])
        except InputError:  # It may need more features, and the real rows may have them.
            self.check_features(rows)

    def check_features(self, x: Tensor) -> None:
        """Refuse an estimator that cannot learn from rows like `x`, `[points, features]`, with made-up answers."""
        numbers, is_class = torch.arange(len(x)), is_classifier(self.estimator)
        y = (numbers == 0).long() if is_class else torch.linspace(-1.5, 1.5, len(x))
        try:
            posterior = replace(self, count=2).fit(x, y, Categorical(2) if is_class else Gaussian(), 0)
            if not posterior.predictive(0)(x).isfinite().all():
                raise AcquireError("Its predictions are not finite.")
        except Exception as error:  # An estimator may raise anything.
            raise InputError(
                f"{_name(self.estimator)} failed a trial fit on {x.shape[1]} features ({_cause(error)}). A surrogate "
                "gets rows as scaled numbers, not as named columns or texts. Change its settings, or use another."
            ) from None

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> "EstimatorPosterior":
        rows, answers, classes = _array(x), y.cpu().numpy(), np.zeros(0, dtype=np.int64)
        if isinstance(likelihood, Categorical):
            classes, answers = np.unique(answers, return_inverse=True)  # XGBoost takes no gaps among classes.
        whole = fitted_copy(self.estimator, rows, answers, seed)
        is_forest, random = isinstance(_last_step(whole), _FORESTS), np.random.default_rng(seed)
        refits: list[tuple[Any, Array]] = []
        if not is_forest:
            samples = [random.integers(len(rows), size=len(rows)) for _ in range(self.draws)]
        else:  # Its trees are the draws, so it is refitted only to measure the noise.
            folds = random.permutation(len(rows)) % _FOLDS
            samples = [] if len(classes) else [np.flatnonzero(folds != fold) for fold in range(min(_FOLDS, len(rows)))]
        for number, sample in enumerate(samples):
            kept = _with_every_class(sample, answers, random) if len(classes) else sample
            refit = fitted_copy(self.estimator, rows[kept], answers[kept], derive_seed(seed, "refit", number))
            refits.append((refit, np.setdiff1d(np.arange(len(rows)), kept)))
        members = _last_step(whole).estimators_ if is_forest else [refit for refit, _ in refits]
        posterior = EstimatorPosterior(whole, members, is_forest, likelihood, classes)
        if len(classes) and _gives_probabilities(whole):
            return posterior
        tests = [(_outputs(refit, rows[unseen]), unseen) for refit, unseen in refits if len(unseen)]
        if len(classes):
            return replace(posterior, sharpness=_best_sharpness([(found, answers[unseen]) for found, unseen in tests]))
        return replace(posterior, noise=_noise(tests, answers, posterior.member_outputs(members, rows).var(0).mean()))


@dataclass(frozen=True)
class EstimatorPosterior:
    """`whole` was fitted on all the labels. `classes` are the numbers of those among them, in the estimator's order.

    `sharpness` multiplies the scores of a classifier that gives no probabilities, and `noise` is a variance.
    """

    whole: Any
    members: Sequence[Any]
    is_forest: bool
    likelihood: Likelihood
    classes: Array
    sharpness: float = 1.0
    noise: float = 0.0
    diagnostics: Mapping[str, float | str] = field(default_factory=dict)

    def draw(self, n: int, seed: int) -> Draws:
        order = np.random.default_rng(seed).permutation(len(self.members))
        members = [self.members[place] for place in sorted(order[:n])]
        return _in_torch(lambda rows: self._linked(self.member_outputs(members, rows), self.noise))

    def predictive(self, seed: int) -> Draws:
        """The estimator's own prediction. For values, the spread of the draws adds to the noise."""

        def predicted(rows: Array) -> Array:
            if len(self.classes) and not self.is_forest:
                return self._linked(_outputs(self.whole, rows)[None], 0.0)
            each = self.member_outputs(self.members, rows)
            # A forest's own mean is summed in threads, in an order that varies.
            own = each.mean(0) if self.is_forest else _outputs(self.whole, rows)
            return self._linked(own[None], self.noise + each.var(0))

        return _in_torch(predicted)

    def tensors(self) -> dict[str, Tensor]:
        return {}

    def member_outputs(self, members: Sequence[Any], rows: Array) -> Array:
        """`[members, points]` values, or `[members, points, classes]` probabilities or scores."""
        if self.is_forest and isinstance(self.whole, Pipeline) and len(self.whole) > 1:
            rows = self.whole[:-1].transform(rows)
        return np.stack([_outputs(member, rows) for member in members])

    def _linked(self, outputs: Array, variance: float | Array) -> Array:
        """The likelihood's parameters, `[draws, points, outputs]`."""
        if not isinstance(self.likelihood, Categorical):
            return np.stack([outputs, np.broadcast_to(variance, outputs.shape)], -1)
        probabilities = np.zeros((*outputs.shape[:2], self.likelihood.classes))
        is_given = _gives_probabilities(self.whole)
        probabilities[..., self.classes] = outputs if is_given else np.exp(log_softmax(self.sharpness * outputs, -1))
        return np.asarray(np.log((1 - _SMOOTHING) * probabilities + _SMOOTHING / self.likelihood.classes))


def check_sort(estimator: Any, *, is_for_values: bool) -> None:
    """Refuse a classifier for values, and anything but a classifier for classes."""
    try:
        is_regressor(clone(estimator))  # Called only to see whether either raises.
    except (AttributeError, TypeError, RuntimeError) as error:
        raise InputError(f"{_name(estimator)} does not follow scikit-learn's rules ({_cause(error)}).") from None
    if is_for_values and not is_regressor(estimator):
        raise InputError(
            f"{_name(estimator)} is no regressor, and what it must predict here is a number. "
            "Use a regressor, such as sklearn.ensemble:RandomForestRegressor."
        )
    if not is_for_values and not is_classifier(estimator):
        raise InputError(
            f"{_name(estimator)} is no classifier, and what it must predict here is a class. "
            "Use a classifier, such as sklearn.ensemble:RandomForestClassifier."
        )


def fitted_copy(estimator: Any, rows: Any, answers: Array, seed: int) -> Any:
    """Fit a seeded copy on `rows`, an array or a DataFrame. Classes must be numbered from 0, with no gaps.

    A campaign fits from its second answer on, and gains classes as it goes. So an estimator that fails is given
    its few rows several times over, and then, if it takes only two classes, one class against the rest.
    """
    is_class, copy = is_classifier(estimator), _prepared(estimator, seed)
    if is_class and not answers.any():
        copy = DummyClassifier()
    every = np.arange(len(answers))
    repeats = np.ceil(_REPEATED_OF_A_CLASS / np.bincount(answers)[answers]).astype(int) if is_class else 1
    repeated = every.repeat(repeats)
    repeated = np.tile(repeated, math.ceil(_REPEATED_ROWS / len(repeated)))
    attempts = [(copy, every), (copy, repeated)]
    if is_class and answers.max() > 1:
        attempts += [(OneVsRestClassifier(copy), every), (OneVsRestClassifier(copy), repeated)]
    errors = []
    for unfitted, chosen in attempts:
        try:
            with warnings.catch_warnings(action="ignore"):
                fitted = clone(unfitted).fit(rows.take(chosen, axis=0), answers[chosen])
                fitted.predict(rows[:2])  # Too few neighbours show only here.
            return fitted
        except Exception as error:  # An estimator may raise anything.
            errors.append(error)
    raise AcquireError(f"{_name(estimator)} cannot fit {len(answers)} answers ({_cause(errors[1])}).") from errors[1]


def _prepared(estimator: Any, seed: int) -> Any:
    """Copy an estimator, and make its unset `random_state`s follow the seed."""
    copy = clone(estimator)
    unset = [key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None]
    copy.set_params(**{key: derive_seed(seed, key) % 2**31 for key in unset})
    # An SVM must give a score for each class, not for each pair.
    copy.set_params(**{key: "ovr" for key in copy.get_params() if key.endswith("decision_function_shape")})
    last = _last_step(copy)
    # LightGBM logs to standard output, where --json prints.
    if type(last).__module__.startswith("lightgbm") and not {"verbose", "verbosity"} & last.get_params().keys():
        last.set_params(verbose=-1)
    return copy


def _with_every_class(sample: Array, answers: Array, random: np.random.Generator) -> Array:
    missing = np.setdiff1d(answers, answers[sample])
    return np.array([*sample, *(random.choice(np.flatnonzero(answers == number)) for number in missing)])


def _outputs(fitted: Any, rows: Array) -> Array:
    """`[points]` values, or `[points, classes]` probabilities, or else scores."""
    with warnings.catch_warnings(action="ignore"):
        if not is_classifier(fitted):
            return np.reshape(fitted.predict(rows), len(rows))
        if _gives_probabilities(fitted):
            return np.asarray(fitted.predict_proba(rows))
        scores = np.asarray(fitted.decision_function(rows))
    return np.stack([-scores / 2, scores / 2], -1) if scores.ndim == 1 else scores


def _gives_probabilities(classifier: Any) -> bool:
    return hasattr(classifier, "predict_proba")  # The way that scikit-learn declares it.


def _best_sharpness(tests: Sequence[tuple[Array, Array]]) -> float:
    """The factor on the scores under which the classes of rows that a refit had not seen are likeliest."""
    factors = np.logspace(-1, 1.5, 76)
    # The prior keeps the factor near 1 while there are few such rows.
    merits = -np.square(np.log(factors)) * _REFITS / 2
    for scores, right in tests:
        merits += [log_softmax(factor * scores, -1)[np.arange(len(right)), right].sum() for factor in factors]
    return float(factors[merits.argmax()])


def _noise(tests: Sequence[tuple[Array, Array]], answers: Array, spread: float) -> float:
    """The variance that is left of the error on unseen rows, once the draws' `spread` is taken off."""
    sums, counts = np.zeros(len(answers)), np.zeros(len(answers))
    for predicted, unseen in tests:
        sums[unseen] += predicted
        counts[unseen] += 1
    is_tested = counts > 0
    error = np.square(sums[is_tested] / counts[is_tested] - answers[is_tested]).mean() if tests else 1.0
    return float(max(error - spread, _LEAST_NOISE_SHARE * error, 1e-6))


def _in_torch(function: Callable[[Array], Array]) -> Draws:
    return lambda x: torch.from_numpy(function(_array(x))).to(x.dtype).to(x.device)


def _array(x: Tensor) -> Array:
    return x.detach().cpu().double().numpy()


def _last_step(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def _name(estimator: Any) -> str:
    return type(_last_step(estimator)).__name__


def _cause(error: BaseException) -> str:
    first = error.__cause__ if isinstance(error, AcquireError) and error.__cause__ else error
    return f"{type(first).__name__}: {' '.join(str(first).split())[:300]}"
