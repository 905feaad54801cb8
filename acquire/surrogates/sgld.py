"""Stochastic gradient Langevin dynamics (Welling and Teh 2011), plain or cyclical (Zhang et al. 2020).

A step is `-size * gradient + sqrt(2 * size * temperature) * noise`. The chains start at modes of their own.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates.bayesian import Bayesian
from acquire.surrogates.contract import Posterior
from acquire.surrogates.flat import Energy, sharpness, with_gradient
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.network import FittedNetwork

# Of each cycle, this share explores with no noise.
_EXPLORING = 0.5


def langevin_step(
    energy: Energy, at: Tensor, size: Tensor, temperature: float, normal: Callable[..., Tensor]
) -> Tensor:
    """`at` is `[chains, size]`."""
    moved = at - size * with_gradient(energy, at)[1]
    return moved + (2 * size * temperature).sqrt() * normal(*at.shape) if temperature else moved


def schedule(steps: int, samples: int, *, cyclical: bool) -> Iterator[tuple[float, bool, bool]]:
    """For each step: its share of the largest size, whether it has noise, and whether its end is kept.

    A cycle gives one sample. A plain chain spends its first half on burn-in.
    """
    length = max(steps // (samples if cyclical else 2 * samples), 1)
    for period in range(samples if cyclical else 2 * samples):
        for step in range(length):
            share = (1 + math.cos(math.pi * step / length)) / 2 if cyclical else 1.0
            is_kept = step == length - 1 and (cyclical or period >= samples)
            yield share, not cyclical or step + 1 > _EXPLORING * length, is_kept


class Sgld(Bayesian):
    """Samples of the weights by Langevin dynamics on minibatches, plain or cyclical."""

    chains: int = Field(4, ge=1, le=64)
    """Independent chains."""
    samples: int = Field(5, ge=1, le=256)
    """Samples to keep from each chain."""
    cyclical: bool = True
    """Restart the step size for each sample. Otherwise it is constant."""
    step_size: float = Field(0.5, gt=0, le=2)
    """The largest step, times the sharpest curvature at the start."""

    @property
    def draws(self) -> int:
        return self.chains * self.samples

    def _fit(self, lesson: Lesson, init: Posterior | None) -> FittedNetwork:
        target, at = self._near_modes(lesson, self.chains)
        plan = list(schedule(lesson.steps, self.samples, cyclical=self.cyclical))
        batches = replace(target.lesson, steps=len(plan)).batches(self.chains).to(at.device)
        # A network that fits its labels looks flat, until noise moves it. A minibatch's wrong row pulls this hard.
        least = len(lesson.x) * target.prior.square().max().item()
        curvature = sharpness(partial(target.energy, batch=batches[0]), at, lesson.normal(*at.shape))
        size, kept = self.step_size / curvature.clamp(min=least), []
        for batch, (share, is_noisy, is_kept) in zip(batches, plan, strict=True):
            energy = partial(target.energy, batch=batch)
            at = langevin_step(energy, at, share * size, self.tempering * is_noisy, lesson.normal)
            kept += [at] * is_kept
        diagnostics = lesson.checked(with_gradient(energy, at)[0].mean().item() / len(lesson.x))
        return FittedNetwork(
            network=target.networks(torch.cat(kept)),
            likelihood=lesson.likelihood,
            diagnostics=diagnostics | {"step_size": size.mean().item()},
        )
