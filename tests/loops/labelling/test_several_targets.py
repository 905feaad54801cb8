"""Campaigns with several targets, of different kinds, on one pool."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forked import Forked
from helpers import asked

import acquire
from acquire import InputError

TARGETS = ["kind", "price", "tags"]
TASKS = {"price": "regress", "tags": "tags"}


def things(rows=120, seed=0):
    x = np.random.default_rng(seed).normal(size=(rows, 3)).round(3)
    return pd.DataFrame(x, columns=list("uvw")).assign(
        id=[f"r{row}" for row in range(rows)],
        kind=np.where(x[:, 0] > 0, "cat", "dog"),
        price=(10 + 3 * x[:, 1]).round(2),
        tags=["|".join(np.array(["big", "fast"])[has]) or "none" for has in x[:, 1:] > 0],
    )


def start(frame=None, **options):
    frame = things().drop(columns=TARGETS) if frame is None else frame
    return acquire.label(frame, TARGETS, **{"task": TASKS | {"kind": "classify"}, "surrogate": "gp"} | options)


def answers(campaign):
    return {id: row.dropna().to_dict() for id, row in campaign.export().set_index("id")[TARGETS].iterrows()}


def test_each_target_is_graded_and_exported_on_the_rows_that_answer_it(db, cli):
    pool, test = things(), things(60, seed=1)
    pool.loc[::3, "price"], test.loc[:9, "kind"] = None, None
    campaign = acquire.label(pool, TARGETS, simulate=True, budget=40, test=test, surrogate="gp")
    each = campaign.run()["targets"]
    assert [own["task"] for own in each.values()] == ["classify", "regress", "tags"]
    assert each["price"]["answered"] < each["kind"]["answered"] == 40
    campaign.model().save("model")
    kinds, prices, tags = (model := acquire.load_model("model")).predict(test).T
    assert each["kind"]["quality"]["rows"] == 50
    assert 0.75 < each["kind"]["quality"]["value"] == pytest.approx(np.mean(kinds[10:] == test["kind"][10:]))
    rmse = np.mean((prices - test["price"]) ** 2) ** 0.5
    assert 0.5 > each["price"]["quality"]["value"] == pytest.approx(rmse, abs=1e-4)
    assert list(tags) == list(model["tags"].predict(test))
    assert {name: chances.shape for name, chances in model.predict_proba(test).items()}["tags"] == (60, 2)
    test.to_csv("rows.csv", index=False)
    assert cli("predict", "rows.csv", "--model", "model", "--out", "out.csv").status == 0
    assert list(pd.read_csv("out.csv")["kind_prediction"]) == list(kinds)
    assert "--target" in cli("predict", "rows.csv", "--model=model", "--out=out.csv", "--coverage=0.8").err
    assert cli("predict", "rows.csv", "--model=model", "--out=out.csv", "--coverage=0.8", "--target=price").status == 0
    assert "regression of 'price'" in cli("status").out
    assert "price_rmse" in cli("history").out


def test_a_row_is_answered_and_corrected_target_by_target(db):
    campaign = start(batch=2)
    first, second = (proposal.id for proposal in campaign.ask(out="batch.csv"))
    pd.read_csv("batch.csv").assign(kind=["cat", None], tags=["b|a", "none"]).to_csv("batch.csv", index=False)
    assert campaign.tell("batch.csv")["new"] == 2
    assert campaign.tell({first: {"price": 3}})["new"] == campaign.tell({first: {"kind": "dog"}})["corrected"] == 1
    pd.read_csv("batch.csv").assign(price=[None, 4.5]).to_csv("batch.csv", index=False)
    campaign.tell("batch.csv")
    expected = {first: {"kind": "dog", "price": 3, "tags": "a|b"}, second: {"price": 4.5, "tags": "none"}}
    assert answers(campaign) == expected
    assert {p["id"]: p["answer"] for p in campaign.history()["rounds"][0]["proposals"]} == expected
    assert [event["event"] for event in campaign.history()["events"]].count("correction") == 1
    for wrong, said in (("cat", "names no target"), ({"kind": "owl", "price": "dear"}, "'price': 'dear'")):
        with pytest.raises(InputError, match=said):
            campaign.tell({second: wrong})
    campaign.undo(first)
    assert answers(campaign) == {second: expected[second]}


def test_rows_that_came_with_some_answers_are_asked_for_the_others():
    frame = things(30)
    pool = frame.assign(price=None, tags=frame["tags"].where(frame.index < 10))
    campaign = start(pool, batch=10, audit=0.2)
    batch = campaign.ask(out="batch.csv")
    file = pd.read_csv("batch.csv").set_index("id")
    assert list(file["kind"]) == list(frame.set_index("id")["kind"][file.index])
    assert campaign.tell("batch.csv")["empty"] == len(campaign.ask(pending=True, out="batch.csv")) == 10
    campaign.tell({p.id: {"price": frame["price"][int(p.id[1:])]} for p in batch})
    status = campaign.status()
    assert [own["answered"] for own in status["targets"].values()] == [30, 10, 10]
    assert (status["open"], status["done"]) == (20, 10)
    every = campaign.export(all=True)
    assert set(every["kind_source"]) == {"known"}
    assert set(every["id"][every["price_source"] == "person"]) == {p.id for p in batch}
    assert np.corrcoef(every["price"], frame["price"])[0, 1] > 0.9
    assert campaign.add(pool.assign(tags=frame["tags"]))["answers"] == 20
    assert start(pool).status()["targets"]["tags"]["answered"] == 30


def test_a_labellers_answer_stays_its_own_when_a_person_corrects_another_target():
    Path("label.py").write_text(
        "import json, sys\nfor row in map(json.loads, sys.stdin):\n"
        "    print(json.dumps({'id': row['id'], 'kind': 'cat' if row['u'] > 0 else 'dog', 'price': row['v'],"
        " 'tags': ['a'] * (row['w'] > 0)}))"
    )
    (campaign := start(labeller=f'"{sys.executable}" label.py', budget=12, audit=0.25)).run()
    id = campaign.export()["id"][0]
    campaign.tell({id: {"price": 0.5}})
    row = campaign.export(all=True).set_index("id").loc[id]
    assert (row["kind_source"], row["price_source"]) == ("labeller", "person")
    assert campaign.status()["targets"]["kind"]["quality"]["against"] == "labeller"


def test_a_killed_campaign_resumes_to_the_same_rows():
    things().assign(customer=np.arange(120) // 2).to_csv("pool.csv", index=False)
    flags = ["--target=kind", "--target=price", "--ignore=tags", "--group=customer", "--simulate", "--surrogate=gp"]
    flags += ["--budget=18", "--batch=6", "--audit=0.3"]
    assert Forked("run", "pool.csv", *flags, die_after=(60, "INSERT INTO rounds")).wait(60) < 0
    assert 0 < acquire.resume().status()["rounds"] < 3
    (killed := acquire.resume()).run()
    options = {"ignore": "tags", "group": "customer", "surrogate": "gp", "budget": 18, "batch": 6, "audit": 0.3}
    (whole := acquire.label("pool.csv", TARGETS[:2], simulate=True, db=":memory:", **options)).run()
    assert asked(killed.history()) == asked(whole.history())


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"until": "0.9"}, "one target"),
        ({"find": "cat"}, "several targets"),
        ({"suggestions": "u"}, "one target"),
        ({"suggester": "cat"}, "several targets"),
        ({"strategy": "margin"}, "regression"),
        ({"classes": "cat,dog"}, "whose classes"),
        ({"classes": {"price": "1,2"}}, "regression"),
        ({"task": "classify,tags"}, "TARGET=TASK"),
        ({"task": {"prize": "regress"}}, "price"),
        ({"ignore": "price"}, "is a target"),
    ],
)
def test_what_does_not_go_with_several_targets_is_refused_before_anything_is_stored(options, said):
    with pytest.raises(InputError, match=said):
        start(things().assign(price=None), **options)
    assert not acquire.campaigns()


def test_review_the_report_and_relabel_name_the_target(cli):
    frame = things(60)
    frame.loc[40:, TARGETS] = None
    wrong = frame["u"][:40].idxmax()
    frame.loc[wrong, "kind"] = "dog"
    campaign = acquire.label(frame, TARGETS, classes={"kind": ["cat", "dog"]}, test=things(30, 1), surrogate="gp")
    suspects = campaign.review(3, out="review.csv")["suspects"]
    assert (f"r{wrong}", "kind") in [(case["id"], case["target"]) for case in suspects]
    campaign.tell({f"r{wrong}": {"kind": "dog"}})
    assert campaign.status()["reviewed"]["confirmed"] == 1
    assert {"kind_confusion", "price_errors"} <= acquire.figures(campaign).keys()
    assert not campaign.status()["needs_grading"]
    before = answers(campaign)
    assert cli("relabel", "big", "cat").status == 0
    assert "--target" in cli("relabel", "cat", "lion").err
    campaign.relabel("cat", "lion", target="kind")
    campaign.tell({"r50": {"kind": "cat", "tags": "big"}})
    assert answers(campaign) == {"r50": {"kind": "lion", "tags": "cat"}} | {
        id: row | {"kind": row["kind"].replace("cat", "lion"), "tags": row["tags"].replace("big", "cat")}
        for id, row in before.items()
    }
    assert list(campaign.status()["targets"]["kind"]["classes"]) == ["lion", "dog"]


def test_people_conflict_only_on_a_target_that_both_answered():
    campaign = start(batch=2, overlap=1)
    first, second = (proposal.id for proposal in campaign.ask(by="ana"))
    campaign.tell({first: {"kind": "cat"}, second: {"kind": "cat", "tags": "a"}}, by="ana")
    campaign.ask(by="bo")
    campaign.tell({first: {"tags": "a"}, second: {"kind": "dog", "tags": "a"}}, by="bo")
    (conflict,) = campaign.review(0)["conflicts"]
    assert (conflict["id"], conflict["others"]) == (second, {"bo": {"kind": "dog", "tags": "a"}})
    assert [own and own["share"] for own in campaign.status()["agreement"]["targets"]] == [0, None, 1]


def test_the_prompt_asks_for_each_target_in_turn(monkeypatch):
    from acquire.cli.prompt import Prompt

    campaign = start(batch=2, budget=2)
    monkeypatch.setattr("sys.stdin", io.StringIO("owl\nundo\ncat\ndear\n2\nb|a\n\n3\nskip\n"))
    Prompt(campaign).run()
    assert sorted(answers(campaign).values(), key=len) == [{"price": 3}, {"kind": "cat", "price": 2, "tags": "a|b"}]


def test_the_api_takes_lists_and_answers_by_target():
    from fastapi.testclient import TestClient

    from acquire.web.server import application
    from acquire.web.state import ServerState

    campaign, tagging = start(), acquire.label(things().assign(tags=None), "tags", task="tags", name="one")
    api = TestClient(application(ServerState(None, None), None), "http://127.0.0.1:8765")
    api.post("/api/campaigns/pool/tell", json={"answers": {"r0": {"price": 2, "tags": ["b", "a"]}}})
    api.post("/api/campaigns/one/tell", json={"answers": {"r0": ["b", "a"], "r1": []}})
    assert answers(campaign) == {"r0": {"price": 2, "tags": "a|b"}}
    assert list(tagging.export()["tags"]) == ["a|b", "none"]
    assert api.get("/api/campaigns/pool/status").json()["targets"]["tags"]["classes"] == {"a": 1, "b": 1}


def test_label_studio_has_a_control_for_each_target(cli):
    things(5).drop(columns=TARGETS).to_csv("pool.csv", index=False)
    flags = [f"--target={name}" for name in TARGETS] + ["--task=price=regress", "--task=tags=tags"]
    assert "columns 'kind', 'price'" in cli("run", "pool.csv", *flags, "--classes=kind=a,b", "--classes=tags=x,y").out
    (campaign := acquire.resume()).ask(pending=True, out="tasks.json")
    assert json.loads(Path("tasks.json").read_text())[0]["data"].keys().isdisjoint(TARGETS)
    result = [{"from_name": "price", "value": {"number": 2}}, {"from_name": "tags", "value": {"choices": ["y", "x"]}}]
    Path("full.json").write_text(json.dumps([{"data": {"acquire_id": "r0"}, "annotations": [{"result": result}]}]))
    flat = {"acquire_id": ["r1"], "price": ['[{"number": 3}]'], "tags": ['{"choices": ["x", "y"]}'], "kind": ["a"]}
    pd.DataFrame(flat).to_csv("flat.csv", index=False)
    campaign.tell("full.json")
    campaign.tell("flat.csv")
    assert answers(campaign) == {"r0": {"price": 2, "tags": "x|y"}, "r1": {"kind": "a", "price": 3, "tags": "x|y"}}


def test_a_row_that_comes_back_with_only_its_known_answer_is_named_and_not_handed_out_again(caplog):
    campaign = start(things(6).assign(price=None, tags=None), strategy="random", audit=0)
    first = {proposal.id for proposal in campaign.ask(2, out="batch.csv")}
    assert campaign.tell("batch.csv")["empty"] == 2 and "stays pending" in caplog.text
    assert first.isdisjoint(proposal.id for proposal in campaign.ask(2))
