"""LCMD (Holzmüller et al. 2023): the farthest row of the largest cluster, where each taken row is a cluster's centre.

A cluster's size is the sum of its rows' square distances to the centre.
"""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from acquire.settings import Settings
from acquire.strategies.base import Batch, Request
from acquire.strategies.pool.badge import MOST_ROWS
from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.chunks import learned

_CENTRES_AT_ONCE = 256


class Clusters:
    """Assigns `points`, `[n, features]`, to their nearest centres."""

    def __init__(self, points: Tensor) -> None:
        self._middle = points.mean(0)
        self._points = points - self._middle
        self._squares = self._points.square().sum(1)
        self._distances = torch.full_like(self._squares, torch.inf)
        self._owners, self._count = torch.zeros_like(self._squares, dtype=torch.long), 0

    def add_centres(self, centres: Tensor) -> None:
        centres = centres - self._middle
        distances = torch.addmm(centres.square().sum(1), self._points, centres.T, alpha=-2)
        least, owners = distances.min(1)
        least = (least + self._squares).clamp(min=0)
        self._owners = torch.where(least < self._distances, self._count + owners, self._owners)
        self._distances, self._count = self._distances.minimum(least), self._count + len(centres)

    def gains(self) -> Tensor:
        if not self._count:
            return self._squares
        # On the CPU, where the order of a sum is always the same.
        sizes = self._owners.cpu().bincount(self._distances.cpu().double())
        return self._distances * (self._owners == int(sizes.argmax()))

    def pick(self, candidate: int) -> None:
        self.add_centres(self._points[candidate, None] + self._middle)
        self._distances[candidate] = 0


class Lcmd(Settings):
    """The farthest row of the largest cluster, by learned features (Holzmüller et al. 2023). Made for regression."""

    sample: int = Field(MOST_ROWS, ge=1)
    """In a larger pool, a random sample of this many rows is compared."""

    def select(self, request: Request) -> Batch:
        rows = request.open_rows[batch_rules.distinct_sample(request, self.sample)]
        clusters, taken = Clusters(learned(request, rows)), request.taken_rows
        for some in np.split(taken, range(_CENTRES_AT_ONCE, len(taken), _CENTRES_AT_ONCE)) if len(taken) else []:
            clusters.add_centres(learned(request, some))
        return Batch(rows[batch_rules.greedy(clusters, request.size)].tolist())
