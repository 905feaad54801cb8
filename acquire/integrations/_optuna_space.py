"""Works out a space from what the trials of an Optuna study have asked for, conditions included."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial
from pydantic import ValidationError

from acquire.spaces.parameters import Choice, Parameter, Point, Range, Value, is_number
from acquire.spaces.read import MOST_VALUES

_RECENT = 10

Distributions = Mapping[str, BaseDistribution]


def distributions_of(trials: Sequence[FrozenTrial]) -> dict[str, BaseDistribution]:
    """Return every parameter that was asked for. A range that varies covers those of its last few trials."""
    asked: dict[str, list[BaseDistribution]] = {}
    for trial in trials:
        for name, distribution in trial.distributions.items():
            asked.setdefault(name, []).append(distribution)
    found = {}
    for name, history in asked.items():
        latest = copy(history[-1])
        if not isinstance(latest, CategoricalDistribution):
            alike = [d for d in history[-_RECENT:] if type(d) is type(latest) and d.step == latest.step]
            latest.low, latest.high = min(d.low for d in alike), max(d.high for d in alike)
        if not latest.single():
            found[name] = latest
    return found


class StudySpace:
    """Our `parameters` for Optuna's distributions, parents first. One that a space cannot hold is left out.

    Optuna's names are free text, so ours are numbered. A category is its position, unless all are numbers.
    """

    def __init__(self, distributions: Distributions, complete: Sequence[FrozenTrial]) -> None:
        self._distributions = distributions
        plain = {name: parameter for name in distributions if (parameter := _parameter(distributions[name]))}
        # A parent is asked for more often than what depends on it.
        uses = {name: sum(name in trial.params for trial in complete) for name in plain}
        self._names = {name: f"p{number}" for number, name in enumerate(sorted(plain))}
        self.parameters: dict[str, Parameter] = {}
        points = [self.point(trial.params) for trial in complete]
        for name in sorted(plain, key=lambda name: (-uses[name], name)):
            when = _condition(self._names[name], self.parameters, points) if 0 < uses[name] < len(points) else {}
            self.parameters[self._names[name]] = plain[name].model_copy(update={"when": when})

    def point(self, params: Mapping[str, Any]) -> Point:
        point: Point = {}
        for name in params.keys() & self._names.keys():
            value, distribution = params[name], self._distributions[name]
            if isinstance(distribution, CategoricalDistribution) and not _is_numeric(distribution):
                if value in distribution.choices:
                    point[self._names[name]] = int(distribution.to_internal_repr(value))
            elif is_number(value):
                point[self._names[name]] = value
        return point

    def from_internal(self, numbers: Mapping[str, float]) -> dict[str, Any]:
        """Return the values that Optuna stores as these numbers."""
        return {
            name: self._distributions[name].to_external_repr(numbers[name]) for name in self._names if name in numbers
        }

    def params(self, point: Point) -> dict[str, Any]:
        params = {}
        for name, ours in self._names.items():
            if ours in point:
                distribution = self._distributions[name]
                is_position = isinstance(distribution, CategoricalDistribution) and not _is_numeric(distribution)
                internal = point[ours] if is_position else distribution.to_internal_repr(point[ours])
                params[name] = distribution.to_external_repr(internal)
        return params


def _is_numeric(distribution: CategoricalDistribution) -> bool:
    choices = distribution.choices
    return all(type(c) in (int, float) and math.isfinite(c) for c in choices) and len(set(choices)) == len(choices)


def _parameter(distribution: BaseDistribution) -> Parameter | None:
    try:
        if isinstance(distribution, CategoricalDistribution):
            if len(choices := distribution.choices) > MOST_VALUES:
                return None
            is_numeric = _is_numeric(distribution)
            return Choice(
                type="choice", values=list(choices if is_numeric else range(len(choices))), ordered=is_numeric
            )
        is_int = isinstance(distribution, IntDistribution)
        return Range(
            type="int" if is_int else "float", low=distribution.low, high=distribution.high, log=distribution.log,
            step=None if is_int and distribution.step == 1 else distribution.step,
        )  # fmt: skip
    except ValidationError:  # Such as a seed from 0 to 2**63.
        return None


def _condition(name: str, earlier: Mapping[str, Parameter], points: Sequence[Point]) -> dict[str, list[Value]]:
    """Return the values of one earlier parameter that say when this one was asked for, if any do.

    Among few trials, one with many values does so by chance, so the one with the fewest is taken.
    """
    parents = {other: p for other, p in earlier.items() if p.type != "float" and (p.count or 0) <= MOST_VALUES}
    for other in sorted(parents, key=lambda other: parents[other].count or 0):
        if any(name in point and other not in point for point in points):
            continue
        with_it: set[Any] = {point[other] for point in points if name in point}
        without: set[Any] = {point[other] for point in points if name not in point and other in point}
        if not with_it or not without or with_it & without:
            continue
        if isinstance(parent := parents[other], Choice):
            return {other: sorted(with_it)}
        # A whole number is compared with a threshold, as in `for layer in range(layers)`.
        levels = range(int(parent.low), int(parent.high) + 1, int(parent.spacing or 1))
        if max(without) < min(with_it):
            return {other: [level for level in levels if level > max(without)]}
        if min(without) > max(with_it):
            return {other: [level for level in levels if level < min(without)]}
    return {}
