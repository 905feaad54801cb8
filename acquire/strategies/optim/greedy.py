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
from acquire.strategies.optim.base import Choices, Pick, Search
from acquire.strategies.optim.discrete import Candidate, Score, TrustRegion
from acquire.strategies.optim.failure_model import FailureModel, failure_model_of
from acquire.strategies.optim.goal_posterior import for_goals
from acquire.strategies.optim.guided_start import GUIDED_TRIALS, guided_start
from acquire.strategies.optim.multi_output import MultiOutputPosterior, features_of
from acquire.strategies.optim.trust_region import trust_region_of
from acquire.strategies.optim.varied_start import varied_start

_LEAST_RESULTS = 3
_LEAST_INITIAL, _MOST_INITIAL = 5, 10


def spread(search: Search, count: int, failure_model: Score | None, *, centre: bool) -> list[Pick]:
    """Take the next `count` points of the Sobol sequence."""
    candidates = (search.region.next_spread(failure_model, centre=centre) for _ in range(count))
    return [Pick(candidate) for candidate in iter(lambda: next(candidates, None), None)]


def modelled(search: Search, least: int = _LEAST_RESULTS) -> Search | None:
    """Narrow the search to the targets that have `least` results. None if those give a model nothing to learn."""
    informed = search.informed(least)
    if informed is None or not (np.nanmax(informed.trials.results, 0) > np.nanmin(informed.trials.results, 0)).any():
        return None
    return informed


class Started(Settings):
    """A strategy that needs some results first."""

    initial: int | None = Field(None, ge=2, le=100_000)
    """Trials spread evenly before a model chooses. Unset: 5 to 10, by the parameters; 3 with a prior."""

    @abstractmethod
    def choose(self, search: Search) -> Choices: ...

    def propose(self, search: Search) -> Choices:
        trials, domain = search.trials, search.domain
        usual = _LEAST_INITIAL if search.smoothness else min(max(_LEAST_INITIAL, len(domain.axes)), _MOST_INITIAL)
        initial = self.initial or (GUIDED_TRIALS if search.prior_means else usual)
        informed = modelled(search, min(_LEAST_RESULTS, initial))
        if informed and trials.has_result.sum() + np.sum(trials.states == "pending") >= initial:
            return self.choose(informed)
        failure_model, device = failure_model_of(search), features_of(search, trials.coordinates[:0]).device
        chance = Score(partial(failure_model.log_chance, is_alone=False), device) if failure_model else None
        if search.prior_means.keys() - domain.space.match.keys():
            return Choices(guided_start(search, chance), is_start=True, memory=search.memory)
        if search.has_descriptors and not chance:
            return Choices(varied_start(search), is_start=True, memory=search.memory)
        picks = spread(search, search.size, chance, centre=not len(trials))
        return Choices(picks, is_start=True, memory=search.memory)


class Greedy(Started):
    """A strategy that builds its batch by maximising `score`, one point at a time."""

    is_local: ClassVar[bool] = True
    """Whether every other pick stays in a trust region around the best trial."""
    is_log_gain: ClassVar[bool] = False
    """Whether the score is the log of an expected gain, which can be divided by a cost."""

    @abstractmethod
    def score(self, posterior: MultiOutputPosterior, seed: int) -> Callable[[Tensor], Tensor]:
        """Make the acquisition function, from `[points, features]` to `[points]`. Log probabilities get added."""

    def choose(self, search: Search) -> Choices:
        started = time.perf_counter()
        posterior, failure_model = (
            MultiOutputPosterior.of(search, search.memory.get("kernels", {})),
            failure_model_of(search),
        )
        fit_seconds, fitted = time.perf_counter() - started, posterior
        posterior = goals = for_goals(search, fitted)
        focus = trust_region_of(search, posterior)
        is_alone = "pending" not in search.trials.states
        candidates: list[Candidate] = []
        for turn in range(len(search.trials), len(search.trials) + search.size):
            seed = derive_seed(search.seed, "pick", turn)
            gain = self.score(posterior, seed)
            if self.is_log_gain and search.log_cost:
                gain = _per_cost(gain, search.log_cost)
            score = Score(
                _weighed(gain, failure_model, is_alone=is_alone and not candidates),
                posterior.tried.device,
                fitted.has_gradient,
            )
            where = focus if self.is_local and turn % 2 else TrustRegion(focus.centres)
            if (candidate := search.region.best(score, where, np.random.default_rng(seed))) is None:
                break
            candidates.append(candidate)
            if len(candidates) < search.size:
                posterior = posterior.expecting(features_of(search, candidate.coordinates[None]))
        chosen = np.array([candidate.coordinates for candidate in candidates]).reshape(-1, len(search.domain.axes))
        predictions = fitted.predictions(features_of(search, chosen), with_noise=True) if candidates else []
        purposes = goals.purposes(features_of(search, chosen)) if candidates else []
        picks = [
            Pick(candidate, {"score": candidate.score, **known, "purpose": purpose})
            for candidate, known, purpose in zip(candidates, predictions, purposes, strict=True)
        ]
        return described(Choices(picks, fit_seconds=fit_seconds, memory=search.memory), fitted)


def described(choices: Choices, posterior: MultiOutputPosterior) -> Choices:
    """Add the fit's diagnostics, and its kernels for the next round to start from."""
    targets = posterior.space.targets
    diagnostics = {name: dict(fit.diagnostics) for name, fit in zip(targets, posterior.fits, strict=True)}
    kernels = {name: response.kernel.logs() for name, response in zip(targets, posterior.responses, strict=True)}
    return replace(choices, diagnostics=diagnostics, memory=choices.memory | {"kernels": kernels}, posterior=posterior)


def _per_cost(log_gain: Callable[[Tensor], Tensor], log_cost: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda x: log_gain(x) - log_cost(x)


def _weighed(
    score: Callable[[Tensor], Tensor], failure_model: FailureModel | None, *, is_alone: bool
) -> Callable[[Tensor], Tensor]:
    return score if failure_model is None else lambda x: failure_model.weighed(score(x), x, is_alone=is_alone)
