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

from acquire.surrogates._nn.base import FittedNetwork
from acquire.surrogates._nn.flat_weights import Energy, sharpness, with_gradient
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates._nn.weight_prior import Mcmc

# Of each cycle, this share explores with no noise.
_EXPLORING = 0.5


def langevin_step(
    energy: Energy, at: Tensor, size: Tensor, temperature: float, normal: Callable[..., Tensor]
) -> Tensor:
    """Take one step from `at`, `[chains, size]`."""
    moved = at - size * with_gradient(energy, at)[1]
    return moved + (2 * size * temperature).sqrt() * normal(*at.shape) if temperature else moved


def schedule(steps: int, samples: int, *, cyclical: bool) -> Iterator[tuple[float, bool, bool]]:
    """Yield, for each step: its share of the largest size, whether it has noise, and whether its end is kept.

    A cycle gives one sample. A plain chain spends its first half on burn-in.
    """
    length = max(steps // (samples if cyclical else 2 * samples), 1)
    for period in range(samples if cyclical else 2 * samples):
        for step in range(length):
            share = (1 + math.cos(math.pi * step / length)) / 2 if cyclical else 1.0
            is_kept = step == length - 1 and (cyclical or period >= samples)
            yield share, not cyclical or step + 1 > _EXPLORING * length, is_kept


class Sgld(Mcmc):
    """Samples of the weights by Langevin dynamics on minibatches, plain or cyclical."""

    cyclical: bool = True
    """Restart the step size for each sample. Otherwise it is constant."""
    step_size: float = Field(0.5, gt=0, le=2)
    """The largest step is this over the loss's largest curvature at the start."""

    def _fit(self, training_set: TrainingSet) -> FittedNetwork:
        target, at = self._near_modes(training_set, self.chains)
        plan = list(schedule(training_set.steps, self.samples, cyclical=self.cyclical))
        batches = replace(target.training_set, steps=len(plan)).batches(self.chains).to(at.device)
        # A network that fits its labels looks flat, until noise moves it. A minibatch's wrong row pulls this hard.
        least = len(training_set.x) * target.prior.square().max().item()
        curvature = sharpness(partial(target.energy, batch=batches[0]), at, training_set.normal(*at.shape))
        size, kept = self.step_size / curvature.clamp(min=least), []
        for batch, (share, is_noisy, is_kept) in zip(batches, plan, strict=True):
            energy = partial(target.energy, batch=batch)
            at = langevin_step(energy, at, share * size, self.tempering if is_noisy else 0.0, training_set.normal)
            if is_kept:
                kept.append(at)
        diagnostics = training_set.checked(with_gradient(energy, at)[0].mean().item() / len(training_set.x))
        diagnostics["step_size"] = size.mean().item()
        return FittedNetwork.of(target.networks(torch.cat(kept)), training_set, diagnostics)
