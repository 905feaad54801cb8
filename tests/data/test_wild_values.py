import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import BayesianRidge

import acquire
from acquire.data.cells.wild_values import wild_values, without_wild_values
from acquire.models.fitted import Model
from acquire.surrogates.estimator import EstimatorSurrogate

VALUES = np.random.default_rng(0).uniform(10, 80, 60).round(1)


def test_a_wild_value_on_either_side_is_moved_among_those_of_its_nearest_rows():
    values = [-999, *range(1, 30), 552, *range(31, 60)]
    moved = without_wild_values(values, np.arange(60)[:, None])
    assert moved == [1, *range(1, 30), 32, *range(31, 60)]


@pytest.mark.parametrize("values", [[1, 2, 3, 500], [0] * 50 + [500], [*VALUES, *range(500, 510)], VALUES])
def test_few_values_a_rare_success_and_a_group_are_not_wild(values):
    assert wild_values(values) == []


@pytest.mark.parametrize("draw", ["lognormal", "exponential", "standard_cauchy"])
def test_honest_long_tails_are_seldom_wild(draw):
    sample = getattr(np.random.default_rng(0), draw)
    assert np.mean([bool(wild_values(sample(size=150))) for _ in range(200)]) <= 0.05


def test_run_and_tell_name_a_wild_answer_once_and_the_default_model_resists_it(caplog, monkeypatch):
    pool = pd.DataFrame({"x": VALUES, "y": [10 * VALUES[0], *VALUES[1:40], *[np.nan] * 20]})
    campaign = acquire.label(pool, "y", db=":memory:")
    assert "id '0', 546, lies far beyond the other 39" in caplog.text
    caplog.clear()
    campaign.tell({"41": 2000, "42": VALUES[42]})
    assert "id '41', 2000, lies far" in caplog.text and "id '0'" not in caplog.text
    # A linear model stands in for the default's candidates, which are slow. It is given the same answers.
    linear = acquire.label(pool, "y", surrogate=BayesianRidge(), db=":memory:")
    fit, quick = Model.fit, EstimatorSurrogate(BayesianRidge())
    monkeypatch.setattr(Model, "fit", lambda _, *arguments: fit(quick, *arguments))
    errors = [np.abs(each.model().predict(pool[43:]) - VALUES[43:]).mean() for each in (campaign, linear)]
    assert errors[0] < 1 and errors[1] > 5
    assert campaign.export()["y"].max() == 2000


def test_tune_and_tell_name_a_wild_result(caplog):
    table = pd.DataFrame({"x": VALUES, "y": [10 * VALUES[0], *VALUES[1:40], *[np.nan] * 20]})
    campaign = acquire.tune(table, maximize="y", db=":memory:")
    assert "id '0', 546, lies far" in caplog.text
    campaign.tell({"41": -700})
    assert "id '41', -700, lies far" in caplog.text
