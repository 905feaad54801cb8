"""Strategies that look for rows, not for a good model: those of the highest value, or of one class."""

from abc import abstractmethod
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import softplus

from acquire.data.labels import gist
from acquire.notes import note
from acquire.settings import Settings
from acquire.strategies import batches
from acquire.strategies.contract import Batch, Request
from acquire.strategies.joint import ValueInformation
from acquire.strategies.scoring import of_rows
from acquire.strategies.uncertainty import Coverage, require_draws
from acquire.surrogates import Categorical

_CANDIDATES = 5000
# In standard deviations of the answers. Plain EI is exactly 0 wherever no draw beats the best.
_SOFTNESS = 0.02


class Finding(Settings):
    goal: Literal["max", "min"] = "max"
    """In regression, whether to look for high or low values."""
    find: str | None = None
    """In classification, the class to look for. Unset: the rarest so far."""

    def check(self, task: str, draws: int) -> None:
        require_draws(type(self).__name__.lower(), draws)

    @abstractmethod
    def criterion(self, outputs: Tensor, pending: Tensor, best: float | None) -> batches.Criterion:
        """`outputs` and `pending` are `[rows, draws, 2]`: a value to raise, and its noise variance.

        For a class, the value is its probability and `best` is None.
        """

    def select(self, request: Request) -> Batch:
        draws, likelihood = request.model
        assert request.answers is not None
        sign, wanted = 1 if self.goal == "max" else -1, None
        if isinstance(likelihood, Categorical) and (wanted := self._wanted(request)) is None:
            note(f"No row is labelled {self.find!r} yet, so this batch explores. Check --set find, if one should be.")
            return Coverage().select(request)

        def values(x: Tensor) -> Tensor:
            outputs = draws(x).transpose(0, 1)
            if wanted is None:
                return outputs * outputs.new_tensor([sign, 1])
            chance = outputs.softmax(-1)[..., wanted]
            return torch.stack([chance, chance * (1 - chance) + 1e-6], -1)

        promise = of_rows(request, lambda x: values(x)[..., 0].amax(1), request.open_rows).double().numpy()
        rows = request.open_rows[batches.leaders(request, promise, max(_CANDIDATES, request.size))]
        outputs = of_rows(request, values, rows).double()
        pending = of_rows(request, values, request.pending_rows).double().view(-1, *outputs.shape[1:])
        best = float((sign * request.answers).max()) if wanted is None else None
        return Batch(rows[batches.greedy(self.criterion(outputs, pending, best), request.size)].tolist())

    def _wanted(self, request: Request) -> int | None:
        assert request.answers is not None
        if self.find is None:
            return int(request.answers.cpu().bincount().argmin())
        alike = [number for number, name in enumerate(request.classes) if gist(name) == gist(self.find)]
        return request.classes.index(self.find) if self.find in request.classes else next(iter(alike), None)


class Ei(Finding):
    """Rows most expected to beat the best so far, or to be of the class sought."""

    def criterion(self, outputs: Tensor, pending: Tensor, best: float | None) -> batches.Criterion:
        values, earlier = outputs[..., 0], pending[..., 0]
        return _FirstHit(values, earlier) if best is None else _Improvement(values, earlier, best)


class Ucb(Finding):
    """Rows whose mean plus some deviations is highest."""

    deviations: float = Field(2.0, ge=0, le=100)
    """Standard deviations to add to the mean."""

    def criterion(self, outputs: Tensor, pending: Tensor, best: float | None) -> batches.Criterion:
        return _UpperBound(outputs, pending, self.deviations)


class Thompson(Finding):
    """The best row under each draw in turn."""

    def criterion(self, outputs: Tensor, pending: Tensor, best: float | None) -> batches.Criterion:
        return _Turns(outputs[..., 0], pending[..., 0])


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


class _UpperBound(ValueInformation):
    """Pending and picked rows shrink the deviation, and leave the mean (Desautels et al. 2014)."""

    def __init__(self, outputs: Tensor, pending: Tensor, deviations: float) -> None:
        super().__init__(outputs[..., 0], outputs[..., 1].mean(1))
        self._means, self._factor = outputs[..., 0].mean(1), deviations
        for row in pending:
            self.condition(row)

    def gains(self) -> Tensor:
        return self._means + self._factor * self.variances().sqrt()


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
