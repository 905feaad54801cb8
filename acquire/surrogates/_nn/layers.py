"""Defines networks whose members lie along the first axis of every weight."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, Self

import torch
from torch import Tensor
from torch.nn import functional

Activation = Literal["gelu", "relu", "tanh"]
Image = tuple[int, int, int]
"""Channels, height and width."""

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "relu": torch.relu_,
    "tanh": torch.tanh_,
}
_LARGEST_SIDE = 64
_FIRST_CHANNELS = 16


@dataclass(frozen=True)
class StackedNetwork:
    """Several networks as one, whose weights are `[members, in, out]` and biases `[members, 1, out]`.

    Leading layers may have a single member, which the others share and which is computed once. With an `image`, the
    first weights are convolutions, `[members, out, in, side, side]`.
    """

    weights: Sequence[Tensor]
    biases: Sequence[Tensor]
    activation: Activation
    image: Image | None = None

    @classmethod
    def random(
        cls,
        members: int,
        sizes: Sequence[int],
        activation: Activation,
        generator: torch.Generator,
        image: Image | None = None,
    ) -> Self:
        """Initialise networks at random.

        `sizes` are those of the dense layers, input and output included. Convolutions set their own input's.
        """
        kernels, flat = _convolutions(image) if image else ([], sizes[0])
        dense = list(pairwise([flat, *sizes[1:]]))
        fans = [*(math.prod(kernel[1:]) for kernel in kernels), *(a for a, _ in dense)]
        # torch's own initialisers would misread the fan-in of a stacked weight.
        weights = [
            torch.randn(members, *shape, generator=generator, dtype=torch.float32) / fan**0.5
            for shape, fan in zip([*kernels, *dense], fans, strict=True)
        ]
        outputs = [*(kernel[0] for kernel in kernels), *sizes[1:]]
        return cls(weights, [torch.zeros(members, 1, size, dtype=torch.float32) for size in outputs], activation, image)

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        activation = stored_activation(tensors)
        layers = range(sum(name.startswith("weight") for name in tensors))
        image = tuple(tensors["image"].tolist()) if "image" in tensors else None
        return cls([tensors[f"weight{i}"] for i in layers], [tensors[f"bias{i}"] for i in layers], activation, image)

    def tensors(self) -> dict[str, Tensor]:
        named = {f"weight{i}": weight for i, weight in enumerate(self.weights)}
        named |= {f"bias{i}": bias for i, bias in enumerate(self.biases)}
        named[self.activation] = torch.zeros(0)
        if self.image:
            named["image"] = torch.tensor(self.image)
        return {name: tensor.detach().cpu().contiguous() for name, tensor in named.items()}

    @property
    def members(self) -> int:
        return len(self.weights[-1])

    @property
    def convolutions(self) -> int:
        return sum(weight.ndim == 5 for weight in self.weights)

    def parameters(self) -> list[Tensor]:
        return [*self.weights, *self.biases]

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return replace(self, weights=[*map(change, self.weights)], biases=[*map(change, self.biases)])

    def __call__(self, x: Tensor, masks: Tensor | None = None) -> Tensor:
        """Map `[members or 1, points, in]` to `[members, points, out]`."""
        return linear(self.hidden(x, masks), self.weights[-1], self.biases[-1])

    def hidden(self, x: Tensor, masks: Tensor | None = None) -> Tensor:
        """Return what the last layer sees, `[members or 1, points, width]`.

        `masks`, `[dense hidden layers, members, points, width]`, multiply the hidden activations.
        """
        first = self.convolutions
        x = self._convolved(x) if first else x
        for layer, (weight, bias) in enumerate(zip(self.weights[first:-1], self.biases[first:-1], strict=True)):
            x = ACTIVATIONS[self.activation](linear(x, weight, bias))
            x = x if masks is None else x * masks[layer]
        return x

    def _convolved(self, x: Tensor) -> Tensor:
        """Apply the convolutions, with members as groups of channels.

        In the first layer, those that see the same images need no groups.
        """
        assert self.image
        groups, points, _ = x.shape
        x = x.transpose(0, 1).reshape(points, -1, *self.image[1:])
        x = functional.avg_pool2d(x, _shrinking(self.image)) if _shrinking(self.image) > 1 else x
        x = x.contiguous(memory_format=torch.channels_last)
        for weight, bias in zip(self.weights[: self.convolutions], self.biases, strict=False):
            x = functional.conv2d(x, weight.flatten(0, 1), bias.flatten(), weight.shape[-1] // 2, groups=groups)
            x, groups = ACTIVATIONS[self.activation](x), len(weight)
        return x.reshape(points, groups, -1).transpose(0, 1)


def stored_activation(tensors: Mapping[str, Tensor]) -> Activation:
    """Return the activation, which is stored as the name of an empty tensor."""
    return next(name for name in ACTIVATIONS if name in tensors)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Map `[members or 1, points, in]` to `[members, points, out]`."""
    if len(x) == len(weight):
        return torch.baddbmm(bias, x, weight)
    return torch.baddbmm(bias, x.expand(len(weight), -1, -1), weight) if len(x) == 1 else x @ weight[0] + bias


def is_indicator(x: Tensor) -> Tensor:
    """Map `[rows, features]` to whether each feature has only two values, as a category's has."""
    return ((x == x.amin(0)) | (x == x.amax(0))).all(0)


def dropout_masks(shape: Sequence[int], rate: float, generator: torch.Generator) -> Tensor:
    return (torch.rand(shape, generator=generator, dtype=torch.float32) >= rate).float() / (1 - rate or 1)


def _shrinking(image: Image) -> int:
    return min(math.ceil(max(image[1:]) / _LARGEST_SIDE), min(image[1:]) // 8) or 1


def _convolutions(image: Image) -> tuple[list[tuple[int, ...]], int]:
    """Return the kernels' shapes, and the size of their output.

    A 5 x 5 kernel has stride 2; a tiny image gets one 3 x 3.
    """
    channels, (height, width) = image[0], (side // _shrinking(image) for side in image[1:])
    kernels: list[tuple[int, ...]] = []
    while min(height, width) >= 12 or not kernels:
        side, wider = 5 if min(height, width) >= 12 else 3, _FIRST_CHANNELS << len(kernels)
        kernels.append((wider, channels, side, side))
        channels, (height, width) = wider, ((length - side) // (side // 2) + 1 for length in (height, width))
    return kernels, channels * height * width
