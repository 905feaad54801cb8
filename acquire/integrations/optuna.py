"""acquire's search as an Optuna sampler: `optuna.create_study(sampler=AcquireSampler())`."""

import secrets
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from acquire.integrations._optuna_space import StudySpace, distributions_of
from acquire.loops.tuning.unstored import Observation, UnstoredSearch
from acquire.seeds import derive_seed
from acquire.spaces.read import checked
from acquire.spaces.space import Space

__all__ = ["AcquireSampler"]

_PROPOSED = "acquire:proposed"
"""In a trial's system attributes: its point, for other workers to see before the objective has asked for all of it."""
_MOST_RIVALS = 7
_LARGEST = 1e100
# One search at a time, so that each thread sees what the last one chose. A lock of the sampler's could not be pickled.
_LOCK = threading.Lock()


class AcquireSampler(BaseSampler):  # type: ignore[misc]
    """An Optuna sampler that runs acquire's default search. The study holds the trials, and no campaign is stored.

    Args:
        seed: With one worker, the same seed gives the same trials. Default: a random one.
        constraints_func: Gives a finished trial's constraint values, which are met at zero or below.
            `trial.set_constraint` works too.
    """

    def __init__(
        self, *, seed: int | None = None, constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None
    ) -> None:
        self._seed = secrets.randbits(32) if seed is None else seed
        self._constraints_func = constraints_func
        self._searches: dict[str, UnstoredSearch] = {}

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return distributions_of(_other_trials(study, trial))

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        with _LOCK:
            others = _other_trials(study, trial)
            complete = [other for other in others if other.state == TrialState.COMPLETE]
            if not (translation := StudySpace(search_space, complete)).parameters:
                return {}
            results = _Results(study.directions, complete)
            space = checked(Space(parameters=translation.parameters, **results.goals))
            running = [other for other in others if other.state == TrialState.RUNNING]
            choosing = {t.number for t in running if not t.params and _PROPOSED not in t.system_attrs}
            observations = [results.observation(t, translation) for t in others if t.number not in choosing]
            # Other processes may be choosing from these same trials, so each takes its own place in one batch.
            place = min(sum(number < trial.number for number in choosing), _MOST_RIVALS)
            search = self._searches.setdefault(study.study_name, UnstoredSearch(self._seed))
            points = search.propose(space, [seen for seen in observations if seen.point], size=place + 1)
            if not points:  # All have been tried, and Optuna still wants one.
                return {name: self.sample_independent(study, trial, name, d) for name, d in search_space.items()}
            params = translation.params(points[-1])
            internal = {name: search_space[name].to_internal_repr(value) for name, value in params.items()}
            study._storage.set_trial_system_attr(trial._trial_id, _PROPOSED, internal)
            return params

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Draw at random a parameter that is new, or whose range has moved away from the proposed value."""
        seed = derive_seed(self._seed, trial.number, param_name) % 2**32
        return RandomSampler(seed).sample_independent(study, trial, param_name, param_distribution)

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None) -> None:
        if self._constraints_func is not None:
            _process_constraints_after_trial(self._constraints_func, study, trial, state)


def _other_trials(study: Study, trial: FrozenTrial) -> list[FrozenTrial]:
    """Read the storage itself: a study caches its trials, and under Hyperband shows only one bracket's."""
    trials = study._storage.get_all_trials(study._study_id, deepcopy=False)
    return [other for other in trials if other.number != trial.number and other.state != TrialState.WAITING]


class _Results:
    """Names a study's objectives and constraints as results, and reads them from its trials."""

    def __init__(self, directions: Sequence[StudyDirection], complete: Sequence[FrozenTrial]) -> None:
        # All objectives become losses, so that their order stays the study's.
        self._signs = [1 if direction == StudyDirection.MINIMIZE else -1 for direction in directions]
        self._complete = [trial for trial in complete if all(abs(value) <= _LARGEST for value in trial.values)]
        keys = sorted({key for trial in complete for key in trial.constraints})
        self._constraints = {key: f"c{number}" for number, key in enumerate(keys)}
        self.goals = {
            "minimize": [f"y{number}" for number in range(len(directions))],
            "require": [f"{name} <= 0" for name in self._constraints.values()],
        }

    def observation(self, trial: FrozenTrial, translation: StudySpace) -> Observation:
        if trial.state == TrialState.RUNNING:
            proposed = translation.from_internal(trial.system_attrs.get(_PROPOSED, {}))
            return Observation(translation.point(proposed | trial.params), "pending")
        point, is_pruned = translation.point(trial.params), trial.state == TrialState.PRUNED
        values = self._heading_for(trial) if is_pruned else trial.values
        if trial.state == TrialState.FAIL or not values or not all(abs(value) <= _LARGEST for value in values):
            return Observation(point, "failed")
        losses = (sign * value for sign, value in zip(self._signs, values, strict=True))
        results = dict(zip(self.goals["minimize"], losses, strict=True))
        limits = {self._constraints.get(key): value for key, value in trial.constraints.items()}
        if any(value > _LARGEST for value in limits.values()):
            return Observation(point, "failed")
        results |= {name: value for name, value in limits.items() if name and value >= -_LARGEST}
        return Observation(point, "stopped" if is_pruned else "done", results)

    def _heading_for(self, trial: FrozenTrial) -> list[float]:
        """Return a pruned trial's likely result, or nothing if it reported none.

        Its report is placed among those of the complete trials at that step. Reports need not be in the objective's
        unit, so it takes the result of the same rank, and beyond the worst of them it goes on at their scale.
        """
        if (step := trial.last_step) is None or len(self._signs) > 1:
            return []
        sign, report = self._signs[0], self._signs[0] * trial.intermediate_values[step]
        peers = [t for t in self._complete if abs(t.intermediate_values.get(step, float("nan"))) <= _LARGEST]
        if not peers:
            return [trial.intermediate_values[step]]
        reports = sorted(sign * peer.intermediate_values[step] for peer in peers)
        finals = sorted(sign * peer.value for peer in peers)
        loss = float(np.interp(report, reports, finals))
        if not report <= reports[-1]:
            scale = (finals[-1] - finals[0]) / (reports[-1] - reports[0]) if reports[-1] > reports[0] else 1
            loss += scale * (report - reports[-1])
        return [sign * loss]
