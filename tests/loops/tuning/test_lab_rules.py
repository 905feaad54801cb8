import itertools
import json
import signal
from pathlib import Path

import pandas as pd
import pytest
from forked import Forked
from tuning_helpers import UNIT, in_memory, play, trials_of

import acquire

PLATE = {
    "solvent": {"type": "choice", "values": ["THF", "water"]},
    "T": {"type": "float", "low": 20, "high": 120, "step": 5, "shared": True},
    "x": UNIT,
}
WET = {"parameters": {"x": UNIT, "humidity": {"type": "float", "low": 0, "high": 100, "context": True}}}
EVERYTHING = {
    "parameters": {**dict.fromkeys("abcd", UNIT | {"step": 0.05}), **PLATE, "humidity": WET["parameters"]["humidity"]},
    "constraints": ["a + b + c + d == 1"],
    "at_most": [{"count": 2, "of": list("abcd")}],
    "forbid": [{"solvent": "THF", "T": "> 60"}, {"humidity": "> 70", "a": "> 0"}],
    "maximize": ["y"],
    "match": {"pH": 7},
}


def measure(p):
    return {"y": p["a"] + p["T"] / 100 + (p["solvent"] == "THF"), "pH": 4 + 5 * p["x"]}


def screen():
    rows = itertools.product(["THF", "water"], [40, 60, 80], [0, 1, 2], [0, 1, 2])
    return pd.DataFrame(rows, columns=["solvent", "T", "a", "b"]).assign(y=None)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"strategy": "random"},
        {"strategy": "thompson", "weights": {"y": 2}},
        {"strategy": "ucb", "surrogate": "trees", "require": "pH <= 8"},
    ],
    ids=str,
)
@pytest.mark.usefixtures("short_climbs")
def test_all_the_rules_hold_together(options):
    campaign = in_memory(EVERYTHING, **options, set={} if options.get("strategy") == "random" else {"initial": 3})
    for size, given in ((5, {}), (2, {"humidity": 80})):
        trials = campaign.ask(size, given=given)
        points = [trial.parameters for trial in trials]
        assert len(points) == size and len({p["T"] for p in points}) == 1
        for p in points:
            assert sum(p[n] for n in "abcd") == pytest.approx(1) and sum(p[n] > 0 for n in "abcd") <= 2
            assert p.get("humidity") == given.get("humidity") and not (p["solvent"] == "THF" and p["T"] > 60)
            assert p["a"] == 0  # A humidity that is not given may be over 70.
        campaign.tell({trial.id: measure(trial.parameters) for trial in trials})
    assert any(trial.parameters["a"] for trial in in_memory(EVERYTHING).ask(6, given={"humidity": 10}))


