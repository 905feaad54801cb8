"""Random sampling."""

from typing import ClassVar

import numpy as np

from acquire.settings import Settings
from acquire.strategies.base import Batch, Request
from acquire.strategies.selection import batch_rules


class Random(Settings):
    """Distinct rows at random: the baseline."""

    needs_model: ClassVar[bool] = False

    def select(self, request: Request) -> Batch:
        return Batch(request.open_rows[batch_rules.sampled(request, np.ones(len(request.open_rows)))].tolist())
