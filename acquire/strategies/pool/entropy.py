"""Uncertainty sampling by the entropy of the prediction."""

from torch import Tensor

from acquire.strategies.selection.scored import Scored
from acquire.surrogates import Categorical, Likelihood


class Entropy(Scored):
    """Rows whose prediction is least certain."""

    def score(self, outputs: Tensor, likelihood: Likelihood) -> Tensor:
        entropy = likelihood.entropy(outputs)
        # A continuous entropy can be negative; its exponential ranks the same.
        return entropy if isinstance(likelihood, Categorical) else entropy.exp()
