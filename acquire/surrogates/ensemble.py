"""Deep ensemble (Lakshminarayanan et al. 2017): networks that differ in their start and their batches."""

from functools import partial

from pydantic import Field
from torch import Tensor

from acquire.surrogates.contract import Posterior
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.network import FittedNetwork, NetworkPosterior
from acquire.surrogates.own_network import TakesOwnNetwork


class Ensemble(TakesOwnNetwork):
    """Several networks, trained at once as stacked weights."""

    members: int = Field(8, ge=1, le=256)
    """Networks in the ensemble."""

    @property
    def draws(self) -> int:
        return self.members

    def _fit(self, lesson: Lesson, init: Posterior | None) -> NetworkPosterior:
        if self._is_own:
            return self._fit_own(lesson, self.members, drops=False)
        network = self._start(lesson, self.members, init)
        diagnostics = lesson.train(network.parameters(), partial(lesson.loss, network), lesson.batches(self.members))
        return FittedNetwork(network=network.map(Tensor.detach), likelihood=lesson.likelihood, diagnostics=diagnostics)
