"""Treats a network's weights as one vector, for the methods that treat them all alike."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from acquire.surrogates._nn.layers import StackedNetwork

Energy = Callable[[Tensor], Tensor]
"""From `[members, size]` to a loss or a negative log density, `[members]`."""

_POWER_STEPS = 10


@dataclass(frozen=True)
class FlatWeights:
    """Converts networks shaped like `template` to and from `[members, size]`."""

    template: StackedNetwork

    def vectors(self, network: StackedNetwork) -> Tensor:
        return torch.cat([tensor.detach().flatten(1) for tensor in network.parameters()], 1)

    def network(self, vectors: Tensor) -> StackedNetwork:
        shapes, layers = [tensor.shape[1:] for tensor in self.template.parameters()], len(self.template.weights)
        parts = vectors.split([math.prod(shape) for shape in shapes], 1)
        tensors = [part.reshape(len(vectors), *shape) for part, shape in zip(parts, shapes, strict=True)]
        return replace(self.template, weights=tensors[:layers], biases=tensors[layers:])

    def prior(self, gain: float) -> Tensor:
        """Return the prior's deviations, `[size]`: `gain` over the root of a weight's fan-in, and 1 for a bias."""
        weights = [
            torch.full_like(weight[:1], gain / math.sqrt(weight[0, 0].numel() if weight.ndim == 5 else weight.shape[1]))
            for weight in self.template.weights
        ]
        biases = [torch.ones_like(bias[:1]) for bias in self.template.biases]
        return self.vectors(replace(self.template, weights=weights, biases=biases))[0]


@torch.enable_grad()
def with_gradient(energy: Energy, at: Tensor) -> tuple[Tensor, Tensor]:
    value = energy(at := at.detach().requires_grad_())
    return value.detach(), torch.autograd.grad(value.sum(), at)[0]


@torch.enable_grad()
def sharpness(energy: Energy, at: Tensor, direction: Tensor) -> Tensor:
    """Estimate each member's largest Hessian eigenvalue, `[members, 1]`, by power iteration from `direction`."""
    at = at.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(energy(at).sum(), at, create_graph=True)
    for _ in range(_POWER_STEPS):
        unit = direction / direction.norm(dim=1, keepdim=True).clamp(min=1e-20)
        (direction,) = torch.autograd.grad(gradient, at, unit, retain_graph=True)
    largest: Tensor = direction.norm(dim=1, keepdim=True)
    return largest
