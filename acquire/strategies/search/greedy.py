"""The one batch loop: start-up points, then the best point by a score, with each pick pending for the next."""

import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field
from torch import Tensor

from acquire.seeds import derive_seed
from acquire.settings import Settings
from acquire.strategies.search.belief import Belief, features_of
from acquire.strategies.search.contract import Choices, Pick, Search
from acquire.strategies.search.regions import Candidate, Focus, Score
from acquire.strategies.search.safety import Safety, safety_of
from acquire.strategies.search.trust import focus_of

_LEAST_RESULTS = 3


class Sobol(Settings):
    """A scrambled Sobol sequence: the baseline."""

    needs_model: ClassVar[bool] = False

    def propose(self, search: Search) -> Choices:
        return Choices(spread(search, search.size, None, centre=False))


def spread(search: Search, count: int, safety: Score | None, *, centre: bool) -> list[Pick]:
    candidates = (search.region.next_spread(safety, centre=centre) for _ in range(count))
    return [Pick(candidate) for candidate in iter(lambda: next(candidates, None), None)]


class Started(Settings):
    """A strategy that needs some results first."""

    initial: int | None = Field(None, ge=2, le=100_000)
    """Trials spread evenly before a model chooses. Unset: one for each parameter, from 5 to 10."""

    @abstractmethod
    def choose(self, search: Search) -> Choices: ...

    def propose(self, search: Search) -> Choices:
        trials, domain = search.trials, search.domain
        initial = self.initial or min(max(5, len(domain.axes)), 10)
        columns = [column[np.isfinite(column)] for column in trials.results.T]
        has_enough = min(map(len, columns)) >= min(_LEAST_RESULTS, initial) and any(map(np.ptp, columns))
        if has_enough and trials.has_result.sum() + np.sum(trials.states == "pending") >= initial:
            return self.choose(search)
        safety, device = safety_of(search), features_of(search, trials.coordinates[:0]).device
        chance = Score(partial(safety.log_chance, is_alone=False), device) if safety else None
        picks = spread(search, search.size, chance, centre=not len(trials))
        return Choices(picks, is_start=True, memory=search.memory)


class Greedy(Started):
    is_local: ClassVar[bool] = True
    """Whether every other pick stays in a trust region around the best trial."""

    @abstractmethod
    def score(self, belief: Belief, seed: int) -> Callable[[Tensor], Tensor]:
        """From `[points, features]` to `[points]`, on a scale where adding a log probability makes sense."""

    def choose(self, search: Search) -> Choices:
        started = time.perf_counter()
        belief, safety = Belief.of(search, search.memory.get("kernels", {})), safety_of(search)
        fit_seconds, fitted = time.perf_counter() - started, belief
        focus = focus_of(search, belief)
        is_alone = "pending" not in search.trials.states
        candidates: list[Candidate] = []
        for turn in range(len(search.trials), len(search.trials) + search.size):
            seed = derive_seed(search.seed, "pick", turn)
            score = Score(
                _weighed(self.score(belief, seed), safety, is_alone=is_alone and not candidates), belief.tried.device
            )
            where = focus if self.is_local and turn % 2 else Focus(focus.centres)
            if (candidate := search.region.best(score, where, np.random.default_rng(seed))) is None:
                break
            candidates.append(candidate)
            if len(candidates) < search.size:
                belief = belief.expecting(features_of(search, candidate.coordinates[None]))
        chosen = np.array([candidate.coordinates for candidate in candidates]).reshape(-1, len(search.domain.axes))
        predictions = fitted.predictions(features_of(search, chosen), with_noise=True) if candidates else []
        picks = [Pick(c, {"score": c.score, **known}) for c, known in zip(candidates, predictions, strict=True)]
        return described(Choices(picks, fit_seconds=fit_seconds, memory=search.memory), fitted)


def described(choices: Choices, belief: Belief) -> Choices:
    """With the fit's diagnostics, and its kernels for the next round to start from."""
    targets = belief.space.targets
    diagnostics = {name: dict(fit.diagnostics) for name, fit in zip(targets, belief.fits, strict=True)}
    kernels = {name: response.kernel.logs() for name, response in zip(targets, belief.responses, strict=True)}
    return replace(choices, diagnostics=diagnostics, memory=choices.memory | {"kernels": kernels})


def _weighed(score: Callable[[Tensor], Tensor], safety: Safety | None, *, is_alone: bool) -> Callable[[Tensor], Tensor]:
    return score if safety is None else lambda x: safety.weighed(score(x), x, is_alone=is_alone)
