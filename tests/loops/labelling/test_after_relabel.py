"""What a change of classes does to figures, to old files and to a row's other tags."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import exported

import acquire

QUICK = {"strategy": "random", "surrogate": "gp", "db": ":memory:"}
TRUTH = np.tile(["ant", "bee", "cat"], 8)
GUESSES = np.where(np.arange(24) % 4 == 0, np.roll(TRUTH, -1), TRUTH)  # Two of each class are wrong.


def answered(campaign, batch):
    campaign.tell({proposal.id: TRUTH[int(proposal.id)] for proposal in batch})
    return campaign


def graded(known=0):
    pool = pd.DataFrame({"x": np.arange(24.0), "guess": GUESSES, "label": [*TRUTH[:known], *[None] * (24 - known)]})
    campaign = acquire.label(pool, "label", suggestions="guess", audit=0.5, **QUICK)
    return answered(campaign, campaign.ask(24))


def test_suggestions_are_graded_rightly_after_a_merge_and_the_split_that_reverses_it():
    campaign = graded()
    campaign.relabel("ant", "bee", "insect")
    campaign.relabel("insect", into="ant,bee")
    status = campaign.status()
    assert status["suggestions"] is None and "16 rows to be answered again" in status["unsupported"]["suggestions"]
    assert answered(campaign, campaign.ask(pending=True)).status()["suggestions"]["value"] == 18 / 24


def test_suggestions_follow_swapped_names_and_a_merge_in_the_rows_that_came_answered():
    campaign = graded(known=12)
    for old, new in (("ant", "spare"), ("cat", "ant"), ("spare", "cat")):
        campaign.relabel(old, new)
    assert campaign.status()["suggestions"]["value"] == 18 / 24
    campaign.relabel("bee", "cat")
    assert campaign.status()["suggestions"]["value"] == pytest.approx(20 / 24)


def test_a_split_that_takes_suggestions_away_withholds_their_grade():
    campaign = graded()
    campaign.relabel("ant", into="red,black")
    campaign.tell({proposal.id: "red" for proposal in campaign.ask(pending=True)})
    status = campaign.status()
    assert status["suggestions"] is None and "starts afresh" in status["unsupported"]["suggestions"]


def test_recall_rests_on_no_sample_while_the_finds_are_asked_again():
    campaign = acquire.label(pd.DataFrame({"x": np.arange(24.0)}), find="ant", audit=0.9, **QUICK)
    answered(campaign, campaign.ask(21)).relabel("ant", into="ant,termite")
    answered(campaign, campaign.ask(1))
    recall = campaign.status()["recall"]
    assert recall["interval"][0] == pytest.approx(1 / (1 + recall["unread"]))


@pytest.mark.parametrize("classes", [None, "ant,bee,cat"])
def test_an_old_file_brings_back_neither_a_split_class_nor_a_corrected_answer(classes, caplog):
    campaign = acquire.label(pd.DataFrame({"x": [1, 2, 3, 4]}), classes=classes, audit=0, **QUICK)
    campaign.ask(4)
    Path("batch.csv").write_text("id,label\n0,ant\n1,bee\n2,cat\n")
    Path("late.csv").write_text("id,label\n3,ant\n")
    campaign.tell("batch.csv")
    campaign.tell({"1": "ant"})
    campaign.relabel("ant", into="red,black")
    assert campaign.tell("batch.csv")["new"] == 0 and "'ant' for id '0', label 'bee' for id '1'" in caplog.text
    assert campaign.tell("late.csv")["new"] == 0 and "has been split" in caplog.text
    assert exported(campaign) == {"2": "cat"} and "ant" not in campaign.status()["classes"]


def test_a_split_tag_s_rows_keep_their_other_tags(db, caplog):
    labels = ["a|b|item", "b|item", "a|item", "item", "a", "b", None]
    campaign = acquire.label(pd.DataFrame({"x": range(7), "label": labels}), task="tags", db=db)
    campaign.relabel("item", into="card,cash")
    campaign.relabel("a", "z")
    assert exported(campaign) == {"0": "b|z", "1": "b", "2": "z", "4": "z", "5": "b"}
    assert campaign.export(all=True)["label"][:3].tolist() == ["b|z", "b", "z"]
    for _ in range(2):  # An untouched batch may be written over.
        campaign.ask(pending=True, out="batch.csv")
    batch = pd.read_csv("batch.csv", index_col="id").sort_index()
    assert batch["label"].fillna("").tolist() == ["b|z", "b", "z", ""]
    batch.loc[0, "label"] = "b|card"
    batch.to_csv("batch.csv")
    assert campaign.tell("batch.csv")["new"] == 1 and "Id 1, 2 has only what the batch came with" in caplog.text
    campaign.tell({"1": "cash", "2": "z"})
    assert exported(campaign) == {"0": "b|card", "1": "b|cash", "2": "z", "4": "z", "5": "b"}
