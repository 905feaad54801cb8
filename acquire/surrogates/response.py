"""The GP for tuning: one result as a function of the parameters, on a warped scale chosen by evidence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from acquire.data.domain import Layout
from acquire.settings import Settings
from acquire.surrogates.contract import Draws
from acquire.surrogates.gp_kernel import cholesky
from acquire.surrogates.gp_posterior import Conditioned, GPPosterior
from acquire.surrogates.likelihoods import Gaussian
from acquire.surrogates.response_kernel import Evidence, ResponseKernel
from acquire.surrogates.warps import Floats, Warp

# The share of the signal that stands for "no noise" at a pending point, and keeps the factor sound.
_JITTER = 1e-9
_MOST_FOR_EVIDENCE = 128


@dataclass(frozen=True)
class Response:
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
        """`[points, features]` to the mean and the deviation of the warped result, without noise; `[points]` each."""
        columns = self._columns(x)
        return self.whitened @ columns, (self.kernel.signal - columns.square().sum(0)).clamp(min=1e-14).sqrt()

    def believing(self, x: Tensor) -> Self:
        """As if the results at `x`, `[k, features]`, were known exactly, and as predicted. The factor only grows."""
        columns = self._columns(x)
        jitter = _JITTER * self.kernel.signal * torch.eye(len(x), dtype=x.dtype, device=x.device)
        corner = cholesky(self.kernel.covariance(x, x) - columns.T @ columns + jitter)
        factor = torch.block_diag(self.factor, corner)
        factor[len(columns) :, : len(columns)] = columns.T
        whitened = torch.cat([self.whitened, x.new_zeros(len(x))])
        return replace(self, anchors=torch.cat([self.anchors, x]), factor=factor, whitened=whitened)

    def draw(self, n: int, seed: int) -> Draws:
        """Pathwise draws of the warped result. Not for a response that is `believing`."""
        weights = torch.linalg.solve_triangular(self.factor.T, self.whitened[:, None], upper=True)
        conditioned = Conditioned(self.anchors, weights, self.factor)
        return GPPosterior(self.kernel, conditioned, weights.new_zeros(1), weights.new_ones(()), Gaussian()).draw(
            n, seed
        )

    def _columns(self, x: Tensor) -> Tensor:
        covariance = self.kernel.covariance(x, self.anchors)
        columns: Tensor = torch.linalg.solve_triangular(self.factor, covariance.T, upper=False)
        return columns


class ResponseGP(Settings):
    """A Gaussian process with an additive part, on a warped scale."""

    most_trials: int = Field(400, ge=10, le=5000)
    """With more results than this, the model keeps those near the best, and a sample of the rest."""

    def fit_response(
        self,
        x: Tensor,
        gains: Floats,
        layout: Layout,
        start: Sequence[float] | None = None,
        warps_for: Callable[[Floats], Sequence[Warp]] = Warp.candidates,
    ) -> Response:
        """`x` is float64 `[n, features]`, and `gains` `[n]`. `start` is an earlier kernel's `logs`."""
        kept = _local_sample(x, gains, self.most_trials)
        x, gains = x[kept], gains[kept]
        warps = warps_for(gains)
        targets = x.new_tensor(np.stack([warp(gains) for warp in warps], 1))
        few = _local_sample(x, gains, _MOST_FOR_EVIDENCE)
        evidence = Evidence(x[few], layout)
        if start is None or len(start) != len(evidence.prior_mean):
            logs = evidence.mode(evidence.prior_mean, targets[few, len(warps) // 2])
        else:
            logs = np.array(start)
        misfits = evidence.misfits(logs, targets[few]).tolist()
        chosen = int(
            np.argmin([misfit - warp.log_slope(gains[few]) for misfit, warp in zip(misfits, warps, strict=True)])
        )
        kernel = ResponseKernel.from_logs(layout.blocks, x.new_tensor(evidence.mode(logs, targets[few, chosen])))
        factor = kernel.noisy_cholesky(x)
        whitened = torch.linalg.solve_triangular(factor, targets[:, [chosen]], upper=False)[:, 0]
        return Response(kernel, warps[chosen], targets[:, chosen].mean().item(), x, factor, whitened)


def _local_sample(x: Tensor, gains: Floats, size: int) -> list[int]:
    """Up to `size` rows: an eighth are the best, the next up to half the nearest to the best, the rest evenly taken."""
    if len(x) <= size:
        return list(range(len(x)))
    nearest = (x - x[int(gains.argmax())]).square().sum(1).argsort(stable=True).tolist()
    close = list(dict.fromkeys([*np.argsort(-gains, kind="stable")[: size // 8].tolist(), *nearest]))
    rest = np.array(close[size // 2 :])
    return sorted([*close[: size // 2], *rest[np.linspace(0, len(rest) - 1, size - size // 2).astype(int)].tolist()])
