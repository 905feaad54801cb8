"""Finds a split for many nodes at once: the best one (Breiman 2001), or the best of random ones (Geurts et al. 2006).

A split's score is the sum over its two sides of |total|^2 / rows, where the total adds up the side's values or one-hot
classes. The higher it is, the lower are the squared error and the Gini impurity.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Labels:
    """`x` is float32 `[features, points]`. `y`, `[points]`, has classes if it is of an integer type, or else values."""

    x: Array
    y: Array

    @property
    def has_classes(self) -> bool:
        return self.y.dtype.kind != "f"

    @cached_property
    def by_feature(self) -> tuple[Array, Array, Array]:
        """Each point's rank in each feature, and `x` and `y` in the order of those ranks; all `[features, points]`."""
        order = self.x.argsort(axis=1, kind="stable")
        return order.argsort(axis=1).astype(np.int32), np.take_along_axis(self.x, order, 1), self.y[order]


@dataclass(frozen=True)
class Nodes:
    """Nodes that hold `sizes`, `[nodes]`, of the `rows`, `[entries]`: node after node, and by answer within a node."""

    rows: Array
    sizes: Array

    @cached_property
    def starts(self) -> Array:
        return np.asarray(self.sizes.cumsum() - self.sizes)

    @cached_property
    def ends(self) -> Array:
        """The last entry of each node."""
        return np.asarray(self.sizes.cumsum() - 1)

    @cached_property
    def owners(self) -> Array:
        """The node of each entry."""
        return self.spread(np.arange(len(self.sizes)))

    def spread(self, values: Array) -> Array:
        """Repeat `[..., nodes]` to `[..., entries]`."""
        return values.repeat(self.sizes, axis=-1)

    def where(self, is_kept: Array) -> Self:
        return type(self)(self.rows[self.spread(is_kept)], self.sizes[is_kept])

    def cells(self, table: Array, columns: Array) -> Array:
        """Look up `[tried, entries]` in `[features, points]`, by each node's `columns`, `[tried, nodes]`."""
        places = self.spread(columns * table.shape[1])
        places += self.rows
        return table.take(places)

    def running_sums(self, values: Array) -> Array:
        """Cumulate `[tried, entries]` within each node. Each of the tried must have the same total in a node."""
        sums = values.cumsum(1, dtype=np.float64)
        sums -= self.spread(sums[0, self.starts] - values[0, self.starts])
        return sums

    def runs(self, labels: Labels) -> "Nodes":
        """Cut each node into one run for each of its classes. Values stay one run."""
        if not labels.has_classes:
            return self
        is_first = np.diff(labels.y[self.rows], prepend=-1) != 0
        is_first[self.starts] = True
        return Nodes(self.rows, np.diff(np.flatnonzero(is_first), append=len(self.rows)))


@dataclass(frozen=True)
class Splits:
    """A row goes right if its cell in the column is above the threshold. All are `[nodes]`.

    `gains` are the falls in the sum of squared errors, and -inf where no split was found.
    """

    columns: Array
    thresholds: Array
    gains: Array


def random_splits(labels: Labels, nodes: Nodes, columns: Array, leaf: int, random: np.random.Generator) -> Splits:
    """Draw a threshold within the range of each of `columns`, `[tried, nodes]`, and keep each node's best."""
    cells, runs = nodes.cells(labels.x, columns), nodes.runs(labels)
    low, high = np.minimum.reduceat(cells, nodes.starts, 1), np.maximum.reduceat(cells, nodes.starts, 1)
    thresholds = _between(low, high, random.random(low.shape, np.float32))
    is_left = cells <= nodes.spread(thresholds)

    def by_node(of_runs: Array) -> Array:
        return np.add.reduceat(of_runs, runs.starts.searchsorted(nodes.starts), -1)

    counts = np.add.reduceat(is_left, runs.starts, 1, dtype=np.int32).astype(np.float64)
    left, totals = counts, runs.sizes
    if not labels.has_classes:
        y = labels.y[nodes.rows]
        left, totals = np.add.reduceat(is_left * y, nodes.starts, 1), np.add.reduceat(y, nodes.starts)
    on_left = by_node(counts)
    on_right = nodes.sizes - on_left
    scores = by_node(left**2) / on_left.clip(1) + by_node((totals - left) ** 2) / on_right.clip(1)
    scores[np.minimum(on_left, on_right) < leaf] = -np.inf
    best = scores.argmax(0), np.arange(len(nodes.sizes))
    return Splits(columns[best], thresholds[best], scores[best] - by_node(totals**2) / nodes.sizes)


