"""Classification with tensors and arrays: its forecast, its decision rules, and the encoding of its answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from acquire.data.cells.text import cell_text
from acquire.data.pools.labels import Answer, read_classes, read_numbers
from acquire.errors import InputError, listed
from acquire.evaluation.confidence_bounds import share_at_least, share_at_most
from acquire.evaluation.conformal import least_confidence
from acquire.evaluation.forecasts import RISK_OF_A_SIDE, Floats, Forecast, Json, Rows
from acquire.evaluation.label_shift import estimated_shares
from acquire.models.costs import DEFER, class_costs
from acquire.models.decisions import (
    Calibration,
    DecisionOptions,
    Rules,
    fitted_temperature,
    open_share,
    uncertainty_columns,
)
from acquire.models.targets._reliability import reliability_scores
from acquire.models.targets.base import Target
from acquire.notes import inform, note
from acquire.surrogates import Categorical

_BINS, _CUTS = 15, 50
_LEAST_LOG = float(np.log(1e-12))
_VALUES_FOR_SHARES = 2**20
_ESTIMATE = "estimate"


@dataclass(frozen=True)
class ClassForecast(Forecast):
    """Log probabilities, `[rows, classes]`, and the mutual `information` of answer and draw, `[rows]`.

    Its `truth` is class numbers, with -1 for a class that the model lacks.
    """

    task = "classify"
    classes: Sequence[str]
    logs: Floats
    information: Floats | None = None

    def truth(self, answers: Sequence[str | float]) -> Rows:
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([numbers.get(str(answer), -1) for answer in answers], dtype=np.int64)

    @cached_property
    def probabilities(self) -> Floats:
        return np.exp(self.logs)

    @property
    def likeliest(self) -> Rows:
        return np.asarray(self.logs.argmax(1))

    @property
    def confidence(self) -> Floats:
        return np.asarray(self.probabilities.max(1))

    @property
    def predictions(self) -> Rows:
        return np.array(self.classes, dtype=object)[self.likeliest]

    @property
    def uncertainty(self) -> Floats:
        return 1 - self.confidence

    @cached_property
    def entropy(self) -> Floats:
        return np.asarray(-(self.probabilities * self.logs).sum(1))

    def split(self) -> tuple[Floats, Floats] | None:
        if self.information is None:
            return None
        epistemic = np.minimum(self.information, self.entropy)
        return epistemic, self.entropy - epistemic

    def doubts(self) -> dict[str, Floats]:
        found = {"confidence": -self.logs.max(1), "entropy": self.entropy}
        return found if self.information is None else found | {"epistemic": self.information}

    def tempered(self, temperature: float | Floats) -> Self:
        return replace(self, logs=normalised(self.logs / np.reshape(temperature, (-1, 1))))

    def shifted(self, factors: Floats) -> Self:
        """Multiplies each class's probability by its factor, `[classes]`."""
        return replace(self, logs=normalised(self.logs + np.log(factors.clip(1e-12))))

    def best_temperature(self, truth: Rows) -> float:
        return Forecast.best_temperature(self.take(truth >= 0), truth[truth >= 0])

    def log_chances(self, truth: Rows) -> Floats:
        return np.where(truth >= 0, self.logs[np.arange(len(truth)), truth], _LEAST_LOG)

    def agreement(self, other: Self) -> float:
        return float(np.mean(self.likeliest == other.likeliest))

    def interval(self, truth: Rows) -> list[float]:
        hits = int(np.count_nonzero(self.likeliest == truth))
        return [bound(hits, len(truth), RISK_OF_A_SIDE) for bound in (share_at_least, share_at_most)]

    def scores(self, truth: Rows) -> Json:
        is_right, logs = self.likeliest == truth, self.log_chances(truth).clip(_LEAST_LOG)
        bins = (np.ceil(self.confidence * _BINS).astype(int) - 1).clip(0, _BINS - 1)
        return {
            "accuracy": float(is_right.mean()),
            "nll": float(-logs.mean()),
            "brier": float(np.mean(np.square(self.probabilities).sum(1) - 2 * np.exp(logs) + 1)),
            **reliability_scores(self.confidence, is_right, bins, _BINS),
        }


class ClassRules(Rules):
    """Accepts rows from the raw log confidence `least`, and corrects class shares by `factors`."""

    def __init__(
        self, options: DecisionOptions, classes: Sequence[str], audit: Calibration | None, upcoming: Iterable[Any]
    ) -> None:
        super().__init__(options, classes, audit, upcoming)
        self.costs = None if options.costs is None else class_costs(options.costs, classes)
        self.least: float | None = None
        self.factors: Floats | None = None
        if self.bound == np.inf:
            raise InputError("Too many audit rows are of classes that the model lacks. Lower --coverage, or label on.")
        if audit and options.max_error is not None:
            rate, sure = open_share("--max-error", options.max_error), open_share("--confidence", options.confidence)
            self.least = least_confidence(audit.confidence, audit.is_wrong, audit.cuts, rate, 1 - sure)
            if self.least == np.inf:
                note(f"The audit rows show no error rate of {100 * rate:g}%, even for the surest, so all are deferred.")
            else:
                wrong = f"differ from the {options.against}'s answer" if options.against else "are wrong"
                inform(f"With {100 * sure:g}% confidence, at most {100 * rate:g}% of the accepted predictions {wrong}.")
        if audit and (given := options.class_shares) is not None:
            if isinstance(given, str) and given.strip().lower() == _ESTIMATE:
                self.factors = _estimated_shares(map(self.adjusted, upcoming), classes, audit.shares) / audit.shares
            else:
                self.factors = _stated_shares(given, classes) / audit.shares

    def adjusted(self, raw: ClassForecast) -> ClassForecast:
        forecast = raw.tempered(self.temperature)
        return forecast if self.factors is None else forecast.shifted(self.factors)

    def columns(self, raw: ClassForecast, is_unusual: Rows) -> dict[str, Any]:
        forecast = self.adjusted(raw)
        names, likeliest = list(forecast.classes), forecast.likeliest
        columns = {"prediction": _named(names, likeliest), "confidence": forecast.confidence}
        columns |= uncertainty_columns(forecast)
        if self.costs:
            expected = forecast.probabilities @ self.costs.matrix
            columns |= {"action": _named(self.costs.actions, expected.argmin(1)), "expected_cost": expected.min(1)}
        if self.least is not None:
            accepted = (raw.logs.max(1) >= self.least) & ~is_unusual
            columns |= {
                "accepted": accepted,
                "action": _named([*names, DEFER], np.where(accepted, likeliest, len(names))),
            }
        if self.bound is not None:
            inside = (-raw.logs <= self.bound) | (np.arange(len(names)) == likeliest[:, None])
            distinct, which = np.unique(inside, axis=0, return_inverse=True)
            sets = ["|".join(name for name, is_in in zip(names, row, strict=True) if is_in) for row in distinct]
            columns |= {"set": _named(sets, which.ravel()), "set_size": inside.sum(1)}
        return columns | {f"p_{name}": chances for name, chances in zip(names, forecast.probabilities.T, strict=True)}


