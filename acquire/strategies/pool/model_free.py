"""What chooses rows while the answers cannot yet train a model."""

import numpy as np

from acquire.strategies.base import Batch, Request
from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.scored import REACH, SHORTLIST


class CoverPool:
    """Rows that stand for the pool, for as long as the answers cannot train a model."""

    needs_model = False

    def select(self, request: Request) -> Batch:
        picked = batch_rules.covering(request, np.ones(len(request.open_rows)), SHORTLIST, REACH)
        return Batch(request.open_rows[picked].tolist())
