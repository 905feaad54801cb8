"""Strategies that score each row from the draws, then spread the batch by a batch rule."""

from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import Field
from torch import Tensor

from acquire.errors import AcquireError, InputError
from acquire.settings import Settings
from acquire.strategies import batches
from acquire.strategies.contract import Batch, Request
from acquire.strategies.model_free import REACH, SHORTLIST
from acquire.strategies.scoring import map_rows
from acquire.surrogates import Categorical, Likelihood


class Scored(Settings):
    spread: Literal["coverage", "sample", "top"] = "coverage"
    """The batch rule: coverage (score-weighted), sample (in proportion to score) or top (plain top-k)."""
    power: float = Field(1.0, gt=0, le=32)
    """A row's weight in coverage and sample is its score to this power."""
    shortlist: int = Field(SHORTLIST, ge=1, le=100_000)
    """Rows that coverage compares with each other."""
    reach: float | None = Field(None, ge=0.001, le=100)
    """How far a row covers, as a share of the median distance. Unset: 0.4, or 0.2 for regression."""
    chunk: int | None = Field(None, ge=1)
    """Rows scored at once. Unset: 256 on a CPU, 8,192 on a GPU."""

    @abstractmethod
    def score(self, outputs: Tensor, likelihood: Likelihood) -> Tensor:
        """`[draws, points, outputs]` to `[points]`: non-negative, and higher for rows more worth asking."""

    def scores(self, request: Request) -> batches.Weights:
        """The score of each open row."""
        draws, likelihood = request.draws, request.likelihood
        assert draws is not None and likelihood is not None
        scores = map_rows(
            lambda x: self.score(draws(x), likelihood), request.features, request.open_rows, request.device, self.chunk
        )
        if not scores.isfinite().all():
            raise AcquireError("The surrogate's outputs are not finite. Try another --surrogate, or other settings.")
        return scores.double().numpy()

    def select(self, request: Request) -> Batch:
        scores = self.scores(request)
        weights = (scores / (scores.max() or 1.0)) ** self.power
        if self.spread == "top":
            picked = batches.top(request, scores)
        elif self.spread == "sample":
            picked = batches.sampled(request, weights)
        elif isinstance(request.likelihood, Categorical):
            picked = batches.covering(request, weights, self.shortlist, self.reach or REACH)
        else:
            # Typical rows teach a class well, but a slope is learned from the far ones.
            picked = batches.covering(request, weights, self.shortlist, self.reach or REACH / 2, typical=False)
        return Batch(request.open_rows[picked].tolist(), np.asarray(scores[picked]).tolist())


class Bald(Scored):
    """Rows on which the model's draws disagree most (Houlsby et al. 2011)."""

    def check(self, task: str, draws: int) -> None:
        if draws < 2:
            raise InputError(
                "bald measures how draws disagree, and this surrogate has only one. "
                "Set members or draws to 2 or more, or use --strategy entropy."
            )

    def score(self, outputs: Tensor, likelihood: Likelihood) -> Tensor:
        return likelihood.information(outputs)


class Entropy(Scored):
    """Rows whose prediction is least certain."""

    def score(self, outputs: Tensor, likelihood: Likelihood) -> Tensor:
        entropy = likelihood.entropy(outputs)
        # A continuous entropy can be negative; its exponential ranks the same.
        return entropy if isinstance(likelihood, Categorical) else entropy.exp()


class Margin(Scored):
    """Rows whose two likeliest classes are closest. Classification only."""

    def check(self, task: str, draws: int) -> None:
        if task != "classify":
            raise InputError("margin compares classes, and this is a regression. Use --strategy bald.")

    def score(self, outputs: Tensor, likelihood: Likelihood) -> Tensor:
        assert isinstance(likelihood, Categorical)
        first, second = likelihood.probabilities(outputs).topk(2).values.unbind(-1)
        return (1 - first + second).clamp(min=0)
