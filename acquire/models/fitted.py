"""Fits a surrogate to answers, and turns its outputs back into classes or values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from acquire.data.features import Features
from acquire.data.labels import Answer, Task
from acquire.evaluation.metrics import Z_90, classification_metrics, regression_metrics
from acquire.seeds import derive_seed
from acquire.strategies.contract import RowNumbers
from acquire.strategies.scoring import map_rows
from acquire.surrogates import Categorical, Draws, Gaussian, Posterior, Surrogate
from acquire.surrogates.contract import draw_count, predictor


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

    def grade(self, summary: Tensor, truth: Sequence[str]) -> dict[str, float]:
        return classification_metrics([str(self.names[number]) for number in summary[:, 0].long().tolist()], truth)


@dataclass(frozen=True)
class Values:
    """Standardises in float64, so that a large offset costs no precision."""

    centre: float
    scale: float
    likelihood = Gaussian()

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> Self:
        values = np.array(answers, dtype=np.float64)
        return cls(float(values.mean()), float(values.std()))

    def encode(self, answers: Sequence[Answer]) -> Tensor:
        return torch.from_numpy((np.array(answers, dtype=np.float64) - self.centre) / self.scale).float()

    def summarise(self, outputs: Tensor) -> Tensor:
        """`[draws, points, 2]` to the standardised mean and deviation, `[points, 2]`."""
        mean, variance = self.likelihood.moments(outputs)
        return torch.stack([mean, variance.sqrt()], -1)

    def predictions(self, summary: Tensor) -> list[dict[str, Any]]:
        pairs = zip(*(values.tolist() for values in self._in_units(summary)), strict=True)
        return [{"prediction": mean, "interval": [mean - Z_90 * sd, mean + Z_90 * sd]} for mean, sd in pairs]

    def grade(self, summary: Tensor, truth: Sequence[str]) -> dict[str, float]:
        mean, deviation = self._in_units(summary)
        return regression_metrics(mean.numpy(), deviation.numpy(), np.array(truth, dtype=np.float64))

    def _in_units(self, summary: Tensor) -> tuple[Tensor, Tensor]:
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

    def draw(self) -> Draws:
        return self.posterior.draw(self.draws, self.seed)

    def predict(self, features: Features, rows: RowNumbers) -> list[dict[str, Any]]:
        """Each row's `prediction`, with its `confidence` or its 90% `interval`."""
        return self.target.predictions(self._summary(features, rows))

    def grade(self, features: Features, truth: Sequence[str]) -> dict[str, float]:
        return self.target.grade(self._summary(features, np.arange(len(features))), truth)

    def _summary(self, features: Features, rows: RowNumbers) -> Tensor:
        outputs = predictor(self.posterior, self.target.likelihood, self.draws, self.seed)
        return map_rows(lambda x: self.target.summarise(outputs(x)), features, rows, self.device)
