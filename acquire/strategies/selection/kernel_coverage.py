"""Weighted kernel coverage (after Bae et al. 2024).

A row is covered as far as its most similar taken row reaches: the sum to raise is, over rows i,
weight(i) * max over taken j of k(i, j), for an RBF kernel k. It is submodular, so greedy picks do well.
"""

import torch
from torch import Tensor

_ROWS_AT_ONCE = 128
# With this many features, and few enough points, keeping all similarities is quicker than computing them again.
_FEATURES_TO_KEEP_FROM, _MOST_POINTS_TO_KEEP = 64, 4000


def kernel_width(sample: Tensor) -> float:
    """The median distance between distinct rows of `[rows, features]`."""
    distances = torch.pdist(sample.cpu())
    distances = distances[distances > 0]
    return distances.median().item() if len(distances) else 1.0


class KernelCoverage:
    """Weighted coverage under a kernel. `points`, `[n, features]`, are the candidates and the rows to cover.

    `weights`, `[n]`, say how much each is worth covering, and `merits`, `[n]`, multiply its own gain.
    """

    def __init__(self, points: Tensor, weights: Tensor, merits: Tensor, width: float) -> None:
        self._weights, self._merits = weights, merits
        self._centre, self._scale = points.mean(0), 2**-0.5 / width
        self._points = (points - self._centre) * self._scale
        self._squares = self._points.square().sum(1)
        self._covered = torch.zeros_like(weights)
        self._gains: Tensor | None = None
        is_worth_keeping = points.shape[1] >= _FEATURES_TO_KEEP_FROM and len(points) <= _MOST_POINTS_TO_KEEP
        self._kept = self._all_similarities() if is_worth_keeping else None

    def cover(self, taken: Tensor) -> None:
        """Count rows, `[m, features]`, as taken already."""
        similarity = self._similarity((taken - self._centre) * self._scale)
        self._covered = torch.maximum(self._covered, similarity.amax(0))
        self._gains = None

    def gains(self) -> Tensor:
        """How much each point would raise the sum, times its merit, `[n]`."""
        if self._gains is None:
            everyone = torch.arange(len(self._points), device=self._points.device)
            self._gains = self._gains_within(everyone, torch.ones_like(self._covered))
        return self._gains

    def pick(self, candidate: int) -> None:
        # Only the few rows that the pick covers better change anyone's gain.
        similarity = self._similarity(self._points[candidate, None])[0]
        improved = (similarity > self._covered).nonzero()[:, 0]
        self._gains = self.gains() - self._gains_within(improved, similarity)
        self._covered = torch.maximum(self._covered, similarity)

    def _gains_within(self, rows: Tensor, ceiling: Tensor) -> Tensor:
        """Each candidate's gain, `[n]`, from `rows` alone, counting similarity up to `ceiling`, `[n]`."""
        total = torch.zeros_like(self._weights)
        for block in rows.split(_ROWS_AT_ONCE):
            floor = self._covered[block, None]
            similarity = (
                self._similarity(self._points[block]) if self._kept is None else self._kept.index_select(0, block)
            )
            total += self._weights[block] @ similarity.clamp_(floor, ceiling[block, None]).sub_(floor)
        return total * self._merits

    def _all_similarities(self) -> Tensor:
        """`[n, n]`, of which one half is computed and the other mirrored."""
        found = self._points.new_empty(len(self._points), len(self._points))
        for start in range(0, len(found), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            block = self._similarity(self._points[rows], start)
            found[start:, rows], found[rows, start:] = block.T, block
        return found

    def _similarity(self, scaled: Tensor, first: int = 0) -> Tensor:
        """`[m, features]` to `[m, n - first]`. The clamp keeps exp clear of denormal numbers, which are slow."""
        exponent = torch.addmm(self._squares[first:], scaled, self._points[first:].T, beta=-1, alpha=2)
        return exponent.sub_(scaled.square().sum(1, keepdim=True)).clamp_(-40, 0).exp_()
