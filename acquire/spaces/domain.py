"""Represents a space as arrays: points are `[points, parameters]` coordinates, or `[points, features]` for a model."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from acquire.spaces.axes import Axis, Floats, OrderedAxis, UnorderedAxis
from acquire.spaces.parameters import Choice, Point, Value
from acquire.spaces.polytope import Polytope
from acquire.spaces.rules.arrays import Mask, RuleArrays
from acquire.spaces.space import Space

_LEAST_SHARE_BY_CHANCE = 0.05
_KEY_DIGITS = 12


@dataclass(frozen=True)
class Layout:
    """How features are grouped: in `blocks` of these sizes, in each of which neighbouring values lie `gaps` apart."""

    blocks: Sequence[int]
    gaps: Sequence[float]


class Domain:
    """Converts and samples a space's points. `seen` are points that the model must place, though the space changed.

    Every point that it makes has the `pinned` values, whose coordinates are `pins`, by column.
    """

    def __init__(self, space: Space, seen: Sequence[Mapping[str, Value]] = ()) -> None:
        self.space = space
        self.axes: dict[str, Axis] = {
            name: UnorderedAxis(parameter, (point[name] for point in seen if name in point))
            if isinstance(parameter, Choice) and not parameter.is_ordered
            else OrderedAxis(parameter)
            for name, parameter in space.parameters.items()
        }
        self.ordered = {i: axis for i, axis in enumerate(self.axes.values()) if isinstance(axis, OrderedAxis)}
        names = list(self.axes)
        self.constrained = [i for i in self.ordered if any(names[i] in linear.weights for linear in space.linear)]
        self._constrained_axes = {names[i]: self.ordered[i] for i in self.constrained}
        self.polytope = Polytope(space.linear, self._constrained_axes) if self.constrained else None
        self._conditional = [i for i in self.constrained if space.parameters[names[i]].when]

        widths = [[block.shape[1] for block in axis.features(np.zeros(0))] for axis in self.axes.values()]
        gaps = [axis.gap for axis, blocks in zip(self.axes.values(), widths, strict=True) for _ in blocks]
        self.layout = Layout([width for blocks in widths for width in blocks], gaps)
        starts = np.cumsum([0, *map(sum, widths)])
        self.feature_of = {column: int(starts[column]) for column in self.ordered}
        self.rules = RuleArrays(space, self.axes) if space.rules else None
        self.pinned: Point = {}
        self.pins: dict[int, float] = {}
        self._unknown = np.zeros(len(names), dtype=bool)

    def pinning(self, values: Mapping[str, Value], unknown: Collection[str] = ()) -> Self:
        """Pin more values. Those of `unknown` contexts are only the model's guess."""
        domain, names = copy(self), list(self.axes)
        domain.pinned = {**self.pinned, **values}
        domain.pins = {names.index(name): self.axes[name].coordinate(value) for name, value in domain.pinned.items()}
        domain._unknown = self._unknown | np.array([name in unknown for name in names])
        return domain

    def sharing(self, point: Point) -> Self:
        """Pin the shared settings that the point has, for the rest of its batch."""
        values = {name: point[name] for name in self.space.shared if name in point and name not in self.pinned}
        return self.pinning(values) if values else self

    @property
    def open_shared(self) -> list[int]:
        """The columns of the shared settings that are still to be chosen."""
        return [
            c for c, parameter in enumerate(self.space.parameters.values()) if parameter.shared and c not in self.pins
        ]

    @property
    def combinations(self) -> float:
        """An upper bound on the number of points, which is infinite with a continuous parameter."""
        return math.prod(float(axis.count or math.inf) for name, axis in self.axes.items() if name not in self.pinned)

    @property
    def _contexts(self) -> list[int]:
        return [c for c, p in enumerate(self.space.parameters.values()) if p.context and c in self.pins]

    def with_contexts(self, coordinates: Floats) -> Floats:
        """Move points to the pinned contexts."""
        moved = coordinates.copy()
        moved[:, self._contexts] = [self.pins[column] for column in self._contexts]
        return moved

    def held(self, points: Floats) -> Mask:
        """Mark the values that fine adjustments must leave alone: the pinned ones, and ingredients that are zero."""
        return self._pinned_in(points) | (self.rules.unused(points) if self.rules else False)

    def allows(self, points: Floats) -> Mask:
        """Test the points against the rules. One that a context could forbid must be given that context."""
        return self.rules.allows(points, self._unknown) if self.rules else np.ones(len(points), dtype=bool)

    def agrees(self, rows: Floats) -> Mask:
        """Mark the rows that have each pinned value, or else no value there."""
        columns = [column for column in self.pins if not self._unknown[column]]
        is_equal = np.isclose(rows[:, columns], [self.pins[column] for column in columns], rtol=1e-12, atol=0)
        return np.asarray((is_equal | np.isnan(rows[:, columns])).all(1))

    def coordinates(self, points: Sequence[Mapping[str, Value]]) -> Floats:
        columns = [
            [axis.coordinate(p[name]) if name in p else np.nan for p in points] for name, axis in self.axes.items()
        ]
        return np.array(columns, dtype=np.float64).T

    def point(self, coordinates: Floats) -> Point:
        """Convert `[parameters]`, as `settled` gave them, to the values that a trial gets, but for pinned contexts."""
        tidy, is_held = coordinates.copy(), self.held(coordinates[None])[0]
        for column, axis in self.ordered.items():
            if not axis.count and column not in self.constrained and not np.isnan(tidy[column]) and not is_held[column]:
                tidy[column] = axis.tidy(tidy[column])
        for _, polytope in self._polytopes(tidy[None]):
            is_inactive = np.isnan(values := tidy[self.constrained])
            values = polytope.tidied(np.where(is_inactive, polytope.low, values), is_held[self.constrained])
            tidy[self.constrained] = np.where(is_inactive, np.nan, values)
        tidy[self._contexts] = np.nan
        named = zip(self.axes.items(), tidy.tolist(), strict=True)
        return {
            name: self.pinned[name] if name in self.pinned else axis.value(coordinate)
            for (name, axis), coordinate in named
            if not math.isnan(coordinate)
        }

    def features(self, coordinates: Floats) -> Floats:
        """Encode coordinates for a model.

        The features are not finite for a point that has no place on an ordered axis.
        """
        axes = zip(self.axes.values(), coordinates.T, strict=True)
        return np.hstack([block for axis, column in axes for block in axis.features(column)])

    def keys(self, coordinates: Floats) -> NDArray[np.void]:
        """Return `[points]` keys that are equal for equal points, whatever rounding they went through."""
        units = coordinates.copy()
        for column, axis in self.ordered.items():
            units[:, column] = axis.unit(units[:, column])
        units = np.ascontiguousarray(np.where(np.isnan(coordinates), np.inf, units.round(_KEY_DIGITS) + 0.0))
        return units.view(np.dtype((np.void, units.itemsize * units.shape[1])))[:, 0]

    def units(self, coordinates: Floats, random: np.random.Generator) -> Floats:
        """Scale coordinates to numbers from 0 to 1. An inactive parameter gets a random one."""
        units = np.stack([axis.unit(column) for axis, column in zip(self.axes.values(), coordinates.T, strict=True)], 1)
        return np.where(np.isfinite(coordinates), units, random.random(units.shape)).clip(0, 1)

    def from_units(self, units: Floats) -> Floats:
        """Map numbers from 0 to 1 back to coordinates, which are not yet `settled`."""
        return np.stack([axis.from_unit(column) for axis, column in zip(self.axes.values(), units.T, strict=True)], 1)

    def spread(self, uniform: Floats) -> Floats:
        """Map uniform numbers in [0, 1) to coordinates, which are not yet `settled`."""
        return np.stack([axis.spread(column) for axis, column in zip(self.axes.values(), uniform.T, strict=True)], 1)

    def sample(self, count: int, seed: int, uniform: Floats | None = None) -> Floats:
        """Draw up to `count` points of the space, evenly spread. They follow `uniform` where the constraints allow."""
        random = np.random.default_rng(seed)
        points = self.spread(self.sparse(random.random((count, len(self.axes))) if uniform is None else uniform))
        points[:, list(self.pins)] = list(self.pins.values())
        if self.rules:
            self.rules.escape(points, self._active(points), self._pinned_in(points), self._unknown, spreading=True)
        if self.polytope:
            kept = np.ones(len(points), dtype=bool)
            for rows, polytope in self._polytopes(points):
                cells = np.ix_(rows, np.array(self.constrained))
                if (inside := polytope.holds(points[cells])).mean() >= _LEAST_SHARE_BY_CHANCE:
                    kept[rows] = inside
                elif not self.space.at_most:  # The walk would fill in the zeros.
                    points[cells] = polytope.hit_and_run(points[cells], random)
            points = points[kept]
        return self.settled(points)

    def sparse(self, uniform: Floats) -> Floats:
        """Make uniform numbers, `[points, parameters]`, leave out as many ingredients as `at_most` demands."""
        return self.rules.sparse(uniform, self.pins) if self.rules else uniform

    def settled(self, coordinates: Floats) -> Floats:
        """Move finite coordinates onto the steps, constraints, rules and conditions, and drop those that cannot be."""
        points = coordinates.copy()
        for column, axis in self.ordered.items():
            if column not in self.constrained:
                points[:, column] = axis.nearest(points[:, column])
        points[:, list(self.pins)] = list(self.pins.values())
        fixed = self._pinned_in(points)
        if self.rules:
            self.rules.thin(points, self._active(points), fixed)
        # Meeting the constraints may move a point into what is forbidden.
        for _ in range(2 if self.space.forbid and self.polytope else 1):
            if self.rules:
                self.rules.escape(points, self._active(points), fixed, self._unknown)
            for rows, polytope in self._polytopes(points):
                cells = np.ix_(rows, np.array(self.constrained))
                points[cells] = polytope.rounded(points[cells], fixed[cells])
        return self._allowed(points)

    def every_point(self) -> Floats:
        """List every point of a space that has few `combinations`."""
        levels = [np.array([self.pins[c]]) if c in self.pins else a.levels() for c, a in enumerate(self.axes.values())]
        columns = iter(np.meshgrid(*(values for values in levels if len(values) != 1), indexing="ij"))
        points = np.empty((int(self.combinations), len(self.axes)))
        for column, values in enumerate(levels):
            points[:, column] = values if len(values) == 1 else next(columns).ravel()
        points = self._allowed(points)
        return points[np.unique(np.nan_to_num(points, nan=np.inf), axis=0, return_index=True)[1]]

    def _allowed(self, points: Floats) -> Floats:
        inside = np.ones(len(points), dtype=bool)
        for rows, polytope in self._polytopes(points):
            inside[rows] = polytope.holds(points[np.ix_(rows, np.array(self.constrained))])
        points = self._without_inactive(points[inside])
        return np.compress(self.allows(points), points, axis=0)

    def _pinned_in(self, points: Floats) -> Mask:
        return np.tile(np.array([column in self.pins for column in range(len(self.axes))]), (len(points), 1))

    def _active(self, points: Floats) -> Mask:
        """Mark the parameters whose conditions hold once the points are on their steps."""
        if not any(parameter.when for parameter in self.space.parameters.values()):
            return np.ones(points.shape, dtype=bool)
        on_steps = points.copy()
        for column, axis in self.ordered.items():
            on_steps[:, column] = axis.nearest(on_steps[:, column])
        return ~np.isnan(self._without_inactive(on_steps))

    def _polytopes(self, points: Floats) -> Iterator[tuple[NDArray[np.intp], Polytope]]:
        """Group the points by which constrained parameters are active, and yield each group's rows and polytope."""
        if not self._conditional:
            if self.polytope:
                yield np.arange(len(points)), self.polytope
            return
        names, is_active = np.array(list(self.axes))[self._conditional], self._active(points)[:, self._conditional]
        for pattern in np.unique(is_active, axis=0):
            polytope = Polytope(self.space.linear_at(names[pattern].tolist()), self._constrained_axes)
            yield np.flatnonzero((is_active == pattern).all(1)), polytope

    def _without_inactive(self, points: Floats) -> Floats:
        """Put NaN, in place, where a parameter's condition does not hold."""
        names = list(self.axes)
        for column, parameter in enumerate(self.space.parameters.values()):
            for parent, values in parameter.when.items():
                wanted = [self.axes[parent].coordinate(value) for value in values]
                points[~np.isin(points[:, names.index(parent)], wanted), column] = np.nan
        return points
