"""Bounds on a count of wrong rows, from weighted draws."""

from itertools import permutations

import numpy as np
import pytest
from scipy.special import expit, logit

from acquire.evaluation.betting import Estimate, total_at_least, total_at_most, wealth
from acquire.evaluation.sampling import Design, recalibrated


def estimates(design, drawn, is_wrong, bet):
    found, result = 0, []
    for row, (if_right, if_wrong, least, most) in zip(drawn, design.estimates(drawn), strict=True):
        result.append(Estimate(found + (if_wrong if is_wrong[row] else if_right), found + least, found + most, bet))
        found += is_wrong[row]
    return result


def test_over_every_order_of_draws_the_wealth_at_the_true_total_averages_one():
    design, is_wrong, mean = Design.weighted(np.array([0.01, 0.2, 0.5, 0.9, 0.05])), [1, 0, 1, 0, 0], 0
    for drawn in permutations(range(5), 3):
        weights = design.weights[list(drawn)]
        chance = np.prod(weights / (design.weights.sum() - weights.cumsum() + weights))
        mean += chance * wealth(2, estimates(design, drawn, is_wrong, bet=0.3))
    assert mean == pytest.approx(1)


def test_rows_are_drawn_in_proportion_to_their_weights():
    design = Design(np.zeros(3), np.array([1.0, 2.0, 5.0]))
    firsts = [design.draw(1, seed)[0] for seed in range(2000)]
    assert np.bincount(firsts) / 2000 == pytest.approx([1 / 8, 2 / 8, 5 / 8], abs=0.03)


@pytest.mark.parametrize("model", ["right", "sure and wrong"])
def test_the_bounds_hold_at_every_look_whatever_the_model(model):
    random, missed, widths = np.random.default_rng(0), 0, []
    chances = random.beta(0.2, 0.6, 1000).clip(1e-4, 1 - 1e-4)
    is_wrong = random.random(1000) < (chances if model == "right" else 1 - chances)
    design = Design.weighted(chances)
    for seed in range(40):
        seen = estimates(design, design.draw(100, seed), is_wrong, design.bet_for(100, 0.05))
        low, high = total_at_least(seen, 0, 1000, 0.05), total_at_most(seen, 0, 1000, 0.05)
        missed += not low <= is_wrong.sum() <= high
        widths.append(high - low)
    assert missed <= 4 and np.mean(widths) < (170 if model == "right" else 800)


def test_recalibration_finds_a_planted_distortion():
    random = np.random.default_rng(0)
    truth = random.uniform(0.02, 0.98, 3000)
    stated = expit(logit(truth) / 2 + 1)
    assert recalibrated(stated, stated, random.random(3000) < truth, 1e9) == pytest.approx(truth, abs=0.04)
