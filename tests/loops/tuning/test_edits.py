"""No result is lost, invented or counted twice when a table or a space is edited."""

from pathlib import Path

import pandas as pd
import pytest
from tuning_helpers import SQUARE, in_memory, trials_of

import acquire


def table(*rows, columns=("T", "y")):
    return pd.DataFrame(rows, columns=list(columns))


def results(campaign):
    return {row["id"]: (row["T"], row["y"]) for row in campaign.export().to_dict("records")}


def test_an_added_result_is_a_replicate_and_adding_it_again_changes_nothing():
    campaign = in_memory(table((1, 5), (2, None), (3, None)), maximize="y")
    for _ in range(2):
        campaign.add(table((1, 6), (2, 7), (1, None)))
        assert results(campaign) == {"0": (1, 5), "1": (2, 7), "3": (1, 6)}


def test_a_deleted_replicate_leaves_the_other_its_result(caplog, cli):
    acquire.tune(table((1, 5), (1, 6), (2, None), (3, None)), maximize="y")
    campaign = acquire.tune(table((1, 6), (2, None)))
    assert results(campaign) == {"0": (1, 5), "1": (1, 6)}
    assert "lacks the tried row 0" in caplog.text and "lacks 1 untried row" in caplog.text
    assert results(acquire.tune(table((1, 5), (1, 8), (2, None)))) == {"0": (1, 5), "1": (1, 8)}
    assert cli("undo", 0).status == cli("skip", 0).status == 0
    assert results(campaign) == {"1": (1, 8)} and campaign.status()["known"] == 1


def test_a_row_that_was_told_first_counts_once():
    campaign = acquire.tune(table((1, 5), (2, None), (3, None)), maximize="y")
    campaign.tell([{"T": 9, "y": 1}, {"id": "1", "T": 2.5, "y": 2}])
    campaign = acquire.tune(table((1, 5), (2.5, 2), (3, None), (9, 1)))
    assert results(campaign) == {"0": (1, 5), "1": (2.5, 2), "extra-0": (9, 1)}
    assert [trial.id for trial in campaign.ask(5)] == ["2"]


def test_an_unchanged_table_does_not_undo_a_correction():
    rows = table((1, "Error"), (2, 3), (3, None))
    acquire.tune(rows, maximize="y").tell({"0": 4})
    assert results(acquire.tune(rows))["0"] == (1, 4)


def test_a_result_that_is_known_beforehand_does_not_make_a_row_tried():
    rows = table(*((n, 10 * n, 5 if n == 0 else None) for n in range(5)), columns=("T", "cost", "y"))
    campaign = acquire.tune(rows, maximize="y", require="cost <= 25")
    assert {trial.id for trial in campaign.ask(5, out="batch.csv")} == {"1", "2"}
    assert sorted(pd.read_csv("batch.csv")["cost"]) == [10, 20] and campaign.tell("batch.csv")["empty"] == 2
    campaign.tell({"1": 7})
    assert campaign.best()["best"][0]["answer"] == {"cost": 10, "y": 7}
    campaign = acquire.tune(rows, objective=lambda T: 4 * T)
    campaign.run()
    assert campaign.best()["best"][0]["answer"] == {"cost": 20, "y": 8}


def test_a_requirement_by_flag_stays_and_meets_earlier_results_in_any_case():
    acquire.tune(SQUARE).tell([{"x": 0, "y": 0, "loss": 1, "lat": 9}, {"x": 1, "y": 1, "loss": 2, "lat": 1}])
    acquire.tune(SQUARE, require="Lat <= 5")
    assert acquire.tune(SQUARE).best()["best"][0]["answer"] == {"loss": 2, "lat": 1}


def test_an_emptied_condition_was_left_out():
    rows = table((1, "a", None), (2, None, None), (3, "a", None), columns=("T", "salt", "y"))
    campaign = in_memory(rows, maximize="y", types={"salt": "category"})
    campaign.ask(3)
    Path("told.csv").write_text("id,T,salt,y\n0,1,,5\n2,,,6\n")
    campaign.tell("told.csv")
    used = {trial["id"]: trial["parameters"] for trial in trials_of(campaign)}
    assert (used["0"], used["2"]) == ({"T": 1}, {"T": 3, "salt": "a"})


def test_a_changed_parent_needs_its_child_and_a_semicolon_file_has_decimal_commas():
    child = {"type": "choice", "values": [1.25, 1250], "when": {"c": "b"}}
    campaign = in_memory({"parameters": {"c": {"type": "choice", "values": ["a", "b"]}, "n": child}, "minimize": ["y"]})
    campaign.tell([{"id": "first", "c": "a", "y": 1}])
    with pytest.raises(acquire.InputError, match="'n' needs one too"):
        campaign.tell([{"id": "first", "c": "b", "y": 1}])
    Path("told.csv").write_text("c;n;y\nb;1,250;2\n")
    campaign.tell("told.csv")
    assert campaign.export()["n"].tolist()[1] == 1.25


def test_a_nul_in_a_condition_is_refused_by_its_row():
    with pytest.raises(acquire.InputError, match=r"row 1: .* NUL"):
        acquire.tune(pd.DataFrame({"salt": ["a", "b\0", "a"], "y": None}), maximize="y")
