"""Stopping hopeless trials."""

import math

import pandas as pd
import pytest
from tuning_helpers import LINE, bowl, in_memory, script, trials_of

from acquire.loops.tuning.runner.early_stopping import Curve, StoppingRule
from acquire.loops.tuning.runner.run_length import RunLength


def learning(x):
    for step in range(1, 21):
        yield bowl(x) + 1 / step


@pytest.mark.parametrize("way", ["command", "here", "worker"])
def test_hopeless_trials_are_stopped_early(way):
    here = in_memory(LINE, strategy="random", budget=10, objective=learning)
    here.run()
    hopeless = [trial["id"] for trial in trials_of(here) if trial["state"] == "stopped"]
    # A script that ends before its reports are read is done, so those that are to be stopped wait for it.
    command = script(
        "for step in range(1, 21):\n"
        f"    if step == 20 and id in {hopeless}: time.sleep(600)\n"
        "    print(json.dumps({'step': step, 'loss': (p['x'] - 0.3) ** 2 + 1 / step}))"
    )
    options = {
        "command": {"command": command},
        "here": {"objective": learning},
        "worker": {"objective": learning, "timeout": 600},
    }
    campaign = in_memory(LINE, strategy="random", budget=10, **options[way])
    status, trials = campaign.run(), trials_of(campaign)
    stopped = [trial for trial in trials if trial["state"] == "stopped"]
    assert status["stopped"] == len(stopped) >= 2 and status["state"] == "done"
    assert status["metrics"]["loss"] == pytest.approx(min(bowl(trial["parameters"]["x"]) for trial in trials) + 0.05)
    for trial in stopped:
        assert len(trial["progress"]) < 20
        assert trial["reason"]["projected"]["loss"] == pytest.approx(bowl(trial["parameters"]["x"]) + 0.05)


@pytest.mark.parametrize(("budget", "second"), [(40, "stopped"), (5, "done")])
def test_one_finished_curve_judges_a_trial_only_early_in_a_long_campaign(budget, second):
    def objective(x):
        if x not in (0.3, 1):
            raise KeyboardInterrupt
        yield from learning(x)

    campaign = in_memory(LINE, strategy="random", budget=budget, objective=objective)
    campaign.add(pd.DataFrame({"x": [0.3, 1], "loss": None}))
    with pytest.raises(KeyboardInterrupt):
        campaign.run()
    assert [trial["state"] for trial in trials_of(campaign)] == ["done", second, "pending"]


def test_the_partial_curves_of_stopped_trials_teach_the_model():
    campaign = in_memory(LINE, budget=40, objective=learning, set={"initial": 6})

    def stop(status):
        if status["done"] + status["stopped"] == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        campaign.run(stop)
    states = [trial["state"] for trial in trials_of(campaign)[:6]]
    assert states.count("stopped") >= 2 and campaign.history()["rounds"][6]["diagnostics"]["loss"]["trials"] == 6


def test_early_stopping_can_be_turned_off():
    assert in_memory(LINE, strategy="random", budget=10, objective=learning, early_stop=False).run()["done"] == 10


def test_a_slow_starter_that_is_catching_up_is_spared():
    def curve(rate, top, steps):
        return Curve.of({step: top * (1 - math.exp(-rate * step)) for step in range(1, steps + 1)})

    rule = StoppingRule([curve(1, top, 30) for top in (0.7, 0.8, 0.9)])
    assert all(rule.projection(curve(0.12, 1.0, steps)) is None for steps in range(1, 14))
    assert rule.projection(curve(1, 0.5, 2)) is None and rule.projection(curve(1, 0.5, 9)) == pytest.approx(
        0.5, abs=0.01
    )


def annealed(floor, epochs, steps=None):
    losses = {e: floor + e**-0.5 + 0.3 * (1 + math.cos(math.pi * e / epochs)) for e in range(1, (steps or epochs) + 1)}
    return Curve.of({step: -loss for step, loss in losses.items()}, {"floor": floor, "epochs": epochs})


def test_a_long_run_is_judged_by_its_own_progress():
    rule = StoppingRule([annealed(0.1, 10), annealed(0.15, 20), annealed(0.2, 14), annealed(0.12, 30)])
    assert all(rule.projection(annealed(0.15, 100, steps)) is None for steps in range(1, 100))
    assert rule.projection(annealed(0.8, 100, 20)) == pytest.approx(-0.9, abs=0.15)


@pytest.mark.parametrize(
    ("lengths", "planned"),
    [([10, 20, 40, 30], 80), ([1000, 500, 2000, 6000], 16000), ([10, 20, 17, 30], 80), ([7, 7, 7, 7], 7)],
)
def test_a_trial_s_length_is_worked_out_from_its_parameters(lengths, planned):
    points = [{"epochs": e, "batch": b, "layers": 2} for e, b in [(10, 32), (20, 128), (40, 64), (30, 16)]]
    assert RunLength(points, lengths).of({"epochs": 80, "batch": 16, "layers": 1}) == pytest.approx(planned)
