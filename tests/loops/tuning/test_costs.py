"""With a time budget, the search prefers gain for the cost. Without one, it ignores the clock."""

import math
from unittest import mock

import numpy as np
from tuning_helpers import bowl, in_memory, play, trials_of


def run_with_clock(seconds, **options):
    """Run 12 trials on a loss that ignores `y`, while a made-up clock moves by `seconds(y)` in each."""
    now = [0.0]

    def objective(x, y):
        now[0] += seconds(y)
        return bowl(x)

    with mock.patch("acquire.loops.tuning.runner.recorder.time", perf_counter=lambda: now[0]):
        campaign = in_memory(objective=objective, budget=12, **options)
        campaign.run()
    return [trial["parameters"] for trial in trials_of(campaign)]


def test_with_a_time_budget_trials_go_where_they_are_quick():
    slow_above = run_with_clock(lambda y: math.exp(8 * y), time="1000h")
    slow_below = run_with_clock(lambda y: math.exp(8 - 8 * y), time="1000h")
    assert np.mean([point["y"] for point in slow_above[5:]]) < 0.3
    assert np.mean([point["y"] for point in slow_below[5:]]) > 0.7


def test_without_one_the_clock_changes_nothing():
    assert run_with_clock(lambda y: math.exp(8 * y)) == play(in_memory(), lambda x, y: bowl(x), 12)
