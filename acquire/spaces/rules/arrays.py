"""Applies `forbid` and `at_most` to arrays of coordinates, `[points, parameters]`, and moves points to obey them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acquire.spaces.axes import Axis, Floats, OrderedAxis
from acquire.spaces.parameters import Choice, Range
from acquire.spaces.rules.definitions import Condition, Interval
from acquire.spaces.space import Space

Mask = NDArray[np.bool_]

# As a share of the range: how far a float stays from a forbidden end. It must outlast the rounding of trials' values.
_CLEARANCE = 2e-5


@dataclass(frozen=True)
class _Test:
    """A condition on one column, which is met within any of the `intervals` of its coordinates."""

    column: int
    axis: Axis
    intervals: list[Interval]

    @property
    def slack(self) -> float:
        """Sums of steps carry rounding errors, such as 3 * 0.1 > 0.3."""
        return 1e-9 * (self.axis.parameter.spacing or 0) if isinstance(self.axis.parameter, Range) else 0.0

    def is_met(self, coordinates: Floats) -> Mask:
        return np.asarray(np.any([interval.holds(coordinates, self.slack) for interval in self.intervals], axis=0))

    def exits(self, coordinates: Floats, *, spreading: bool) -> list[Floats]:
        """List ways out, `[points]` each: the allowed value next to each end of each interval, or NaN.

        With `spreading`, a point goes as far beyond the end as it lay before it, in shares of the room on each side.
        """
        if not isinstance(axis := self.axis, OrderedAxis) or not _is_numeric(axis):
            return []
        found = []
        for interval in self.intervals:
            for side in (-1, 1):
                if (edge := self._beyond(axis, interval, side)) is None:
                    continue
                moved = np.full(len(coordinates), edge)
                if spreading:
                    start, bound = float(axis.unit(np.array(edge))), (side + 1) / 2
                    depth = (axis.unit(coordinates) - start) / (1 - bound - start or 1)
                    moved = axis.nearest(axis.from_unit(start + depth * (bound - start)))
                found.append(np.where(self.is_met(moved), np.nan, moved))
        return found

    def _beyond(self, axis: OrderedAxis, interval: Interval, side: int) -> float | None:
        """Find the nearest value of the axis below the interval, or above it if `side` is 1."""
        if not axis.low <= (end := interval.ends[side > 0]) <= axis.high:
            return None
        if isinstance(axis.parameter, Choice):
            near = axis.levels()
        elif step := axis.parameter.spacing:
            near = axis.nearest(end + np.array([-step, 0, step]))
        else:
            near = np.array([end, axis.from_unit(axis.unit(np.array(end)) + side * _CLEARANCE)])
        near = near[(side * (near - end) >= -self.slack) & ~interval.holds(near, self.slack)]
        return float(near[np.abs(near - end).argmin()]) if len(near) else None


class RuleArrays:
    """A space's rules. Each method takes the `unknown` columns, of contexts, which may turn out to be anything."""

    def __init__(self, space: Space, axes: Mapping[str, Axis]) -> None:
        columns = {name: column for column, name in enumerate(axes)}
        self._forbidden = [
            [
                _Test(columns[name], axes[name], _intervals(axes[name], wanted))
                for name, wanted in rule.conditions.items()
            ]
            for rule in space.forbid
        ]
        self._groups = [(rule.count, [columns[name] for name in rule.of]) for rule in space.at_most]
        members = {column for _, group in self._groups for column in group}
        self._amounts = {c: a for c, a in enumerate(axes.values()) if c in members and isinstance(a, OrderedAxis)}

    def allows(self, points: Floats, unknown: Mask) -> Mask:
        """Test points whose inactive parameters are NaN. `unknown` is `[parameters]` or `[points, parameters]`."""
        allowed = np.ones(len(points), dtype=bool)
        for tests in self._forbidden:
            allowed &= ~_meets_all(tests, points, unknown)
        for count, group in self._groups:
            allowed &= (self._sizes(points, group) > 0).sum(1) <= count
        return allowed

    def unused(self, points: Floats) -> Mask:
        """Mark the ingredients that are zero."""
        is_unused = np.zeros(points.shape, dtype=bool)
        for _, group in self._groups:
            is_unused[:, group] = self._sizes(points, group) == 0
        return is_unused

    def sparse(self, uniform: Floats, pinned: Collection[int]) -> Floats:
        """Turn uniform numbers into ones that favour no ingredients: the largest are kept, and spread out again."""
        units = uniform.copy()
        for count, group in self._groups:
            free = [c for c in group if c not in pinned and can_be_zero(self._amounts[c])]
            if len(free) > (room := max(count - sum(not can_be_zero(self._amounts[c]) for c in group), 0)):
                cut = np.sort(units[:, free], axis=1)[:, [-room - 1]]
                zeros = [float(self._amounts[c].unit(np.array(0.0))) for c in free]
                kept = (units[:, free] - cut) / (1 - cut + 1e-12)
                units[:, free] = np.where(kept > 0, kept, np.minimum(zeros, 1 - 1e-12))
        return units

    def thin(self, points: Floats, is_active: Mask, fixed: Mask) -> None:
        """In place, set each group's smallest ingredients to zero until few enough are left, and mark them `fixed`."""
        for count, group in self._groups:
            sizes = self._sizes(points, group) * is_active[:, group]
            must_stay = fixed[:, group] | ~np.array([can_be_zero(self._amounts[c]) for c in group])
            # One that is held at zero, or inactive, needs none of the places.
            ranks = np.where((must_stay & (sizes == 0)) | ~is_active[:, group], -1, sizes + 2 * must_stay)
            dropped = (np.argsort(np.argsort(-ranks, axis=1, kind="stable"), axis=1) >= count) & ~must_stay
            points[:, group] = np.where(dropped, 0.0, points[:, group])
            fixed[:, group] |= dropped

    def escape(self, points: Floats, is_active: Mask, fixed: Mask, unknown: Mask, *, spreading: bool = False) -> None:
        """In place, take each point out of what is forbidden by the least move of one number, and mark that `fixed`."""
        for tests in self._forbidden:
            rows = np.flatnonzero(_meets_all(tests, np.where(is_active, points, np.nan), unknown))
            ways = [(t, to) for t in tests for to in t.exits(points[rows, t.column], spreading=spreading)]
            if not len(rows) or not ways:
                continue
            columns, targets = np.array([t.column for t, _ in ways]), np.array([to for _, to in ways])
            moves = np.abs([t.axis.unit(to) - t.axis.unit(points[rows, t.column]) for t, to in ways])
            moves[np.isnan(targets) | fixed[np.ix_(rows, columns)].T] = np.inf
            can_move = np.flatnonzero(np.isfinite(moves).any(0))
            shortest = moves.argmin(0)[can_move]
            points[rows[can_move], columns[shortest]] = targets[shortest, can_move]
            fixed[rows[can_move], columns[shortest]] = True

    def _sizes(self, points: Floats, group: list[int]) -> Floats:
        """Give each ingredient's distance from zero, as a share of the greatest that it can have."""
        axes = [self._amounts[column] for column in group]
        sizes = np.abs(np.nan_to_num(points[:, group])) / [max(-axis.low, axis.high) or 1.0 for axis in axes]
        return np.where(sizes > [1e-12 * bool(axis.count) for axis in axes], sizes, 0.0)


def can_be_zero(axis: OrderedAxis) -> bool:
    return axis.low <= 0 <= axis.high and abs(float(axis.nearest(np.zeros(1))[0])) <= 1e-12 * (axis.high - axis.low)


def _meets_all(tests: list[_Test], points: Floats, unknown: Mask) -> Mask:
    return np.asarray(np.all([t.is_met(points[:, t.column]) | unknown[..., t.column] for t in tests], axis=0))


def _is_numeric(axis: Axis) -> bool:
    """Return whether the axis's coordinates are the values themselves."""
    return isinstance(axis, OrderedAxis) and (isinstance(axis.parameter, Range) or axis.parameter.is_numeric)


def _intervals(axis: Axis, condition: Condition) -> list[Interval]:
    values, intervals = condition.values, condition.intervals
    if isinstance(axis.parameter, Choice) and not _is_numeric(axis):
        values, intervals = list(filter(condition.is_met, axis.parameter.values)), []
    return [*intervals, *(Interval(low=axis.coordinate(value), high=axis.coordinate(value)) for value in values)]
