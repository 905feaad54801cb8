"""Uncertainty sampling by the margin between the two likeliest classes."""

from torch import Tensor

from acquire.errors import InputError
from acquire.strategies.selection.scored import Scored, top_two_closeness
from acquire.surrogates import Categorical, Likelihood


class Margin(Scored):
    """Rows whose two likeliest classes are closest. Classification only."""

    def check(self, task: str, draws: int) -> None:
        if task != "classify":
            raise InputError("margin compares classes, and this is a regression. Use --strategy bald.")

    def score(self, outputs: Tensor, likelihood: Likelihood) -> Tensor:
        assert isinstance(likelihood, Categorical)
        return top_two_closeness(outputs, likelihood)
