"""Predictions and advice say no more than the model knows, and use all that it does."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor
from tuning_helpers import in_memory

import acquire
from acquire.surrogates.gp._warps import Warp

GRID = pd.DataFrame([(t, h) for t in range(20, 100, 5) for h in range(1, 7)], columns=["T", "hours"])
YIELDS = 99 * np.exp(-(((GRID["T"] - 70) / 25) ** 2) - ((GRID["hours"] - 4) / 4) ** 2)


def screen(rows):
    return GRID.assign(y=YIELDS.where(GRID.index.isin(rows)))


def test_results_sorted_best_first_are_no_reason_to_stop():
    table = screen(range(0, 45, 3)).sort_values("y", ascending=False)
    campaign = in_memory(table, maximize="y", batch=4)
    assert campaign.status()["advice"]["verdict"] is None
    advice = campaign.advise()
    assert (advice["verdict"], advice["model"], advice["results"], advice["batch"]) == ("go on", "gp", 15, 4)
    assert advice["chance"] > 0.7 and advice["expected_gain"] > 3


def test_status_the_report_and_python_give_one_advice_and_none_from_a_stale_model(cli, monkeypatch):
    monkeypatch.setattr(
        "acquire.loops.tuning.findings.report_data.findings", lambda *_: {}
    )  # Ax's charts take seconds.
    campaign = acquire.tune(screen([*range(0, 96, 5), 57, 62, 63, 64, 69]), maximize="y", batch=2)
    first, _ = campaign.ask()
    advice = campaign.status()["advice"]
    assert advice["verdict"] == "stop" and advice == cli("status", "--json").json["advice"]
    assert advice["evidence"] in " ".join(cli("report", "--json").json["summary"])
    campaign.tell({first.id: 150})
    stale = campaign.status()["advice"]
    assert stale["verdict"] is stale["chance"] is None and "no model has seen" in stale["evidence"]
    assert campaign.advise()["results"] == advice["results"] + 1


def test_a_tell_stands_though_no_model_can_be_fitted_for_advice(cli):
    acquire.tune(screen(range(0, 96, 9)), maximize="y", surrogate=KNeighborsRegressor(2))
    Path("told.csv").write_text("id,y\n1,5\n")
    told = cli("tell", "told.csv", "--json")
    assert (told.status, told.json["told"]["new"], told.json["advice"]["verdict"]) == (0, 1, None)


def test_asking_for_advice_changes_no_proposal():
    asked = []
    for wants_advice in (False, True):
        campaign = in_memory(screen(range(0, 96, 9)), maximize="y", batch=3)
        if wants_advice:
            campaign.advise()
        asked.append([trial.id for trial in campaign.ask()])
    assert asked[0] == asked[1]


def test_no_prediction_or_interval_leaves_the_bounds_even_after_an_export(caplog):
    campaign = in_memory(
        screen([0, 13, 26, 39, 52, 58, 64, 78, 91]), maximize="y", results={"Y": {"low": 0, "high": 100}}
    )
    ends = [end for trial in campaign.ask(6) for end in trial.reason["interval"]["y"]]
    assert min(ends) >= 0 and max(ends) == 100
    campaign.tell({"63": 101})
    assert "y is 101, which is outside its bounds" in caplog.text
    campaign.model().save("model")
    predicted = acquire.load_model("model").decide(GRID)
    assert predicted["lower"].min() == 0 and predicted["upper"].max() == 100
    assert "far outside" not in campaign.status()["advice"]["evidence"]
    campaign.tell({"63": 867})
    assert "trial 63 has y 867, far outside 0 to 100" in campaign.advise()["evidence"]


def test_bounds_from_a_flag_outlast_a_reading_of_the_space_and_wrong_ones_are_refused(cli):
    Path("s.yaml").write_text("parameters: {x: {type: float, low: 0, high: 1}}\nmaximize: [y]\nresults: {y: {low: 0}}")
    for wrong in ("y=100:0", "y=100", "y=a:b", "z=0:1"):
        assert cli("tune", "s.yaml", "--results", wrong).status == 2
    assert cli("tune", "s.yaml", "--results", "y=:1").status == 0
    campaign = acquire.tune("s.yaml")
    campaign.tell([{"x": x, "y": 2 * x} for x in (0, 0.1, 0.2, 0.3, 0.4)])
    assert campaign.model().predict({"x": 0.7}) == pytest.approx(1)


def test_without_bounds_a_warp_runs_on_no_faster_than_over_what_was_seen():
    gains = np.array([0, 0, 0.1, 0.3, 0.5, 1, 2, 5, 40, 90])
    for warp in Warp.candidates(gains):
        low, high = warp(gains[[0, -1]])
        beyond = warp.inverse(np.array([2 * low - high, 2 * high - low]))
        assert beyond[0] > -91 and beyond[1] < 181
        assert warp(beyond) == pytest.approx([2 * low - high, 2 * high - low])


@pytest.mark.parametrize("goal", [{"minimize": "impurity"}, {"require": "impurity <= 3"}])
@pytest.mark.parametrize("assays", [0, 2])
def test_known_yields_are_used_while_a_slow_assay_is_outstanding(goal, assays):
    table = screen(range(0, 96, 5)).assign(impurity=np.nan)
    table.loc[[0, 5][:assays], "impurity"] = [2.2, 3.5][:assays]
    campaign = in_memory(table, maximize="y", **goal)
    trials = campaign.ask(2)
    assert all(YIELDS[int(trial.id)] > 85 and list(trial.reason["prediction"]) == ["y"] for trial in trials)
    assert campaign.model().predict({"T": 70, "hours": 4}).max() == pytest.approx(99, abs=8)


def test_predictions_keep_their_conditions():
    model = in_memory(screen(range(0, 96, 9)), maximize="y").model()
    assert model.decide(GRID.astype(str))[["T", "hours"]].to_numpy().tolist() == GRID.to_numpy().tolist()
