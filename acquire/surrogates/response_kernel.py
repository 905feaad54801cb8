"""The kernel for tuning, and the search for its hyperparameters.

It adds a Matern 5/2 over all parameters to the mean of one over each. The second part learns a
parameter's own effect from every trial, however the others were set. A block of features, such as
a choice's, shares a length scale. The gradients are written out, as autograd's overhead
would be most of a round.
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

from acquire.data.domain import Layout
from acquire.surrogates.gp_kernel import Stationary, cholesky, unit_frequencies

_ELEMENTS_AT_ONCE = 2**16
_ITERATIONS = 15
# How far a log length scale is expected to stray from its prior mean, beyond what the others do.
_SPREAD_OF_LENGTHS = 0.5


def _matern_and_slope(squares: Tensor) -> tuple[Tensor, Tensor]:
    """Of five times the squared distance. The slope is minus twice the derivative against that."""
    distance = squares.sqrt()
    decay = distance.neg().exp_()
    slope = distance.add_(1).mul_(decay)
    return decay.mul_(squares).div_(3).add_(slope), slope.div_(3)


def block_squares(a: Tensor, b: Tensor, blocks: Sequence[int]) -> Tensor:
    """`[n, features]` and `[m, features]` to the squared distances within each block, `[n, m, blocks]`."""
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
    """`lengths` is `[blocks]`. The additive part's are `stretch` times those. The rest are scalar variances."""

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
        return (
            torch.cat([self.lengths, torch.stack([self.joint, self.additive, self.stretch, self.noise])]).log().tolist()
        )

    @cached_property
    def signal(self) -> Tensor:  # type: ignore[override]
        return self.joint + self.additive

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        """`[n, features]` and `[m, features]` to `[n, m]`."""
        if torch.is_grad_enabled() and a.requires_grad:
            covariance: Tensor = _Covariance.apply(a, b, self)  # type: ignore[no-untyped-call]
            return covariance
        rows = max(1, _ELEMENTS_AT_ONCE // (len(b) * len(self.blocks) or 1))
        return torch.cat([self.covariance_and_slopes(part, b)[0] for part in a.split(rows)])

    def covariance_and_slopes(self, a: Tensor, b: Tensor) -> tuple[Tensor, Callable[[], Tensor]]:
        """The slopes, `[n, m, blocks]`, times `b - a` give the covariance's gradient against `a`."""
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
        return (
            5 / self.lengths.square(),
            self.joint.item(),
            self.additive.item() / len(self.blocks),
            self.stretch.item() ** -2,
        )

    def frequencies(self, features: int, count: int, seed: int) -> Tensor:
        """A sample of the spectrum, `[features, count]`. An additive frequency lies within one block."""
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

    def __init__(self, x: Tensor, layout: Layout) -> None:
        self._blocks, self._squares = layout.blocks, 5 * block_squares(x, x, layout.blocks)
        self._identity = torch.eye(len(x), dtype=x.dtype, device=x.device)
        count = len(layout.blocks)
        # A length scale below the gap between levels would leave them unrelated, and distances grow with the
        # root of the dimension (Hvarfner et al. 2024).
        lengths = np.log(np.maximum(0.2, 1.5 * np.array(layout.gaps)) * math.sqrt(count))
        self.prior_mean: NDArray[np.float64] = np.array([*lengths, 0, -1, -math.log(count) / 2, -8])
        self._prior_spread = np.array([*[1.0] * count, 1.4, 1.5, 0.7, 3])
        self._bounds = [*[(-5.0, 3.5)] * count, (-6.0, 6.0), (-8.0, 4.0), (-4.0, 2.0), (-16.0, 0.5)]

    def misfits(self, logs: NDArray[np.float64], targets: Tensor) -> Tensor:
        """The negative log evidence of each column of `[n, k]` at its own best scale, but for a constant; `[k]`."""
        factor = cholesky(self._parts(logs)[0])
        squares: Tensor = torch.linalg.solve_triangular(factor, targets, upper=False).square().sum(0)
        return len(targets) / 2 * (squares + 1e-12).log()

    def loss(self, logs: NDArray[np.float64], targets: Tensor) -> tuple[float, NDArray[np.float64]]:
        """For `[n]` targets, with its gradient against `logs`, which are as in `ResponseKernel.from_logs`."""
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
