"""A space as arrays: points are `[points, parameters]` coordinates, or `[points, features]` for a model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from acquire.data.axes import Axis, Floats, OrderedAxis, UnorderedAxis
from acquire.data.parameters import Choice, Point, Value
from acquire.data.polytope import Polytope
from acquire.data.space import Space

_LEAST_SHARE_BY_CHANCE = 0.05
_KEY_DIGITS = 12


@dataclass(frozen=True)
class Layout:
    """Features come in `blocks` of these sizes. In each, neighbouring values lie about `gaps` apart."""

    blocks: Sequence[int]
    gaps: Sequence[float]


class Domain:
    """`seen` are points that the model must be able to place, though the space may have moved on."""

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
        bound = {names[i]: self.ordered[i] for i in self.constrained}
        self.polytope = Polytope(space.linear, bound) if bound else None

        widths = [[block.shape[1] for block in axis.features(np.zeros(0))] for axis in self.axes.values()]
        gaps = [axis.gap for axis, blocks in zip(self.axes.values(), widths, strict=True) for _ in blocks]
        self.layout = Layout([width for blocks in widths for width in blocks], gaps)
        starts = np.cumsum([0, *map(sum, widths)])
        self.feature_of = {column: int(starts[column]) for column in self.ordered}

    @cached_property
    def combinations(self) -> float:
        """At least the number of points; infinite with a continuous parameter."""
        return math.prod(float(axis.count or math.inf) for axis in self.axes.values())

    def coordinates(self, points: Sequence[Mapping[str, Value]]) -> Floats:
        columns = [
            [axis.coordinate(p[name]) if name in p else np.nan for p in points] for name, axis in self.axes.items()
        ]
        return np.array(columns, dtype=np.float64).T

    def point(self, coordinates: Floats) -> Point:
        """`[parameters]`, as `settled` gave them, to the values that a trial gets."""
        tidy = coordinates.copy()
        for column, axis in self.ordered.items():
            if not axis.count and column not in self.constrained and not np.isnan(tidy[column]):
                tidy[column] = axis.tidy(tidy[column])
        if self.polytope:
            tidy[self.constrained] = self.polytope.tidied(tidy[self.constrained])
        named = zip(self.axes.items(), tidy.tolist(), strict=True)
        return {name: axis.value(coordinate) for (name, axis), coordinate in named if not math.isnan(coordinate)}

    def features(self, coordinates: Floats) -> Floats:
        """Not finite for a point that has no place on an ordered axis."""
        axes = zip(self.axes.values(), coordinates.T, strict=True)
        return np.hstack([block for axis, column in axes for block in axis.features(column)])

    def keys(self, coordinates: Floats) -> NDArray[np.void]:
        """`[points]`: equal for equal points, whatever rounding they went through."""
        units = coordinates.copy()
        for column, axis in self.ordered.items():
            units[:, column] = axis.unit(units[:, column])
        units = np.ascontiguousarray(np.where(np.isnan(coordinates), np.inf, units.round(_KEY_DIGITS) + 0.0))
        return units.view(np.dtype((np.void, units.itemsize * units.shape[1])))[:, 0]

    def units(self, coordinates: Floats, random: np.random.Generator) -> Floats:
        """As numbers from 0 to 1, which can be moved about. An inactive parameter gets a random one."""
        units = np.stack([axis.unit(column) for axis, column in zip(self.axes.values(), coordinates.T, strict=True)], 1)
        return np.where(np.isfinite(coordinates), units, random.random(units.shape)).clip(0, 1)

    def from_units(self, units: Floats) -> Floats:
        """Coordinates, which are not yet `settled`."""
        return np.stack([axis.from_unit(column) for axis, column in zip(self.axes.values(), units.T, strict=True)], 1)

    def spread(self, uniform: Floats) -> Floats:
        """Numbers in [0, 1) as coordinates, which are not yet `settled`."""
        return np.stack([axis.spread(column) for axis, column in zip(self.axes.values(), uniform.T, strict=True)], 1)

    def sample(self, count: int, seed: int, uniform: Floats | None = None) -> Floats:
        """Up to `count` points of the space, evenly spread. They follow `uniform` where the constraints allow."""
        random = np.random.default_rng(seed)
        points = self.spread(random.random((count, len(self.axes))) if uniform is None else uniform)
        if self.polytope:
            inside = self.polytope.holds(points[:, self.constrained])
            if inside.mean() >= _LEAST_SHARE_BY_CHANCE:
                points = points[inside]
            else:
                points[:, self.constrained] = self.polytope.wandered(points[:, self.constrained], random)
        return self.settled(points)

    def settled(self, coordinates: Floats) -> Floats:
        """Finite coordinates, moved onto the bounds, steps, constraints and conditions, or else dropped."""
        points = coordinates.copy()
        for column, axis in self.ordered.items():
            if column not in self.constrained:
                points[:, column] = axis.nearest(points[:, column])
        if self.polytope:
            points[:, self.constrained] = self.polytope.rounded(points[:, self.constrained])
        return self._allowed(points)

    def every_point(self) -> Floats:
        """Only for a space of few `combinations`."""
        grid = np.meshgrid(*(axis.levels() for axis in self.axes.values() if axis.count != 1), indexing="ij")
        columns = iter(grid)
        points = np.empty((int(self.combinations), len(self.axes)))
        for column, axis in enumerate(self.axes.values()):
            points[:, column] = axis.levels() if axis.count == 1 else next(columns).ravel()
        points = self._allowed(points)
        return points[np.unique(np.nan_to_num(points, nan=np.inf), axis=0, return_index=True)[1]]

    def _allowed(self, points: Floats) -> Floats:
        if self.polytope:
            points = points[self.polytope.holds(points[:, self.constrained])]
        names = list(self.axes)
        for column, parameter in enumerate(self.space.parameters.values()):
            for parent, values in parameter.when.items():
                wanted = [self.axes[parent].coordinate(value) for value in values]
                points[~np.isin(points[:, names.index(parent)], wanted), column] = np.nan
        return points
