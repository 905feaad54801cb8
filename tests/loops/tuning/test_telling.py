"""Results by file and from Python, and tables of candidates."""

import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from tuning_helpers import LINE, SQUARE, SQUARE_FILE, bowl, in_memory, play, trials_of

import acquire
from acquire import InputError

YIELD = "Yield (%)"


def reactions(filled=0):
    table = pd.DataFrame(
        itertools.product(["Pd", "Ni", "Cu"], [20, 40, 60, 80], [0.5, 1.5]), columns=["metal", "T", "h"]
    )
    yields = (table["metal"] == "Ni") * 30 + 50 - (table["T"] - 60).abs() / 2 + table["h"]
    return table.assign(**{YIELD: yields.where(table.index < filled)})


def test_a_campaign_by_spreadsheet(cli):
    Path("s.yaml").write_text(SQUARE_FILE)
    assert "acquire tell s-batch-1.csv" in cli("tune", "s.yaml", "--batch", 4).out
    sheet = pd.read_csv("s-batch-1.csv")
    assert list(sheet) == ["id", "x", "y", "loss"]
    sheet.assign(loss=["0.25", "", "failed", "0.5"])[::-1].to_csv("s-batch-1.csv", index=False)
    assert cli("ask", "--out", "s-batch-1.csv").status == 2
    assert cli("tell", "s-batch-1.csv", "--json").json["told"] == {"new": 3, "corrected": 0, "unchanged": 0, "empty": 1}
    status = cli("tell", "s-batch-1.csv", "--json").json
    assert status["told"]["unchanged"] == 3 and status["metrics"] == {"loss": 0.25}
    assert [status[key] for key in ("kind", "state", "budget", "done", "pending", "failed")] == [
        "tuning",
        "waiting",
        None,
        2,
        1,
        1,
    ]
    assert [trial["id"] for trial in cli("ask", "--pending", "--json").json["proposals"]] == ["1"]
    assert cli("best", "--json").json["best"] == [
        {"id": "0", "parameters": {"x": 0.5, "y": 0.5}, "answer": {"loss": 0.25}}
    ]
    assert cli("export", "--out", "all.xlsx").status == 0 and pd.read_excel("all.xlsx", engine="openpyxl")[
        "loss"
    ].tolist() == [0.25, 0.5]
    assert "it was told as 'failed'" in cli("history").out and "loss=0.25" in cli("list").out
    assert cli("skip", 1, "--json").json["skipped"] == 1


