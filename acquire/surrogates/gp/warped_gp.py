"""The GP for tuning: one result as a function of the parameters, on a warped scale chosen by evidence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from acquire.settings import Settings
from acquire.spaces.domain import Layout
from acquire.surrogates.base import Draws, Posterior
from acquire.surrogates.gp._additive_kernel import Evidence, ResponseKernel
from acquire.surrogates.gp._censoring import imputed
from acquire.surrogates.gp._kernels import cholesky
from acquire.surrogates.gp._posterior import Conditioned, GPPosterior
from acquire.surrogates.gp._warps import Floats, Warp
from acquire.surrogates.likelihoods import Gaussian, Likelihood

# The share of the signal that stands for "no noise" at a pending point, and keeps the factor sound.
_JITTER = 1e-9
_MOST_FOR_EVIDENCE = 128
# Censored results and the kernel are estimated in turn, this many times.
_CENSORED_FITS = 4


@dataclass(frozen=True)
class WarpedPosterior:
    """A GP given results at `anchors`, `[m, features]`. `factor`, `[m, m]`, is of their covariance with the noise.

    `whitened`, `[m]`, is the warped results divided by that factor, and `level` their mean.
    """

    kernel: ResponseKernel
    warp: Warp
    level: float
    anchors: Tensor
    factor: Tensor
    whitened: Tensor

    @property
    def diagnostics(self) -> Mapping[str, float | str]:
        return {
            "trials": len(self.anchors),
            "median_length": self.kernel.lengths.median().item(),
            "additive_share": (self.kernel.additive / self.kernel.signal).item(),
            "noise": self.kernel.noise.item(),
        }

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Map `[points, features]` to the warped result's mean and deviation, without noise; `[points]` each."""
        columns = self._columns(x)
        return self.whitened @ columns, (self.kernel.signal - columns.square().sum(0)).clamp(min=1e-14).sqrt()

    def sampled(self, x: Tensor, normal: Tensor) -> Tensor:
        """Draw the warped result jointly at `[points, features]`, from standard normal `[draws, points]`."""
        columns, factor = self._columns_and_factor(x)
        return self.whitened @ columns + normal @ factor.T

    def believing(self, x: Tensor) -> Self:
        """Condition on the predictions at `x`, `[k, features]`, as if they were exact. The factor only grows."""
        columns, corner = self._columns_and_factor(x)
        factor = torch.block_diag(self.factor, corner)
        factor[len(columns) :, : len(columns)] = columns.T
        whitened = torch.cat([self.whitened, x.new_zeros(len(x))])
        return replace(self, anchors=torch.cat([self.anchors, x]), factor=factor, whitened=whitened)

    def draw(self, n: int, seed: int) -> Draws:
        """Make pathwise draws of the warped result. Not for a posterior that came from `believing`."""
        return self.as_gp().draw(n, seed)

    def as_gp(self, offset: float = 0.0, gain: float = 1.0) -> GPPosterior:
        """Return the plain GP of `offset + gain *` the warped result."""
        weights = torch.linalg.solve_triangular(self.factor.T, self.whitened[:, None], upper=True)
        conditioned = Conditioned(self.anchors, weights, self.factor)
        return GPPosterior(self.kernel, conditioned, weights.new_tensor([offset]), weights.new_tensor(gain), Gaussian())

    def _columns(self, x: Tensor) -> Tensor:
        covariance = self.kernel.covariance(x, self.anchors)
        columns: Tensor = torch.linalg.solve_triangular(self.factor, covariance.T, upper=False)
        return columns

    def _columns_and_factor(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return `_columns`, and the Cholesky factor of the posterior covariance at `x`, `[points, points]`."""
        columns = self._columns(x)
        jitter = _JITTER * self.kernel.signal * torch.eye(len(x), dtype=x.dtype, device=x.device)
        return columns, cholesky(self.kernel.covariance(x, x) - columns.T @ columns + jitter)


class WarpedGP(Settings):
    """A Gaussian process with an additive part, on a warped scale."""

    kinds: ClassVar[tuple[str, ...]] = ("tuning",)
    known_as: ClassVar[str] = "gp"

    most_trials: int = Field(400, ge=10, le=5000)
    """With more results than this, the model keeps those near the best, and a sample of the rest."""

    def fit(
        self, x: Tensor, y: Tensor, likelihood: Likelihood, seed: int, init: Posterior | None = None
    ) -> GPPosterior:
        """Fit values with no warp, and each feature as a continuous parameter. Tuning calls `fit_response`."""
        gains, layout = y.double().cpu().numpy(), Layout([1] * x.shape[1], [0.0] * x.shape[1])
        response = self.fit_response(x.double(), gains, layout, None, lambda _: [Warp.straight(gains)])
        return response.as_gp(gains.mean(), gains.std() or 1.0)

    def fit_response(
        self,
        x: Tensor,
        gains: Floats,
        layout: Layout,
        start: Sequence[float] | None = None,
        warps_for: Callable[[Floats], Sequence[Warp]] = Warp.candidates,
        *,
        sides: Floats | None = None,
        is_measured: bool = False,
        smoothness: float = 0.0,
    ) -> WarpedPosterior:
        """Fit `gains`, `[n]`, at float64 `x`, `[n, features]`. `start` is an earlier kernel's `logs`.

        `sides`, `[n]`, marks censored gains, as `imputed` takes them. `is_measured` makes some noise likely.
        `smoothness`, from 0 to 1, makes broad trends in single parameters likely.
        """
        kept = _local_sample(x, gains, self.most_trials)
        x, gains = x[kept], gains[kept]
        warps = warps_for(gains)
        targets = x.new_tensor(np.stack([warp(gains) for warp in warps], 1))
        few = _local_sample(x, gains, _MOST_FOR_EVIDENCE)
        evidence = Evidence(x[few], layout, is_measured=is_measured, smoothness=smoothness)
        if start is None or len(start) != len(evidence.prior_mean):
            logs = evidence.mode(evidence.prior_mean, targets[few, len(warps) // 2])
        else:
            logs = np.array(start)
        misfits = evidence.misfits(logs, targets[few]).tolist()
        exact = gains[few] if sides is None else gains[few][sides[kept][few] == 0]  # A limit has no density.
        losses = [misfit - warp.log_slope(exact) for misfit, warp in zip(misfits, warps, strict=True)]
        chosen = int(np.argmin(losses))
        warped, is_censored = targets[:, chosen], sides is not None and sides.any()
        for _ in range(_CENSORED_FITS if is_censored else 1):
            logs = evidence.mode(logs, warped[few])
            kernel = ResponseKernel.from_logs(layout.blocks, x.new_tensor(logs))
            factor = kernel.noisy_cholesky(x)
            if sides is not None and is_censored:
                precision = torch.cholesky_inverse(factor).cpu().numpy()
                warped = x.new_tensor(imputed(precision, warps[chosen](gains), sides[kept]))
        whitened = torch.linalg.solve_triangular(factor, warped[:, None], upper=False)[:, 0]
        return WarpedPosterior(kernel, warps[chosen], warped.mean().item(), x, factor, whitened)


def _local_sample(x: Tensor, gains: Floats, size: int) -> list[int]:
    """Pick up to `size` rows: an eighth the best, then up to half the nearest to the best, and the rest evenly."""
    if len(x) <= size:
        return list(range(len(x)))
    nearest = (x - x[int(gains.argmax())]).square().sum(1).argsort(stable=True).tolist()
    close = list(dict.fromkeys([*np.argsort(-gains, kind="stable")[: size // 8].tolist(), *nearest]))
    rest = np.array(close[size // 2 :])
    return sorted([*close[: size // 2], *rest[np.linspace(0, len(rest) - 1, size - size // 2).astype(int)].tolist()])
