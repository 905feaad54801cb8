"""Fits a GP on principal components. The unlabelled rows show those, and the rest is often noise."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from acquire.encoders.features import Features, evenly_spaced
from acquire.surrogates.base import Draws
from acquire.surrogates.gp._posterior import GPPosterior

_SAMPLE = 4000
_POWER_STEPS = 3


def principal_axes(pool: Features | None, x: Tensor, count: int) -> Tensor:
    """Find the main axes, `[features, count]`, of a sample of the pool or else of `x`, by random power iteration."""
    if pool is not None:
        x = torch.from_numpy(evenly_spaced(pool, _SAMPLE)).to(x)
    x = x - x.mean(0)
    axes = torch.randn(x.shape[1], count + 20, generator=torch.Generator().manual_seed(0), dtype=torch.float32).to(x)
    for _ in range(_POWER_STEPS):
        axes = torch.linalg.qr(x.T @ (x @ axes)).Q
    main: Tensor = axes @ torch.linalg.svd((x @ axes).cpu(), full_matrices=False).Vh[:count].T.to(x)
    # A sign is arbitrary, and would differ between devices.
    return main * main.gather(0, main.abs().argmax(0, keepdim=True)).sign()


@dataclass(frozen=True)
class Projected:
    """A posterior whose `inner` was fitted on the rows times `axes`, `[features, components]`."""

    inner: GPPosterior
    axes: Tensor

    @property
    def diagnostics(self) -> Mapping[str, float | str]:
        return self.inner.diagnostics

    @property
    def left_out(self) -> Tensor | None:
        return self.inner.left_out

    def draw(self, n: int, seed: int) -> Draws:
        draws = self.inner.draw(n, seed)
        return lambda x: draws(x @ self.axes)

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.inner.moments(x @ self.axes)

    def features(self, x: Tensor) -> Tensor:
        return self.inner.features(x @ self.axes)

    def tensors(self) -> dict[str, Tensor]:
        return self.inner.tensors() | {"axes": self.axes.cpu().contiguous()}
