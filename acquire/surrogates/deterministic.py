"""One network: the baseline that knows nothing of its own uncertainty."""

from acquire.surrogates.contract import Posterior
from acquire.surrogates.lesson import Lesson
from acquire.surrogates.network import FittedNetwork, NetworkSurrogate


class Deterministic(NetworkSurrogate):
    """One network, by MAP, or by maximum likelihood with weight_decay=0: the baseline."""

    @property
    def draws(self) -> int:
        return 1

    def _fit(self, lesson: Lesson, init: Posterior | None) -> FittedNetwork:
        return self._trained(lesson, 1, init)
