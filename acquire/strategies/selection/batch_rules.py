"""Batch rules: from a weight for each open row to a batch of distinct rows.

Each rule takes non-negative weights, `[open rows]`, and returns positions in `request.open_rows`.
"""

from collections.abc import Iterator
from functools import partial
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acquire.strategies.base import Request, RowNumbers
from acquire.strategies.selection.chunks import learned
from acquire.strategies.selection.kernel_coverage import KernelCoverage, kernel_width

Weights = NDArray[np.float64]

_ROWS_AT_ONCE = 1024


class Criterion(Protocol):
    """The worth of each candidate, given those picked so far."""

    def gains(self) -> Tensor:
        """Give each candidate's gain, `[candidates]`."""

    def pick(self, candidate: int) -> None: ...


def greedy(criterion: Criterion, size: int) -> list[int]:
    """Pick `size` candidates, each of the highest gain given those before."""
    picked: list[int] = []
    for _ in range(size):
        gains = criterion.gains().clone()
        gains[picked] = -torch.inf
        picked.append(int(gains.argmax()))
        criterion.pick(picked[-1])
    return picked


def distinct_sample(request: Request, most: int) -> RowNumbers:
    """Sample up to `most` positions: all of them, in a pool that is small enough."""
    return leaders(
        request, np.random.default_rng([request.seed, 1]).random(len(request.open_rows)), max(most, request.size)
    )


def top(request: Request, weights: Weights) -> RowNumbers:
    """Take the rows of the highest weights."""
    return leaders(request, weights, request.size)


def sampled(request: Request, weights: Weights) -> RowNumbers:
    """Sample without replacement, in proportion to weight (Kirsch et al. 2023)."""
    clocks = np.random.default_rng(request.seed).exponential(size=len(weights))
    return leaders(request, _positive(weights) / clocks, request.size)


def covering(
    request: Request, weights: Weights, shortlist: int, reach: float, *, typical: bool = True, by_learned: bool = False
) -> RowNumbers:
    """Pick rows that stand for the most weight not yet covered by a taken or picked row.

    Unless `typical`, a row's own weight multiplies that, which favours the heavy rows themselves.
    `by_learned` compares rows by the surrogate's learned features.

    A shortlist stands in for the pool. Priority sampling (Duffield et al. 2007) keeps every heavy
    row, and raises the weights of the light ones that it keeps to make up for the rest.
    """
    random = np.random.default_rng(request.seed)
    weights = _positive(weights)
    priorities = weights / (1 - random.random(len(weights)))
    room = max(shortlist, 2 * request.size)
    kept = leaders(request, priorities, room)
    threshold = priorities[kept].min() if len(kept) == room < len(weights) else 0.0
    mass = np.maximum(weights[kept], threshold)
    merits = np.ones(len(kept)) if typical else weights[kept] / weights[kept].max()

    sample = random.choice(len(request.features), min(len(request.features), 500), replace=False)
    place = partial(learned, request) if by_learned else request.inputs
    coverage = KernelCoverage(
        place(request.open_rows[kept]),
        torch.from_numpy(mass / mass.max()).float().to(request.device),
        torch.from_numpy(merits).float().to(request.device),
        reach * kernel_width(place(sample)),
    )
    for start in range(0, len(request.taken_rows), _ROWS_AT_ONCE):
        coverage.cover(place(request.taken_rows[start : start + _ROWS_AT_ONCE]))
    return kept[greedy(coverage, request.size)]


def _positive(weights: Weights) -> Weights:
    """Keep rows of no weight in the draw, behind the others."""
    return weights + 1e-9 * (float(weights.max()) or 1.0)


def leaders(request: Request, priorities: Weights, most: int) -> RowNumbers:
    """List up to `most` positions by falling priority, without copies of taken rows or of each other.

    Copies come last, and only as far as they are needed to fill the batch. A search for a class keeps them in
    their place: a copy of a find is one more find, and the bound on recall assumes that none is held back.
    """
    if request.sought is not None:
        return next(_by_priority(priorities, most, block=most))
    seen = {hash(row.tobytes()) for row in request.features[np.append(request.taken_rows, request.audit_rows)]}
    fresh: list[int] = []
    copies: dict[int, list[int]] = {}
    for block in _by_priority(priorities, 2 * most):
        for position, row in zip(block.tolist(), request.features[request.open_rows[block]], strict=True):
            key = hash(row.tobytes())
            if key in seen:
                copies.setdefault(key, []).append(position)
                continue
            seen.add(key)
            fresh.append(position)
            if len(fresh) == most:
                return np.array(fresh)
    # One copy of each row before a second of any.
    ranked = sorted(
        (turn, -priorities[p], p) for group in copies.values() for turn, p in enumerate(group[: request.size])
    )
    return np.array(fresh + [position for _, _, position in ranked[: max(request.size - len(fresh), 0)]])


def _by_priority(priorities: Weights, expected: int, block: int = _ROWS_AT_ONCE) -> Iterator[RowNumbers]:
    """Blocks of positions, with ties in the pool's order. Those past `expected` are sorted only if asked for."""
    least = np.partition(priorities, -expected)[-expected] if expected < len(priorities) else -np.inf
    for is_leading in (True, False):
        positions = np.flatnonzero((priorities >= least) == is_leading)
        order = positions[np.argsort(-priorities[positions], kind="stable")]
        yield from (order[start : start + block] for start in range(0, len(order), block))
