"""The GP of an infinitely wide ReLU network (Lee et al. 2018). A draw corrects a random, finitely wide one."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import pad

from acquire.settings import Settings
from acquire.surrogates.base import DEFAULT_DRAWS, Posterior, check_size
from acquire.surrogates.gp._kernels import cholesky
from acquire.surrogates.gp._posterior import Conditioned, GPPosterior, condition_exactly
from acquire.surrogates.gp.gp import Targets
from acquire.surrogates.likelihoods import Likelihood

_WEIGHT_VARIANCE = 2.0
_BIAS_VARIANCES = (0.02, 0.2, 2.0)
_LABELS_TO_TUNE_ON = 500
_WIDTH_OF_DRAWS = 1024


@dataclass(frozen=True)
class WideKernel:
    """The network's kernel. `lengths`, `[1]`, divides the inputs. `signal` multiplies the last layer's covariance."""

    depth: int
    lengths: Tensor
    bias: Tensor
    signal: Tensor
    noise: Tensor

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        kernel = _WEIGHT_VARIANCE * (a / self.lengths) @ (b / self.lengths).T / a.shape[1] + self.bias
        for layer in range(self.depth):
            size = (self._diagonal(a, layer)[:, None] * self._diagonal(b, layer)).sqrt()
            cosine = (kernel / size).clamp(-1 + 1e-12, 1 - 1e-12)
            moment = size * ((1 - cosine.square()).sqrt() + (math.pi - cosine.arccos()) * cosine) / (2 * math.pi)
            kernel = _WEIGHT_VARIANCE * moment + self.bias
        return self.signal * kernel

    def variances(self, x: Tensor) -> Tensor:
        return self.signal * self._diagonal(x, self.depth)

    def noisy_cholesky(self, x: Tensor) -> Tensor:
        return cholesky(self.covariance(x, x) + self.noise * torch.eye(len(x), dtype=x.dtype, device=x.device))

    def random_basis(self, features: int, seed: int) -> Callable[[Tensor], Tensor]:
        generator, sizes = torch.Generator().manual_seed(seed), [features, *[_WIDTH_OF_DRAWS] * (self.depth - 1)]
        layers = [
            torch.randn(size + 1, _WIDTH_OF_DRAWS, generator=generator, dtype=torch.float32).to(self.bias)
            for size in sizes
        ]

        def scaled(h: Tensor) -> Tensor:
            return pad(h * math.sqrt(_WEIGHT_VARIANCE / h.shape[1]), (0, 1), value=self.bias.sqrt().item())

        def basis(x: Tensor) -> Tensor:
            h = x / self.lengths
            for layer in layers:
                h = (scaled(h) @ layer).relu()
            return self.signal.sqrt() * scaled(h)

        return basis

    def _diagonal(self, x: Tensor, layer: int) -> Tensor:
        """Return each row's variance at a layer. A ReLU halves the second moment, and the weights double it again."""
        return _WEIGHT_VARIANCE * (x / self.lengths).square().mean(1) + (layer + 1) * self.bias


class Nngp(Settings):
    """The GP of an infinitely wide ReLU network. Exact, for at most 10,000 labels."""

    most_labels: ClassVar[int] = 10_000

    depth: int = Field(2, ge=1, le=16)
    """Hidden layers."""
    draws: int = Field(DEFAULT_DRAWS, ge=1, le=1024)
    """Functions to draw from the posterior, for scoring."""

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> GPPosterior:
        check_size(self, "nngp", len(x))
        targets = Targets.of(x, y, likelihood, seed)
        some = slice(_LABELS_TO_TUNE_ON)
        kernel = self._likeliest(targets.x[some], targets.values[some], targets.least_noise)
        return targets.posterior(kernel, condition_exactly(kernel, targets.x, targets.values))

    def restore(self, tensors: Mapping[str, Tensor], likelihood: Likelihood) -> GPPosterior:
        kernel = WideKernel(self.depth, *(tensors[name] for name in ("lengths", "bias", "signal", "noise")))
        return GPPosterior(kernel, Conditioned.from_tensors(tensors), tensors["offset"], tensors["gain"], likelihood)

    def _likeliest(self, x: Tensor, values: Tensor, least_noise: float) -> WideKernel:
        """Choose the kernel by evidence, on a grid. One decomposition serves every signal and noise."""
        grid = product(torch.logspace(-2, 2, 17).tolist(), torch.logspace(math.log10(least_noise), 0, 17).tolist())
        signals, noises = x.new_tensor(list(grid)).T[..., None]
        found = []
        for bias in x.new_tensor(_BIAS_VARIANCES):
            unit = WideKernel(self.depth, x.new_ones(1), bias, x.new_ones(()), x.new_zeros(()))
            spectrum, axes = torch.linalg.eigh(unit.covariance(x, x))
            variances = signals * spectrum.clamp(min=0) + noises
            misfits = ((axes.T @ values).square().mean(1) / variances + variances.log()).sum(1)
            best = int(misfits.argmin())
            kernel = WideKernel(
                self.depth, unit.lengths, bias.clone(), signals[best, 0].clone(), noises[best, 0].clone()
            )
            found.append((misfits[best].item(), kernel))
        return min(found, key=lambda pair: pair[0])[1]
