"""Stops a trial early when it could not catch the best one. Trials are compared at the same share of their own runs."""

import math
import time
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from statistics import fmean, median
from typing import Self

from acquire.loops.tuning.runner.run_length import RunLength
from acquire.spaces.parameters import Point

PLENTY_OF_TRIALS = 15
"""With this many still to come, an early trial is unlikely to end as the best, so one finished curve may judge it."""

_LEAST_CURVES = 3
_LEAST_REPORTS = 2
# Too few curves to show a spread leave room for this share of what a trial is still to gain.
_EARLY_DOUBT = 0.3
# No trial is judged before this share of its run.
_GRACE = 0.1
# A trial's pace is measured over this share of its run, and it is credited with at most `_PACE` of it from there on.
_WINDOW = 0.05
_PACE = 0.5
# A trial is spared if it could come this many standard deviations above its forecast, and so be the best.
_DEVIATIONS = 2.5
# Noise gets more room, as it moves both the pace that a forecast rests on and the last report.
_NOISE_DEVIATIONS = 5.0
# A trial that is unlike the finished ones may beat its forecast by up to this share of what it is still to gain.
_MOST_DOUBT = 0.3
# Runs whose lengths differ by less than this share count about equally in a forecast.
_SAME_LENGTH = 0.03
_RELOAD_SECONDS = 1.0


