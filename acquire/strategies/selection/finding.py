"""The base of strategies that look for rows, not for a good model: those of the highest value, or of one class."""

from abc import abstractmethod
from typing import Literal

import torch
from torch import Tensor

from acquire.data.pools.labels import gist
from acquire.notes import note
from acquire.settings import Settings
from acquire.strategies.base import Batch, Request, require_draws
from acquire.strategies.pool.coverage import Coverage
from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.chunks import of_rows
from acquire.surrogates import Categorical

_CANDIDATES = 5000


class Finding(Settings):
    """A strategy that builds its batch greedily by a `criterion`, among the most promising rows."""

    goal: Literal["max", "min"] = "max"
    """In regression, whether to look for high or low values."""
    find: str | None = None
    """In classification, the class to look for. Unset: the rarest so far."""

    @property
    def is_search(self) -> bool:
        return True

    def check(self, task: str, draws: int) -> None:
        require_draws(type(self).__name__.lower(), draws)

    @abstractmethod
    def criterion(self, outputs: Tensor, pending: Tensor, best: float | None) -> batch_rules.Criterion:
        """Make the criterion. `outputs` and `pending` are `[rows, draws, 2]`: a value to raise, and its noise.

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
        rows = request.open_rows[batch_rules.leaders(request, promise, max(_CANDIDATES, request.size))]
        outputs = of_rows(request, values, rows).double()
        pending = of_rows(request, values, request.pending_rows).double().view(-1, *outputs.shape[1:])
        best = float((sign * request.answers).max()) if wanted is None else None
        return Batch(rows[batch_rules.greedy(self.criterion(outputs, pending, best), request.size)].tolist())

    def _wanted(self, request: Request) -> int | None:
        assert request.answers is not None
        if self.find is None:
            # Class names and suggestions bring classes that no answer has yet.
            return int(request.answers.cpu().bincount(minlength=request.model[1].outputs).argmin())
        alike = [number for number, name in enumerate(request.classes) if gist(name) == gist(self.find)]
        return request.classes.index(self.find) if self.find in request.classes else next(iter(alike), None)
