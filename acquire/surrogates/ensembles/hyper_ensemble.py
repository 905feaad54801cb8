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

from acquire.surrogates._nn.base import FittedNetwork, HasMembers
from acquire.surrogates._nn.flat_weights import FlatWeights
from acquire.surrogates._nn.layers import StackedNetwork
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates.ensembles.dropout import train_with_dropout

# Dropout rates and L2 penalties are log-uniform between these.
_LEAST, _MOST = (1e-3, 1e-7), (0.5, 1e-3)
_MOST_PICKS = 50


def select_greedily(loss: Callable[[list[int]], float], candidates: int, most_distinct: int) -> list[int]:
    """Add candidates, with replacement, for as long as the ensemble's `loss` falls."""
    chosen: list[int] = []
    best = math.inf
    while len(chosen) < _MOST_PICKS:
        allowed = sorted(set(chosen)) if len(set(chosen)) == most_distinct else range(candidates)
        value, pick = min((loss([*chosen, candidate]), candidate) for candidate in allowed)
        if chosen and not value < best - 1e-6:
            break
        best, chosen = value, [*chosen, pick]
    return chosen


class HyperEnsemble(HasMembers):
    """Networks of different settings and seeds, selected on held-out labels (Wenzel et al. 2020)."""

    trials: int = Field(8, ge=1, le=256)
    """Random pairs of dropout rate and L2 penalty to try, and then as many new seeds for the best."""

    def _fit(self, training_set: TrainingSet) -> FittedNetwork:
        (kept, held), least, most = training_set.split(), torch.tensor(_LEAST), torch.tensor(_MOST)
        settings = least * (most / least) ** torch.rand(self.trials, 2, generator=training_set.generator)
        searched = _trained(kept, self._start(kept, self.trials), settings).network
        best = sorted(set(self._select(searched, held)))
        crossed = settings[[best[seed % len(best)] for seed in range(self.trials)]]
        reseeded = _trained(kept, self._start(kept, self.trials), crossed).network

        flat = FlatWeights(searched)
        pooled = torch.cat([flat.vectors(searched), flat.vectors(reseeded)])
        chosen = sorted(self._select(flat.network(pooled), held))
        slots = [chosen[int((slot + 0.5) * len(chosen) / self.members)] for slot in range(self.members)]
        start = flat.network(pooled[slots]).map(lambda tensor: training_set.trainable(tensor.contiguous()))
        halved = replace(training_set, steps=math.ceil(training_set.steps / 2))
        fitted = _trained(halved, start, torch.cat([settings, crossed])[slots])
        return replace(fitted, diagnostics={**fitted.diagnostics, "distinct": len(set(chosen))})

    def _select(self, networks: StackedNetwork, held: TrainingSet) -> list[int]:
        outputs = held.likelihood.link(networks(held.x[None]))

        def loss(chosen: list[int]) -> float:
            return -held.likelihood.log_density(outputs[chosen], held.y).mean().item()

        return select_greedily(loss, len(outputs), self.members)


def _trained(training_set: TrainingSet, network: StackedNetwork, settings: Tensor) -> FittedNetwork:
    """Train each member with its dropout rate and L2 penalty, from `settings`, `[members, 2]`."""
    return FittedNetwork.of(network, training_set, train_with_dropout(training_set, network, *settings.T))
