"""Fits a surrogate to answers, and turns its outputs back into classes or values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from acquire.data.features import Features
from acquire.data.labels import Answer, Task
from acquire.evaluation.forecasts import ClassForecast, Forecast, ValueForecast
from acquire.evaluation.metrics import Z_90
from acquire.seeds import derive_seed
from acquire.strategies.contract import RowNumbers
from acquire.strategies.scoring import map_rows
from acquire.surrogates import Categorical, Draws, Gaussian, Posterior, Surrogate
from acquire.surrogates.contract import HasMoments, draw_count, predictor


@dataclass(frozen=True)
class Classes:
    """The classes answered so far, sorted, so that the order of answers makes no difference."""

    names: list[Answer]

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> Self:
        return cls(sorted(set(answers), key=str))

    @property
    def likelihood(self) -> Categorical:
        return Categorical(len(self.names))

    def encode(self, answers: Sequence[Answer]) -> Tensor:
        numbers = {name: number for number, name in enumerate(self.names)}
        return torch.tensor([numbers[answer] for answer in answers])

    def summarise(self, outputs: Tensor) -> Tensor:
        """`[draws, points, classes]` to the likeliest class and its probability, `[points, 2]`."""
        confidence, number = self.likelihood.probabilities(outputs).max(-1)
        return torch.stack([number.to(confidence), confidence], -1)

    def predictions(self, summary: Tensor) -> list[dict[str, Any]]:
        return [{"prediction": self.names[int(number)], "confidence": share} for number, share in summary.tolist()]


@dataclass(frozen=True)
class Values:
    """Standardises in float64, so that a large offset costs no precision."""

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
        """`[draws, points, 2]` to the standardised mean and deviation, `[points, 2]`."""
        mean, variance = self.likelihood.moments(outputs)
        return torch.stack([mean, variance.sqrt()], -1)

    def predictions(self, summary: Tensor) -> list[dict[str, Any]]:
        pairs = zip(*(values.tolist() for values in self.in_units(summary)), strict=True)
        return [{"prediction": mean, "interval": [mean - Z_90 * sd, mean + Z_90 * sd]} for mean, sd in pairs]

    def in_units(self, summary: Tensor) -> tuple[Tensor, Tensor]:
        mean, deviation = summary.double().unbind(-1)
        return self.centre + self.scale * mean, self.scale * deviation


@dataclass(frozen=True)
class Model:
    target: Classes | Values
    posterior: Posterior
    draws: int
    seed: int
    device: torch.device

    @classmethod
    def fit(cls, surrogate: Surrogate, task: Task, x: Tensor, answers: Sequence[Answer], seed: int) -> Self:
        """`x` is `[answers, features]`, and at least two answers differ."""
        target = Classes.of(answers) if task == "classify" else Values.of(answers)
        posterior = surrogate.fit(x, target.encode(answers).to(x.device), target.likelihood, derive_seed(seed, "fit"))
        return cls(target, posterior, draw_count(surrogate), derive_seed(seed, "draws"), x.device)

    @property
    def parts(self) -> dict[str, Self]:
        """The candidates of a blend, each as a model."""
        return {name: replace(self, posterior=part) for name, part in getattr(self.posterior, "parts", {}).items()}

    def draw(self) -> Draws:
        return self.posterior.draw(self.draws, self.seed)

    def predictive(self) -> Draws:
        """Functions whose equal mixture is the prediction."""
        return predictor(self.posterior, self.target.likelihood, self.draws, self.seed)

    def predict(self, features: Features, rows: RowNumbers | None = None) -> list[dict[str, Any]]:
        """Each row's `prediction`, with its `confidence` or its 90% `interval`."""
        outputs, rows = self.predictive(), np.arange(len(features)) if rows is None else rows
        summary = map_rows(lambda x: self.target.summarise(outputs(x)), features, rows, self.device)
        return self.target.predictions(summary) if len(rows) else []

    def pooled(self, features: Features, rows: RowNumbers) -> Tensor:
        """On the CPU: log probabilities, `[rows, classes]`, or a standardised mean and variance, `[rows, 2]`."""
        outputs = self.predictive()
        return map_rows(lambda x: self.target.likelihood.pooled(outputs(x))[0], features, rows, self.device)

    @cached_property
    def forecast(self) -> Callable[[Features], Forecast]:
        """A function of rows, which draws once however often it is called."""
        target, posterior, likelihood = self.target, self.posterior, self.target.likelihood
        predictive, has_own = self.predictive(), isinstance(posterior, HasMoments) or hasattr(posterior, "predictive")
        draws = self.draw() if has_own else None

        def described(x: Tensor) -> Tensor:
            outputs = predictive(x)
            drawn = draws(x) if draws else outputs
            doubt = likelihood.information(drawn) if isinstance(target, Classes) else drawn[..., 0].var(0, correction=0)
            return torch.cat([likelihood.pooled(outputs)[0], doubt[:, None]], 1)

        def forecast(features: Features) -> Forecast:
            table = map_rows(described, features, np.arange(len(features)), self.device).double()
            table = table.view(len(features), likelihood.outputs + 1)
            if isinstance(target, Classes):
                logs = table[:, :-1].log_softmax(1).numpy()
                return ClassForecast(list(map(str, target.names)), logs, table[:, -1].numpy())
            mean, variance, doubt = table.numpy().T
            share = (doubt / variance).clip(0, 1)
            return ValueForecast(target.centre + target.scale * mean, target.scale * np.sqrt(variance), share)

        return forecast
