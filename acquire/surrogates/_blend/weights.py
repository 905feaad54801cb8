"""Weighs candidates by their merits: how well each predicted answers that it had not seen.

Merits are `[candidates, answers]`, oldest first, with NaN where a candidate made no forecast. Classes are judged by
the rank of the right one. Rows are chosen for being hard, and on those a likelihood would reward whichever candidate
is least confident, however often it is wrong.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from acquire.surrogates.base import DEFAULT_DRAWS, Posterior, predictor
from acquire.surrogates.likelihoods import Categorical, Likelihood

RANKS_THAT_COUNT = 5
# Older forecasts are of models that knew much less.
_RECENT = 200
_PATIENCE = 6.0
_LEAST_WEIGHT = 0.1
_HOPELESS = 4.0
_WELL_TESTED, _ROUNDS_IN_A_TURN = 100, 3


def weights_by(merits: Tensor) -> Tensor:
    """The weights, `[candidates]`. One that trails the leader by z standard errors weighs exp(-z^2 / 6) of it."""
    weights = (-_deficits(merits).square() / _PATIENCE).softmax(0)
    weights = weights * (weights >= min(_LEAST_WEIGHT, weights.max().item() / 2))
    return weights / weights.sum()


def is_hopeless(merits: Tensor) -> Tensor:
    """Whether each candidate has lately trailed so far that it need not be fitted. That lapses as the forecasts age.

    It must be well tested first, as the worst candidate on the first labels can be the best soon after.
    """
    return (_deficits(merits[:, -_RECENT:]) > _HOPELESS) & (merits.isfinite().sum(1) >= _WELL_TESTED)


def is_skipped(merits: Sequence[float], seed: int) -> bool:
    """Whether a candidate of no weight sits this fit out. Once it is well tested, it makes one fit in three."""
    return sum(map(math.isfinite, merits)) >= _WELL_TESTED and seed % _ROUNDS_IN_A_TURN > 0


def evidence(merits: Tensor) -> int:
    """The number of answers that the least tested candidate is judged on."""
    return min(int(merits.isfinite().sum(1).min()), _RECENT)


@torch.no_grad()
def merits_on(posteriors: Sequence[Posterior], x: Tensor, y: Tensor, likelihood: Likelihood, seed: int) -> Tensor:
    """Judge fitted candidates on rows `x`, `[points, features]`, with answers `y`, `[points]`."""
    merits = []
    for posterior in posteriors:
        outputs = predictor(posterior, likelihood, DEFAULT_DRAWS, seed)(x)
        right = likelihood.log_density(outputs, y)
        if isinstance(likelihood, Categorical):
            ranks = (likelihood.pooled(outputs)[0] >= right[:, None]).sum(1)
            right = (ranks <= RANKS_THAT_COUNT) / ranks
        merits.append(right.cpu())
    return torch.stack(merits)


def _deficits(merits: Tensor) -> Tensor:
    """By how many standard errors each candidate trails the leader, which is the one that trails any other least."""
    pairs = torch.tensor([[_deficit(rival - own) for rival in merits] for own in merits.double()], dtype=torch.float64)
    # One with no forecasts trails nobody, and must not become the measure of the others.
    worst = pairs.amax(1).where(merits.isfinite().sum(1) > 1, torch.inf)
    return pairs[:, worst.argmin()]


def _deficit(differences: Tensor) -> float:
    shared = differences[differences.isfinite()][-_RECENT:]
    return max(float(shared.mean() / (shared.std() / len(shared) ** 0.5 + 1e-9)), 0.0) if len(shared) > 1 else 0.0
