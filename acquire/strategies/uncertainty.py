"""Strategies that score each row from the draws, then spread the batch by a batch rule."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from torch import Tensor

from acquire.errors import InputError
from acquire.settings import Settings
from acquire.strategies import batches, gpu_scoring
from acquire.strategies.contract import Batch, Request
from acquire.strategies.model_free import REACH, SHORTLIST
from acquire.strategies.scoring import of_rows
from acquire.surrogates import Categorical, Likelihood


def require_draws(strategy: str, draws: int) -> None:
    if draws < 2:
        raise InputError(
            f"{strategy} measures how draws disagree, and this surrogate has only one. "
            "Set members or draws to 2 or more, or use another --strategy or --surrogate."
        )


class Scored(Settings):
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
        """`[draws, points, outputs]` to `[points]`: non-negative, and higher for rows more worth asking."""

    def scores(self, request: Request) -> batches.Weights:
        """The score of each open row."""
        return of_rows(request, self._scorer(request), request.open_rows, self.chunk).double().numpy()

    def select(self, request: Request) -> Batch:
        return self.batch_by(request, self.scores(request))

    def _scorer(self, request: Request) -> Callable[[Tensor], Tensor]:
        draws, likelihood = request.model
        outputs = draws if self.needs_draws else request.predictive or draws
        return lambda x: self.score(outputs(x), likelihood)

    def batch_by(self, request: Request, scores: batches.Weights) -> Batch:
        by_learned = request.is_image if self.compare is None else self.compare == "learned"
        weights = (scores / (scores.max() or 1.0)) ** self.power
        if self.spread == "top":
            picked = batches.top(request, scores)
        elif self.spread == "sample":
            picked = batches.sampled(request, weights)
        elif isinstance(request.likelihood, Categorical):
            picked = batches.covering(request, weights, self.shortlist, self.reach or REACH, by_learned=by_learned)
        else:
            # Typical rows teach a class well, but a slope is learned from the far ones.
            picked = batches.covering(
                request, weights, self.shortlist, self.reach or REACH / 2, typical=False, by_learned=by_learned
            )
        return Batch(request.open_rows[picked].tolist(), np.asarray(scores[picked]).tolist())


class Bald(Scored):
    """Rows on which the model's draws disagree most (Houlsby et al. 2011)."""

    needs_draws: ClassVar[bool] = True

    def check(self, task: str, draws: int) -> None:
        require_draws("bald", draws)

    def scores(self, request: Request) -> batches.Weights:
        quick = gpu_scoring.information(request, self._scorer(request)) if gpu_scoring.suits(request) else None
        return super().scores(request) if quick is None else quick.double().numpy()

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
        return _closeness(outputs, likelihood)


class Coverage(Scored):
    """Rows that stand for the most uncertainty that no label covers yet (Bae et al. 2024)."""

    power: float = Field(2.0, gt=0, le=32)
    """A row's weight in coverage and sample is its score to this power."""

    def score(self, outputs: Tensor, likelihood: Likelihood) -> Tensor:
        if isinstance(likelihood, Categorical):
            return _closeness(outputs, likelihood)
        return likelihood.information(outputs).sqrt()

    def _scorer(self, request: Request) -> Callable[[Tensor], Tensor]:
        draws, likelihood = request.model
        outputs = request.predictive or draws if isinstance(likelihood, Categorical) else draws
        return lambda x: self.score(outputs(x), likelihood)


def _closeness(outputs: Tensor, likelihood: Categorical) -> Tensor:
    first, second = likelihood.probabilities(outputs).topk(2).values.unbind(-1)
    return (1 - first + second).clamp(min=0)
