"""Chooses each trial's fidelity, by asynchronous successive halving (Li et al. 2020) with a model at both ends.

Each level is owed a share of the cost, and the one furthest behind gets the next trial. At the cheapest level, the
strategy chooses a new setting. At the others, the best setting of the level below goes on. When none there deserves a
full trial, the strategy chooses one from the full results, with the cheapest as a prior mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from acquire.loops.core.budget import budget_left
from acquire.loops.tuning.choosing.costs import measured_costs
from acquire.loops.tuning.fidelity.levels import REDUCTION, Fidelity
from acquire.loops.tuning.importing.earlier import EarlierTrials
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.time_budget import time_spent
from acquire.loops.tuning.trials import StoredTrial, finished, signature
from acquire.spaces.parameters import Point
from acquire.spaces.space import Space
from acquire.storage.records import Json
from acquire.strategies.optim.base import Choices, Pick
from acquire.strategies.optim.discrete import Candidate

Propose = Callable[[Snapshot, int, Json], Choices]
"""Runs the strategy on a snapshot, for so many trials, from this memory."""

_CHEAP_SHARE, _MIDDLE_SHARE, _FULL_SHARE = 0.6, 0.15, 0.25
# Beyond this many cheap looks for each parameter, more of them teach little, and their share shrinks.
_LOOKS_PER_PARAMETER = 8
_LEAST_FULL_RESULTS = 3
# By this share of `--time`, a full trial has begun.
_LATE = 0.6


def at_level(snapshot: Snapshot, fidelity: Fidelity, level: int) -> Snapshot:
    """Return the campaign as if it had one level's trials alone, and no fidelity."""
    definition = snapshot.settings.definition
    parameters = {name: fields for name, fields in definition["parameters"].items() if name != fidelity.name}
    trials = [
        replace(trial, point=fidelity.setting(trial.point), parameters=fidelity.setting(trial.parameters or {}))
        for trial in snapshot.trials
        if fidelity.level(trial.point) == level
    ]
    settings = replace(snapshot.settings, definition=definition | {"parameters": parameters})
    return replace(snapshot, settings=settings, trials=trials)


