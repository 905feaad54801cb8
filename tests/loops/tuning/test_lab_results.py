"""Results beyond a limit of detection, and the batch's columns that say why each trial was chosen."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import truncnorm
from tuning_helpers import in_memory

import acquire
from acquire.surrogates.gp._censoring import imputed

LINE = {"parameters": {"x": {"type": "float", "low": 0, "high": 10}}, "maximize": ["y"]}


@pytest.mark.parametrize(("side", "limit"), [(-1, 0.2), (1, 0.2), (-1, -30)])
def test_a_limit_is_replaced_by_the_mean_of_the_truncated_conditional(side, limit):
    precision = np.linalg.inv([[1, 0.6], [0.6, 1]])
    mean, deviation = 0.6 * 1.5, 0.8
    ends = sorted([(limit - mean) / deviation, side * np.inf])
    values = imputed(precision, np.array([limit, 1.5]), np.array([side, 0]))
    assert values == pytest.approx([truncnorm.mean(*ends, mean, deviation), 1.5])


def test_the_model_puts_a_censored_result_beyond_its_limit():
    campaign = in_memory(LINE)
    campaign.tell([{"x": x, "y": 10 * x if x > 3 else "< 35"} for x in range(1, 11)])
    assert (campaign.status()["known"], campaign.status()["failed"]) == (10, 0)
    assert campaign.model().predict({"x": 1}) < 25


def test_a_limit_is_kept_shown_and_corrected_like_any_result():
    table = pd.DataFrame({"T": [20, 40, 70, 90], "y": ["≤0.5%", "3", None, None]})
    campaign = acquire.tune(table, minimize="y")
    assert campaign.best()["best"][0]["answer"] == {"y": 0.5, "y <": 0.5}
    campaign.tell({"2": ">99"})
    assert campaign.export("all.csv")["y"].astype(str).tolist() == ["<0.5", "3.0", ">99"]
    assert campaign.tell("all.csv")["unchanged"] == 3 and acquire.tune(table).status()["known"] == 3
    assert campaign.tell({"2": 99})["corrected"] == 1
    campaign = acquire.tune(table.replace("≤0.5%", "0.5"))
    assert campaign.export()["y"].tolist() == [0.5, 3, 99]
    with pytest.raises(acquire.InputError, match="<LOD"):
        campaign.tell({"3": "<LOD"})


def test_a_limit_is_best_or_meets_a_requirement_only_where_it_is_sure_to():
    campaign = in_memory(LINE, require="purity >= 90")
    rows = [(1, "<5", 99), (2, 3, ">95"), (3, 50, "<92")]
    campaign.tell([dict(zip(("x", "y", "purity"), row, strict=True)) for row in rows])
    assert campaign.best()["best"][0]["parameters"] == {"x": 2}


def test_the_batch_says_why_each_trial_was_chosen_and_tell_ignores_that():
    campaign = acquire.tune(LINE)
    campaign.tell([{"x": x, "y": 20 - (x - 2.5) ** 2 + x % 2 / 5} for x in (0, 1, 2, 3.2, 4)])
    trials = campaign.ask(4, out="batch.csv")
    sheet = pd.read_csv("batch.csv")
    assert list(sheet) == ["id", "x", "predicted y", "predicted y (5%)", "predicted y (95%)", "chosen to", "y"]
    assert sheet["predicted y"].tolist() == pytest.approx([t.reason["prediction"]["y"] for t in trials], rel=0.01)
    assert sheet["chosen to"].tolist() == ["improve" if y > 19.65 else "explore" for y in sheet["predicted y"]]
    assert sheet["chosen to"].nunique() == 2
    sheet.assign(**{"y": 1.0, "predicted y": 7}).to_csv(Path("batch.csv"), index=False)
    assert campaign.tell("batch.csv")["new"] == 4 and list(campaign.export()) == ["id", "x", "y"]
