"""Bounds how many rows of a finite set are wrong, from rows drawn one by one with known probabilities. Plain Python.

Each draw gives an unbiased estimate of the total. To test a total, one bets that the estimates fall on one side of it.
If the total is the true one, the wealth is a martingale, and ever reaches 1 / risk with a chance of at most `risk`
(Ville's inequality). So the bounds hold however often they are looked at, and however poor the model that chose the
probabilities. See Waudby-Smith and Ramdas (2024), and Shekhar et al. (2023) for weighted draws without replacement.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

MOST_STAKED = 0.9
"""The most of the wealth that one draw can lose."""

_HALVINGS = 16


class Estimate(NamedTuple):
    """One draw's estimate of the total. The `least` and `most` that it could be, and the `bet`, were fixed before."""

    value: float
    least: float
    most: float
    bet: float


def total_at_most(estimates: Sequence[Estimate], low: float, high: float, risk: float) -> float:
    """The upper bound of a total that is known to lie from `low` to `high`."""
    if not _is_too_high(high, estimates, risk):
        return high
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (low, middle) if _is_too_high(middle, estimates, risk) else (middle, high)
    return high


def total_at_least(estimates: Sequence[Estimate], low: float, high: float, risk: float) -> float:
    """The lower bound of a total that is known to lie from `low` to `high`."""
    mirrored = [Estimate(-value, -most, -least, bet) for value, least, most, bet in estimates]
    return -total_at_most(mirrored, -high, -low, risk)


def wealth(total: float, estimates: Sequence[Estimate], enough: float = math.inf) -> float:
    """What a stake of 1 becomes, by betting that the estimates fall below `total` until the wealth is `enough`.

    It rises with `total`, which is why a bound can be found by halving.
    """
    # The stake is split between multiples of the planned bet, in case the plan was wrong.
    double, planned, half, fifth = 0.15, 0.65, 0.15, 0.05
    for value, _, most, bet in estimates:
        limit, gain = MOST_STAKED / max(most - total, 1e-9), total - value
        double *= 1 + min(2 * bet, limit) * gain
        planned *= 1 + min(bet, limit) * gain
        half *= 1 + min(bet / 2, limit) * gain
        fifth *= 1 + min(bet / 5, limit) * gain
        if double + planned + half + fifth >= enough:
            break
    return double + planned + half + fifth


def _is_too_high(total: float, estimates: Sequence[Estimate], risk: float) -> bool:
    return wealth(total, estimates, 1 / risk) >= 1 / risk
