"""The levels at which a fidelity is run, what each trial costs, and which results can be the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from acquire.loops.tuning.trials import StoredTrial, finished, signature
from acquire.spaces.parameters import Point, Range, is_number
from acquire.spaces.space import Space
from acquire.storage.records import Json

CHECKPOINT = "checkpoint"
"""In a trial's reason: the name of the folder that it shares with the earlier looks at its setting."""
CONTINUES = "continues"
"""In a promoted trial's reason: the id of the trial whose checkpoint it gets."""
CHARGED = "charged"
"""In a trial's reason: the fidelity that it adds to its checkpoint, as a share of the full one."""

REDUCTION = 3
_LEAST_RATIO = 1.5


@dataclass(frozen=True)
class Fidelity:
    """A space's fidelity parameter. A point without it is a *setting*."""

    name: str
    parameter: Range

    @classmethod
    def of(cls, space: Space) -> Self | None:
        return next((cls(name, p) for name, p in space.parameters.items() if isinstance(p, Range) and p.fidelity), None)

    @cached_property
    def levels(self) -> list[float]:
        """About a ninth, a third and all of `high`, as far as `low` and the steps allow."""
        cheapest, middle, full = (self._allowed(self.parameter.high / REDUCTION**power) for power in (2, 1, 0))
        is_apart = _LEAST_RATIO * cheapest <= middle <= full / _LEAST_RATIO
        return [cheapest, middle, full] if is_apart else [cheapest, full]

    @property
    def top(self) -> int:
        return len(self.levels) - 1

    def value(self, point: Point) -> float:
        """A trial from before the space had this parameter counts as a full one."""
        value = point.get(self.name)
        return min(value, self.levels[-1]) if isinstance(value, int | float) and is_number(value) else self.levels[-1]

    def level(self, point: Point) -> int:
        """Return the top level for a full trial, and else the nearest of the others."""
        if (value := max(self.value(point), self.levels[0])) == self.levels[-1]:
            return self.top
        return min(range(self.top), key=lambda level: abs(math.log(value / self.levels[level])))

    def setting(self, point: Point) -> Point:
        return {name: value for name, value in point.items() if name != self.name}

    def share(self, trial: StoredTrial) -> float:
        """Return what the trial cost, as a share of a full one."""
        return float(trial.reason.get(CHARGED, self.value(trial.point) / self.levels[-1]))

    def lineage(self, key: str, point: Point, trials: Sequence[StoredTrial]) -> Json:
        """Return a new trial's part of the reason. It takes a folder over only if the last trial there finished."""
        setting, value = signature(self.setting(point)), self.value(point)
        last_in_folder = {t.reason[CHECKPOINT]: t for t in trials if CHECKPOINT in t.reason}
        earlier = [
            trial
            for trial in last_in_folder.values()
            if trial.state == "done"
            and self.value(trial.point) < value
            and signature(self.setting(trial.point)) == setting
        ]
        if not earlier:
            return {CHECKPOINT: key, CHARGED: value / self.levels[-1]}
        last = max(earlier, key=lambda trial: self.value(trial.point))
        charged = (value - self.value(last.point)) / self.levels[-1]
        return {CHECKPOINT: last.reason[CHECKPOINT], CONTINUES: last.key, CHARGED: charged}

    def _allowed(self, value: float) -> float:
        low, step = self.parameter.low, self.parameter.spacing
        if value != self.parameter.high:
            value = float(f"{low + round((value - low) / step) * step:.12g}" if step else f"{value:.3g}")
        return round(max(value, low)) if self.parameter.type == "int" else max(value, low)


def comparable(space: Space, trials: Sequence[StoredTrial]) -> dict[str, Json]:
    """Return the results that can be the best: with a fidelity, those at the highest that any trial finished.

    A trial that breaks a rule is no candidate for the best.
    """
    trials = [trial for trial in trials if space.allows(trial.point)] if space.rules else trials
    if (fidelity := Fidelity.of(space)) is None:
        return finished(trials)
    highest = max((fidelity.value(trial.point) for trial in trials if trial.state == "done"), default=None)
    return finished([trial for trial in trials if fidelity.value(trial.point) == highest])


def full_trials(space: Space, trials: Sequence[StoredTrial]) -> Sequence[StoredTrial]:
    fidelity = Fidelity.of(space)
    return [trial for trial in trials if fidelity.level(trial.point) == fidelity.top] if fidelity else trials


def fidelity_status(space: Space, trials: Sequence[StoredTrial]) -> Json | None:
    if (fidelity := Fidelity.of(space)) is None:
        return None
    results = comparable(space, trials)
    best = set(space.best(results) or results)
    # It lies above the levels if `high` has been lowered since.
    ran_at = (trial.point.get(fidelity.name) for trial in trials if trial.key in best)
    best_at = min((v if isinstance(v, int | float) else fidelity.levels[-1] for v in ran_at), default=None)
    return {
        "parameter": fidelity.name,
        "levels": fidelity.levels,
        "best_at": best_at,
        "is_full": best_at is not None and best_at >= fidelity.levels[-1],
        "spent": sum(fidelity.share(t) for t in trials if t.round and t.state not in ("pending", "skipped")),
    }