class Promoter:
    """Builds one batch."""

    def __init__(self, snapshot: Snapshot, fidelity: Fidelity, propose: Propose, memory: Json) -> None:
        self._snapshot, self._fidelity, self._propose = snapshot, fidelity, propose
        self._choices = Choices([], memory=memory)
        self._prices = _prices(snapshot, fidelity)

    def choose(self, size: int) -> Choices:
        fidelity, snapshot = self._fidelity, self._snapshot
        left, time = budget_left(snapshot.record.budget, snapshot.trials), snapshot.settings.time
        is_late = bool(time and time_spent(snapshot.settings, snapshot.trials) > _LATE * time)
        new = [0] * len(fidelity.levels)
        for place in range(size):
            has_full = any(t.state in ("done", "pending") for t in self._at(fidelity.top))
            is_last = left is not None and left - place <= 1
            if (is_last or (is_late and not has_full)) and self._promote_best(strictly=has_full):
                continue
            for level in self._by_need(new):
                if level and (trial := self._deserving(level - 1, strictly=True)):
                    self._promote(trial, level)
                    break
                if level == 0 or (level == fidelity.top and len(finished(self._at(level))) >= _LEAST_FULL_RESULTS):
                    new[level] += 1
                    break
        for level, count in enumerate(new):
            if count:
                self._search(level, count)
        # Once a finite space has no new setting, what is left is to finish those that were only looked at.
        while len(self._choices.picks) < size and self._promote_best(strictly=False):
            pass
        return self._choices

    def _at(self, level: int) -> list[StoredTrial]:
        return [trial for trial in self._snapshot.trials if self._fidelity.level(trial.point) == level]

    def _by_need(self, new: Sequence[int]) -> list[int]:
        """Order the levels by their cost after one more trial, over their share. `new` counts those still to choose."""
        fidelity, levels = self._fidelity, self._fidelity.levels
        enough = _LOOKS_PER_PARAMETER * (len(self._snapshot.settings.space.parameters) - 1)
        cheap = _CHEAP_SHARE * min(enough / (len(self._at(0)) + 1), 1)
        shares = [cheap, _MIDDLE_SHARE, _FULL_SHARE] if fidelity.top == 2 else [cheap, _MIDDLE_SHARE + _FULL_SHARE]

        def cost(level: int) -> float:
            step = levels[level] - (levels[level - 1] if level else 0)
            spent = sum(fidelity.share(trial) for trial in self._at(level) if trial.state != "skipped")
            return self._prices[level] * (spent + (new[level] * levels[level] + step) / levels[-1])

        return sorted(range(len(levels)), key=lambda level: cost(level) / shares[level])

    def _deserving(self, level: int, *, strictly: bool) -> StoredTrial | None:
        """Return the level's best trial that has not gone further. `strictly`, it must be in the best third."""
        fidelity, space = self._fidelity, self._snapshot.settings.space
        further = {
            signature(fidelity.setting(t.point)) for t in self._snapshot.trials if fidelity.level(t.point) > level
        }
        ranked = _ranked(space, [trial for trial in self._at(level) if trial.state == "done"])
        for trial in ranked[: (len(ranked) + 1) // REDUCTION] if strictly else ranked:
            setting = fidelity.setting(trial.point)
            if signature(setting) not in further and space.holds(setting | {fidelity.name: fidelity.levels[-1]}):
                return trial
        return None

    def _promote_best(self, *, strictly: bool) -> bool:
        """Take the best setting that is furthest along straight to full fidelity. False if there is none."""
        for level in reversed(range(self._fidelity.top)):
            if trial := self._deserving(level, strictly=strictly):
                self._promote(trial, self._fidelity.top)
                return True
        return False

    def _promote(self, trial: StoredTrial, level: int) -> None:
        self._add(Pick(Candidate(np.zeros(0), self._fidelity.setting(trial.point)), {"purpose": "promote"}), level)

    def _search(self, level: int, count: int) -> None:
        snapshot, before = at_level(self._snapshot, self._fidelity, level), self._choices
        if level:
            snapshot = replace(snapshot, earlier=[*snapshot.earlier, self._cheap_looks()])
        memory = before.memory.get(key := f"level {level}", {})
        found = self._propose(snapshot, count, memory)
        seconds = [choices.fit_seconds for choices in (before, found) if choices.fit_seconds is not None]
        self._choices = Choices(
            before.picks,
            is_start=found.is_start and not before.picks,
            fit_seconds=sum(seconds) if seconds else None,
            diagnostics=found.diagnostics or before.diagnostics,
            memory=before.memory | {key: found.memory},
        )
        for pick in found.picks:
            self._add(pick, level)

    def _cheap_looks(self) -> EarlierTrials:
        done, signs = [trial for trial in self._at(0) if trial.state == "done"], self._snapshot.settings.space.signs
        gains = {
            name: [sign * trial.results[name] if name in trial.results else None for trial in done]
            for name, sign in signs.items()
        }
        return EarlierTrials("the cheap looks", [trial.point for trial in done], gains)

    def _add(self, pick: Pick, level: int) -> None:
        """Put a setting in the batch, and among the pending trials for the picks after it."""
        fidelity, snapshot = self._fidelity, self._snapshot
        values = pick.candidate.point | {fidelity.name: fidelity.levels[level]}
        point: Point = {name: values[name] for name in snapshot.settings.space.parameters if name in values}
        reason = fidelity.lineage("", point, snapshot.trials)
        pending = StoredTrial("", None, None, point, reason=reason, point=point, remark=None)
        self._snapshot = replace(snapshot, trials=[*snapshot.trials, pending])
        picks = [*self._choices.picks, replace(pick, candidate=replace(pick.candidate, point=point))]
        self._choices = replace(self._choices, picks=picks)


def _prices(snapshot: Snapshot, fidelity: Fidelity) -> list[float]:
    """Return the measured cost of a unit of fidelity at each level, which start-up time raises for cheap looks."""
    costs, prices = measured_costs(snapshot), list[float | None]()
    for level in range(len(fidelity.levels)):
        known = [trial for trial in snapshot.trials if trial.key in costs and fidelity.level(trial.point) == level]
        shares = sum(map(fidelity.share, known))
        prices.append(sum(costs[trial.key] for trial in known) / shares if shares > 0 else None)
    least = min(filter(None, prices), default=1.0)
    return [price or least for price in prices]


def _ranked(space: Space, done: Sequence[StoredTrial]) -> list[StoredTrial]:
    """Order trials from the best: those that meet the requirements first, then by how few beat them all round."""
    done = [trial for trial in done if trial.results.keys() >= space.signs.keys()]
    gains = {trial.key: [space.gain(name, trial.results[name]) for name in space.signs] for trial in done}
    if space.is_weighted:
        scales = space.scales(trial.results for trial in done)
        gains = {trial.key: [space.compromise(trial.results, scales)] for trial in done}

    def beaten_by(own: list[float]) -> float:
        if len(own) == 1:
            return -own[0]
        return sum(other != own and all(a >= b for a, b in zip(other, own, strict=True)) for other in gains.values())

    return sorted(done, key=lambda trial: (not space.accepts(trial.results), beaten_by(gains[trial.key])))
