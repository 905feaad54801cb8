"""Trials that are added with no result."""

from pathlib import Path

import pandas as pd
import pytest
from tuning_helpers import SQUARE, bowl, in_memory, trials_of

import acquire


def test_a_trial_with_no_result_is_run_next_even_by_another_process(cli, db):
    acquire.tune(SQUARE, strategy="random", name="s")
    Path("base.csv").write_text("x,y,loss,notes\n0.3,0.6,,baseline\n0.1,0.1,5,\n7,0.1,,\n0.2,,,\n0.9,0.9,,\n")
    result = cli("add", "base.csv")
    assert "Added 3 trials" in result.out and "2 will be run next; 2 left out" in result.out
    assert "line 4: there is no result, and a trial to run must lie within" in result.err and "needs 'y'" in result.err
    assert acquire.resume().add("base.csv") == {"added": 0, "already_there": 3, "answers": 0, "left_out": 2}
    acquire.copy("s", to="copy.db")
    campaign = acquire.resume(db="copy.db")
    assert campaign.ask(1, out="next.csv")[0].parameters == {"x": 0.3, "y": 0.6}
    assert pd.read_csv("next.csv")["notes"].tolist() == ["baseline"] and campaign.status()["queued"] == 1
    first, second = acquire.resume(db="copy.db").ask(2)
    assert first.parameters == {"x": 0.9, "y": 0.9} != second.parameters and "queued" not in second.reason


def test_workers_run_queued_trials_first_within_the_budget_and_with_replicates():
    campaign = in_memory(objective=bowl, budget=5, replicates=2, strategy="random")
    campaign.add([{"x": 0.3, "y": 0.6}, {"x": 0.1, "y": 0.2}])
    assert campaign.run()["done"] == 5
    assert [trial["parameters"]["x"] for trial in trials_of(campaign)][:4] == [0.3, 0.3, 0.1, 0.1]


def test_a_queued_trial_whose_result_arrives_is_not_run_and_misnamed_results_queue_nothing():
    campaign = in_memory()
    campaign.add([{"x": 0.3, "y": 0.6}])
    campaign.add([{"x": 0.3, "y": 0.6, "loss": 1}])
    with pytest.raises(acquire.InputError, match="no 'loss', but 'error'"):
        campaign.add([{"x": 0.1, "y": 0.6, "error": 1}])
    assert campaign.status()["queued"] == 0


def test_a_table_s_candidate_can_be_queued():
    campaign = in_memory(pd.DataFrame({"dose": [1.5, 2, 4, 7], "gain": None}), maximize="gain", strategy="random")
    assert campaign.add([{"dose": 4}, {"dose": 5}])["left_out"] == 1
    ids = [trial.id for trial in campaign.ask(4)]
    assert ids[0] == "2" and sorted(ids) == ["0", "1", "2", "3"]
