"""Hyper-deep ensemble (Wenzel et al. 2020): random settings, the best of them under more seeds, and greedy selection.

Selection is on a held-out quarter of the labels. The chosen networks then train on with all of them, each as often
as it was chosen.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates.contract import Posterior
from acquire.surrogates.dropout import train_with_dropout
from acquire.surrogates.flat import Flat
from acquire.surrogates.layers import StackedNetwork
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.network import FittedNetwork, NetworkSurrogate

# Dropout rates and L2 penalties are log-uniform between these.
_LEAST, _MOST = (1e-3, 1e-7), (0.5, 1e-3)
_MOST_PICKS = 50


def select_greedily(loss: Callable[[list[int]], float], candidates: int, most_distinct: int) -> list[int]:
    """With replacement, for as long as the ensemble's `loss` falls."""
    chosen: list[int] = []
    best = math.inf
    while len(chosen) < _MOST_PICKS:
        allowed = sorted(set(chosen)) if len(set(chosen)) == most_distinct else range(candidates)
        value, pick = min((loss([*chosen, candidate]), candidate) for candidate in allowed)
        if chosen and not value < best - 1e-6:
            break
        best, chosen = value, [*chosen, pick]
    return chosen


class HyperEnsemble(NetworkSurrogate):
    """Networks of different settings and seeds, selected on held-out labels (Wenzel et al. 2020)."""

    members: int = Field(8, ge=1, le=256)
    """Networks in the ensemble."""
    trials: int = Field(8, ge=1, le=256)
    """Random pairs of dropout rate and L2 penalty to try, and then as many new seeds for the best."""

    @property
    def draws(self) -> int:
        return self.members

    def _fit(self, lesson: Lesson, init: Posterior | None) -> FittedNetwork:
        (kept, held), least, most = lesson.split(), torch.tensor(_LEAST), torch.tensor(_MOST)
        settings = least * (most / least) ** torch.rand(self.trials, 2, generator=lesson.generator)
        searched = _trained(kept, self._start(kept, self.trials), settings).network
        best = sorted(set(self._select(searched, held)))
        crossed = settings[[best[seed % len(best)] for seed in range(self.trials)]]
        reseeded = _trained(kept, self._start(kept, self.trials), crossed).network

        flat = Flat(searched)
        everyone = torch.cat([flat.vectors(searched), flat.vectors(reseeded)])
        chosen = sorted(self._select(flat.network(everyone), held))
        seats = [chosen[int((seat + 0.5) * len(chosen) / self.members)] for seat in range(self.members)]
        start = flat.network(everyone[seats]).map(lambda tensor: lesson.trainable(tensor.contiguous()))
        fitted = _trained(
            replace(lesson, steps=math.ceil(lesson.steps / 2)), start, torch.cat([settings, crossed])[seats]
        )
        return replace(fitted, diagnostics={**fitted.diagnostics, "distinct": len(set(chosen))})

    def _select(self, networks: StackedNetwork, held: Lesson) -> list[int]:
        outputs = held.likelihood.link(networks(held.x[None]))
        return select_greedily(
            lambda chosen: -held.likelihood.log_density(outputs[chosen], held.y).mean().item(),
            len(outputs),
            self.members,
        )


def _trained(lesson: Lesson, network: StackedNetwork, settings: Tensor) -> FittedNetwork:
    """`settings` is `[members, 2]`."""
    diagnostics = train_with_dropout(lesson, network, *settings.T)
    return FittedNetwork(network=network.map(Tensor.detach), likelihood=lesson.likelihood, diagnostics=diagnostics)
