"""Finishing a data set with a proven error rate, and grading the suggestions."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import answer, asked
from sklearn.naive_bayes import GaussianNB

import acquire


def rows(count=400, noise=0.0):
    random = np.random.default_rng(0)
    x = random.normal(size=(count, 2))
    label = np.where((x[:, 0] > 0) != (random.random(count) < noise), "yes", "no")
    machine = np.where(x[:, 0] + x[:, 1] > 0, "yes", "no")
    ids = [f"r{row}" for row in range(count)]
    return pd.DataFrame({"id": ids, "a": x[:, 0], "b": x[:, 1], "label": label, "machine": machine})


def start(frame, **options):
    options = {"surrogate": GaussianNB(), "batch": 40, "db": ":memory:", "ignore": "machine"} | options
    if "suggestions" in options:
        del options["ignore"]
    return acquire.label(frame.assign(label=None), "label", **options)


def finish(campaign, frame):
    while answer(campaign, frame):
        pass
    return campaign.status()


def test_the_goal_is_shown_for_the_labels_that_are_exported():
    frame = rows().assign(source="web")
    campaign = start(frame, until="error=5%")
    assert campaign.status()["dataset_error"] is None and "dataset_error" in campaign.status()["unsupported"]
    status, table = finish(campaign, frame), campaign.export(all=True)
    low, high = status["dataset_error"]["interval"]
    assert (
        status["goal"]["met"]
        and status["done"] < 300
        and low <= (table["label"] != frame["label"]).mean() <= high <= 0.05
    )
    assert table["source"].value_counts().to_dict() == {"model": 400 - status["done"], "person": status["done"]}
    assert table["audit"].sum() == status["audited"] and set(table["source (original)"]) == {"web"}
    guessed = (table["source"] == "model").to_numpy()
    assert list(campaign.model().predict(frame[guessed])) == list(table["label"][guessed])

    # Other answers change the model, but not the labels that the promise is about.
    first = [
        proposal["id"] for proposal in campaign.history()["rounds"][0]["proposals"] if "audit" not in proposal["reason"]
    ]
    campaign.tell(dict.fromkeys(first, "yes"))
    assert campaign.export(all=True)[guessed].equals(table[guessed])
    campaign.add(rows(410)[400:].assign(label=None, source="web"))
    assert campaign.status()["dataset_error"] is None and campaign.status()["state"] == "waiting"


def test_a_goal_out_of_reach_is_not_met_and_the_end_of_the_budget_measures_the_error():
    frame = rows(noise=0.3)
    campaign = start(frame, until="error=0.02", budget=120)
    status, error = finish(campaign, frame), (campaign.export(all=True)["label"] != frame["label"]).mean()
    low, high = status["dataset_error"]["interval"]
    assert not status["goal"]["met"] and low < error < high < 0.45 and status["dataset_error"]["rows"] == 40


def test_skipped_rows_count_as_wrong():
    frame = rows(200)
    campaign = start(frame, until="error=0.05")
    campaign.skip([proposal.id for proposal in campaign.ask(11)])
    status = finish(campaign, frame)
    assert not status["goal"]["met"] and status["dataset_error"]["interval"][1] == pytest.approx(11 / 200)
    assert "11 skipped rows" in status["advice"]["evidence"]


def test_a_campaign_that_is_reopened_for_every_batch_asks_the_same(db):
    frame = rows(300)
    whole = start(frame, until="error=0.1")
    status = finish(whole, frame)
    start(frame, until="error=0.1", db=db)
    while answer(reopened := acquire.resume(db=db, surrogate=GaussianNB()), frame):
        pass
    assert asked(reopened.history()) == asked(whole.history()) and status["dataset_error"]["rows"]
    code = "import sys; from acquire.cli import main\ntry: main()\nfinally: print('numpy' in sys.modules)"
    shown = subprocess.run([sys.executable, "-c", code, "status"], capture_output=True, text=True)
    assert "data set error" in shown.stdout and "export --all" in shown.stdout and shown.stdout.endswith("False\n")


@pytest.mark.parametrize("audit", [0.5, 1])
def test_the_suggestions_are_graded_after_every_tell(audit):
    frame = rows()
    campaign, widths = start(frame, suggestions="machine", audit=audit, budget=120), []
    assert campaign.status()["suggestions"] is None
    while answer(campaign, frame):
        found = campaign.status()["suggestions"]
        assert found["interval"][0] <= (frame["machine"] == frame["label"]).mean() <= found["interval"][1]
        widths.append(found["interval"][1] - found["interval"][0])
    assert found["rows"] == 120 * audit and found["suggested"] == 400 and widths[-1] < min(0.25, widths[0])


def test_the_command_line_exports_every_row_and_refuses_what_it_cannot(cli):
    frame = rows(60)
    frame.assign(label=frame["label"].mask(frame.index >= 20)).to_csv("p.csv", index=False)
    cli("run", "p.csv", "--suggestions=machine", "--surrogate=gp", "--no-prompt")
    assert "60 rows" in cli("export", "--all", "--out=all.csv").out
    table = pd.read_csv("all.csv")
    assert list(table) == ["id", "a", "b", "machine", "label", "source", "confidence", "audit"]
    assert list(table["source"]) == ["known"] * 20 + ["model"] * 40 and table["confidence"].between(0.5, 1).all()
    refused = cli("run", "p.csv", "--name=values", "--target=a", "--simulate", "--until=error=0.1")
    assert refused.status == 2 and "counts wrong classes" in refused.err


def test_a_large_pool_is_not_checked_while_the_model_is_far_from_the_goal():
    frame = rows(4200, noise=0.3)
    campaign = start(frame, until="error=0.05")
    for _ in range(3):
        answer(campaign, frame)
        assert campaign.status()["dataset_error"] is None
