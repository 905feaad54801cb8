"""One network: the baseline that knows nothing of its own uncertainty."""

from acquire.surrogates._nn.base import FittedNetwork, NetworkSurrogate
from acquire.surrogates._nn.training_set import TrainingSet


class Deterministic(NetworkSurrogate):
    """One network, by MAP, or by maximum likelihood with weight_decay=0: the baseline."""

    @property
    def draws(self) -> int:
        return 1

    def _fit(self, training_set: TrainingSet) -> FittedNetwork:
        return self._trained(training_set, 1)
