"""Defines a fitted GP, exact or sparse, with pathwise draws (Wilson et al. 2020).

Both forms predict from kernel columns at some anchor points: the labelled rows if exact, inducing points if sparse. A
draw is a prior function made of random features, plus the combination of those columns that moves it onto the
posterior.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from acquire.surrogates.base import Draws
from acquire.surrogates.gp._kernels import Kernel, cholesky
from acquire.surrogates.likelihoods import Categorical, Likelihood

_ROWS_AT_ONCE = 4096
_JITTER = 1e-6


@dataclass(frozen=True)
class Conditioned:
    """What a GP keeps of its labels: `anchors`, `[m, features]`, `weights`, `[m, latents]`, and factors, `[m, m]`.

    Both factors are lower. `factor` belongs to the anchors' covariance, with the noise if exact. `inner` belongs to the
    posterior precision of the whitened inducing values, and is None if exact.
    """

    anchors: Tensor
    weights: Tensor
    factor: Tensor
    inner: Tensor | None = None

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        return cls(tensors["anchors"], tensors["weights"], tensors["factor"], tensors.get("inner"))


def condition_exactly(hyper: Kernel, x: Tensor, targets: Tensor) -> Conditioned:
    """Condition on `x`, `[n, features]`, and `targets`, `[n, latents]`."""
    factor = hyper.noisy_cholesky(x)
    return Conditioned(x, torch.cholesky_solve(targets, factor), factor)


def condition_sparsely(hyper: Kernel, x: Tensor, targets: Tensor, anchors: Tensor) -> Conditioned:
    """Compute the optimal variational posterior (Titsias 2009), in memory that does not grow with the labels."""
    identity = torch.eye(len(anchors), dtype=x.dtype, device=x.device)
    factor = cholesky(hyper.covariance(anchors, anchors) + _JITTER * hyper.signal * identity)
    precision, projected = identity, x.new_zeros(len(anchors), targets.shape[1])
    for rows, values in zip(x.split(_ROWS_AT_ONCE), targets.split(_ROWS_AT_ONCE), strict=True):
        whitened = _solve(factor, hyper.covariance(anchors, rows))
        precision = precision + whitened @ whitened.T / hyper.noise
        projected = projected + whitened @ values / hyper.noise
    inner = cholesky(precision)
    return Conditioned(anchors, _solve_transposed(factor, torch.cholesky_solve(projected, inner)), factor, inner)


def _solve(lower: Tensor, right: Tensor) -> Tensor:
    solution: Tensor = torch.linalg.solve_triangular(lower, right, upper=False)
    return solution


def _solve_transposed(lower: Tensor, right: Tensor) -> Tensor:
    solution: Tensor = torch.linalg.solve_triangular(lower.T, right, upper=True)
    return solution


@dataclass(frozen=True)
class GPPosterior:
    """A fitted GP. A logit or a mean is `offset + gain * latent`; `offset` is `[latents]` and `gain` a scalar."""

    hyper: Kernel
    conditioned: Conditioned
    offset: Tensor
    gain: Tensor
    likelihood: Likelihood
    left_out: Tensor | None = None

    @property
    def diagnostics(self) -> Mapping[str, float | str]:
        return {
            "form": "exact" if self.conditioned.inner is None else "sparse",
            "median_length": self.hyper.lengths.median().item(),
            "signal": self.hyper.signal.item(),
            "noise": self.hyper.noise.item(),
        }

    def tensors(self) -> dict[str, Tensor]:
        named = {**vars(self.hyper), **vars(self.conditioned), "offset": self.offset, "gain": self.gain}
        return {name: value.cpu().contiguous() for name, value in named.items() if isinstance(value, Tensor)}

    def features(self, x: Tensor) -> Tensor:
        """Return the inputs in length scales, where distance means what it does to the kernel."""
        return x / self.hyper.lengths.to(x)

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Map `[points, features]` to the mean and the variance of the draws, `[points, outputs]` each."""
        fit = self.conditioned
        columns = self.hyper.covariance(fit.anchors, x.to(fit.anchors))
        whitened = _solve(fit.factor, columns)
        variance = self.hyper.variances(x.to(fit.anchors)) - whitened.square().sum(0)
        if fit.inner is not None:
            variance = variance + _solve(fit.inner, whitened).square().sum(0)
        mean = self._outputs(columns.T @ fit.weights)
        spread = torch.zeros_like(mean)
        spread[:, : len(self.offset)] = self.gain.square() * variance.clamp(min=0)[:, None]
        return mean.to(x), spread.to(x)

    def draw(self, n: int, seed: int) -> Draws:
        fit, latents = self.conditioned, len(self.offset)
        generator = torch.Generator().manual_seed(seed)
        waves = self.hyper.random_basis(fit.anchors.shape[1], seed)

        def normal(rows: int) -> Tensor:
            return torch.randn(rows, n * latents, generator=generator, dtype=torch.float32).to(fit.anchors)

        at_anchors = waves(fit.anchors)
        amplitudes = normal(at_anchors.shape[1])
        prior = at_anchors @ amplitudes
        if fit.inner is None:
            correction = -torch.cholesky_solve(prior + self.hyper.noise.sqrt() * normal(len(prior)), fit.factor)
        else:
            inducing = _solve_transposed(fit.inner, normal(len(prior)))
            correction = _solve_transposed(fit.factor, inducing - _solve(fit.factor, prior))
        coefficients = torch.cat([amplitudes, fit.weights.repeat(1, n) + correction])
        if isinstance(self.likelihood, Categorical):
            # The last product dominates with many classes, and their noise floor keeps it well conditioned.
            coefficients = coefficients.float()

        def draws(x: Tensor) -> Tensor:
            points = x.to(fit.anchors)
            basis = torch.cat([waves(points), self.hyper.covariance(points, fit.anchors)], -1)
            latent = (basis.to(coefficients) @ coefficients).view(len(x), n, latents)
            return self._outputs(latent.transpose(0, 1)).to(x)

        return draws

    def _outputs(self, latent: Tensor) -> Tensor:
        """Map `[..., latents]` to `[..., outputs]`."""
        values = self.offset.to(latent) + self.gain.to(latent) * latent
        if isinstance(self.likelihood, Categorical):
            return values
        return torch.cat([values, (self.gain.square() * self.hyper.noise).expand_as(values)], -1)