def test_plates_vary_their_temperature_and_find_the_edge_of_what_is_allowed():
    space = {"parameters": PLATE, "maximize": ["y"], "forbid": [{"solvent": "THF", "T": "> 80"}]}
    spread = play(in_memory(space, strategy="random"), lambda **p: 1, 4, batch=8)
    assert len({p["T"] // 25 for p in spread}) >= 3
    campaign = in_memory(space)
    play(campaign, lambda solvent, T, x: T / 100 + (solvent == "THF") - (x - 0.3) ** 2, 5, batch=3)
    assert campaign.status()["best"][0]["parameters"] == {"solvent": "THF", "T": 80, "x": pytest.approx(0.3, abs=0.1)}


def test_a_default_a_queued_trial_and_replicates_keep_to_one_plate():
    parameters = PLATE | WET["parameters"] | {"T": PLATE["T"] | {"default": 50}}
    campaign = in_memory({"parameters": parameters, "maximize": ["y"]}, replicates=2)
    campaign.add(pd.DataFrame([{"solvent": "THF", "T": 95, "x": 0.5, "y": None, "why": "control"}]))
    plates = [campaign.ask(size, given={"humidity": 10 * size}) for size in (1, 3, 5, 4)]
    assert [{t.parameters["T"] for t in plate} for plate in plates[:3]] == [{50}, {50}, {95}]
    assert list(map(len, plates)) == [1, 3, 4, 4]
    assert all(len({(t.parameters["T"], t.parameters["humidity"]) for t in plate}) == 1 for plate in plates)
    reasons = [key for plate in plates for t in plate for key in t.reason if key in ("default", "queued")]
    assert reasons == ["default", "queued", "queued"]


def test_the_choice_follows_the_context():
    campaign = in_memory(WET | {"minimize": ["loss"]})
    grid = itertools.product([0, 0.25, 0.5, 0.75, 1], [0, 35, 65, 100])
    campaign.tell([{"x": x, "humidity": h, "loss": (x - h / 100) ** 2 + h / 50} for x, h in grid])
    for humidity in (20, 85):
        (trial,) = campaign.ask(1, given={"Humidity": str(humidity)})
        assert trial.parameters == {"x": pytest.approx(humidity / 100, abs=0.12), "humidity": humidity}
    # The driest trial has the least loss, but at the median humidity another setting is better.
    best = campaign.best()
    assert best["best"][0]["parameters"] == {"x": 0, "humidity": 0}
    assert best["model_picks"][0]["parameters"] == {"x": 0.25, "humidity": 35}
    assert len(campaign.model().predict(pd.DataFrame({"x": [0.2]}))) == 1


def test_a_context_is_filled_in_with_the_results(cli, db, tmp_path):
    (tmp_path / "wet.json").write_text(json.dumps(WET | {"maximize": ["y"]}))
    sheet = pd.read_csv(file := cli("tune", "wet.json", "--batch", 3, "--json").json["file"])
    assert list(sheet) == ["id", "x", "humidity", "y"] and sheet["humidity"].isna().all()
    sheet.assign(humidity=[41.5, 60, None], y=[1, 2, 3]).drop(columns="id").to_csv(file, index=False)
    told = cli("tell", file)
    assert "has no 'humidity'" in told.err and "not null" not in told.err
    campaign = acquire.resume()
    assert campaign.tell({"2": {"humidity": 55}})["corrected"] == 1
    assert campaign.export()[["humidity", "y"]].values.tolist() == [[41.5, 1], [60, 2], [55, 3]]
    asked = cli("ask", "--given", "humidity=40", "--batch", 1, "--json").json
    assert asked["proposals"][0]["parameters"]["humidity"] == 40 and asked["context"] == ["humidity"]
    for wrong, message in {"humidity=140": "outside", "x=0.5": "acquire chooses", "humidity=damp": "damp"}.items():
        refused = cli("ask", "--given", wrong)
        assert refused.status == 2 and message in refused.err


def test_a_context_that_leaves_nothing_does_not_end_the_campaign(caplog):
    campaign = in_memory(WET | {"maximize": ["y"], "forbid": [{"humidity": "> 70", "x": ">= 0"}]})
    assert not campaign.ask(1) and "with humidity unknown" in caplog.text
    assert not campaign.ask(1, given={"humidity": 90}) and campaign.status()["state"] != "exhausted"
    assert campaign.ask(1, given={"humidity": 70})


def test_a_function_may_report_its_context():
    campaign = in_memory(WET | {"maximize": ["y"]}, objective=lambda x: {"y": x, "humidity": 30}, budget=2)
    campaign.run()
    assert campaign.export()["humidity"].tolist() == [30, 30]


def test_rules_on_a_table_by_flags(cli):
    screen().to_csv("screen.csv", index=False)
    rules = ["--forbid", "solvent=THF and T>60", "--at-most", "1 of a,b", "--shared", "T"]
    status = cli("tune", "screen.csv", "--maximize", "y", "--batch", 5, *rules, "--json").json
    assert status["open"] + status["pending"] == 25 and "at_most 1 of a, b" in cli("status").out
    campaign, seen = acquire.resume(), []
    while trials := campaign.ask(pending=True) or campaign.ask():
        assert len(trials) == 5 and len({trial.parameters["T"] for trial in trials}) == 1
        campaign.tell({trial.id: trial.parameters["a"] + trial.parameters["T"] for trial in trials})
        seen += [tuple(trial.parameters.values()) for trial in trials]
    assert len(set(seen)) == 25 and not any((s, T) == ("THF", 80) or (a and b) for s, T, a, b in seen)
    assert campaign.status()["state"] == "exhausted"
    # The rules are remembered, and an empty flag lifts its own.
    lifted = cli("tune", "screen.csv", "--forbid", "", "--json").json
    assert (lifted["pending"], lifted["open"], lifted["rules"]) == (5, 0, ["at_most 1 of a, b"])
    refused = cli("tune", "screen.csv", "--maximize", "y", "--name", "none", "--forbid", "T>10", "--forbid", "a=1")
    assert refused.status == 2 and "No row is left to try under `forbid T is > 10`." in refused.err


def test_contexts_of_a_table():
    table = pd.concat([screen().assign(lot=lot) for lot in "AB"], ignore_index=True)
    options = {"maximize": "y", "context": ["lot", "humidity=0:100"], "name": "screen"}
    campaign = acquire.tune(table, **options)
    first = campaign.ask(4, given={"lot": "B", "humidity": 40})
    assert {(trial.parameters["lot"], trial.parameters["humidity"]) for trial in first} == {("B", 40)}
    campaign.tell({trial.id: place for place, trial in enumerate(first)})
    second = campaign.ask(2, given={"lot": "A"})
    assert all(trial.parameters["lot"] == "A" and "humidity" not in trial.parameters for trial in second)
    # The results and the humidity are typed into the table itself.
    table.loc[[int(trial.id) for trial in second], ["y", "humidity"]] = [5, 62]
    exported = acquire.tune(table, **options).export()
    assert exported["id"].tolist() == [trial.id for trial in [*first, *second]]
    assert exported["humidity"].tolist() == [40, 40, 40, 40, 62, 62]
    assert "prediction" in campaign.ask(1, given={"lot": "A", "humidity": 50})[0].reason


def test_a_new_rule_takes_a_trial_out_of_the_best_and_a_resumed_campaign_proposes_the_same():
    space = {"parameters": PLATE, "maximize": ["y"]}
    rows = [{"solvent": "THF", "T": T, "x": T / 200, "y": T} for T in (20, 40, 60, 80, 100)]
    edited, asked = space | {"forbid": [{"solvent": "THF", "T": "> 60"}]}, []
    for name in ("kept", "resumed"):
        acquire.tune(space, name=name).tell(rows)
        campaign = acquire.tune(edited, name=name)
        campaign.ask(1)
        asked.append([t.parameters for t in (acquire.resume(name) if name == "resumed" else campaign).ask(2)])
    assert asked[0] == asked[1] and campaign.best()["best"][0]["answer"] == {"y": 60}


def test_a_kill_while_a_plate_is_stored_changes_nothing_in_it():
    wet = WET["parameters"] | PLATE
    space = {"parameters": wet, "forbid": [{"solvent": "THF", "T": "> 60"}], "maximize": ["y"]}
    killed, unbroken = (acquire.tune(space, db=db, set={"initial": 3}) for db in ("acquire.db", "unbroken.db"))
    for campaign in (killed, unbroken):
        first = campaign.ask(4)
        campaign.tell({trial.id: {"y": trial.parameters["x"], "humidity": 20 * n} for n, trial in enumerate(first)})
    killed_ask = Forked("ask", "--batch", 3, "--given", "humidity=70", die_after=(0, "INSERT INTO proposals"))
    assert killed_ask.wait(300) == -signal.SIGKILL and len(trials_of(killed)) == 4

    again, expected = (campaign.ask(3, given={"humidity": 70}) for campaign in (acquire.resume(), unbroken))
    assert [trial.parameters for trial in again] == [trial.parameters for trial in expected]
    assert len(again) == 3 and all("prediction" in trial.reason for trial in again)


def test_the_search_gets_near_a_value_and_predicts_the_result_itself(cli):
    campaign = acquire.tune({"parameters": {"x": UNIT, "z": UNIT}, "match": {"pH": 7}})
    play(campaign, lambda x, z: 2 + 6 * x**2 + 4 * z, 11)
    status = campaign.status()
    assert status["metrics"]["pH"] == pytest.approx(7, abs=0.03) == status["curve"][-1]
    assert campaign.model().predict(pd.DataFrame({"x": [0.5], "z": [0.5]})) == pytest.approx([5.5], abs=0.3)
    assert "pH off by" in cli("best").out and "keep pH near 7" in cli("status").out


@pytest.mark.parametrize(("weight", "expected"), [(3, 0.75), (1 / 3, 0.25)])
def test_weights_move_the_compromise(weight, expected):
    bounds = {"near": [-1, 0], "far": [0, 1]}
    space = {"parameters": {"x": UNIT}, "maximize": ["near"], "minimize": ["far"], "results": bounds}
    campaign = in_memory(space | {"weights": {"near": weight}})
    play(campaign, lambda x: {"near": -((1 - x) ** 2), "far": x**2}, 9)
    (best,) = campaign.status()["best"]
    assert best["parameters"]["x"] == pytest.approx(expected, abs=0.04)
    assert best["score"] == pytest.approx(1 - 3 / 16, abs=0.005)
    assert "beat the best" in campaign.advise()["evidence"]


@pytest.mark.parametrize("given", ["lot=C", "speed=1", "lot"])
def test_a_wrong_given_stores_nothing(cli, given):
    Path("s.yaml").write_text("parameters:\n  x: {type: float, low: 0, high: 1}\nmaximize: y\n")
    flags = ["tune", "s.yaml", "--context", "lot=A|B", "--strategy", "random"]
    assert "--given" in cli(*flags, "--given", given).err and not Path("acquire.db").exists()
    assert acquire.tune("s.yaml", context="lot=A|B", given={"lot": "B"}).ask(1)[0].parameters["lot"] == "B"
    assert cli(*flags, "--budget", 9, "--given", given).status == 2 and acquire.resume().status()["budget"] is None
