"""The bootstrap (Efron 1979): each member sees one resample of the labels, for the whole of its training."""

import torch
from pydantic import Field
from torch import Tensor

from acquire.surrogates.contract import Posterior
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.network import FittedNetwork, NetworkSurrogate


def resamples(members: int, rows: int, generator: torch.Generator) -> Tensor:
    return torch.randint(rows, (members, rows), generator=generator)


class Bootstrap(NetworkSurrogate):
    """Networks trained on resamples of the labels."""

    members: int = Field(8, ge=1, le=256)
    """Networks in the ensemble."""

    @property
    def draws(self) -> int:
        return self.members

    def _fit(self, lesson: Lesson, init: Posterior | None) -> FittedNetwork:
        return self._trained(lesson, self.members, init, resamples(self.members, len(lesson.x), lesson.generator))
