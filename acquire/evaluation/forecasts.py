"""What a model says about some rows, and how well that agrees with their answers. Entropies are in nats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[Any]
Json = dict[str, Any]

_BINS = 15
_LEAST_LOG = float(np.log(1e-12))
# With a handful of rows, all of them right, the likeliest temperature would be 0.
_SPREAD_OF_LOG_TEMPERATURE = 0.7
_REACHES = {level: NormalDist().inv_cdf(0.5 + level / 200) for level in (50, 80, 90, 95, 99)}


@dataclass(frozen=True)
class ClassForecast:
    """`logs`, `[rows, classes]`, are of probabilities. `information`, `[rows]`, is how much the draws disagree.

    Its `truth` is class numbers, with -1 for a class that the model lacks.
    """

    classes: Sequence[str]
    logs: Floats
    information: Floats | None = None

    def __len__(self) -> int:
        return len(self.logs)

    def take(self, rows: Rows) -> Self:
        return replace(self, logs=self.logs[rows], information=_taken(self.information, rows))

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

    @cached_property
    def entropy(self) -> Floats:
        return np.asarray(-(self.probabilities * self.logs).sum(1))

    def split(self) -> tuple[Floats, Floats] | None:
        """The entropy's epistemic and aleatoric parts."""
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
        """With each class's probability multiplied by its factor, `[classes]`."""
        return replace(self, logs=normalised(self.logs + np.log(factors.clip(1e-12))))

    def best_temperature(self, truth: Rows) -> float:
        known = self.take(truth >= 0)
        return _most_probable(lambda temperature: -known.tempered(temperature).log_chances(truth[truth >= 0]).sum())

    def log_chances(self, truth: Rows) -> Floats:
        return np.where(truth >= 0, self.logs[np.arange(len(truth)), truth], _LEAST_LOG)

    def agreement(self, other: Self) -> float:
        return float(np.mean(self.likeliest == other.likeliest))

    def scores(self, truth: Rows) -> Json:
        is_right, logs = self.likeliest == truth, self.log_chances(truth).clip(_LEAST_LOG)
        bins = (np.ceil(self.confidence * _BINS).astype(int) - 1).clip(0, _BINS - 1)
        reliability = [
            {
                "low": number / _BINS,
                "high": (number + 1) / _BINS,
                "rows": int(np.count_nonzero(bins == number)),
                "confidence": float(self.confidence[bins == number].mean()),
                "accuracy": float(is_right[bins == number].mean()),
            }
            for number in np.unique(bins).tolist()
        ]
        return {
            "accuracy": float(is_right.mean()),
            "nll": float(-logs.mean()),
            "brier": float(np.mean(np.square(self.probabilities).sum(1) - 2 * np.exp(logs) + 1)),
            "ece": sum(b["rows"] * abs(b["confidence"] - b["accuracy"]) for b in reliability) / len(truth),
            "reliability": reliability,
        }


@dataclass(frozen=True)
class ValueForecast:
    """Gaussians, `[rows]` each. `model_share` is the epistemic part of the variance.

    They are in the target's units, or else on a scale from which `in_units`, a rising function, leads to those.
    """

    mean: Floats
    deviation: Floats
    model_share: Floats | None = None
    in_units: Callable[[Floats], Floats] = np.asarray

    def __len__(self) -> int:
        return len(self.mean)

    def take(self, rows: Rows) -> Self:
        share = _taken(self.model_share, rows)
        return replace(self, mean=self.mean[rows], deviation=self.deviation[rows], model_share=share)

    def truth(self, answers: Sequence[str | float]) -> Rows:
        return np.array(answers, dtype=np.float64)

    def at(self, deviations: float) -> Floats:
        """In the target's units, this many deviations from the middle."""
        return self.in_units(self.mean + deviations * self.deviation)

    @property
    def spread(self) -> Floats:
        return (self.at(1) - self.at(-1)) / 2

    def split(self) -> tuple[Floats, Floats] | None:
        """The epistemic and the aleatoric deviation, whose squares add up."""
        if self.model_share is None:
            return None
        return self.spread * np.sqrt(self.model_share), self.spread * np.sqrt(1 - self.model_share)

    def doubts(self) -> dict[str, Floats]:
        parts = self.split()
        return {"entropy": self.deviation} | ({"epistemic": parts[0]} if parts else {})

    def tempered(self, temperature: float | Floats) -> Self:
        return replace(self, deviation=self.deviation * temperature)

    def best_temperature(self, truth: Rows) -> float:
        return _most_probable(lambda temperature: -self.tempered(temperature).log_chances(truth).sum())

    def log_chances(self, truth: Rows) -> Floats:
        return np.asarray(-(np.log(2 * np.pi * self.deviation**2) + self.errors(truth) ** 2) / 2)

    def errors(self, truth: Rows) -> Floats:
        """In deviations."""
        return np.asarray(np.abs(truth - self.mean) / self.deviation)

    def agreement(self, other: Self) -> float:
        """The share of rows whose mean stays within the other's 90% interval."""
        return float(np.mean(other.errors(self.mean) <= _REACHES[90]))

    def scores(self, truth: Rows) -> Json:
        covered = {level: float(np.mean(self.errors(truth) <= reach)) for level, reach in _REACHES.items()}
        return {
            "rmse": float(np.sqrt(np.mean((self.mean - truth) ** 2))),
            "mae": float(np.mean(np.abs(self.mean - truth))),
            "log_likelihood": float(self.log_chances(truth).mean()),
            "coverage_90": covered[90],
            "reliability": [{"level": level / 100, "coverage": share} for level, share in covered.items()],
        }


Forecast = ClassForecast | ValueForecast


def cross_calibrated(forecast: Forecast, truth: Rows) -> Forecast:
    """With no other rows to calibrate on, each half is tempered by the other."""
    halves = np.random.default_rng(0).permutation(len(truth)) % 2
    temperatures = [forecast.take(halves != half).best_temperature(truth[halves != half]) for half in (0, 1)]
    return forecast.tempered(np.array(temperatures)[halves])


def normalised(logs: Floats) -> Floats:
    shifted = logs - logs.max(1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))


def _most_probable(loss: Callable[[float], float]) -> float:
    from scipy.optimize import minimize_scalar

    def with_prior(log: float) -> float:
        return loss(np.exp(log)) + (log / _SPREAD_OF_LOG_TEMPERATURE) ** 2 / 2

    return float(np.exp(minimize_scalar(with_prior, bounds=(-5, 5), method="bounded").x))


def _taken(values: Floats | None, rows: Rows) -> Floats | None:
    return None if values is None else values[rows]
