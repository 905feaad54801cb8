"""The bootstrap (Efron 1979): each member sees one resample of the labels, for the whole of its training."""

import torch
from torch import Tensor

from acquire.surrogates._nn.base import FittedNetwork, HasMembers
from acquire.surrogates._nn.training_set import TrainingSet


def resamples(members: int, rows: int, generator: torch.Generator) -> Tensor:
    return torch.randint(rows, (members, rows), generator=generator)


class Bootstrap(HasMembers):
    """Networks trained on resamples of the labels."""

    def _fit(self, training_set: TrainingSet) -> FittedNetwork:
        among = resamples(self.members, len(training_set.x), training_set.generator)
        return self._trained(training_set, self.members, among)
