"""In a space of hyperparameters, the first trials follow broad trends."""

import math

from tuning_helpers import UNIT, in_memory, play

NAMES = "abcdefg"
SPACE = {
    "parameters": {"lr": {"type": "float", "low": 1e-5, "high": 0.1, "log": True}} | dict.fromkeys(NAMES, UNIT),
    "minimize": ["loss"],
}


def loss(lr, **others):
    """The best value is 0, with all but `lr` at a bound. Of random points, about 1 in 900 is below 1.4."""
    return 0.1 * (math.log10(lr) + 2) ** 2 + sum(others.values())


def test_a_model_chooses_from_the_sixth_trial_and_soon_nears_an_optimum_at_the_bounds():
    campaign = in_memory(SPACE)
    assert min(loss(**point) for point in play(campaign, loss, 14)) < 0.7
    assert [round["strategy"] for round in campaign.history()["rounds"][4:6]] == ["random", "ei"]
    campaign.ask(1)
    assert campaign.status()["advice"]["results"] == 14
