"""Early stopping. A trial is hopeless when it trails the usual finished trial, and could not catch the best one."""

import time
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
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
_SECONDS_BETWEEN_LOOKS = 1.0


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


class Lookout:
    """Watches one trial's reports of `objective`, which `sign` makes a gain. With no `judges`, it stops nothing."""

    def __init__(self, objective: str, sign: float, judges: Callable[[], Judge] | None) -> None:
        self.projected: dict[str, float] = {}
        self._objective, self._sign, self._judges = objective, sign, judges
        self._judge, self._looked_at, self._judged_at = Judge([]), -_SECONDS_BETWEEN_LOOKS, 0

    def curve(self, reports: Mapping[float, Mapping[str, float]]) -> Curve:
        return Curve.of({s: self._sign * r[self._objective] for s, r in reports.items() if self._objective in r})

    def as_of_now(self) -> "Lookout":
        """For another machine, which cannot ask which trials have finished since."""
        judge = self._judges and self._judges()
        return Lookout(self._objective, self._sign, (lambda: judge) if judge else None)

    def is_hopeless(self, reports: Mapping[float, Mapping[str, float]]) -> bool:
        # A long curve is judged each time it has grown by a fiftieth.
        if self._judges is None or len(reports) < 1.02 * self._judged_at:
            return False
        if time.monotonic() > self._looked_at + _SECONDS_BETWEEN_LOOKS:
            self._judge, self._looked_at = self._judges(), time.monotonic()
        self._judged_at = len(reports)
        if not self.projected and (gain := self._judge.projection(self.curve(reports))) is not None:
            self.projected[self._objective] = self._sign * gain
        return bool(self.projected)
