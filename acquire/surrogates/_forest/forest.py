"""Holds trees as tensors, which predict on any device and export without pickle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

_LEVELS_AT_ONCE = 6


@dataclass(frozen=True)
class Forest:
    """The nodes of all the trees, of which `roots`, `[trees]`, are the first.

    A row goes from a node to `children[node, x[columns[node]] > thresholds[node]]`, and a leaf is its own child.
    `slots`, `[nodes]`, gives a leaf's row of `values`, `[leaves, classes or 1]`, and is -1 for other nodes.
    """

    roots: Tensor
    columns: Tensor
    thresholds: Tensor
    children: Tensor
    slots: Tensor
    values: Tensor

    @classmethod
    def joined(cls, forests: Sequence[Self]) -> Self:
        """Put the trees of several forests into one."""
        parts, nodes, leaves = [], 0, 0
        for part in forests:
            slots = part.slots.where(part.slots < 0, part.slots + leaves)
            parts.append((part.roots + nodes, part.columns, part.thresholds, part.children + nodes, slots, part.values))
            nodes, leaves = nodes + len(part.slots), leaves + len(part.values)
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(tensor.to(device) for tensor in vars(self).values()))

    def leaves(self, x: Tensor) -> Tensor:
        """Map `[points, features]` to the row of `values` that each tree gives, `[points, trees]`."""
        cells, children = x.detach().flatten(), self.children.flatten()
        nodes = self.roots.repeat(len(x))
        starts = (torch.arange(len(x), dtype=nodes.dtype, device=x.device) * x.shape[1]).repeat_interleave(
            len(self.roots)
        )
        found, walking = torch.empty_like(nodes), torch.arange(len(nodes), device=x.device)
        while len(walking):
            for _ in range(_LEVELS_AT_ONCE):
                cell = cells.index_select(0, self.columns.index_select(0, nodes).add_(starts))
                # Comparing in place, into numbers, is quicker than going through booleans.
                sides = cell.gt_(self.thresholds.index_select(0, nodes)).to(nodes.dtype)
                nodes = children.index_select(0, sides.add_(nodes, alpha=2))
            slots = self.slots.index_select(0, nodes)
            found.index_copy_(0, walking, slots)
            unfinished = (slots < 0).nonzero()[:, 0]
            walking, nodes, starts = (each.index_select(0, unfinished) for each in (walking, nodes, starts))
        return found.view(len(x), len(self.roots))

    def mean(self, leaves: Tensor) -> Tensor:
        """Average the values of `leaves`, `[..., trees]`, to `[..., classes or 1]`."""
        means = embedding_bag(leaves.flatten(0, -2), self.values, mode="mean")
        return means.view(*leaves.shape[:-1], self.values.shape[1])

    def moments(self, x: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance, `[points, classes or 1]` each, of the first trees, by `counts`, `[points, some]`.

        They are NaN for a point for which no tree counts.
        """
        leaves, shares = self.leaves(x)[:, : counts.shape[1]], counts / counts.sum(1, keepdim=True)
        mean, square = (
            embedding_bag(leaves, values, mode="sum", per_sample_weights=shares.to(values))
            for values in (self.values, self.values.square())
        )
        return mean, (square - mean.square()).clamp(min=0)