def best_splits(labels: Labels, nodes: Nodes, columns: Array, leaf: int, random: np.random.Generator) -> Splits:
    """Try a threshold between each two neighbours in each of `columns`, `[tried, nodes]`, and keep each node's best."""
    (ranks, x, y), points = labels.by_feature, len(labels.y)
    # One sort orders every node: a key is the node's number followed by the rank. Narrow keys sort faster.
    key_type = np.promote_types(np.int32, np.min_scalar_type(-len(nodes.sizes) * points))
    keys = nodes.cells(ranks, columns) + (nodes.owners * points).astype(key_type)
    keys.sort(axis=1)
    places = nodes.spread((columns - np.arange(len(nodes.sizes))) * points)
    places += keys
    cells = x.take(places)

    on_left = np.arange(1, len(nodes.rows) + 1) - nodes.spread(nodes.starts)
    on_right = nodes.spread(nodes.sizes) - on_left
    left, right = (_squared_counts if labels.has_classes else _squared_sums)(nodes, y.take(places))
    unsplit = left[0, nodes.ends] / nodes.sizes
    left *= 1 / on_left
    right *= 1 / on_right.clip(1)
    scores = np.add(left, right, out=left)
    scores[:, :-1] *= cells[:, 1:] > cells[:, :-1]  # No threshold lies between equal cells.

    highest = scores.max(0) * (np.minimum(on_left, on_right) >= leaf)
    # Ties go to a random entry, and then to the first column, which is a random one.
    entries = np.lexsort((random.random(len(highest)), -highest, nodes.owners))[nodes.starts]
    tried = scores[:, entries].argmax(0)
    thresholds = _between(cells[tried, entries], cells[tried, (entries + 1) % len(highest)], np.float32(0.5))
    gains = np.where(highest[entries] > 0, highest[entries] - unsplit, -np.inf)
    return Splits(columns[tried, np.arange(len(tried))], thresholds, gains)


def _squared_sums(nodes: Nodes, y: Array) -> tuple[Array, Array]:
    """Square the sums of a node's values up to each entry, and after it; all `[tried, entries]`."""
    left = nodes.running_sums(y)
    right = nodes.spread(np.add.reduceat(y[0], nodes.starts)) - left
    return np.square(left, out=left), np.square(right, out=right)


def _squared_counts(nodes: Nodes, y: Array) -> tuple[Array, Array]:
    """Add up the squared counts of a node's classes up to each entry, and after it; all `[tried, entries]`.

    An entry that has n of its class before it raises the first sum by 2n + 1, so the cost does not grow with the
    classes.
    """
    # Ordered by class and then by node, the runs of a class in a node are the same for all the tried.
    order = y.argsort(axis=1, kind="stable")
    run_numbers = y[0, order[0]].astype(np.int64) * len(nodes.sizes) + nodes.owners[order[0]]
    runs = Nodes(order[0], np.unique(run_numbers, return_counts=True)[1])
    before = np.arange(y.shape[1]) - runs.spread(runs.starts)
    after = runs.spread(runs.sizes) - before - 1
    order += np.arange(len(y))[:, None] * y.shape[1]
    raised, lowered = np.empty(y.shape), np.empty(y.shape)
    raised.ravel()[order], lowered.ravel()[order] = 2.0 * before + 1, 2.0 * after + 1
    left = nodes.running_sums(raised)
    return left, nodes.spread(left[0, nodes.ends]) - nodes.running_sums(lowered)


def _between(low: Array, high: Array, share: Array | np.float32) -> Array:
    """The point at `share` of the way from `low`, kept below `high` where rounding would reach it."""
    point = low + share * (high - low)
    return np.where(point < high, point, low)
