"""What a tuning campaign says of trials that are not allowed, not run or not exported."""

import math
from pathlib import Path

import pandas as pd
import pytest
from tuning_helpers import LINE, UNIT, in_memory, play

import acquire


@pytest.fixture
def screen(cli):
    """Four pending rows, of which ids 2 and 3 have MeCN."""
    Path("s.csv").write_text("solvent,T,yield\nTHF,20,\nTHF,90,\nMeCN,20,\nMeCN,90,\n")
    cli("tune", "s.csv", "--maximize", "yield", "--batch", 4)


def test_a_pending_trial_that_a_new_rule_forbids_is_named_and_so_is_a_lifted_rule(cli, screen):
    named = "id 3 breaks `forbid solvent is MeCN while T is > 80`"
    assert cli("tune", "s.csv", "--forbid", "solvent=MeCN and T>80").err.count(named) == 1
    assert "acquire skip 3\n" in cli("ask", "--pending", "--out", "p.csv").err
    assert pd.read_csv("p.csv").dropna(subset="not allowed")["id"].tolist() == [3]
    assert cli("tell", "p.csv", "--json").json["pending"] == 4 and not acquire.resume().history()["added"]
    said = cli("tune", "s.csv", "--forbid", "T>100").err
    assert "Lifted `forbid solvent is MeCN while T is > 80`" in said and "pending trial" not in said


def test_narrower_bounds_name_a_pending_trial(caplog):
    acquire.tune(LINE, name="s").ask(1)
    acquire.tune(LINE | {"parameters": {"x": UNIT | {"high": 0.1}}}, name="s")
    assert "id 0 lies outside the space" in caplog.text


def test_a_runner_skips_an_unfinished_row_that_a_new_rule_forbids(screen):
    campaign = acquire.tune("s.csv", forbid="solvent=MeCN", objective=lambda solvent, T: T)
    assert campaign.run()["skipped"] == 2 and set(campaign.export()["solvent"]) == {"THF"}


@pytest.mark.parametrize("file", ["t.csv", "t.xlsx"])
def test_an_export_is_overwritten_until_someone_touches_it(file):
    campaign = acquire.tune(LINE, objective=lambda x: x, budget=2, strategy="random")
    campaign.run()
    campaign.export(file, all=True)
    campaign.undo("1")
    noted = campaign.export(file).assign(note="mine")
    campaign.export(file)
    assert not list(Path().glob("old-*"))
    (noted.to_csv if file == "t.csv" else noted.to_excel)(file, index=False)
    campaign.export(file)
    assert Path(f"old-1-{file}").exists()


def test_resume_runs_an_undone_failure_again_within_the_same_budget(cli):
    campaign = acquire.tune(LINE, objective=lambda x: 1 / 0, budget=2, strategy="random")
    campaign.run()
    assert "acquire undo ID" in cli("status").out
    tried = campaign.export(all=True)["x"].tolist()
    assert "acquire resume" in cli("undo", 0, 1).out
    campaign = acquire.resume(objective=lambda x: x)
    assert campaign.run()["state"] == "done" and campaign.export()["loss"].tolist() == tried


def test_best_gives_the_scales_of_a_compromise_and_says_if_only_some_are_bounded(cli):
    space = LINE | {"match": {"pH": 7}, "weights": {"loss": 3}, "results": {"loss": {"low": 0, "high": 100}}}
    acquire.tune(space).add([{"x": 0.1, "loss": 97, "pH": 7.0}, {"x": 0.9, "loss": 70, "pH": 7.05}])
    said = cli("best").out
    assert "loss counts from 0 at 100 to 1 at 0, by its bounds" in said and "--results pH=LOW:HIGH" in said
    assert "pH counts from 0 at a miss of 0.05 to 1 on target, by the results so far" in said
    acquire.tune(space, results={"pH": {"low": 0, "high": 14}})
    assert "Only some" not in cli("best").out


@pytest.mark.parametrize(("humidity", "is_blamed"), [(0.5, False), (0.9, True)])
def test_a_context_is_blamed_only_if_it_was_not_the_typical_one(cli, humidity, is_blamed):
    campaign = acquire.tune(LINE | {"parameters": {"x": UNIT, "h": UNIT | {"context": True}}})
    campaign.add([{"x": x / 5, "h": 0.5 if x else humidity, "loss": x} for x in range(6)])
    assert ("owed to its h" in cli("best").out) == is_blamed


def test_best_at_is_what_the_best_trial_ran_at_after_the_fidelity_was_lowered():
    def space(high):
        return LINE | {"parameters": {"x": UNIT, "epochs": {"type": "int", "low": 1, "high": high, "fidelity": True}}}

    acquire.tune(space(27)).add([{"x": 0.1, "epochs": 27, "loss": 1}, {"x": 0.2, "epochs": 9, "loss": 2}])
    fidelity = acquire.tune(space(6)).status()["fidelity"]
    assert fidelity["best_at"] == 27 and fidelity["is_full"]


def test_history_says_who_chose_each_trial_and_which_queued_one_will_not_run(cli):
    campaign = acquire.tune(LINE | {"parameters": {"x": UNIT | {"default": 0.2}}})
    campaign.ask(4)
    campaign.add([{"x": 0.987}])
    assert "1 queued" in cli("status").out
    acquire.tune(LINE | {"parameters": {"x": UNIT | {"high": 0.9}}})
    _, *rows, queued = cli("history").out.splitlines()
    assert [row.split()[1] for row in rows] == ["default", "guided", "guided", "random"]
    assert queued.startswith("Not to be run")


def test_a_failure_and_a_broken_rule_lead_to_the_export_of_all_trials(cli, screen):
    Path("r.csv").write_text("id,yield,note\n0,failed,vial broke\n1,<5,\n2,>99,\n")
    told = cli("tell", "r.csv")
    assert "`export --all` show" in told.err and "Now 2 done, 1 failed and 1 pending" in told.out
    status = cli("status").out
    assert "yield>99 in trial 2" in status and "(the best yield so far)" in status
    cli("tune", "s.csv", "--forbid", "solvent=MeCN and T<50")
    said = cli("export", "--out", "e.csv").err
    assert "Left out 1 failed trial. `export --all`" in said and "does not allow id 2" in said
    cli("skip", 3)
    assert not cli("export", "--all", "--out", "e.csv").err
    rows = pd.read_csv("e.csv", index_col="id")
    assert rows.loc[0, "note"] == "vial broke" and rows["not allowed"].dropna().index.tolist() == [2]


def test_the_intervals_of_a_first_chosen_batch_hold_most_results():
    def result(x, y):
        return math.sin(9 * x) * math.cos(7 * y) + 4 * x * y**3

    held = []
    for seed in range(6):
        campaign = in_memory(seed=seed)
        play(campaign, result, 1, batch=6)
        for trial in campaign.ask(4):
            low, high = trial.reason["interval"]["loss"]
            held.append(low <= result(**trial.parameters) <= high)
    assert sum(held) >= 0.8 * len(held)
