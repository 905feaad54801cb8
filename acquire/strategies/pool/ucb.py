"""The upper confidence bound over the rows of a pool."""

from pydantic import Field
from torch import Tensor

from acquire.strategies.information import ValueInformation
from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.finding import Finding


class Ucb(Finding):
    """Upper confidence bound: the highest mean plus a multiple of the standard deviation."""

    deviations: float = Field(2.0, ge=0, le=100)
    """Standard deviations to add to the mean."""

    def criterion(self, outputs: Tensor, pending: Tensor, best: float | None) -> batch_rules.Criterion:
        return _UpperBound(outputs, pending, self.deviations)


class _UpperBound(ValueInformation):
    """Batch UCB: pending and picked rows shrink the deviation, and leave the mean (Desautels et al. 2014)."""

    def __init__(self, outputs: Tensor, pending: Tensor, deviations: float) -> None:
        super().__init__(outputs[..., 0], outputs[..., 1].mean(1))
        self._means, self._factor = outputs[..., 0].mean(1), deviations
        for row in pending:
            self.condition(row)

    def gains(self) -> Tensor:
        return self._means + self._factor * self.variances().sqrt()