@dataclass(frozen=True)
class Curve:
    """A trial's `reported` gains, and the best of them so far in `gains`, at `steps` that rise from the run's start."""

    steps: list[float]
    reported: list[float]
    gains: list[float]
    point: Point

    @classmethod
    def of(cls, gains: Mapping[float, float], point: Point | None = None) -> Self:
        steps = sorted(gains)
        start = min(steps[0] - 1, 0) if steps else 0  # Step 0 is one step into the run.
        reported = [gains[step] for step in steps]
        return cls([step - start for step in steps], reported, list(accumulate(reported, max)), point or {})

    def at(self, step: float) -> float:
        """Return the gain at a step, on the line between the reports around it."""
        after = bisect_right(self.steps, step)
        if after in (0, len(self.steps)):
            return self.gains[max(after - 1, 0)]
        share = (step - self.steps[after - 1]) / (self.steps[after] - self.steps[after - 1])
        return self.gains[after - 1] + share * (self.gains[after] - self.gains[after - 1])

    def prospect(self, step: float, length: float) -> float:
        """Return what the run might gain from `step` to `length`, by its pace there and by how fast that is falling."""
        last = max(bisect_right(self.steps, step + 0.5), 2) - 1
        step, window = self.steps[last], max(_WINDOW * length, self.steps[last] - self.steps[last - 1])
        recent, windows_left = self.gains[last] - self.at(step - window), (length - step) / window
        steady, earlier = _PACE * recent * windows_left, min(window, step - window - self.steps[0])
        if earlier < window / 2:
            return steady
        before = (self.at(step - window) - self.at(step - window - earlier)) * window / earlier
        if recent >= before:
            return steady
        decay = recent / before
        return min(steady, recent * decay * (1 - math.pow(decay, windows_left)) / (1 - decay))

    @cached_property
    def noise(self) -> float:
        """The standard deviation of one report late in the run, from third differences, which a trend hardly moves."""
        late = self.reported[len(self.reported) // 2 :]
        bends = [abs(a - 3 * b + 3 * c - d) for a, b, c, d in zip(late, late[1:], late[2:], late[3:], strict=False)]
        return median(bends) / (0.6745 * math.sqrt(20)) if bends else 0.0


@dataclass(frozen=True)
class StoppingRule:
    """Compares a trial with the `finished` curves, of trials that ran to the end and met the requirements.

    Each of them gives a forecast: the trial gains what that one still gained from the same share of its run, and more
    if its own pace promises more. Those of runs about as long as this one weigh most. It takes three
    curves to judge a trial, or one if it `is_early` in a long campaign.
    """

    finished: Sequence[Curve]
    is_early: bool = False

    def projection(self, curve: Curve) -> float | None:
        """Return the gain that a hopeless trial is heading for, or None if it is not hopeless."""
        least = 1 if self.is_early and len(self.finished) < _LEAST_CURVES else _LEAST_CURVES
        if len(curve.steps) < _LEAST_REPORTS or len(self.finished) < least:
            return None
        step, length = curve.steps[-1], self._run_length.of(curve.point)
        if not _GRACE * length <= step < length or len(others := self._matching(step, length)) < least:
            return None
        own, forecasts = curve.prospect(step, length), []
        for other, there in others:
            still_gained = other.gains[-1] - other.at(there)
            unforeseen = max(still_gained - other.prospect(there, other.steps[-1]), 0)
            forecasts.append(curve.gains[-1] + max(still_gained, own + unforeseen))
        weights = self._weights([other for other, _ in others], length)
        forecast, spread = _mean_and_deviation(forecasts, weights)
        noise = fmean([other.noise for other, _ in others], weights)
        # Where runs that stood apart went on to gain differently, so may one that stands apart from them all.
        level, level_spread = _mean_and_deviation([other.at(there) for other, there in others], weights)
        slope = min(_DEVIATIONS * spread / level_spread, 1) if level_spread else 0
        doubt = min(slope * abs(curve.gains[-1] - level), _MOST_DOUBT * (forecast - curve.gains[-1]))
        if len(others) < _LEAST_CURVES:
            doubt = _EARLY_DOUBT * (forecast - curve.gains[-1])
        best = max(other.reported[-1] for other in self.finished)
        return forecast if forecast + _DEVIATIONS * spread + _NOISE_DEVIATIONS * noise + doubt < best else None

    def _weights(self, others: Sequence[Curve], length: float) -> list[float]:
        """Weigh runs by how near their length is. Only the nearest few count, and all that are as near as those."""
        apart = [abs(math.log(other.steps[-1] / length)) * self._run_length.is_known for other in others]
        furthest = sorted(apart)[:_LEAST_CURVES][-1] + _SAME_LENGTH
        return [(distance + _SAME_LENGTH) ** -2 * (distance <= furthest) for distance in apart]

    @cached_property
    def _run_length(self) -> RunLength:
        return RunLength([other.point for other in self.finished], [other.steps[-1] for other in self.finished])

    def _matching(self, step: float, length: float) -> list[tuple[Curve, float]]:
        """Return the finished runs that reported at the matching step, each with that step.

        Runs that end by a rule of their own follow no schedule, so there the matching step is the same one.
        """
        scales = (other.steps[-1] / length if self._run_length.is_known else 1 for other in self.finished)
        placed = ((other, step * scale) for other, scale in zip(self.finished, scales, strict=True))
        return [(other, there) for other, there in placed if other.steps[0] <= there < other.steps[-1]]


def _mean_and_deviation(values: Sequence[float], weights: Sequence[float]) -> tuple[float, float]:
    mean = fmean(values, weights)
    return mean, math.sqrt(fmean([(value - mean) ** 2 for value in values], weights))


class StoppingMonitor:
    """Watches a trial's reports of `objective`, which `sign` makes a gain. Without `load_rule`, it stops nothing."""

    def __init__(self, objective: str, sign: float, point: Point, load_rule: Callable[[], StoppingRule] | None) -> None:
        self.projected: dict[str, float] = {}
        self._objective, self._sign, self._load_rule = objective, sign, load_rule
        self._point = point
        self._rule, self._loaded_at, self._checked_at = StoppingRule([]), -_RELOAD_SECONDS, 0

    def curve(self, reports: Mapping[float, Mapping[str, float]]) -> Curve:
        gains = {step: self._sign * r[self._objective] for step, r in reports.items() if self._objective in r}
        return Curve.of(gains, self._point)

    def as_of_now(self) -> "StoppingMonitor":
        """Return a copy with a fixed rule, for another machine, which cannot ask which trials have finished since."""
        rule = self._load_rule and self._load_rule()
        return StoppingMonitor(self._objective, self._sign, self._point, (lambda: rule) if rule else None)

    def is_hopeless(self, reports: Mapping[float, Mapping[str, float]]) -> bool:
        # A long curve is judged each time it has grown by a fiftieth.
        if self._load_rule is None or len(reports) < 1.02 * self._checked_at:
            return False
        if time.monotonic() > self._loaded_at + _RELOAD_SECONDS:
            self._rule, self._loaded_at = self._load_rule(), time.monotonic()
        self._checked_at = len(reports)
        if not self.projected and (gain := self._rule.projection(self.curve(reports))) is not None:
            self.projected[self._objective] = self._sign * gain
        return bool(self.projected)
