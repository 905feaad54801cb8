"""Defines the kernel for tuning, and the search for its hyperparameters.

It adds a Matern 5/2 over all parameters to the mean of one over each. The second part learns a parameter's own effect
from every trial, however the others were set. A block of features, such as a choice's, shares a length scale. The
gradients are written out, as autograd's overhead would be most of a round.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor

from acquire.spaces.domain import Layout
from acquire.surrogates.gp._kernels import Stationary, cholesky, unit_frequencies

_ELEMENTS_AT_ONCE = 2**16
_ITERATIONS = 15
# How far a log length scale is expected to stray from its prior mean, beyond what the others do.
_SPREAD_OF_LENGTHS = 0.5
# What full smoothness adds to the prior means of the log lengths, the log additive variance and its log stretch.
_SMOOTH_LENGTHS, _SMOOTH_ADDITIVE, _SMOOTH_STRETCH = math.log(3), 1.5, math.log(2)


def _matern_and_slope(squares: Tensor) -> tuple[Tensor, Tensor]:
    """Return Matern 5/2 of five times the squared distance, and minus twice its derivative against that."""
    distance = squares.sqrt()
    decay = distance.neg().exp_()
    slope = distance.add_(1).mul_(decay)
    return decay.mul_(squares).div_(3).add_(slope), slope.div_(3)


def block_squares(a: Tensor, b: Tensor, blocks: Sequence[int]) -> Tensor:
    """Map `[n, features]` and `[m, features]` to the squared distances within each block, `[n, m, blocks]`."""
    if len(blocks) == a.shape[1]:
        return (a[:, None] - b).square_()
    squares = [
        (left - right.T).square()
        if left.shape[1] == 1
        else (left.square().sum(1, keepdim=True) + right.square().sum(1) - 2 * left @ right.T).clamp(min=0)
        for left, right in zip(a.split(list(blocks), 1), b.split(list(blocks), 1), strict=True)
    ]
    return torch.stack(squares, -1)


@dataclass(frozen=True)
class ResponseKernel(Stationary):
    """A joint Matern kernel plus an additive one.

    `lengths` is `[blocks]`, and the additive part's are `stretch` times those. The rest are scalar variances.
    """

    blocks: Sequence[int]
    lengths: Tensor
    joint: Tensor
    additive: Tensor
    stretch: Tensor
    noise: Tensor

    @classmethod
    def from_logs(cls, blocks: Sequence[int], logs: Tensor) -> Self:
        values = logs.exp()
        return cls(blocks, values[:-4], *values[-4:])

    def logs(self) -> list[float]:
        scalars = torch.stack([self.joint, self.additive, self.stretch, self.noise])
        return torch.cat([self.lengths, scalars]).log().tolist()

    @cached_property
    def signal(self) -> Tensor:  # type: ignore[override]
        return self.joint + self.additive

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        """Map `[n, features]` and `[m, features]` to `[n, m]`."""
        if torch.is_grad_enabled() and a.requires_grad:
            covariance: Tensor = _Covariance.apply(a, b, self)  # type: ignore[no-untyped-call]
            return covariance
        rows = max(1, _ELEMENTS_AT_ONCE // (len(b) * len(self.blocks) or 1))
        return torch.cat([self.covariance_and_slopes(part, b)[0] for part in a.split(rows)])

    def covariance_and_slopes(self, a: Tensor, b: Tensor) -> tuple[Tensor, Callable[[], Tensor]]:
        """Return the covariance and its slopes, `[n, m, blocks]`, which times `b - a` are its gradient against `a`."""
        inverse_squares, joint_variance, additive_variance, shrink = self._constants
        squares = block_squares(a, b, self.blocks).mul_(inverse_squares)
        joint, joint_slope = _matern_and_slope(squares.sum(-1))
        each, each_slope = _matern_and_slope(squares.mul_(shrink))

        def slopes() -> Tensor:
            both = (each_slope * (additive_variance * shrink)).add_(joint_slope[..., None], alpha=joint_variance)
            return both.mul_(inverse_squares)

        return (joint * joint_variance).add_(each.sum(-1), alpha=additive_variance), slopes

    @cached_property
    def _constants(self) -> tuple[Tensor, float, float, float]:
        additive = self.additive.item() / len(self.blocks)
        return 5 / self.lengths.square(), self.joint.item(), additive, self.stretch.item() ** -2

    def frequencies(self, features: int, count: int, seed: int) -> Tensor:
        """Draw a sample of the spectrum, `[features, count]`. An additive frequency lies within one block."""
        block_of = torch.repeat_interleave(torch.tensor(self.blocks)).to(self.lengths.device)
        frequencies = unit_frequencies("matern", features, count, seed).to(self.lengths) / self.lengths[block_of, None]
        generator = torch.Generator().manual_seed(seed)
        is_additive = torch.rand(count, generator=generator).to(self.lengths) < self.additive / self.signal
        own_block = torch.randint(len(self.blocks), (count,), generator=generator).to(block_of.device)
        return torch.where(is_additive, frequencies * (block_of[:, None] == own_block) / self.stretch, frequencies)


class _Covariance(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, a: Tensor, b: Tensor, kernel: ResponseKernel) -> Tensor:
        covariance, context.slopes = kernel.covariance_and_slopes(a, b)
        context.blocks = kernel.blocks
        context.save_for_backward(a, b)
        return covariance

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        a, b = context.saved_tensors
        slopes = context.slopes()
        if len(context.blocks) < a.shape[1]:
            slopes = slopes.repeat_interleave(torch.tensor(context.blocks, device=a.device), -1)
        return (gradient[:, None] @ (slopes * (b - a[:, None])))[:, 0], None, None


class Evidence:
    """The hyperparameters' negative log posterior at points `x`, `[n, features]`, for targets of unit variance."""

    def __init__(self, x: Tensor, layout: Layout, *, is_measured: bool = False, smoothness: float = 0.0) -> None:
        self._blocks, self._squares = layout.blocks, 5 * block_squares(x, x, layout.blocks)
        self._identity = torch.eye(len(x), dtype=x.dtype, device=x.device)
        count = len(layout.blocks)
        # A length scale below the gap between levels would leave them unrelated, and distances grow with the
        # root of the dimension (Hvarfner et al. 2024).
        lengths = np.log(np.maximum(0.2, 1.5 * np.array(layout.gaps)) * math.sqrt(count))
        # Without a prior belief in noise, a few measurements are explained by short length scales instead.
        noise, noise_spread = (-3, 1.5) if is_measured else (-8, 3)
        lengths += smoothness * _SMOOTH_LENGTHS
        additive, stretch = smoothness * _SMOOTH_ADDITIVE - 1, smoothness * _SMOOTH_STRETCH - math.log(count) / 2
        self.prior_mean: NDArray[np.float64] = np.array([*lengths, 0, additive, stretch, noise])
        self._prior_spread = np.array([*[1.0] * count, 1.4, 1.5, 0.7, noise_spread])
        self._bounds = [*[(-5.0, 3.5)] * count, (-6.0, 6.0), (-8.0, 4.0), (-4.0, 2.0), (-16.0, 0.5)]

    def misfits(self, logs: NDArray[np.float64], targets: Tensor) -> Tensor:
        """Return the negative log evidence, up to a constant, of each column of `[n, k]` at its own best scale."""
        factor = cholesky(self._parts(logs)[0])
        squares: Tensor = torch.linalg.solve_triangular(factor, targets, upper=False).square().sum(0)
        return len(targets) / 2 * (squares + 1e-12).log()

    def loss(self, logs: NDArray[np.float64], targets: Tensor) -> tuple[float, NDArray[np.float64]]:
        """Return the loss for `[n]` targets, and its gradient against `logs`, as in `ResponseKernel.from_logs`."""
        covariance, scaled, (joint, joint_slope), (additive, additive_slope) = self._parts(logs)
        factor = cholesky(covariance)
        precision = torch.cholesky_inverse(factor)
        weights = precision @ targets
        # Twice the loss's gradient against the covariance.
        pull = torch.addr(precision, weights, weights, alpha=-1).flatten()
        sums = torch.cat(
            [
                (pull * joint_slope.flatten()) @ scaled.flatten(0, 1),
                pull @ (additive_slope * scaled).flatten(0, 1),
                torch.stack([pull @ joint.flatten(), pull @ additive.flatten(), pull @ self._identity.flatten()]),
                (targets @ weights + 2 * factor.diagonal().log().sum())[None],
            ]
        )
        count = len(self._blocks)
        by_joint, by_additive, (joint_size, additive_size, noise_size, value) = np.split(
            sums.cpu().numpy() / 2, [count, 2 * count]
        )
        joint_variance, additive_variance, stretch, noise = np.exp(logs[-4:])
        by_additive = by_additive * additive_variance / count / stretch**2
        gradient = np.append(
            joint_variance * by_joint + by_additive,
            [joint_variance * joint_size, additive_variance * additive_size, by_additive.sum(), noise * noise_size],
        )
        offsets = logs - self.prior_mean
        apart = np.append(offsets[:count] - offsets[:count].mean(), np.zeros(4)) / _SPREAD_OF_LENGTHS
        offsets = offsets / self._prior_spread
        prior = (offsets @ offsets + apart @ apart) / 2
        return value + prior, gradient + offsets / self._prior_spread + apart / _SPREAD_OF_LENGTHS

    def mode(self, start: NDArray[np.float64], targets: Tensor) -> NDArray[np.float64]:
        options = {"maxiter": _ITERATIONS, "gtol": 0.05, "ftol": 1e-4}
        found = minimize(self.loss, start, (targets,), "L-BFGS-B", jac=True, bounds=self._bounds, options=options)
        return np.asarray(found.x)

    def _parts(self, logs: NDArray[np.float64]) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
        joint_variance, additive_variance, stretch, noise = np.exp(logs[-4:]).tolist()
        scaled = self._squares * self._squares.new_tensor(np.exp(-2 * logs[:-4]))
        joint, joint_slope = _matern_and_slope(scaled.sum(-1))
        each, additive_slope = _matern_and_slope(scaled / stretch**2)
        additive = each.mean(-1)
        covariance = (joint_variance * joint).add_(additive, alpha=additive_variance).add_(self._identity, alpha=noise)
        return covariance, scaled, (joint, joint_slope), (additive, additive_slope)
