"""Early stopping. A trial is hopeless when it trails the usual finished trial, and could not catch the best one."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median
from typing import Self

_LEAST_CURVES = 3
_LEAST_REPORTS = 2
# Of the steps that finished trials took: none is judged before this share of them.
_GRACE = 0.2
# A trial is credited with this share of its present pace for all its remaining steps.
_PACE = 0.5


@dataclass(frozen=True)
class Curve:
    """The best gain so far, at each of the rising `steps`."""

    steps: list[float]
    gains: list[float]

    @classmethod
    def of(cls, gains: Mapping[float, float]) -> Self:
        steps = sorted(gains)
        return cls(steps, list(accumulate((gains[step] for step in steps), max)))

    def at(self, step: float) -> float:
        return self.gains[max(bisect_right(self.steps, step) - 1, 0)]


@dataclass(frozen=True)
class Judge:
    """`finished` are the curves of trials that ran to the end, and met the requirements."""

    finished: Sequence[Curve]

    def projection(self, curve: Curve) -> float | None:
        """If the trial is hopeless, the gain that it is heading for."""
        if len(curve.steps) < _LEAST_REPORTS:
            return None
        step, gain = curve.steps[-1], curve.gains[-1]
        others = [other for other in self.finished if other.steps[0] <= step < other.steps[-1]]
        if len(others) < _LEAST_CURVES:
            return None
        first, last = min(other.steps[0] for other in others), median(other.steps[-1] for other in others)
        if step - first < _GRACE * (last - first) or gain >= median(other.at(step) for other in others):
            return None
        still_gained = [other.gains[-1] - other.at(step) for other in others]
        earlier = min(step - _GRACE * (last - first) / 2, curve.steps[-2])
        own_pace = _PACE * (gain - curve.at(earlier)) / (step - earlier) * (last - step)
        if gain + max(*still_gained, own_pace) >= max(other.gains[-1] for other in self.finished):
            return None
        return gain + median(still_gained)
