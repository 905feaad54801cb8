"""Deep ensemble (Lakshminarayanan et al. 2017): networks that differ in their start and their batches."""

from dataclasses import replace

import torch

from acquire.surrogates._nn.base import HasMembers, NetworkPosterior
from acquire.surrogates._nn.training_set import TrainingSet
from acquire.surrogates._nn.user_module import TakesOwnNetwork


class Ensemble(TakesOwnNetwork, HasMembers):
    """Several networks, trained at once as stacked weights."""

    def _fit(self, training_set: TrainingSet) -> NetworkPosterior:
        if self._is_own:
            return self._fit_own(training_set, self.members, drops=False)
        return self._trained(training_set, self.members)

    def _fit_twice(self, training_set: TrainingSet) -> tuple[NetworkPosterior, NetworkPosterior, TrainingSet]:
        """Train both fits as one stack, since much of a step's cost is the same for any number of members."""
        if self._is_own:
            return super()._fit_twice(training_set)
        rows, members = len(training_set.x), self.members
        held, kept = torch.randperm(rows, generator=training_set.generator).tensor_split([rows // 4])
        # Every member needs as many rows, so each of the second fit's takes a different third of its own twice.
        among_kept = kept[torch.arange(members * rows).view(members, rows) % len(kept)]
        both = self._trained(training_set, 2 * members, torch.cat([torch.arange(rows).expand(members, -1), among_kept]))
        fitted = replace(both, network=both.network.map(lambda tensor: tensor[:members].clone()))
        second = replace(both, network=both.network.map(lambda tensor: tensor[members:]))
        return fitted, second, replace(training_set, x=training_set.x[held], y=training_set.y[held])
