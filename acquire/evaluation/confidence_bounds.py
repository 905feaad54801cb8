"""Computes confidence bounds from random rows, in plain Python. Each is wrong with a chance of at most `risk`."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean


def share_at_least(hits: int, rows: int, risk: float) -> float:
    """Return the exact lower bound of Clopper and Pearson (1934)."""
    if not hits:
        return 0.0
    low, high = 0.0, hits / rows
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if _upper_tail(hits, rows, middle) < risk else (low, middle)
    return low


def share_at_most(hits: int, rows: int, risk: float) -> float:
    return 1 - share_at_least(rows - hits, rows, risk)


def tail_weight(errors: Sequence[float]) -> float:
    """Estimate the errors' kurtosis about 0. Few rows understate it, so it is pulled towards that of heavy tails."""
    scale = max(map(abs, errors)) or 1.0
    squares = [(error / scale) ** 2 for error in errors]
    seen = fmean(square**2 for square in squares) / (fmean(squares) ** 2 or 1.0)
    return (len(errors) * max(seen, 3.0) + 20 * 6.0) / (len(errors) + 20)


def rmse_bounds(rmse: float, rows: int, kurtosis: float, risk: float) -> tuple[float, float]:
    """Bound the RMSE approximately, as none holds for all errors, by a chi-square of the mean square's variance."""
    ninth = (kurtosis - 1) / (9 * rows)
    reach = NormalDist().inv_cdf(1 - risk) * math.sqrt(ninth)
    # Wilson and Hilferty's quantiles. The floor stands for an upper bound that is out of sight.
    low, high = (rmse * max(1 - ninth + sign * reach, 0.05) ** -1.5 for sign in (1, -1))
    return min(low, rmse), high


def risk_of_look(look: int, risk: float) -> float:
    """Return the share of `risk` for the nth look, from 1. Over all looks, they sum to `risk`."""
    return risk * 4 / ((look + 3) * (look + 4))


def binomial_chance(hits: int, rows: int, share: float) -> float:
    """Return the chance of exactly `hits` among `rows`, for a share strictly between 0 and 1."""
    ways = math.lgamma(rows + 1) - math.lgamma(hits + 1) - math.lgamma(rows - hits + 1)
    return math.exp(ways + hits * math.log(share) + (rows - hits) * math.log1p(-share))


def _upper_tail(hits: int, rows: int, share: float) -> float:
    """Return the chance of `hits` or more, for a share of at most hits / rows, where the terms only fall."""
    term = total = binomial_chance(hits, rows, share)
    for count in range(hits, rows):
        term *= (rows - count) / (count + 1) * share / (1 - share)
        total += term
        if term <= 1e-12 * total:
            break
    return total
