"""Simulates distribution shift: corrupted or noisy rows, or other class frequencies. Intensities run from 1 to 5."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from acquire.evaluation.forecasts import Rows
from acquire.surrogates._nn.layers import Image, is_indicator

INTENSITIES = range(1, 6)

Corruption = Callable[[Tensor, float, torch.Generator], Tensor]
"""Of images, `[rows, channels, height, width]` from 0 to 1, by a strength from 0.2 to 1."""


def _noise(x: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    return x + 0.4 * strength * torch.randn(x.shape, generator=generator)


def _impulses(x: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    chance = torch.rand(x.shape, generator=generator) / (0.25 * strength)
    return torch.where(chance < 1, (chance < 0.5).float(), x)


def _blur(x: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    width = max(strength * min(x.shape[2:]) / 12, 0.3)
    for _ in range(2):
        places = torch.arange(x.shape[-1])
        x = (x @ (-(((places - places[:, None]) / width) ** 2) / 2).softmax(0)).mT
    return x


def _contrast(x: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    return x.lerp(x.mean((2, 3), keepdim=True), 0.85 * strength**0.5)


def _brightness(x: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    return x + 0.5 * strength


def _pixelation(x: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    coarse = [max(round(side * (0.7 - 0.45 * strength)), 1) for side in x.shape[2:]]
    return functional.interpolate(functional.interpolate(x, coarse, mode="area"), x.shape[2:])


CORRUPTIONS: dict[str, Corruption] = {
    "noise": _noise,
    "impulses": _impulses,
    "blur": _blur,
    "contrast": _contrast,
    "brightness": _brightness,
    "pixelation": _pixelation,
}


def changed_rows(features: NDArray[np.float32], image: Image | None, seed: int) -> Iterator[tuple[str, int, Rows]]:
    """Yield each kind and intensity, with the `[rows, features]` under it."""
    x, generator = torch.from_numpy(features), torch.Generator().manual_seed(seed)
    low, span = x.min(), (x.max() - x.min()).clamp(min=1e-6)
    if image:
        for (kind, corruption), intensity in product(CORRUPTIONS.items(), INTENSITIES):
            pictures = corruption(((x - low) / span).view(len(x), *image), intensity / 5, generator)
            yield kind, intensity, (low + span * pictures.clamp(0, 1)).reshape(x.shape).numpy()
        return
    for intensity in INTENSITIES:
        noisy = x + intensity / 5 * x.std(0, correction=0) * torch.randn(x.shape, generator=generator)
        # Some rows get another row's categories.
        is_swapped = torch.rand(len(x), 1, generator=generator) < intensity / 20
        swapped = torch.where(is_swapped, x[torch.randperm(len(x), generator=generator)], x)
        yield "noise", intensity, torch.where(is_indicator(x), swapped, noisy).numpy()


def with_label_shift(truth: Rows, intensity: int, seed: int) -> Rows:
    """Resample the rows. The most favoured class, or the highest value, weighs 3 ** intensity times the least."""
    random, (kinds, ranks) = np.random.default_rng(seed), np.unique(truth, return_inverse=True)
    ranks = random.permutation(len(kinds))[ranks] if truth.dtype.kind == "i" else ranks
    weights = 3.0 ** (intensity * ranks / max(len(kinds) - 1, 1))
    return random.choice(len(truth), len(truth), p=weights / weights.sum())
