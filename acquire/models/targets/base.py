"""What every task's target provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from torch import Tensor

from acquire.data.pools.labels import Answer
from acquire.evaluation.forecasts import Forecast, Json
from acquire.models.decisions import Calibration, Rules
from acquire.surrogates import Likelihood


class Target(ABC):
    """Translates between answers and a surrogate's tensors. It is a dataclass, and its fields are saved as JSON."""

    rules: ClassVar[type[Rules]]

    @classmethod
    @abstractmethod
    def of(cls, answers: Sequence[Answer]) -> Self:
        """Fits the encoding to the training answers."""

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood: ...

    @property
    def classes(self) -> list[str] | None:
        return None

    def adapted(self, surrogate: Any) -> Any:
        """Returns a surrogate that can fit this target's likelihood."""
        return surrogate

    @abstractmethod
    def encode(self, answers: Sequence[Answer]) -> Tensor: ...

    @abstractmethod
    def summarise(self, outputs: Tensor) -> Tensor:
        """Reduces `[draws, points, outputs]` to what `predictions` needs, `[points, k]`."""

    @abstractmethod
    def predictions(self, summary: Tensor) -> list[Json]:
        """Each row's `prediction`, in the user's terms, with how sure it is."""

    @abstractmethod
    def epistemic(self, outputs: Tensor) -> Tensor:
        """How much the draws, `[draws, points, outputs]`, disagree: `[points]`."""

    @abstractmethod
    def forecast(self, pooled: Tensor, epistemic: Tensor) -> Forecast:
        """Builds a forecast from the likelihood's `pooled` outputs, `[rows, outputs]`."""

    @abstractmethod
    def label_doubts(self, pooled: Tensor, answers: Sequence[Answer]) -> list[float]:
        """How strongly the `pooled` outputs contradict each answer, from 0 to 1."""

    @abstractmethod
    def calibration(self, audit: Any, answers: Sequence[Answer], pool: Any) -> Calibration:
        """Calibrates on the forecasts for the audit rows, and for a sample of the pool."""
