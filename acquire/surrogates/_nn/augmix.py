"""AugMix (Hendrycks et al. 2020): an image blended with three randomly changed copies of itself.

A chain has one to three operations: rotate, shear, translate, autocontrast, posterise and solarise. Its moves are
composed into one warp. None of them is among the corruptions that `evaluate` tests with.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from acquire.surrogates._nn.augment import warped
from acquire.surrogates._nn.layers import Image
from acquire.surrogates.likelihoods import Categorical, Likelihood

_CHAINS, _DEEPEST = 3, 3
_ROTATE, _SHEAR_X, _SHEAR_Y, _MOVE_X, _MOVE_Y, _STRETCH, _POSTERISE, _SOLARISE = range(8)


@dataclass(frozen=True)
class AugMix:
    """A bank of recipes for pixels from `low` to `low + span`.

    `maps` is `[recipes, chains, 2, 3]`. `tones`, `[recipes, chains, 3]`, has whether to stretch the contrast, the
    number of levels (0 for all), and the level above which to invert. `weights`, `[recipes, chains]`, leave the rest
    to the image itself.
    """

    image: Image
    low: Tensor
    span: Tensor
    maps: Tensor
    tones: Tensor
    weights: Tensor

    @classmethod
    def random(cls, recipes: int, image: Image, x: Tensor, generator: torch.Generator) -> Self:
        def uniform(*shape: int) -> Tensor:
            return torch.rand(recipes, *shape, generator=generator, dtype=torch.float32)

        operations = (uniform(_CHAINS, _DEEPEST) * 8).long()
        operations[torch.arange(_DEEPEST) > uniform(_CHAINS, 1) * _DEEPEST] = -1
        strengths = 2 * uniform(_CHAINS, _DEEPEST) - 1

        def strength(operation: int) -> Tensor:
            return strengths * (operations == operation)

        angle = strength(_ROTATE) * math.radians(15)
        entries = [
            *(angle.cos(), 0.2 * strength(_SHEAR_X) - angle.sin(), 0.2 * strength(_MOVE_X)),
            *(0.2 * strength(_SHEAR_Y) + angle.sin(), angle.cos(), 0.2 * strength(_MOVE_Y)),
            *(0 * angle, 0 * angle, 0 * angle + 1),
        ]
        first, second, third = torch.stack(entries, -1).view(recipes, _CHAINS, _DEEPEST, 3, 3).unbind(2)
        coarseness = strength(_POSTERISE).abs().amax(-1)
        tones = [
            (operations == _STRETCH).any(-1).float(),
            torch.where(coarseness > 0, 2 ** (4 - 2 * coarseness).round(), 0),
            1 - 0.5 * strength(_SOLARISE).abs().amax(-1),
        ]
        shares = -(1 - uniform(_CHAINS)).log() + 1e-9  # Normalised, these are Dirichlet(1).
        parts = (first @ second @ third)[:, :, :2], torch.stack(tones, -1), uniform(1) * shares / shares.sum(1, True)
        return cls(image, x.min(), (x.max() - x.min()).clamp(min=1e-6), *(part.to(x.device) for part in parts))

    def __call__(self, x: Tensor, recipes: Tensor) -> Tensor:
        """Change each of the images `[..., pixels]` by its own recipe, `[...]`."""
        clean = ((x - self.low) / self.span)[..., None, :]
        chains = warped(clean.expand(*x.shape[:-1], _CHAINS, -1).contiguous(), self.maps[recipes], self.image)
        stretch, levels, ceiling = self.tones[recipes][..., None].unbind(-2)
        least, most = chains.aminmax(dim=-1, keepdim=True)
        chains = (chains - stretch * least) / torch.where(stretch > 0, (most - least).clamp(min=1e-3), 1)
        chains = torch.where(levels > 0, (chains * levels).round() / levels.clamp(min=1), chains)
        chains = torch.where(chains > ceiling + 1e-4, 1 - chains, chains)
        return x + self.span * (self.weights[recipes][..., None, :] @ (chains - clean))[..., 0, :]


def disagreement(views: Tensor, likelihood: Likelihood) -> Tensor:
    """Map `[views, members, points, outputs]` to the Jensen-Shannon divergence, `[members, points]`.

    For values, it is that of nearby Gaussians of unit variance: half the variance of the means.
    """
    if isinstance(likelihood, Categorical):
        return likelihood.information(views.flatten(1, 2)).view(views.shape[1:3])
    return views[..., 0].var(0, correction=0) / 2
