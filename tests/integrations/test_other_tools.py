"""Ax as a strategy, and trials to and from Ax and Optuna. One test each, as they are slow to import."""

from pathlib import Path

import pandas as pd
import pytest
from tuning_helpers import SQUARE, UNIT, bowl, in_memory, play, trials_of

import acquire

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:The inplace keyword")

AWKWARD = {
    "parameters": {
        "lambda": {"type": "float", "low": 1e-3, "high": 1, "log": True},
        "a (g)": UNIT,
        "b": UNIT,
        "c": {"type": "choice", "values": ["u", None, 3]},
        "n": {"type": "int", "low": 2, "high": 8, "step": 2, "when": {"c": "u"}},
    },
    "constraints": ["a (g) + b == 1"],
    "maximize": ["Yield (%)"],
    "require": ["E <= 0.9"],
}


def awkward(**point):
    return {"Yield (%)": 100 * point["b"] + point["lambda"], "E": point["b"]}


def test_ax_chooses_and_its_snapshots_go_both_ways(cli, monkeypatch):
    from ax.api.client import Client

    campaign = acquire.tune(AWKWARD, name="first")
    play(campaign, awkward, 1, batch=8)
    failed, _ = campaign.ask(2)
    campaign.tell({failed.id: "failed"})
    assert cli("export", "--out", "ax.json").status == 0
    table = Client.load_from_json_file("ax.json").summarize()
    assert table["trial_status"].tolist() == ["COMPLETED"] * 8 + ["FAILED", "RUNNING"]
    assert table["Yield_"][:8].tolist() == pytest.approx(campaign.export()["Yield (%)"].tolist(), rel=1e-14)

    copy = acquire.tune(AWKWARD, name="copy")
    assert cli("add", "ax.json", "--name", "copy", "--json").json["added"] == 9
    pd.testing.assert_frame_equal(copy.export(), campaign.export())
    assert copy.status()["failed"] == 1
    Path("broken.json").write_text('{"experiment": 1')
    assert "no snapshot that Ax can load" in cli("add", "broken.json", "--name", "copy").err

    campaign = acquire.tune(SQUARE | {"maximize": ["E"]}, name="two", strategy="ax")
    monkeypatch.setattr("torch.utils.cpp_extension.load", lambda **_: pytest.fail("It compiled C++."))
    play(campaign, lambda x, y: {"loss": (x - 0.3) ** 2 + y, "E": x - y}, 1, batch=8)
    (trial,) = campaign.ask()
    assert trial.parameters["y"] < 0.1 and campaign.history()["rounds"][-1]["strategy"] == "ax"


def test_trials_come_from_an_optuna_study_its_database_or_its_table(cli):
    import optuna

    def objective(trial):
        value = bowl(trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1))
        if trial.number == 2:
            trial.report(9, 1)
            raise optuna.TrialPruned
        return float("nan") if trial.number == 3 else value

    study = optuna.create_study(storage="sqlite:///optuna.db", study_name="mine")
    study.optimize(objective, n_trials=6)
    optuna.create_study(storage="sqlite:///optuna.db", study_name="other", direction="maximize")
    study.trials_dataframe().to_csv("trials.csv")
    for source, options, failed in [
        (study, {}, 1),
        ("sqlite:///optuna.db", {"study": "mine"}, 1),
        ("trials.csv", {}, 0),
    ]:
        campaign = in_memory()
        campaign.add(source, **options)
        assert (campaign.status()["done"], campaign.status()["failed"]) == (4, failed) and not trials_of(campaign)
        assert campaign.best()["best"][0]["parameters"] == study.best_params

    acquire.tune(SQUARE)
    before = Path("acquire.db").read_bytes()
    for arguments, cause in [
        (["optuna.db"], "Name one with --study"),
        (["optuna.db", "--study", "other"], "is to maximize"),
        (["acquire.db"], "no database of Optuna studies"),
    ]:
        result = cli("add", *arguments)
        assert result.status == 2 and cause in result.err
    assert Path("acquire.db").read_bytes() == before


@pytest.mark.slow
def test_ax_on_stepped_mixtures_last_points_small_numbers_and_empty_conditions():
    step = {"type": "float", "low": 0, "high": 1, "step": 0.125}
    mixture = {"parameters": {"x": step, "y": step}, "constraints": ["x + y == 1"], "minimize": ["loss"]}
    campaign = in_memory(mixture, strategy="ax")
    tried = [*play(campaign, bowl, 1, batch=5), *play(campaign, bowl, 1), *play(campaign, bowl, 1, batch=5)]
    assert sorted((point["x"], point["y"]) for point in tried) == [(n / 8, 1 - n / 8) for n in range(9)]

    table = pd.DataFrame({"T": [1, 2, 3], "salt": ["a", None, "b"], "loss": [1.234567890123e-13, 1 / 3000, None]})
    campaign = in_memory(table, minimize="loss", types={"salt": "category"})
    campaign.export("ax.json")
    assert campaign.add("ax.json") == {"added": 0, "already_there": 2, "answers": 0}
    with pytest.raises(acquire.InputError, match="Ax was to minimize 'loss'"):
        in_memory(table, maximize="loss", types={"salt": "category"}).add("ax.json")
    narrow = {"parameters": {"eps": {"type": "float", "low": 1e-12, "high": 1e-8}}, "minimize": ["loss"]}
    with pytest.raises(acquire.InputError, match="cannot hold the parameter 'eps'"):
        in_memory(narrow).export("narrow.json")


def test_optuna_s_table_with_a_null_choice_or_nameless_objectives():
    space = {"parameters": {"c": {"type": "choice", "values": ["a", None]}}, "minimize": ["loss"]}
    Path("one.csv").write_text("number,value,params_c,state\n0,1,a,COMPLETE\n1,2,,COMPLETE\n")
    Path("two.csv").write_text("number,values_0,values_1,params_c,state\n0,1,2,a,COMPLETE\n")
    campaign = in_memory(space)
    campaign.add("one.csv")
    assert [trial["parameters"] for trial in campaign.history()["unasked"]] == [{"c": "a"}, {"c": None}]
    with pytest.raises(acquire.InputError, match="which result values_0 is"):
        in_memory(space | {"maximize": ["size"]}).add("two.csv")


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*is experimental")
def test_optuna_s_named_objectives_constraints_and_attributes(caplog):
    import optuna

    def objective(trial):
        trial.set_user_attr("host", "a")
        return trial.suggest_float("x", 0, 1) + trial.suggest_float("y", 0, 1)

    sampler = optuna.samplers.TPESampler(seed=0, constraints_func=lambda trial: [0.5 - trial.params["x"]])
    study = optuna.create_study(sampler=sampler)
    study.set_metric_names(["loss"])
    for x in (0.1, 0.6, 0.9):
        study.enqueue_trial({"x": x, "y": 0})
    study.optimize(objective, n_trials=3)
    study.trials_dataframe().to_csv("trials.csv")
    for source in (study, study.trials_dataframe(), "trials.csv"):
        campaign = in_memory()
        campaign.add(source)
        assert campaign.export()[["loss", "host"]].to_numpy().tolist() == [[0.6, "a"], [0.9, "a"]]
    assert "Left out 1 trial that broke the study's constraints" in caplog.text

    opposed = optuna.create_study(directions=["maximize", "minimize"])
    opposed.set_metric_names(["loss", "gain"])
    with pytest.raises(acquire.InputError, match="is to maximize loss and minimize gain"):
        in_memory(SQUARE | {"maximize": ["gain"]}).add(opposed)
