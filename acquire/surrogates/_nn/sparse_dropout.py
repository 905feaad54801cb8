"""Computes draws of a dropout network with two hidden layers, at under half the arithmetic.

All draws share the second layer's product with every unit. Each takes off what its few dropped units gave, and does so
only for the units that it keeps. Points lie along the last axis, so that picking units is copying whole rows.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import embedding

from acquire.surrogates._nn.layers import ACTIVATIONS, StackedNetwork


@dataclass(frozen=True)
class SparseDropout:
    """Dropout draws, as corrections to one shared product.

    `dropped` are units of the first hidden layer and `kept` of the second, `[draws, some]`, padded to one length.
    `surplus` is `[draws, kept, dropped]` and `last` `[draws, outputs, kept]`; both are zero for the padding.
    """

    front: StackedNetwork
    dropped: Tensor
    kept: Tensor
    surplus: Tensor
    last: Tensor
    last_bias: Tensor

    @classmethod
    def of(cls, network: StackedNetwork, keeps_first: Tensor, keeps_second: Tensor, scale: float) -> Self:
        """Build the draws from masks, `[draws, width]`. `scale` multiplies a kept unit."""
        middle, last = (scale * weight[0] for weight in network.weights[-2:])
        (dropped, is_dropped), (kept, is_kept) = _listed(~keeps_first), _listed(keeps_second)
        return cls(
            replace(network, weights=[*network.weights[:-2], middle[None]], biases=network.biases[:-1]),
            dropped,
            kept,
            middle[dropped[:, None], kept[..., None]] * is_dropped[:, None],
            (last[kept] * is_kept[..., None]).mT.contiguous(),
            network.biases[-1].mT,
        )

    def __call__(self, x: Tensor) -> Tensor:
        """Map `[1, points, in]` to `[draws, points, outputs]`."""
        first = self.front.hidden(x)[0].T.contiguous()
        shared = torch.addmm(self.front.biases[-1][0].T, self.front.weights[-1][0].T, first)
        second = embedding(self.kept, shared).baddbmm_(self.surplus, embedding(self.dropped, first), alpha=-1)
        return torch.baddbmm(self.last_bias, self.last, ACTIVATIONS[self.front.activation](second)).mT


def _listed(is_wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Map `[draws, width]` to each draw's wanted units, then others, and which is which; `[draws, most]` each."""
    flags, units = is_wanted.sort(dim=1, descending=True, stable=True)
    most = max(int(is_wanted.sum(1).max()), 1)
    return units[:, :most].contiguous(), flags[:, :most]
