"""Dense networks whose members lie along the first axis of every weight."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, Self

import torch
from torch import Tensor
from torch.nn import functional

Activation = Literal["gelu", "relu", "tanh"]
_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "relu": torch.relu_,
    "tanh": torch.tanh_,
}


@dataclass(frozen=True)
class StackedNetwork:
    """Weights are `[members, in, out]` and biases `[members, 1, out]`.

    Leading layers may have a single member, which the others share and which is computed once.
    """

    weights: Sequence[Tensor]
    biases: Sequence[Tensor]
    activation: Activation

    @classmethod
    def random(cls, members: int, sizes: Sequence[int], activation: Activation, generator: torch.Generator) -> Self:
        # torch's own initialisers would misread the fan-in of a stacked weight.
        weights = [
            torch.randn(members, a, b, generator=generator, dtype=torch.float32) / a**0.5 for a, b in pairwise(sizes)
        ]
        return cls(weights, [torch.zeros_like(weight[:, :1]) for weight in weights], activation)

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor], activation: Activation) -> Self:
        layers = range(sum(name.startswith("weight") for name in tensors))
        return cls([tensors[f"weight{i}"] for i in layers], [tensors[f"bias{i}"] for i in layers], activation)

    def tensors(self) -> dict[str, Tensor]:
        named = {f"weight{i}": weight for i, weight in enumerate(self.weights)}
        named |= {f"bias{i}": bias for i, bias in enumerate(self.biases)}
        return {name: tensor.detach().cpu() for name, tensor in named.items()}

    def parameters(self) -> list[Tensor]:
        return [*self.weights, *self.biases]

    def shapes(self) -> list[torch.Size]:
        return [weight.shape for weight in self.weights]

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return replace(self, weights=[*map(change, self.weights)], biases=[*map(change, self.biases)])

    def __call__(self, x: Tensor, masks: Tensor | None = None) -> Tensor:
        """`[members or 1, points, in]` to `[members, points, out]`.

        `masks`, `[hidden layers, points, width]`, multiply the hidden activations.
        """
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer:
                x = _ACTIVATIONS[self.activation](x)
                if masks is not None:
                    x = x * masks[layer - 1]
            shared = x.shape[0] != weight.shape[0]
            x = torch.baddbmm(bias, x.expand(weight.shape[0], -1, -1) if shared else x, weight)
        return x
