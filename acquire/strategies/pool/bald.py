"""BALD: the mutual information between a row's answer and the model."""

from typing import ClassVar

from torch import Tensor

from acquire.strategies.base import Request, require_draws
from acquire.strategies.selection import batch_rules, half_precision
from acquire.strategies.selection.scored import Scored
from acquire.surrogates import Likelihood


class Bald(Scored):
    """Rows on which the model's draws disagree most (Houlsby et al. 2011)."""

    needs_draws: ClassVar[bool] = True

    def check(self, task: str, draws: int) -> None:
        require_draws("bald", draws)

    def scores(self, request: Request) -> batch_rules.Weights:
        quick = half_precision.information(request, self._scorer(request)) if half_precision.suits(request) else None
        return super().scores(request) if quick is None else quick.double().numpy()

    def score(self, outputs: Tensor, likelihood: Likelihood) -> Tensor:
        return likelihood.information(outputs)