@pytest.mark.parametrize(
    "content",
    [
        "x,y,loss\n0.1,0.25,1.5\n0.9,0.5,2\n",
        "My old runs\n\n LOSS ;Y;X;who\n1,5;0,25;0,1;me\n;;;\n2;0,5;0,9;\n",
        "x\ty\tloss\r\n.1\t2.5E-01\t1.50\r\n0.9\t0.5\t2.0\r\n",
    ],
)
def test_earlier_results_as_people_save_them(content):
    campaign = in_memory()
    Path("old.csv").write_text(content)
    assert campaign.tell("old.csv")["new"] == 2 and campaign.tell("old.csv")["unchanged"] == 2
    assert campaign.export().iloc[:, :4].to_numpy().tolist() == [["0", 0.1, 0.25, 1.5], ["1", 0.9, 0.5, 2]]
    assert campaign.ask()[0].id == "2"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,loss\n0,1\n9,2\n", "line 3: unknown id '9'"),
        ("id,loss\n0,1\n1,good\n", "line 3: 'good' is not a finite number"),
        ("id,loss\n0,1\n0,2\n", "line 3: id '0' stands twice"),
        ("id,los\n0,1\n", "Rename 'los'"),
        ("id,x,loss\n0,,1\n,0.5,2\n", "line 3: there is no id, and 'c' has no value"),
        ("id,c,loss\n0,,1\n1,adamm,2\n", "line 3: 'adamm' is not one of the values of 'c'. Did you mean 'adam'"),
        ('id,loss\n0,"1,234"\n', "could have a decimal comma"),
    ],
)
def test_a_wrong_file_stores_nothing(content, cause):
    campaign = in_memory(
        LINE | {"parameters": LINE["parameters"] | {"c": {"type": "choice", "values": ["adam", "sgd"]}}}
    )
    campaign.ask(2)
    Path("told.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        campaign.tell("told.csv")
    assert campaign.status()["pending"] == 2


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_every_kind_of_value_comes_back_from_a_file(suffix):
    values = [None, True, 1, 2.5, "=1+1", "007", "a, b"]
    parameters = {
        "c": {"type": "choice", "values": values},
        "n": {"type": "int", "low": 7, "high": 8, "when": {"c": 1}},
    }
    campaign = in_memory(LINE | {"parameters": parameters})
    asked = campaign.ask(8)
    campaign.tell({trial.id: 1 for trial in asked})
    campaign.export(f"all.{suffix}")
    other = in_memory(LINE | {"parameters": parameters})
    assert other.add(f"all.{suffix}")["added"] == 8 and campaign.tell(f"all.{suffix}")["unchanged"] == 8
    assert repr([trial["parameters"] for trial in other.history()["unasked"]]) == repr([t.parameters for t in asked])


def test_nan_and_inf_are_failures_and_never_best():
    campaign = in_memory()
    ids = [trial.id for trial in campaign.ask(5)]
    campaign.tell(
        dict(zip(ids, [math.nan, -math.inf, torch.tensor(3.0), {"loss": np.float32(2), "size": 7}, None], strict=True))
    )
    assert [trial["state"] for trial in trials_of(campaign)] == ["failed", "failed", "done", "done", "pending"]
    assert campaign.best()["best"][0]["answer"] == {"loss": 2, "size": 7}


def test_the_model_uses_what_was_weighed_and_both_are_kept():
    space = {"parameters": {"mass": {"type": "float", "low": 0, "high": 10}}, "minimize": ["loss"]}
    weighed, exact = in_memory(space), in_memory(space)
    earlier = [{"mass": mass, "loss": (mass - 4) ** 2} for mass in (0, 2, 7, 10)]
    (trial,) = weighed.ask()
    weighed.tell([{"id": trial.id, "mass": 5.2, "loss": 1.44}, *earlier])
    exact.tell([{"id": exact.ask()[0].id, "loss": 1.44}, *earlier])
    (stored,) = trials_of(weighed)
    assert (stored["proposed"], stored["parameters"]) == ({"mass": 5.0}, {"mass": 5.2})
    assert weighed.ask()[0].parameters["mass"] > exact.ask()[0].parameters["mass"] + 0.05
    assert weighed.tell({trial.id: 1.44})["unchanged"] == 1 and trials_of(weighed)[0]["parameters"] == {"mass": 5.2}


def test_results_may_come_one_at_a_time_and_be_corrected():
    campaign = in_memory(SQUARE | {"require": ["cost <= 5"]})
    (trial,) = campaign.ask()
    campaign.tell({trial.id: {"loss": 1}})
    assert campaign.status()["pending"] == 1
    campaign.tell({trial.id: {"cost": 9}})
    assert campaign.status()["done"] == 1 and campaign.best()["best"] == []
    assert campaign.tell({trial.id: {"cost": 4}})["corrected"] == 1
    assert trials_of(campaign)[0]["earlier_answers"] == [{"loss": 1}, {"loss": 1, "cost": 9}]
    assert campaign.best()["best"][0]["answer"] == {"loss": 1, "cost": 4}


def test_another_campaign_s_ids_do_not_overwrite_results():
    campaign = in_memory()
    play(campaign, bowl, 1)
    other = pd.DataFrame({"id": [0], "x": [0.9], "y": [0.1], "loss": [7]})
    with pytest.raises(InputError, match="use `acquire add`"):
        campaign.tell(other)
    assert campaign.add(other)["added"] == 1 and campaign.add(other) == {"added": 0, "already_there": 1, "answers": 0}
    assert campaign.export()["loss"].tolist() == [bowl(0.5, 0.5), 7]


def test_a_row_with_no_id_answers_its_pending_trial_and_repeats_are_replicates():
    campaign = in_memory(budget=2)
    point = campaign.ask()[0].parameters
    rows = [point | {"loss": 1}, point | {"loss": 1}, point | {"loss": 2}]
    assert campaign.tell(rows)["new"] == 3 and campaign.tell(rows)["unchanged"] == 3
    assert (campaign.status()["pending"], len(campaign.ask(5))) == (0, 1)


def test_a_table_s_filled_rows_are_known_and_the_rest_are_candidates():
    table = reactions(filled=10).assign(notes=lambda t: t[YIELD].map({30.5: "cloudy"}))
    campaign = in_memory(table, maximize="yield (%)")
    assert [campaign.status()[key] for key in ("known", "open", "done", "parameters")] == [
        10,
        14,
        0,
        ["metal", "T", "h"],
    ]
    trials = campaign.ask(20, out="batch.csv")
    assert sorted(int(trial.id) for trial in trials) == list(range(10, 24))
    assert all(trial.parameters == table.iloc[int(trial.id), :3].to_dict() for trial in trials)
    assert trials[0].parameters["metal"] == "Ni"
    shown = [f"predicted {YIELD}", f"predicted {YIELD} (5%)", f"predicted {YIELD} (95%)", "chosen to"]
    assert list(pd.read_csv("batch.csv")) == ["id", "metal", "T", "h", "notes", *shown, YIELD]


def test_a_simulation_reveals_each_row_s_own_result_and_leaves_replicates_till_last(cli):
    table = pd.concat([reactions(24), reactions(24)[:6].assign(**{YIELD: 1})], ignore_index=True)
    table.to_csv("r.csv", index=False, sep=";", decimal=",")
    assert cli("tune", "r.csv", "--maximize", YIELD, "--simulate", "--batch", 6, "--json").json["state"] == "exhausted"
    trials = trials_of(acquire.resume())
    assert {trial["id"]: trial["answer"][YIELD] for trial in trials} == {str(i): y for i, y in table[YIELD].items()}
    assert len({tuple(trial["parameters"].values()) for trial in trials[:24]}) == 24
    assert acquire.resume().history()["rounds"][1]["metrics"] == {YIELD: 81.5}


def test_an_edited_table_brings_results_adds_rows_and_withdraws_them():
    table = reactions(filled=6)
    campaign = acquire.tune(table, maximize=YIELD)
    campaign.tell({"0": 33})
    edited = pd.concat([reactions(filled=8)[:10], pd.DataFrame({"metal": ["Fe"], "T": [100], "h": [1]})])[::-1]
    campaign = acquire.tune(edited)
    assert campaign.status()["known"] == 8 and campaign.export()[YIELD][0] == 33
    assert {trial.id: trial.parameters["metal"] for trial in campaign.ask(9)} == {"8": "Ni", "9": "Ni", "24": "Fe"}
    assert campaign.add(table[20:22]) == {"added": 0, "already_there": 2, "answers": 0}
    assert {trial.id for trial in campaign.ask(9)} == {"20", "21"}


def test_a_table_s_ids_and_descriptors(cli):
    reactions().assign(well=[f"{n:03}" for n in range(24)]).to_csv("r.csv", index=False)
    Path("metals.csv").write_text("name,radius\nPd,137\nNi,124\nCu,128\n")
    flags = ["--maximize", YIELD, "--id", "well", "--descriptors", "Metal=metals.csv", "--batch", 6]
    assert cli("tune", "r.csv", *flags).status == 0
    sheet = pd.read_csv("r-batch-1.csv", dtype=str)
    sheet[["well"]].assign(**{YIELD: range(6)}).to_csv("back.csv", index=False)
    assert cli("tell", "back.csv", "--json").json["best"][0]["id"] == sheet["well"][5] and len(sheet["well"][5]) == 3
    assert "prediction" in cli("ask", "--json").json["proposals"][0]["reason"]
    Path("more.csv").write_text("well,metal,T,h\n099,Fe,20,1\n")
    assert "Fe of 'metal' has no descriptors" in cli("add", "more.csv").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["r.csv"], "Nothing is named to improve"),
        (["r.csv", "--maximize", "Yeild (%)"], "Did you mean 'Yield (%)'"),
        (["r.csv", "--maximize", YIELD, "--simulate"], "no results for --simulate"),
        (["r.csv", "--maximize", YIELD, "--replicates", 2], "Repeat its rows"),
        (["stray.csv", "--maximize", YIELD], "line 4: 'hot' is not a finite number, but most of 'T' are"),
        (["s.yaml", "--simulate"], "--simulate goes with a table"),
        (["s.yaml", "--timeout", "soon"], "no length of time"),
        (["s.yaml", "--workers", 0], "--workers 0"),
        (["s.yaml", "--", "no-such-program", "--json"], "'no-such-program', was not found"),
        (["s.yaml", "--objective", "nowhere:f"], "cannot be imported"),
        (["s.yaml", "--objective", "tuning_helpers:script"], "cannot be called with the parameters"),
        (["s.yaml", "--objective", "tuning_helpers:bowl", "--", "true"], "Keep one"),
    ],
)
def test_wrong_flags_create_nothing(cli, arguments, cause):
    Path("s.yaml").write_text(SQUARE_FILE)
    reactions().to_csv("r.csv", index=False)
    Path("stray.csv").write_text(Path("r.csv").read_text().replace("Pd,40,0.5", "Pd,hot,0.5"))
    result = cli("tune", *arguments)
    assert (result.status, result.out) == (2, "") and cause in result.err and not Path("acquire.db").exists()


