"""Uncertainty coverage: the default for classes."""

from collections.abc import Callable

import numpy as np
from pydantic import Field
from torch import Tensor

from acquire.strategies.base import Request
from acquire.strategies.selection.batch_rules import Weights
from acquire.strategies.selection.scored import Scored, top_two_closeness
from acquire.surrogates import Categorical, Likelihood


class Coverage(Scored):
    """Rows in uncertain regions of the pool that have no label nearby (Bae et al. 2024)."""

    power: float = Field(2.0, gt=0, le=32)
    """A row's weight in coverage and sample is its score to this power."""

    def score(self, outputs: Tensor, likelihood: Likelihood) -> Tensor:
        if isinstance(likelihood, Categorical):
            return top_two_closeness(outputs, likelihood)
        return likelihood.information(outputs).sqrt()

    def scores(self, request: Request) -> Weights:
        if request.answers is not None and not len(request.answers) and not request.given_suggestions:
            # The class names may mean nothing, and their doubts would then lead to odd rows. Typical rows test them.
            return np.ones(len(request.open_rows))
        return super().scores(request)

    def _scorer(self, request: Request) -> Callable[[Tensor], Tensor]:
        draws, likelihood = request.model
        outputs = (request.predictive or draws) if isinstance(likelihood, Categorical) else draws
        return lambda x: self.score(outputs(x), likelihood)
