"""Deep ensemble (Lakshminarayanan et al. 2017): networks that differ in their start and their batches."""

from pydantic import Field

from acquire.surrogates.contract import Posterior
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.network import NetworkPosterior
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
        return self._trained(lesson, self.members, init)
