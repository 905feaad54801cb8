"""Flags rows that are unlike those seen, by the distance to their nearest neighbours."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

_NEIGHBOURS = 3
_SHARE_FLAGGED = 0.01


@dataclass(frozen=True)
class Novelty:
    """The rows `seen`, `[rows, features]`, a hundredth of which are further than `limit` from the others."""

    seen: Tensor
    limit: Tensor

    @classmethod
    def of(cls, rows: Tensor) -> Self:
        seen = rows.unique(dim=0)
        distances = torch.cdist(seen, seen).fill_diagonal_(torch.inf if len(seen) > 1 else 0)
        nearest = distances.topk(max(min(_NEIGHBOURS, len(seen) - 1), 1), largest=False).values.mean(1)
        return cls(seen, nearest.quantile(1 - _SHARE_FLAGGED, interpolation="higher") * 1.001)

    def __call__(self, x: Tensor) -> Tensor:
        """Map `[points, features]` to flags, `[points]`."""
        nearest = torch.cdist(x, self.seen).topk(max(min(_NEIGHBOURS, len(self.seen) - 1), 1), largest=False).values
        return nearest.mean(1) > self.limit
