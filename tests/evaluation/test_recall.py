from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from acquire.evaluation.recall import Search, is_shown, lower_bound, p_value, rows_to_go


def test_the_p_value_is_a_sum_of_binomial_tails():
    search = Search(finds=[1, 2, 3, 40, 70], read=100, unread=100)
    assert p_value(search, 3) == pytest.approx(binom.cdf(0, np.arange(3, 999), 30 / 130).sum().clip(max=1))
    tails = [binom.cdf(finds, np.arange(32 + finds, 999), run / (run + 100)).sum() for finds, run in [(0, 30), (3, 98)]]
    assert p_value(search, 32) == pytest.approx(2 * min(tails))


def test_ruling_out_some_missed_rows_rules_out_more():
    search = Search(finds=range(1, 101), read=200, unread=1000)
    values = [p_value(search, missed) for missed in range(1, 400)]
    assert values == sorted(values, reverse=True)


def test_two_missed_rows_are_ruled_out_by_reading_four_fifths_of_the_rest():
    # With a fifth left, the chance is 0.2^2 + 0.2^3 + ... = 0.05.
    search = Search(finds=range(1, 20), read=19, unread=1001)
    assert rows_to_go(search, 0.95, 0.05) == 801
    assert lower_bound(replace(search, read=19 + 801, unread=200), 0.05) == 19 / 20
    assert lower_bound(replace(search, read=19 + 800, unread=201), 0.05) == 19 / 21
    assert lower_bound(replace(search, read=1020, unread=0), 0.05) == 1


@pytest.mark.parametrize(("count", "recall"), [(10, 0.95), (41, 0.95), (100, 0.9), (100, 0.7)])
def test_a_random_order_that_is_looked_at_after_every_row_seldom_stops_early(count, recall):
    random, rows, early = np.random.default_rng(0), 5000, 0
    for _ in range(600):
        finds = np.sort(random.choice(rows, count, replace=False) + 1).tolist()
        # The evidence is strongest just before a find.
        moments = [(finds[:found], finds[found] - 1) for found in range(count // 2, count) if found < recall * count]
        early += any(is_shown(Search(so_far, read, rows - read), recall, 0.05) for so_far, read in moments)
    assert 0.005 < early / 600 < 0.05 + 2 * 0.009
