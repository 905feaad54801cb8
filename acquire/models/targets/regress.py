"""Regression with tensors and arrays: its forecast, its decision rules, and the encoding of its answers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from acquire.data.pools.labels import Answer
from acquire.errors import InputError, listed
from acquire.evaluation.confidence_bounds import rmse_bounds, tail_weight
from acquire.evaluation.forecasts import RISK_OF_A_SIDE, Floats, Forecast, Json, Rows
from acquire.evaluation.metrics import Z_90
from acquire.models.costs import value_costs
from acquire.models.decisions import Calibration, DecisionOptions, Rules, fitted_temperature, uncertainty_columns
from acquire.models.targets.base import Target
from acquire.surrogates import Gaussian

_REACHES = {level: NormalDist().inv_cdf(0.5 + level / 200) for level in (50, 80, 90, 95, 99)}


@dataclass(frozen=True)
class ValueForecast(Forecast):
    """Gaussians, `[rows]` each. `model_share` is the epistemic part of the variance.

    They are in the target's units, or else on a scale from which `in_units`, a rising function, leads to those.
    """

    task = "regress"
    classes = ()
    mean: Floats
    deviation: Floats
    model_share: Floats | None = None
    in_units: Callable[[Floats], Floats] = np.asarray

    def truth(self, answers: Sequence[str | float]) -> Rows:
        return np.array(answers, dtype=np.float64)

    def at(self, deviations: float) -> Floats:
        """The value this many deviations from the middle, in the target's units."""
        return self.in_units(self.mean + deviations * self.deviation)

    @property
    def predictions(self) -> Floats:
        return self.at(0)

    @property
    def uncertainty(self) -> Floats:
        return (self.at(1) - self.at(-1)) / 2

    def split(self) -> tuple[Floats, Floats] | None:
        """The epistemic and the aleatoric deviation, whose squares add up."""
        if self.model_share is None:
            return None
        return self.uncertainty * np.sqrt(self.model_share), self.uncertainty * np.sqrt(1 - self.model_share)

    def doubts(self) -> dict[str, Floats]:
        parts = self.split()
        return {"entropy": self.deviation} | ({"epistemic": parts[0]} if parts else {})

    def tempered(self, temperature: float | Floats) -> Self:
        return replace(self, deviation=self.deviation * temperature)

    def log_chances(self, truth: Rows) -> Floats:
        return np.asarray(-(np.log(2 * np.pi * self.deviation**2) + self.errors(truth) ** 2) / 2)

    def errors(self, truth: Rows) -> Floats:
        """The absolute errors, in deviations."""
        return np.asarray(np.abs(truth - self.mean) / self.deviation)

    def agreement(self, other: Self) -> float:
        """The share of rows whose mean stays within the other's 90% interval."""
        return float(np.mean(other.errors(self.mean) <= _REACHES[90]))

    def interval(self, truth: Rows) -> list[float]:
        errors = self.mean - truth
        rmse = float(np.sqrt(np.mean(errors**2)))
        return list(rmse_bounds(rmse, len(truth), tail_weight(errors.tolist()), RISK_OF_A_SIDE))

    def scores(self, truth: Rows) -> Json:
        covered = {level: float(np.mean(self.errors(truth) <= reach)) for level, reach in _REACHES.items()}
        return {
            "rmse": float(np.sqrt(np.mean((self.mean - truth) ** 2))),
            "mae": float(np.mean(np.abs(self.mean - truth))),
            "log_likelihood": float(self.log_chances(truth).mean()),
            "coverage_90": covered[90],
            "reliability": [{"level": level / 100, "coverage": share} for level, share in covered.items()],
        }


class ValueRules(Rules):
    def __init__(
        self, options: DecisionOptions, classes: Sequence[str], audit: Calibration | None, upcoming: Iterable[Any]
    ) -> None:
        if stray := options.flags & {"--max-error", "--class-shares"}:
            raise InputError(f"{listed(sorted(stray))} is for classes, and this model predicts values. Try --coverage.")
        super().__init__(options, classes, audit, upcoming)
        self.costs = None if options.costs is None else value_costs(options.costs)

    def columns(self, raw: ValueForecast, is_unusual: Rows) -> dict[str, Any]:
        forecast = self.adjusted(raw)
        ends, reach = (forecast, Z_90) if self.bound is None else (raw, self.bound)
        std = forecast.uncertainty
        columns = {"prediction": forecast.predictions, "std": std, "lower": ends.at(-reach), "upper": ends.at(reach)}
        columns |= uncertainty_columns(forecast)
        if costs := self.costs:
            both = costs.too_high + costs.too_low
            best = NormalDist().inv_cdf(costs.too_low / both)
            action, cost = forecast.at(best), both * std * np.exp(-(best**2) / 2) / np.sqrt(2 * np.pi)
            if costs.defer is None:
                return columns | {"action": action, "expected_cost": cost}
            chosen = {"action": pa.array(action, mask=cost > costs.defer), "accepted": cost <= costs.defer}
            return columns | chosen | {"expected_cost": cost.clip(max=costs.defer)}
        return columns


@dataclass(frozen=True)
class Values(Target):
    """Standardises the answers, in float64, so that a large offset costs no precision."""

    rules = ValueRules
    centre: float
    scale: float
    likelihood = Gaussian()

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> Self:
        values = np.array(answers, dtype=np.float64)
        return cls(float(values.mean()), float(values.std()) or 1.0)

    def encode(self, answers: Sequence[Answer]) -> Tensor:
        return torch.from_numpy((np.array(answers, dtype=np.float64) - self.centre) / self.scale).float()

    def summarise(self, outputs: Tensor) -> Tensor:
        """The standardised mean and deviation."""
        mean, variance = self.likelihood.moments(outputs)
        return torch.stack([mean, variance.sqrt()], -1)

    def predictions(self, summary: Tensor) -> list[dict[str, Any]]:
        means, deviations = summary.double().unbind(-1)
        pairs = zip((self.centre + self.scale * means).tolist(), (self.scale * deviations).tolist(), strict=True)
        return [{"prediction": mean, "interval": [mean - Z_90 * sd, mean + Z_90 * sd]} for mean, sd in pairs]

    def epistemic(self, outputs: Tensor) -> Tensor:
        return outputs[..., 0].var(0, correction=0)

    def forecast(self, pooled: Tensor, epistemic: Tensor) -> ValueForecast:
        mean, variance = pooled.numpy().T
        share = (epistemic.numpy() / variance).clip(0, 1)
        return ValueForecast(self.centre + self.scale * mean, self.scale * np.sqrt(variance), share)

    def label_doubts(self, pooled: Tensor, answers: Sequence[Answer]) -> list[float]:
        """How far each value lies beyond two deviations."""
        distances = (self.encode(answers) - pooled[:, 0]).abs() / pooled[:, 1].sqrt()
        doubts: list[float] = (1 - 2 / distances.clamp(min=2)).tolist()
        return doubts

    def calibration(self, audit: ValueForecast, answers: Sequence[Answer], pool: ValueForecast) -> Calibration:
        truth = audit.truth(answers)
        return Calibration(fitted_temperature(audit, truth), audit.errors(truth))


TARGET = Values
