"""What a model says about some rows, and how well that agrees with their answers. Entropies are in nats."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[Any]
Json = dict[str, Any]

RISK_OF_A_SIDE = 0.025
"""Of a 95% interval."""

# With a handful of rows, all of them right, the likeliest temperature would be 0.
_SPREAD_OF_LOG_TEMPERATURE = 0.7


class Forecast(ABC):
    """A predictive distribution for each of some rows. It is a dataclass, and each of its arrays is `[rows, ...]`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    task: ClassVar[str]
    classes: Sequence[str]

    @property
    @abstractmethod
    def predictions(self) -> Rows:
        """The best answer for each row."""

    @property
    def for_python(self) -> Rows:
        """The predictions as `Predictor.predict` gives them."""
        return self.predictions

    @property
    @abstractmethod
    def uncertainty(self) -> Floats:
        """The one figure of doubt that users see for each row."""

    @abstractmethod
    def split(self) -> tuple[Floats, Floats] | None:
        """The epistemic and the aleatoric uncertainty, if they are known."""

    @abstractmethod
    def doubts(self) -> dict[str, Floats]:
        """Scores for detecting out-of-distribution rows, by name. One is `entropy`."""

    @abstractmethod
    def truth(self, answers: Sequence[str | float]) -> Rows:
        """Encodes answers for the methods below."""

    @abstractmethod
    def log_chances(self, truth: Rows) -> Floats: ...

    @abstractmethod
    def scores(self, truth: Rows) -> Json:
        """The task's `evaluated_metrics`, and the points of its `reliability` chart."""

    @abstractmethod
    def interval(self, truth: Rows) -> list[float]:
        """The 95% interval of the task's main metric, if the rows were drawn at random."""

    @abstractmethod
    def agreement(self, other: Self) -> float:
        """The share of rows whose prediction is as the other's."""

    @abstractmethod
    def tempered(self, temperature: float | Floats) -> Self: ...

    def take(self, rows: Rows) -> Self:
        values = {field.name: vars(self)[field.name] for field in fields(self)}
        return replace(self, **{name: value[rows] for name, value in values.items() if isinstance(value, np.ndarray)})

    def best_temperature(self, truth: Rows) -> float:
        """The most probable temperature, under a log-normal prior."""
        from scipy.optimize import minimize_scalar

        def loss(log: float) -> float:
            log_likelihood = float(self.tempered(np.exp(log)).log_chances(truth).sum())
            return (log / _SPREAD_OF_LOG_TEMPERATURE) ** 2 / 2 - log_likelihood

        return float(np.exp(minimize_scalar(loss, bounds=(-5, 5), method="bounded").x))


def cross_calibrated(forecast: Forecast, truth: Rows) -> Forecast:
    """Tempers each half of the rows by the other half, for when there are no other rows to calibrate on."""
    halves = np.random.default_rng(0).permutation(len(truth)) % 2
    temperatures = [forecast.take(halves != half).best_temperature(truth[halves != half]) for half in (0, 1)]
    return forecast.tempered(np.array(temperatures)[halves])
