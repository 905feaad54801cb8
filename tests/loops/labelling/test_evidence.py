"""No figure or advice says more than its rows support, and every place gives the same grade."""

import sys

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import animals, answer, start, truth

import acquire
from acquire.evaluation.near_copies import share_of_near_copies
from acquire.tasks import task_named
from acquire.web.report import report_of


def noisy(rows, seed=0):
    frame = animals(rows, seed)
    return frame.assign(size=frame["size"] + np.random.default_rng(seed + 1).normal(size=rows) * 3)


def test_a_search_reaches_every_row_and_is_never_told_to_stop():
    x = np.random.default_rng(0).normal(size=(300, 2))
    x[:30] += 6
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": ["yes"] * 30 + ["no"] * 270})
    options = {"strategy": "ei", "surrogate": "gp", "set": {"find": "yes"}, "audit": 0.2, "db": ":memory:"}
    status = acquire.label(frame, "label", simulate=True, budget=80, **options).run()
    assert status["classes"]["yes"] == 30 and status["advice"]["verdict"] == "go on"


@pytest.mark.parametrize(
    ("answers", "reason"),
    [
        ("n" * 20, "no graded row is of class 'y'"),
        ("n" * 20 + "y", "only 1 graded row"),
        ("nnny", "only 1"),
        ("nnnnyy", "only 2"),
        ("nnnyyy", None),
    ],
)
def test_balanced_accuracy_needs_rows_of_every_class(answers, reason):
    task = task_named("classify")
    found = task.unsupported(task.score([{"prediction": "n"}] * len(answers), list(answers)), "ny")
    assert reason in found["balanced_accuracy"] if reason else not found


def test_an_unsupported_metric_is_null_and_settled_predictions_alone_do_not_say_stop(cli):
    frame = animals(240)
    frame.to_csv("p.csv", index=False)
    frame[frame["label"] == "cat"].to_csv("t.csv", index=False)
    status = cli("run", "p.csv", "--test", "t.csv", "--simulate", "--surrogate", "gp", "--budget", 60, "--json").json
    assert status["metrics"] == {"accuracy": 1, "balanced_accuracy": None}
    assert status["advice"]["verdict"] == "slowing" and "'dog', 'owl'" in status["advice"]["evidence"]
    assert "balanced_accuracy unknown, as no graded row is of class" in cli("status").out
    assert cli("history").status == 0 and acquire.resume().history()["rounds"][-1]["metrics"] == status["metrics"]


def test_a_labeller_s_answers_give_agreement_everywhere(cli, tmp_path):
    animals(120).assign(label=None).to_csv("p.csv", index=False)
    (tmp_path / "guess.py").write_text(
        "import json, sys\nfor row in map(json.loads, sys.stdin):\n"
        "    print(json.dumps({'id': row['id'], 'label': 'big' if row['size'] > 4 else 'small'}))"
    )
    flags = ["--labeller", f"{sys.executable} guess.py", "--surrogate", "gp", "--budget", 40, "--audit", 0.5]
    ran = cli("run", "p.csv", *flags)
    for text in (ran.out, ran.err, cli("list").out, cli("history").out, report_of(acquire.resume()).sentences[1]):
        assert "agreement with the labeller" in text and "accuracy" not in text
    assert acquire.resume().model().about["quality"]["against"] == "labeller"


def test_status_the_report_and_the_export_give_one_grade_and_a_stale_one_gives_no_advice():
    frame, test = noisy(150), noisy(90, seed=5)
    campaign = acquire.label(frame.assign(label=None), "label", test=test, audit=0.1, surrogate="gp", db=":memory:")
    answer(campaign, frame, 6)
    answer(campaign, frame, 60)
    stale = campaign.status()
    assert stale["quality"]["model"] == {"surrogate": "gp", "labels": 6, "current": False}
    assert not stale["advice"]["current"] and stale["needs_grading"]
    report, model = report_of(campaign), campaign.model()
    accuracy, status = (model.predict(test) == test["label"]).mean(), campaign.status()
    assert status["quality"] == model.about["quality"] and status["quality"]["model"]["current"]
    assert status["quality"]["value"] == pytest.approx(accuracy) != stale["quality"]["value"]
    counts = np.array(next(panel for panel in report.panels if panel.key == "confusion").figure["data"][0]["z"])
    assert f"{accuracy:.1%}" in report.sentences[1] and counts.trace() / counts.sum() == pytest.approx(accuracy)


