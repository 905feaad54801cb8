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

    `logits` are `[rows, tags]`, `points` `[rows, features]`, and the tags' `counts` `[tags]`. The first `candidates`
    rows can be chosen. The rest are pending, and count as picked.
    """

    def __init__(self, logits: Tensor, points: Tensor, counts: Tensor, rarity: float, candidates: int) -> None:
        self._doubts, self._chances, self._points = _doubt(logits), logits.sigmoid(), points
        self._counts, self._rarity, self._candidates = counts, rarity, candidates
        self._usual_square_distance = 2 * float(points.var(0, correction=0).sum()) or 1.0
        for pending in range(candidates, len(logits)):
            self.pick(pending)

    def gains(self) -> Tensor:
        return (self._doubts @ self._counts**-self._rarity)[: self._candidates]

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
        doubts = Doubts(of_rows(request, logits, rows), learned(request, rows).cpu(), counts, self.rarity, len(kept))
        picked = kept[batch_rules.greedy(doubts, request.size)]
        return Batch(request.open_rows[picked].tolist(), scores[picked].tolist())


def _doubt(logits: Tensor) -> Tensor:
    """1 at even odds. It falls faster than the entropy, so that many unlikely tags do not add up to a doubtful one."""
    return torch.exp(-(logits / 2).square().clamp(max=40))
