"""A random forest (Breiman 2001) and extra trees (Geurts et al. 2006), as one forest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from acquire.settings import Settings
from acquire.surrogates._forest.forest import Forest
from acquire.surrogates._forest.grow import grow
from acquire.surrogates.base import DEFAULT_DRAWS, Draws, Posterior
from acquire.surrogates.likelihoods import Categorical, Likelihood

_BAGGED_SHARE = 0.4
_MOST_LEAVES, _MOST_LEFT_OUT = 4000, 2000
# The probability that is shared among all classes, as a leaf gives most of them exactly 0.
_SMOOTHING = 1e-3
_LEAST_NOISE_SHARE = 0.3


class Trees(Settings):
    """A random forest and extra trees: strong on tables with thresholds, categories or irrelevant columns."""

    trees: int = Field(100, ge=2, le=2000)
    """Trees in all. Two fifths are a random forest's, and the rest are extra trees."""
    leaf: int | None = Field(None, ge=1)
    """The fewest labels in a leaf. Unset: 1, and one more for each 4,000 labels."""
    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Functions to draw from the posterior, for scoring. Each is the mean of its share of the trees."""

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> "TreesPosterior":
        count, leaf = math.ceil(_BAGGED_SHARE * self.trees), self.leaf or 1 + len(x) // _MOST_LEAVES
        bagged = grow(x, y, likelihood, seed, count, leaf, is_bagged=True)
        extra = grow(x, y, likelihood, seed + 1, self.trees - count, leaf, is_bagged=False)
        forest = Forest.joined([bagged.forest, extra.forest]).to(x.device)
        importances = extra.importances.to(x.dtype).to(x.device)
        posterior = TreesPosterior(forest, importances, x.new_tensor([0.0, 1.0]), likelihood)

        rows = np.random.default_rng(seed).permutation(len(x))[:_MOST_LEFT_OUT]
        mean, spread = forest.moments(x[rows], bagged.is_unseen[rows].to(x))
        if isinstance(likelihood, Categorical):
            left_out = x.new_full((len(x), likelihood.classes), torch.nan)
            left_out[rows] = _logits(mean)
            return replace(posterior, left_out=left_out)
        # Trees disagree about noise too, so their spread is shrunk until it leaves some of the error to the noise.
        error = (mean[:, 0] - y[rows]).square().nanmean().nan_to_num(1.0).clamp(min=1e-6)
        spread = spread.nanmean().nan_to_num(0.0).clamp(min=1e-12)
        share = ((1 - _LEAST_NOISE_SHARE) * error / spread).clamp(max=1)
        return replace(posterior, noise=torch.stack([error - share * spread, share]))

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> "TreesPosterior":
        forest = Forest(*(tensors[field.name] for field in fields(Forest)))
        return TreesPosterior(forest, tensors["importances"], tensors["noise"], likelihood)


@dataclass(frozen=True)
class TreesPosterior:
    """A fitted forest. `importances` is `[features]`, and `left_out` has out-of-bag logits, `[labels, classes]`.

    For values, `noise` has the noise variance, and the share of the trees' variance that counts as doubt.
    """

    forest: Forest
    importances: Tensor
    noise: Tensor
    likelihood: Likelihood
    left_out: Tensor | None = None

    @property
    def diagnostics(self) -> Mapping[str, float | str]:
        return {"leaves_per_tree": len(self.forest.values) / len(self.forest.roots)}

    def draw(self, n: int, seed: int) -> Draws:
        trees = len(self.forest.roots)
        n, size = min(n, trees), max(trees // n, 1)
        order = torch.randperm(trees, generator=torch.Generator().manual_seed(seed))
        groups = order[: n * size].view(n, size).to(self.noise.device)

        def draws(x: Tensor) -> Tensor:
            leaves = self.forest.leaves(x)
            means = self.forest.mean(leaves[:, groups]).transpose(0, 1).to(x)
            if isinstance(self.likelihood, Categorical):
                return _logits(means)
            # The mean of a group strays less than a tree does, by the root of the group's size.
            centre, (noise, share) = self.forest.mean(leaves).to(x), self.noise.to(x)
            return torch.cat([centre + (share * size).sqrt() * (means - centre), noise.expand_as(means)], -1)

        return draws

    def predictive(self, seed: int) -> Draws:
        def predicted(x: Tensor) -> Tensor:
            leaves = self.forest.leaves(x)
            if isinstance(self.likelihood, Categorical):
                return _logits(self.forest.mean(leaves).to(x))[None]
            each, (noise, share) = self.forest.values[leaves, 0].to(x), self.noise.to(x)
            mean = each.mean(1)
            return torch.stack([mean, noise + share * (each - mean[:, None]).square().mean(1)], -1)[None]

        return predicted

    def features(self, x: Tensor) -> Tensor:
        """Return the inputs, each scaled by the root of its importance."""
        return x * self.importances.sqrt().to(x)

    def tensors(self) -> dict[str, Tensor]:
        named = vars(self.forest) | {"importances": self.importances, "noise": self.noise}
        return {name: tensor.cpu().contiguous() for name, tensor in named.items()}


def _logits(shares: Tensor) -> Tensor:
    """From the classes' shares of a leaf to their log probabilities; both `[..., classes]`."""
    return ((1 - _SMOOTHING) * shares + _SMOOTHING / shares.shape[-1]).log()