@dataclass(frozen=True)
class Classes(Target):
    """Numbers the classes answered so far in sorted order, so that the order of answers makes no difference."""

    rules = ClassRules
    names: list[Answer]

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> Self:
        return cls(sorted(set(answers), key=str))

    @property
    def likelihood(self) -> Categorical:
        return Categorical(len(self.names))

    @property
    def classes(self) -> list[str]:
        return list(map(str, self.names))

    def encode(self, answers: Sequence[Answer]) -> Tensor:
        numbers = {name: number for number, name in enumerate(self.names)}
        return torch.tensor([numbers[answer] for answer in answers], dtype=torch.int64)

    def summarise(self, outputs: Tensor) -> Tensor:
        """The likeliest class's number and its probability."""
        confidence, number = self.likelihood.probabilities(outputs).max(-1)
        return torch.stack([number.to(confidence), confidence], -1)

    def predictions(self, summary: Tensor) -> list[dict[str, Any]]:
        return [{"prediction": self.names[int(number)], "confidence": share} for number, share in summary.tolist()]

    def epistemic(self, outputs: Tensor) -> Tensor:
        return self.likelihood.information(outputs)

    def forecast(self, pooled: Tensor, epistemic: Tensor) -> ClassForecast:
        return ClassForecast(self.classes, pooled.log_softmax(1).numpy(), epistemic.numpy())

    def label_doubts(self, pooled: Tensor, answers: Sequence[Answer]) -> list[float]:
        """How much likelier the best class is than the one given. A class with no other example cannot be judged."""
        numbers, chances = {name: number for number, name in enumerate(self.names)}, pooled.exp().tolist()
        return [max(row) - row[numbers[a]] if a in numbers else 0.0 for row, a in zip(chances, answers, strict=True)]

    def calibration(self, audit: ClassForecast, answers: Sequence[Answer], pool: ClassForecast) -> Calibration:
        truth = audit.truth(answers)
        temperature = fitted_temperature(audit, truth)
        scores = np.where(truth >= 0, -audit.log_chances(truth), np.inf)
        cuts = np.append(-np.inf, np.quantile(pool.logs.max(1), np.arange(1, _CUTS) / _CUTS))
        shares = pool.tempered(temperature).probabilities.mean(0)
        return Calibration(temperature, scores, audit.logs.max(1), audit.likeliest != truth, shares, cuts)


TARGET = Classes


def normalised(logs: Floats) -> Floats:
    shifted = logs - logs.max(1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))


def _stated_shares(given: str | Mapping[Any, float], classes: Sequence[str]) -> Floats:
    pairs = [pair.rpartition("=")[::2] for pair in given.split(",")] if isinstance(given, str) else given.items()
    names = read_classes([cell_text(name) for name, _ in pairs], lambda _: "--class-shares", classes, closed=False)
    shares = dict(
        zip(names, read_numbers([cell_text(s) for _, s in pairs], lambda _: "--class-shares", "."), strict=True)
    )
    values = np.array([shares.get(name) for name in classes], dtype=np.float64)
    if len(shares) != len(classes) or not (values >= 0).all() or not values.sum():
        raise InputError(f"--class-shares takes {_ESTIMATE}, or CLASS=SHARE for each of {listed(classes)}.")
    return np.asarray(values / values.sum())


def _named(names: list[str], numbers: Rows) -> pa.Array:
    return pa.array(names, pa.large_string()).take(numbers)


def _estimated_shares(forecasts: Iterable[ClassForecast], classes: Sequence[str], before: Floats) -> Floats:
    """Estimates the class shares from a random sample of bounded size."""
    kept, random = np.zeros((0, 1 + len(before))), np.random.default_rng(0)
    for forecast in forecasts:
        kept = np.vstack([kept, np.hstack([random.random((len(forecast.logs), 1)), forecast.probabilities])])
        kept = kept[np.argsort(kept[:, 0])[: max(_VALUES_FOR_SHARES // len(before), 10_000)]]
    shares = estimated_shares(kept[:, 1:], before) if len(kept) else before
    named = zip(classes, shares, strict=True)
    inform(f"Estimated class shares: {listed(f'{name} {share:.1%}' for name, share in named)}.")
    return shares
