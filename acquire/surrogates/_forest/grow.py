"""Grows many trees together, a level at a time.

scikit-learn's forests take longer to import, and to set up each tree, than a round's trees take to grow.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from acquire.surrogates._forest.forest import Forest
from acquire.surrogates._forest.splits import Array, Labels, Nodes, Splits, best_splits, random_splits
from acquire.surrogates.likelihoods import Categorical, Likelihood

# As many distinct points as a bootstrap sample has. Its repeats would cost time and add little.
_SHARE_IN_A_BAG = 0.632
_ORDERS_OF_COLUMNS = 16


@dataclass(frozen=True)
class _Kind:
    """How a kind of tree splits: it tries a `share` of the features, but at most `most_tried`.

    Trees are grown in groups whose arrays have about `cells_at_once` numbers, so as to stay in the cache.
    """

    find: Callable[[Labels, Nodes, Array, int, np.random.Generator], Splits]
    share: float
    most_tried: int
    cells_at_once: int


_BAGGED, _EXTRA = _Kind(best_splits, 1 / 3, 32, 2**17), _Kind(random_splits, 1 / 2, 64, 2**19)


@dataclass(frozen=True)
class Grown:
    """A forest on the CPU. `importances`, `[features]`, sum to 1 unless no tree has a split.

    `is_unseen`, `[points, trees]`, says which points a tree was grown without.
    """

    forest: Forest
    importances: Tensor
    is_unseen: Tensor


def grow(x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, trees: int, leaf: int, *, is_bagged: bool) -> Grown:
    """Grow a random forest, or else extra trees, on `x`, `[points, features]`, and `y`, `[points]`."""
    (points, features), random = x.shape, np.random.default_rng(seed % 2**64)
    answers = y.cpu().numpy()
    samples = np.tile(np.arange(points), (trees, 1))
    if is_bagged:
        samples = random.permuted(samples, axis=1)[:, : round(_SHARE_IN_A_BAG * points)]
    samples = answers.argsort(kind="stable")[np.sort(samples)]
    kind, labels = _BAGGED if is_bagged else _EXTRA, labels_of(x, y, likelihood)
    tried = min(math.ceil(features * kind.share), kind.most_tried)

    def split(nodes: Nodes) -> Splits:
        return kind.find(labels, nodes, _columns_to_try(labels, nodes, tried, random), leaf, random)

    forests, gains = [], np.zeros(features)
    for some in np.array_split(samples, min(math.ceil(samples.size * tried / kind.cells_at_once), trees)):
        forest, gained = grow_trees(labels, some, leaf, split, _leaf_values(answers, likelihood))
        forests.append(forest)
        gains += gained
    is_unseen = np.ones((points, trees), dtype=bool)
    is_unseen[samples, np.arange(trees)[:, None]] = False
    return Grown(Forest.joined(forests), torch.from_numpy(gains / (gains.sum() or 1)), torch.from_numpy(is_unseen))


def labels_of(x: Tensor, y: Tensor, likelihood: Likelihood) -> Labels:
    """Lay out the labels for splitting. Two classes split as the values 0 and 1 do, and more cheaply."""
    cells, answers = np.ascontiguousarray(x.detach().cpu().float().numpy().T), y.cpu().numpy()
    if isinstance(likelihood, Categorical) and likelihood.classes > 2:
        return Labels(cells, answers.astype(np.min_scalar_type(likelihood.classes)))
    # With all values positive, so is the score of every split.
    return Labels(cells, answers.astype(np.float64) - answers.min() + 1)


def grow_trees(
    labels: Labels, samples: Array, leaf: int, split: Callable[[Nodes], Splits], values_of: Callable[[Nodes], Array]
) -> tuple[Forest, Array]:
    """Grow a tree on each of `samples`, `[trees, entries]`, which are in the order of their answers.

    Also return each feature's total gain, `[features]`.
    """
    nodes = Nodes(samples.ravel(), np.full(len(samples), samples.shape[1]))
    levels: list[Splits] = []
    leaves: list[Nodes] = []
    while count := len(nodes.sizes):
        level = Splits(np.zeros(count, np.int64), np.zeros(count, np.float32), np.full(count, -np.inf))
        lowest, highest = (labels.y[nodes.rows[end]] for end in (nodes.starts, nodes.ends))
        if (is_open := (lowest < highest) & (nodes.sizes >= 2 * leaf)).any():
            found = split(nodes.where(is_open))
            level.columns[is_open], level.thresholds[is_open] = found.columns, found.thresholds
            level.gains[is_open] = found.gains
        is_split = np.isfinite(level.gains)
        levels.append(level)
        leaves.append(nodes.where(~is_split))
        nodes = _children(labels, nodes.where(is_split), level.columns[is_split], level.thresholds[is_split])

    columns, thresholds, gains = (np.concatenate([vars(level)[name] for level in levels]) for name in vars(levels[0]))
    is_split = np.isfinite(gains)
    # Nodes are numbered level by level, so the children follow the roots in the order of their parents.
    pairs = len(samples) + 2 * is_split.cumsum()[:, None] - np.array([2, 1])
    children = np.where(is_split[:, None], pairs, np.arange(len(gains))[:, None])
    slots = np.where(is_split, -1, (~is_split).cumsum() - 1)
    forest = Forest(
        roots=torch.arange(len(samples), dtype=torch.int32),
        columns=torch.from_numpy(columns).int(),
        thresholds=torch.from_numpy(thresholds),
        children=torch.from_numpy(children).int(),
        slots=torch.from_numpy(slots).int(),
        values=torch.from_numpy(np.concatenate([values_of(found) for found in leaves], dtype=np.float32)),
    )
    return forest, np.bincount(columns, gains.clip(0), len(labels.x))


def _columns_to_try(labels: Labels, nodes: Nodes, tried: int, random: np.random.Generator) -> Array:
    """Draw columns for each node, `[tried, nodes]`. Where none of them varies, the first becomes one that does."""
    features, count = len(labels.x), len(nodes.sizes)
    # A stretch of one of a few shuffles is much cheaper than a shuffle for each node.
    orders = np.tile(random.permuted(np.tile(np.arange(features), (_ORDERS_OF_COLUMNS, 1)), axis=1), 2)
    firsts = random.integers(len(orders), size=count) * 2 * features + random.integers(features, size=count)
    columns = orders.take(firsts + np.arange(tried)[:, None])

    # Comparing a node's first and last rows clears most nodes at little cost.
    places = columns * labels.x.shape[1]
    first, last = (labels.x.take(places + nodes.rows[end]) for end in (nodes.starts, nodes.ends))
    is_stuck = (first == last).all(0)
    some = nodes.where(is_stuck)
    is_stuck[is_stuck] = ~_varies(some, some.cells(labels.x, columns[:, is_stuck])).any(0)
    stuck = nodes.where(is_stuck)
    varies = _varies(stuck, labels.x[:, stuck.rows])
    columns[0, is_stuck] = (varies * (1 + random.random(varies.shape))).argmax(0)
    return columns


def _varies(nodes: Nodes, cells: Array) -> Array:
    """Whether `cells`, `[columns, entries]`, differ within each node, `[columns, nodes]`."""
    return np.logical_or.reduceat(cells != nodes.spread(cells[:, nodes.starts]), nodes.starts, 1)


def _children(labels: Labels, parents: Nodes, columns: Array, thresholds: Array) -> Nodes:
    """Split each node into its left and its right child."""
    owners = 2 * parents.owners + (parents.cells(labels.x, columns) > parents.spread(thresholds))
    return Nodes(parents.rows[owners.argsort(kind="stable")], np.bincount(owners))


def _leaf_values(answers: Array, likelihood: Likelihood) -> Callable[[Nodes], Array]:
    """Return the map from leaves to their shares of each class, `[leaves, classes]`, or their means, `[leaves, 1]`."""

    def values_of(leaves: Nodes) -> Array:
        y, count = answers[leaves.rows], len(leaves.sizes)
        if isinstance(likelihood, Categorical):
            width = likelihood.classes
            totals = np.bincount(leaves.owners * width + y, minlength=count * width).reshape(count, width)
        else:
            totals = np.bincount(leaves.owners, y, count)[:, None]
        return totals / leaves.sizes[:, None]

    return values_of
