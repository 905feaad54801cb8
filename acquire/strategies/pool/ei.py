"""Expected improvement over the rows of a pool."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.finding import Finding

# In standard deviations of the answers. Plain EI is exactly 0 wherever no draw beats the best.
_SOFTNESS = 0.02


class Ei(Finding):
    """Expected improvement on the best value so far. For classes, the chance of the class sought."""

    def criterion(self, outputs: Tensor, pending: Tensor, best: float | None) -> batch_rules.Criterion:
        values, earlier = outputs[..., 0], pending[..., 0]
        return _FirstHit(values, earlier) if best is None else _Improvement(values, earlier, best)


class _Improvement:
    """Log EI of a batch: in each draw, a row must beat the pending and picked ones too."""

    def __init__(self, values: Tensor, pending: Tensor, best: float) -> None:
        self._values, self._bars = values, torch.cat([pending, values.new_full((1, values.shape[1]), best)]).amax(0)

    def gains(self) -> Tensor:
        leads = (self._values - self._bars) / _SOFTNESS
        return torch.where(leads < -20, leads, softplus(leads.clamp(min=-20)).log()).logsumexp(1)

    def pick(self, candidate: int) -> None:
        self._bars = self._bars.maximum(self._values[candidate])


class _FirstHit:
    """The chance that a row is of the class, in the case that no pending or picked one is."""

    def __init__(self, chances: Tensor, pending: Tensor) -> None:
        self._chances, self._log_misses = chances, (1 + 1e-3 - pending).log().sum(0)

    def gains(self) -> Tensor:
        return self._chances @ self._log_misses.softmax(0)

    def pick(self, candidate: int) -> None:
        self._log_misses = self._log_misses + (1 + 1e-3 - self._chances[candidate]).log()
