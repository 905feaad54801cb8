"""The model-based strategies. Each is a score; the batch loop and the search are shared."""

from collections.abc import Callable
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from acquire.seeds import derive_seed
from acquire.strategies.search.belief import Belief
from acquire.strategies.search.contract import Choices, Search
from acquire.strategies.search.greedy import Greedy
from acquire.strategies.search.improvement import log_improvement, reference_point
from acquire.strategies.search.restarts import with_restarts
from acquire.strategies.uncertainty import require_draws

Function = Callable[[Tensor], Tensor]


class Ei(Greedy):
    """Log expected improvement; of the hypervolume, with several objectives."""

    form: Literal["closed", "sampled"] = "closed"
    """How the GP computes EI: closed, or sampled (noisy EI over draws, which other surrogates always use)."""
    boldness: float = Field(1.5, gt=0, le=100)
    """Multiplies the GP's deviation in the closed form: more explores more."""
    restarts: bool = True
    """Once nothing is left to gain near the best trial, search afresh for a better optimum."""

    def propose(self, search: Search) -> Choices:
        return with_restarts(super().propose, search) if self.restarts else super().propose(search)

    def score(self, belief: Belief, seed: int) -> Function:
        return log_improvement(belief, sampled=self.form == "sampled" or not belief.is_exact, boldness=self.boldness)


class Ucb(Greedy):
    """The upper confidence bound: the mean, plus some deviations."""

    deviations: float = Field(2.0, ge=0, le=100)
    """How many standard deviations of optimism: more explores more."""

    def score(self, belief: Belief, seed: int) -> Function:
        combined = _one_objective(belief, seed)

        def bound(x: Tensor) -> Tensor:
            mean, deviation = belief.moments(x)
            score = combined(mean + self.deviations * deviation) + belief.log_acceptable(mean, deviation)
            return score if belief.is_exact and self.deviations else score + belief.crowding(x)

        return bound


class Thompson(Greedy):
    """The best point of one function drawn from the posterior, and of another for each pick."""

    def score(self, belief: Belief, seed: int) -> Function:
        combined, drawn = _one_objective(belief, seed), belief.draw(1, derive_seed(seed, "thompson"))

        def value(x: Tensor) -> Tensor:
            score = combined(drawn(x)[0, ..., 0]) + belief.crowding(x)
            return score + belief.log_acceptable(*belief.moments(x)) if belief.space.requirements else score

        return value


class Bald(Greedy):
    """The information that a trial would give about the results, good or bad."""

    is_local: ClassVar[bool] = False

    def check(self, task: str, draws: int) -> None:
        require_draws("bald", draws)

    def score(self, belief: Belief, seed: int) -> Function:
        def log_information(x: Tensor) -> Tensor:
            information = torch.log1p(belief.moments(x)[1].square() / belief.noise(x)).sum(1) / 2
            return information.log() if belief.is_exact else information.log() + belief.crowding(x)

        return log_information


def _one_objective(belief: Belief, seed: int) -> Function:
    """`[points, targets]` to `[points]`: how far a point reaches along a random direction (Golovin and Zhang 2020)."""
    count = belief.objectives
    if count == 1:
        return lambda gains: gains[:, 0]
    expected = belief.moments(belief.tried)[0][:, :count]
    reference = reference_point(expected)
    direction = torch.randn(count, generator=torch.Generator().manual_seed(seed)).abs().clamp(min=0.01).to(reference)
    direction = direction * (expected.amax(0) - reference)
    return lambda gains: ((gains[:, :count] - reference) / direction).amin(1) * direction.norm()
