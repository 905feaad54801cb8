"""Hamiltonian Monte Carlo (Neal 2011) on all the labels, with the step size found by dual averaging."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates._nn.base import FittedNetwork
from acquire.surrogates._nn.flat_weights import Energy, sharpness, with_gradient
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates._nn.weight_prior import Mcmc

_WANTED_ACCEPTANCE = 0.8
_DIVERGENT = 1000.0
_MOST_ITERATIONS = 80
_ROWS_FOR_R_HAT = 100


def leapfrog(energy: Energy, at: Tensor, momentum: Tensor, size: Tensor, leaps: int) -> tuple[Tensor, Tensor, Tensor]:
    """Integrate from `[chains, size]`, and return the last position and momentum, and the change in total energy."""
    before, gradient = with_gradient(energy, at)
    kinetic = momentum.square()
    for _ in range(leaps):
        momentum = momentum - size / 2 * gradient
        at = at + size * momentum
        after, gradient = with_gradient(energy, at)
        momentum = momentum - size / 2 * gradient
    return at, momentum, after - before + (momentum.square() - kinetic).sum(1) / 2


@dataclass(frozen=True)
class Chains:
    """The chains' `states` after warm-up, `[iterations, chains, size]`, and their diagnostics."""

    states: Tensor
    diagnostics: dict[str, float | str]


def run_chains(energy: Energy, at: Tensor, iterations: int, leaps: int, generator: torch.Generator) -> Chains:
    """Run the chains, after as many iterations of warm-up, which adapt each step size (Hoffman and Gelman 2014)."""

    def random(kind: object, *shape: int) -> Tensor:
        drawn: Tensor = kind(shape, generator=generator, dtype=torch.float32)  # type: ignore[operator]
        return drawn.to(at)

    log_size = -sharpness(energy, at, random(torch.randn, *at.shape)).clamp(min=1).log() / 2 - math.log(2)
    centre, averaged, shortfall = log_size, log_size, torch.zeros_like(log_size)
    states, chances, divergences = [], [], 0
    for count in range(1, 2 * iterations + 1):
        # A jittered size keeps a trajectory from coming back to its start.
        size = (log_size if count <= iterations else averaged).exp() * (0.8 + 0.4 * random(torch.rand, len(at), 1))
        proposed, _, change = leapfrog(energy, at, random(torch.randn, *at.shape), size, leaps)
        change = change.nan_to_num(math.inf, math.inf, math.inf)[:, None]
        chance = (-change).exp().clamp(max=1)
        at = torch.where(random(torch.rand, len(at), 1) < chance, proposed, at)
        if count <= iterations:
            shortfall = shortfall + (_WANTED_ACCEPTANCE - chance - shortfall) / (count + 10)
            log_size = centre - shortfall * math.sqrt(count) / 0.1
            averaged = averaged.lerp(log_size, count**-0.75)
        else:
            states.append(at)
            chances.append(chance)
            divergences += int((change > _DIVERGENT).sum())
    found = {"acceptance": torch.cat(chances).mean().item(), "step_size": averaged.exp().mean().item()}
    return Chains(torch.stack(states), {**found, "divergences": divergences})


def r_hat(values: Tensor) -> Tensor:
    """Return the split R-hat of `[iterations, chains, ...]`, with four iterations or more.

    Near 1 once the chains have mixed.
    """
    half = len(values) // 2
    halves = torch.cat([values[:half], values[half : 2 * half]], 1)
    within = halves.var(0).mean(0) + 1e-12
    return ((half - 1) / half + halves.mean(0).var(0) / within).sqrt()


class Hmc(Mcmc):
    """Samples of a small network's weights by Hamiltonian Monte Carlo. Slow, and for at most 5,000 labels."""

    most_labels: ClassVar[int] = 5000

    width: int = Field(32, ge=1, le=4096)
    """Units in each hidden layer."""
    ncp: float = Field(0.0, ge=0, le=0, exclude=True)  # It would tie the chains together.
    ncp_noise: float = Field(1.0, exclude=True)
    iterations: int | None = Field(None, ge=2, le=10_000)
    """Trajectories of each chain, half of them for warm-up. Unset: a fifth of `steps`, up to 80."""
    leaps: int = Field(15, ge=1, le=10_000)
    """Leapfrog steps in a trajectory."""

    def _fit(self, training_set: TrainingSet) -> FittedNetwork:
        target, start = self._near_modes(training_set, self.chains)
        energy = partial(target.energy, batch=target.training_set.whole_batch())
        count = max((self.iterations or min(training_set.steps // 5, _MOST_ITERATIONS)) // 2, self.samples)
        chains = run_chains(lambda at: energy(at) / self.tempering, start, count, self.leaps, training_set.generator)
        diagnostics = chains.diagnostics
        if count >= 4:  # Of predictions, as equal networks can have any order of units.
            outputs = target.networks(chains.states.flatten(0, 1))(training_set.x[None, :_ROWS_FOR_R_HAT])
            predicted = outputs[..., 0] if target.training_set.noise else outputs.softmax(-1)
            diagnostics |= {"r_hat": r_hat(predicted.unflatten(0, (count, -1))).median().item()}
        kept = chains.states[[(sample + 1) * count // self.samples - 1 for sample in range(self.samples)]]
        return FittedNetwork.of(target.networks(kept.flatten(0, 1)), training_set, diagnostics)
