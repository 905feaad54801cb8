"""Moves points onto the linear constraints of a space, and keeps them there while they are rounded."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from acquire.spaces.axes import Floats, OrderedAxis
from acquire.spaces.constraints import Linear

_TOLERANCE = 1e-12
_STRICT_MARGIN = 1e-8
_PASSES = 60


class Polytope:
    """The region where `matrix @ point <= bounds`, with equality in the rows marked `equal`.

    It covers the constrained parameters alone: points are `[points, len(axes)]`, in the parameters' own units.
    """

    def __init__(self, constraints: Sequence[Linear], axes: Mapping[str, OrderedAxis]) -> None:
        self.axes = list(axes.values())
        self.low, self.high = np.array([[axis.low, axis.high] for axis in self.axes]).T
        matrix = np.array([[linear.weights.get(name, 0.0) for name in axes] for linear in constraints])
        matrix = matrix.reshape(len(constraints), len(axes))
        # Scaled so that one tolerance serves every row.
        sizes = np.abs(matrix) @ np.maximum(-self.low, self.high)
        sizes[sizes == 0] = 1
        self.matrix = matrix / sizes[:, None]
        self.bounds = np.array([linear.bound for linear in constraints]) / sizes
        self.bounds -= _STRICT_MARGIN * np.array([linear.relation == "<" for linear in constraints])
        self.equal = np.array([linear.relation == "==" for linear in constraints], dtype=bool)

    def holds(self, points: Floats) -> NDArray[np.bool_]:
        return np.asarray(np.abs(self._excess(points)).max(1, initial=0) <= _TOLERANCE)

    def rounded(self, points: Floats, fixed: NDArray[np.bool_]) -> Floats:
        """Return nearby points that are on their steps and, if such can be found, meet the constraints.

        Parameters are rounded in turn, the coarsest first, and the others make up for each. Values that are `fixed`,
        which has the shape of `points`, stay as they are.
        """
        free = ~fixed
        points = self._projected(points, free)
        for count, column in sorted((axis.count, column) for column, axis in enumerate(self.axes) if axis.count):
            free[:, column] = False
            axis, wanted = self.axes[column], points[:, column].copy()
            points[:, column] = np.where(fixed[:, column], wanted, axis.nearest(wanted))
            points = self._projected(points, free)
            if len(stuck := np.flatnonzero(~self.holds(points) & ~fixed[:, column])) and count > 1:
                # The level on the other side may do where the nearest does not.
                other = points[stuck]
                towards = np.sign(wanted[stuck] - other[:, column]) / (count - 1)
                other[:, column] = axis.nearest(axis.from_unit(axis.unit(other[:, column]) + towards))
                points[stuck] = self._projected(other, free[stuck])
        return points

    def tidied(self, point: Floats, fixed: NDArray[np.bool_]) -> Floats:
        """Round one point, `[len(axes)]`, to as few digits as the constraints allow. What is `fixed` stays."""
        free = np.array([axis.count is None for axis in self.axes]) & ~fixed
        for column in np.flatnonzero(free):
            tidy, rest = point.copy(), free.copy()
            tidy[column], rest[column] = self.axes[column].tidy(point[column]), False
            if self.holds(moved := self._projected(tidy[None], rest))[0]:
                point, free = moved[0], rest
        return point

    def hit_and_run(self, points: Floats, random: np.random.Generator) -> Floats:
        """Bring any points inside, and then spread them evenly by a hit-and-run walk."""
        free, widths = np.ones(len(self.axes), dtype=bool), self.high - self.low
        points = self._projected(points, free)
        if not len(inside := points[self.holds(points)]):
            return points
        points = np.tile(inside.mean(0), (len(points), 1))
        equalities = self.matrix[self.equal] * widths
        along = (np.eye(len(widths)) - np.linalg.pinv(equalities) @ equalities) * widths
        faces = np.vstack([self.matrix[~self.equal], np.eye(len(widths)), -np.eye(len(widths))])
        limits = np.concatenate([self.bounds[~self.equal], self.high, -self.low])
        along[np.abs(along) < 1e-12 * widths] = 0
        for _ in range(min(10 * len(widths), 200)):
            directions = random.normal(size=points.shape) @ along
            room, speed = (limits - points @ faces.T).clip(min=0), directions @ faces.T
            reach = np.divide(room, speed, out=np.zeros_like(room), where=speed != 0)
            ahead, behind = np.where(speed > 0, reach, 1e9).min(1), np.where(speed < 0, reach, -1e9).max(1)
            points = points + random.uniform(behind, ahead)[:, None] * directions
        return points

    def _excess(self, points: Floats) -> Floats:
        excess: Floats = points @ self.matrix.T - self.bounds
        return np.where(self.equal, excess, excess.clip(min=0))

    def _projected(self, points: Floats, free: NDArray[np.bool_]) -> Floats:
        """Take least-squares steps onto all broken constraints at once, by the free parameters that can move.

        `free` is `[len(axes)]`, or has a row for each point.
        """
        points = points.clip(self.low, self.high)
        widths = np.broadcast_to((self.high - self.low) * free, points.shape)
        unsettled = np.arange(len(points))
        held = np.zeros((len(points), len(self.bounds)), dtype=bool)
        for _ in range(_PASSES if free.any() else 0):
            excess = self._excess(points[unsettled])
            broken = np.abs(excess).max(1, initial=0) > _TOLERANCE / 10
            if not len(unsettled := unsettled[broken]):
                break
            now, excess = points[unsettled], excess[broken]
            held[unsettled] |= self.equal | (excess > 0)
            push = -excess @ self.matrix
            is_blocked = ((now <= self.low) & (push <= 0)) | ((now >= self.high) & (push >= 0))
            can_move = widths[unsettled] * ~is_blocked
            rows = self.matrix * held[unsettled, :, None] * can_move[:, None]
            gram = rows @ rows.mT
            ridge = 1e-10 * np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-100
            step = rows.mT @ np.linalg.solve(gram + ridge * np.eye(len(self.bounds)), excess[..., None])
            points[unsettled] = (now - step[..., 0] * can_move).clip(self.low, self.high)
            held[unsettled] &= self._excess(points[unsettled]) != 0
            unsettled = unsettled[(points[unsettled] != now).any(1)]
        return points
