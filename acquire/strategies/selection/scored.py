"""The base of strategies that score each row from the draws, then spread the batch by a batch rule."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from torch import Tensor

from acquire.settings import Settings
from acquire.strategies.base import Batch, Request
from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.chunks import of_rows
from acquire.surrogates import Categorical, Likelihood

SHORTLIST = 3000
REACH = 0.4


class Scored(Settings):
    """A strategy that gives each row a `score`, and picks its batch by the rule in `spread`."""

    spread: Literal["coverage", "sample", "top"] = "coverage"
    """The batch rule: coverage (score-weighted), sample (in proportion to score) or top (plain top-k)."""
    power: float = Field(1.0, gt=0, le=32)
    """A row's weight in coverage and sample is its score to this power."""
    shortlist: int = Field(SHORTLIST, ge=1, le=100_000)
    """Rows that coverage compares with each other."""
    reach: float | None = Field(None, ge=0.001, le=100)
    """How far a row covers, as a share of the median distance. Unset: 0.4, or 0.2 for regression."""
    compare: Literal["inputs", "learned"] | None = None
    """What coverage compares rows by: inputs, or a network's learned features. Unset: learned for pictures."""
    chunk: int | None = Field(None, ge=1)
    """Rows scored at once. Unset: 256 on a CPU, 8,192 on a GPU."""

    needs_draws: ClassVar[bool] = False
    """Whether the score depends on more than the prediction."""

    @abstractmethod
    def score(self, outputs: Tensor, likelihood: Likelihood) -> Tensor:
        """Score `[draws, points, outputs]`, giving `[points]`: non-negative, and higher for rows worth asking."""

    def scores(self, request: Request) -> batch_rules.Weights:
        """The score of each open row."""
        if request.given_suggestions and not self.needs_draws:
            score = partial(self.score, likelihood=request.model[1])
            return request.given_suggestions(score, request.open_rows).double().numpy()
        return of_rows(request, self._scorer(request), request.open_rows, self.chunk).double().numpy()

    def select(self, request: Request) -> Batch:
        return self.batch_by(request, self.scores(request))

    def _scorer(self, request: Request) -> Callable[[Tensor], Tensor]:
        draws, likelihood = request.model
        outputs = draws if self.needs_draws else request.predictive or draws
        return lambda x: self.score(outputs(x), likelihood)

    def batch_by(self, request: Request, scores: batch_rules.Weights) -> Batch:
        by_learned = request.is_image if self.compare is None else self.compare == "learned"
        weights = (scores / (scores.max() or 1.0)) ** self.power
        if self.spread == "top":
            picked = batch_rules.top(request, scores)
        elif self.spread == "sample":
            picked = batch_rules.sampled(request, weights)
        elif isinstance(request.likelihood, Categorical):
            picked = batch_rules.covering(request, weights, self.shortlist, self.reach or REACH, by_learned=by_learned)
        else:
            # Typical rows teach a class well, but a slope is learned from the far ones.
            picked = batch_rules.covering(
                request, weights, self.shortlist, self.reach or REACH / 2, typical=False, by_learned=by_learned
            )
        return Batch(request.open_rows[picked].tolist(), np.asarray(scores[picked]).tolist())


def top_two_closeness(outputs: Tensor, likelihood: Categorical) -> Tensor:
    """One minus the margin between the two likeliest classes: `[draws, points, classes]` to `[points]`."""
    first, second = likelihood.probabilities(outputs).topk(2).values.unbind(-1)
    return (1 - first + second).clamp(min=0)