def test_what_was_settled_cannot_change(cli):
    acquire.tune(SQUARE, seed=3)
    acquire.tune(reactions(), maximize=YIELD)
    for change, cause in [
        (lambda: acquire.tune(SQUARE, seed=4), "--seed 3"),
        (lambda: acquire.tune(SQUARE | {"minimize": ["error"]}), "--minimize loss"),
        (lambda: acquire.tune(reactions(), minimize=YIELD), "without --minimize"),
        (lambda: acquire.tune(reactions().assign(T=5)), "another table"),
        (lambda: acquire.tune(reactions(), name="space"), "created on a space"),
        (lambda: acquire.label(reactions(), YIELD, name="space"), "is for tuning"),
        (lambda: acquire.resume("space", classes="a,b"), "--classes does not go with"),
    ]:
        with pytest.raises(InputError, match=cause):
            change()


def test_all_trials_are_exported_with_their_states_and_notes(cli):
    campaign = acquire.tune(pd.DataFrame({"x": range(4)}), maximize="y")
    campaign.ask(4)
    campaign.tell([{"id": 0, "y": 5, "note": ""}, {"id": 1, "y": "failed", "note": "boiled over"}])
    campaign.skip("2")
    assert "Wrote 4 trials" in cli("export", "--all", "--out", "all.csv").out and len(campaign.export()) == 1
    every = pd.read_csv("all.csv").sort_values("id")
    assert every["state"].tolist() == ["done", "failed", "skipped", "pending"]
    assert every["note"].dropna().tolist() == ["boiled over"]


def test_a_misspelt_result_is_named_even_if_it_is_too_large_for_a_float(caplog):
    campaign = acquire.tune(LINE | {"maximize": ["speed"]}, db=":memory:")
    campaign.tell({campaign.ask()[0].id: {"loss": 0.375, "Speeed": 10**400}})
    assert campaign.export(all=True)["loss"].tolist() == [0.375] and "has no 'speed'" in caplog.text
