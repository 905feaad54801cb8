"""The search for scores without gradients, and how it is chosen."""

import numpy as np
import pytest
import torch

import acquire
from acquire.spaces.domain import Domain
from acquire.spaces.space import Space
from acquire.strategies.optim.continuous import ContinuousRegion
from acquire.strategies.optim.discrete import Score, TrustRegion


def cube(size):
    return {"parameters": {f"x{i}": {"type": "float", "low": 0, "high": 1} for i in range(size)}, "minimize": ["f"]}


@pytest.mark.parametrize("seed", range(3))
def test_the_one_best_of_a_hundred_million_steps_is_found(seed):
    random, domain = np.random.default_rng(seed), Domain(Space(**cube(8)))
    wanted = torch.from_numpy(random.integers(10, size=8))
    score = Score(lambda x: -((10 * x).floor() - wanted).abs().sum(1), torch.device("cpu"), has_gradient=False)
    region = ContinuousRegion(domain, np.zeros((0, 8)), seed)
    assert region.best(score, TrustRegion(np.full((1, 8), 0.5)), random).score == 0


class Bowl:
    """Knows the answer, and computes it in NumPy."""

    diagnostics = {}  # noqa: RUF012

    def fit(self, x, y, likelihood, seed, init=None):
        return self

    def draw(self, n, seed):
        def draws(x):
            means = torch.from_numpy(-np.square(x.numpy() - 0.6).sum(1))
            return torch.stack([means, torch.ones_like(means)], -1).expand(n, -1, -1)

        return draws


def test_draws_that_leave_torch_need_declare_nothing():
    campaign = acquire.tune(cube(3), surrogate=Bowl(), strategy="ucb", set={"initial": 4}, db=":memory:")
    campaign.tell({trial.id: sum(trial.parameters.values()) for trial in campaign.ask(4)})
    (trial,) = campaign.ask(1)
    assert list(trial.parameters.values()) == pytest.approx([0.7] * 3, abs=0.005)
