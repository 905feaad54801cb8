"""Thompson sampling over the rows of a pool."""

import torch
from torch import Tensor

from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.finding import Finding


class Thompson(Finding):
    """Thompson sampling: each pick is the best under one draw of the posterior."""

    def criterion(self, outputs: Tensor, pending: Tensor, best: float | None) -> batch_rules.Criterion:
        return _Turns(outputs[..., 0], pending[..., 0])


class _Turns:
    """The turn goes to the draw with the fewest pending or picked rows that are above all its other rows."""

    def __init__(self, values: Tensor, pending: Tensor) -> None:
        self._values, self._taken = values.clone(), pending

    def gains(self) -> Tensor:
        served = (self._taken >= self._values.amax(0)).sum(0)
        return self._values[:, int(served.argmin())]

    def pick(self, candidate: int) -> None:
        self._taken = torch.cat([self._taken, self._values[candidate, None]])
        self._values[candidate] = -torch.inf
