"""Draws rows with known probabilities to count wrong labels, and plans the bets that `betting` settles.

A model gives each row a chance of being wrong. A draw estimates the total as the sum of those chances, plus the drawn
row's surprise over its probability of being drawn. That is unbiased whatever the model, and steady if it is good: it is
prediction-powered inference (Angelopoulos et al. 2023), with active sampling (Zrnic and Candès 2024).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from acquire.evaluation.betting import MOST_STAKED
from acquire.evaluation.forecasts import Floats, Rows

_LEAST_CHANCE = 1e-4
# Every row's variance is raised by this share of the mean, as a model may be sure and wrong.
_FLOOR = 0.5
_BETS, _LENGTHS, _ROWS_TO_PLAN_BY = np.geomspace(0.01, 1, 25), np.geomspace(1e-6, 3, 80), 500
_PRIOR_SPREADS = np.array([1.5, 0.7])


@dataclass(frozen=True)
class Design:
    """A way of drawing rows. Each has a `chance` of being wrong, and is drawn in proportion to its `weight`."""

    chances: Floats
    weights: Floats

    @classmethod
    def weighted(cls, chances: Floats) -> Self:
        """Draw by standard deviation, which gives the least variance (Neyman 1934)."""
        variances = chances * (1 - chances)
        return cls(chances, np.sqrt(variances + _FLOOR * variances.mean() + 1e-12))

    def draw(self, size: int, seed: int) -> Rows:
        """Draw without replacement. The rows come in the order of their draws."""
        return np.argsort(np.random.default_rng(seed).exponential(size=len(self.weights)) / self.weights)[:size]

    def estimates(self, drawn: Sequence[int] | Rows) -> Iterator[list[float]]:
        """For each draw, its estimate of the wrong rows among those not drawn before it.

        It has four values: if the row is right, if it is wrong, and the least and the most that any row could give.
        """
        chances, weights = self.chances, self.weights
        expected, weight = float(chances.sum()), float(weights.sum())
        extremes = float((-chances / weights).min()), float(((1 - chances) / weights).max())
        for row in drawn:
            surprises = -chances[row] / weights[row], (1 - chances[row]) / weights[row], *extremes
            yield [float(expected + weight * surprise) for surprise in surprises]
            expected, weight = expected - chances[row], weight - weights[row]

    def bet_for(self, draws: float, risk: float) -> float:
        """The bet that gives the closest upper bound after so many draws."""
        bets, losses = self._losses
        return float(bets[((math.log(1 / risk) / draws + losses) / bets).argmin()])

    def draws_to_show(self, total: float, factor: float) -> float:
        """How many draws should multiply the wealth by `factor`, by betting that under `total` wrong rows are left."""
        if factor <= 1:
            return 0.0
        (bets, losses), some, rows = self._losses, self._spread, len(self.chances)
        # `[lengths, rows]`: the chance that a row is still left, after checks of several lengths.
        left = np.exp(-_LENGTHS[:, None] * some.weights / some.weights.mean())
        draws, gaps = rows * (1 - left.mean(1)), total - self.chances.sum() * (left @ some.chances) / some.chances.sum()
        # The noise of a draw shrinks with the rows that are left.
        gains = draws * (bets * (gaps / np.sqrt(left.mean(1)))[:, None] - losses).max(1)
        gains = np.maximum.accumulate(gains)
        return float(np.interp(math.log(factor), gains, draws, right=math.inf))

    @cached_property
    def _spread(self) -> "Design":
        """Few enough rows to plan by, evenly spread from the lowest chance to the highest."""
        ranks = np.unique(np.linspace(0, len(self.chances) - 1, _ROWS_TO_PLAN_BY).round().astype(int))
        some = np.argsort(self.chances)[ranks]
        return Design(self.chances[some], self.weights[some])

    @cached_property
    def _losses(self) -> tuple[Floats, Floats]:
        """Some bets, and the log wealth that each is expected to lose to the noise of one draw."""
        chances, weights = self._spread.chances, self._spread.weights
        scales = self.weights.sum() / weights
        bets = _BETS[:, None] * MOST_STAKED / ((1 - chances) * scales).max()
        logs = chances * np.log1p(-bets * (1 - chances) * scales) + (1 - chances) * np.log1p(bets * chances * scales)
        return bets[:, 0], -logs @ weights / weights.sum()


def recalibrated(chances: Floats, earlier: Sequence[float], were_wrong: Sequence[bool], half_life: float) -> Floats:
    """Correct a model's chances of being wrong by how its `earlier` ones turned out. The latest count most.

    This is Platt scaling, with a prior on leaving the chances as they are.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, logit

    def logits(values: Floats) -> Floats:
        return np.asarray(logit(values.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)))

    x, signs = logits(np.array(earlier, dtype=np.float64)), np.where(were_wrong, 1.0, -1.0)
    weights = 0.5 ** (np.arange(len(x))[::-1] / half_life)

    def loss(values: Floats) -> float:
        misfit = np.logaddexp(0, -signs * (values[0] + np.exp(values[1]) * x))
        return float(weights @ misfit + np.square(values / _PRIOR_SPREADS).sum() / 2)

    shift, log_slope = minimize(loss, np.zeros(2), bounds=[(-20, 20), (-5, 3)]).x
    return np.asarray(expit(shift + np.exp(log_slope) * logits(chances))).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
