"""Summed doubt over a row's tags, with rare tags weighted up: the default for tags."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from acquire.errors import InputError
from acquire.settings import Settings
from acquire.strategies.base import Batch, Request
from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.chunks import learned, of_rows
from acquire.strategies.selection.scored import SHORTLIST


class Doubts:
    """The doubt in each candidate. A pick makes its likely tags commoner, and lowers the doubt of rows near it.

    `logits` are `[candidates, tags]`, `points` `[candidates, features]`, and the tags' `counts` `[tags]`.
    """

    def __init__(self, logits: Tensor, points: Tensor, counts: Tensor, rarity: float) -> None:
        self._doubts, self._chances, self._points = _doubt(logits), logits.sigmoid(), points
        self._counts, self._rarity = counts, rarity
        self._usual_square_distance = 2 * float(points.var(0, correction=0).sum()) or 1.0

    def gains(self) -> Tensor:
        return self._doubts @ self._counts**-self._rarity

    def pick(self, candidate: int) -> None:
        distances = (self._points - self._points[candidate]).square().sum(1) / self._usual_square_distance
        self._doubts = self._doubts * distances.clamp(max=1)[:, None]
        self._counts = self._counts + self._chances[candidate]


class TagDoubt(Settings):
    """The default strategy for tags: rows with the most doubtful tags, where a rare tag counts for more."""

    only_task: ClassVar[str] = "tags"

    rarity: float = Field(0.5, ge=0, le=4)
    """The doubt about a tag is divided by its number of labels to this power."""

    def check(self, task: str, draws: int) -> None:
        if task != self.only_task:
            raise InputError("tag-doubt is for --task tags. Use another --strategy.")

    def select(self, request: Request) -> Batch:
        draws, likelihood = request.model
        assert request.answers is not None
        outputs, counts = request.predictive or draws, 1 + request.answers.sum(0).cpu()

        def logits(x: Tensor) -> Tensor:
            return likelihood.pooled(outputs(x))[0]

        weights = (counts**-self.rarity).to(request.device)
        scores = of_rows(request, lambda x: _doubt(logits(x)) @ weights, request.open_rows).double().numpy()
        kept = batch_rules.leaders(request, scores, max(SHORTLIST, request.size))
        rows = np.append(request.open_rows[kept], request.pending_rows)
        doubts = Doubts(of_rows(request, logits, rows), learned(request, rows).cpu(), counts, self.rarity)
        for pending in range(len(kept), len(rows)):
            doubts.pick(pending)
        picked = kept[batch_rules.greedy(_First(doubts, len(kept)), request.size)]
        return Batch(request.open_rows[picked].tolist(), scores[picked].tolist())


class _First:
    """Offers only the first `count` candidates."""

    def __init__(self, doubts: Doubts, count: int) -> None:
        self._doubts, self._count = doubts, count

    def gains(self) -> Tensor:
        return self._doubts.gains()[: self._count]

    def pick(self, candidate: int) -> None:
        self._doubts.pick(candidate)


def _doubt(logits: Tensor) -> Tensor:
    """1 at even odds. It falls faster than the entropy, so that many unlikely tags do not add up to a doubtful one."""
    return torch.exp(-(logits / 2).square().clamp(max=40))