def test_a_goal_and_advice_do_not_outlive_the_model_that_they_were_for():
    frame = animals(300)
    campaign = acquire.label(frame, "label", simulate=True, surrogate="gp", audit=0.5, until=0.8, budget=200)
    assert campaign.run()["goal"]["met"]
    assert not acquire.resume(surrogate="nngp").status()["goal"]["met"]
    campaign = acquire.resume(surrogate="gp")
    picked = [p["id"] for r in campaign.history()["rounds"] for p in r["proposals"] if "audit" not in p["reason"]]
    campaign.tell({id: {"cat": "dog", "dog": "cat", "owl": "owl"}[truth(frame)[id]] for id in picked})
    assert not campaign.status()["goal"]["met"] and campaign.ask()
    assert campaign.status()["advice"]["verdict"] == "go on"


def customers(count, first):
    random = np.random.default_rng(first)
    centres, labels = random.normal(size=(count, 8)), random.choice(["a", "b"], count)
    rows = centres.repeat(10, 0) + random.normal(size=(10 * count, 8)) / 50
    return pd.DataFrame(rows, columns=list("stuvwxyz")).assign(label=labels.repeat(10))


def test_near_copies_get_a_note_and_new_groups_are_not_accepted(caplog):
    options = {"surrogate": "gp", "audit": 0.4, "batch": 100, "budget": 200, "db": ":memory:"}
    campaign = acquire.label(customers(40, 0), "label", simulate=True, **options)
    assert "near-copies" in campaign.run()["quality"]["notes"][0] and "near-copies" in caplog.text
    model = campaign.model()
    assert model.decide(customers(40, 0), max_error=0.05)["accepted"].mean() > 0.9
    assert not model.decide(customers(20, 1), max_error=0.05)["accepted"].any() and "200 unusual rows" in caplog.text


@pytest.mark.parametrize("dimensions", [1, 2, 3, 10])
def test_independent_rows_are_no_near_copies_however_densely_they_lie(dimensions):
    rows = torch.randn(1600, dimensions, generator=torch.Generator().manual_seed(0))
    rows += 8 * (torch.arange(1600) % 3)[:, None]
    assert not share_of_near_copies(rows[:100], rows[100:1100], rows[1100:])


def test_a_confirmed_row_leaves_the_review_and_counts_as_that_person_s_work(cli):
    frame = animals(60)
    frame.loc[[1, 4, 7], "label"] = "owl"
    campaign = acquire.label(frame.assign(label=frame["label"].mask(frame.index > 55)), "label", surrogate="gp")
    first, second, third = campaign.review(3)["suspects"]
    campaign.tell(campaign.export())
    assert campaign.status()["reviewed"] == {"confirmed": 0, "corrected": 0}
    for _ in range(2):
        campaign.tell({first["id"]: first["answer"], second["id"]: second["prediction"]}, by="Ann")
    status, again = campaign.status(), {case["id"] for case in campaign.review(60)["suspects"]}
    assert status["reviewed"] == {"confirmed": 1, "corrected": 1} and status["people"]["Ann"]["answers"] == 2
    assert again & {first["id"], second["id"], third["id"]} == {third["id"]} and status["known"] + status["done"] == 56
    assert "1 confirmed and 1 corrected" in cli("status").out


def test_skipped_rows_are_named_beside_the_grade_and_marked_among_all_rows():
    rows = animals(40)
    campaign = start(rows, strategy="random", audit=0.5)
    batch = campaign.ask(20)
    skipped = [proposal.id for proposal in batch if proposal.reason.get("audit")][:2]
    campaign.tell({p.id: truth(rows)[p.id] for p in batch if p.id not in skipped})
    campaign.skip(skipped)
    assert set(campaign.export(all=True).query("skipped")["id"]) == set(skipped)
    assert "leaves out 2 skipped audit rows" in campaign.status()["quality"]["notes"][0]


def test_a_class_that_the_model_has_not_learned_gives_no_suspects(caplog):
    labels = ["low"] * 30 + ["high"] * 30
    labels[2::10], labels[5] = ["rare"] * 6, "high"
    campaign = acquire.label(pd.DataFrame({"x": range(61), "label": [*labels, None]}), surrogate="gp")
    suspects = campaign.review()["suspects"]
    assert suspects[0]["id"] == "5" and all(case["answer"] != "rare" for case in suspects)
    assert "contradicts most answers of class 'rare'" in caplog.text
