"""Strategies that need no fitted model."""

from typing import ClassVar

import numpy as np

from acquire.settings import Settings
from acquire.strategies import batches
from acquire.strategies.contract import Batch, Request

SHORTLIST = 3000
REACH = 0.4


class Random(Settings):
    """Distinct rows at random: the baseline."""

    needs_model: ClassVar[bool] = False

    def select(self, request: Request) -> Batch:
        return Batch(request.open_rows[batches.sampled(request, np.ones(len(request.open_rows)))].tolist())


class CoverPool:
    """Rows that stand for the pool, for as long as the answers cannot train a model."""

    needs_model = False

    def select(self, request: Request) -> Batch:
        picked = batches.covering(request, np.ones(len(request.open_rows)), SHORTLIST, REACH)
        return Batch(request.open_rows[picked].tolist())
