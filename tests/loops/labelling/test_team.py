"""Several people on one campaign."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest
from helpers import animals, exported, start, truth

import acquire
from acquire import InputError

FRAME = animals()
LABELS = truth(FRAME)


def ids(proposals):
    return [proposal.id for proposal in proposals]


def right(proposals):
    return {proposal.id: LABELS[proposal.id] for proposal in proposals}


def stored(campaign):
    return {p["id"]: p for round in campaign.history()["rounds"] for p in round["proposals"]}


def test_people_who_ask_at_once_get_disjoint_batches_and_their_answers_carry_their_names():
    campaign = start(FRAME)
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda name: acquire.resume().ask(10, by=name), ["A", "B"])
    assert len({*ids(first), *ids(second)}) == 20 and ids(campaign.ask(pending=True, by=" a")) == ids(first)
    campaign.tell(right(first))
    campaign.tell(right(second[:4]), by="b")
    campaign.tell({first[0].id: "fox"}, by="C")
    assert campaign.status()["people"] == {
        "A": {"answers": 10, "pending": 0},
        "B": {"answers": 4, "pending": 6},
        "C": {"answers": 1, "pending": 0},
    }
    log = stored(campaign)[first[0].id]["log"]
    assert [(entry["by"], entry["answer"]["label"]) for entry in log] == [("A", LABELS[first[0].id]), ("C", "fox")]
    assert campaign.tell(right(first), by="A")["unchanged"] == 10 and exported(campaign)[first[0].id] == "fox"


def test_released_and_expired_rows_go_to_the_next_person_within_the_budget(cli):
    campaign = start(FRAME, budget=10)
    first, second = campaign.ask(4, by="A"), campaign.ask(6, by="B", hold="2h")
    assert campaign.ask(by="C") == [] and cli("release", "--by", "A", "--json").json["released"] == 4
    assert ids(campaign.ask(by="C")) == ids(first) and campaign.ask(pending=True, by="A") == []
    with closing(sqlite3.connect("acquire.db")) as database, database:
        database.execute("UPDATE assignments SET until = datetime(until, '-121 minutes')")
    assert campaign.status()["people"].keys() == {"C"} and ids(campaign.ask(by="D")) == ids(second)
    # A late answer is kept, and so is the one that then comes second.
    assert campaign.tell(right(second), by="B")["new"] == campaign.tell(right(second), by="D")["new"] == 6
    assert campaign.status()["agreement"]["pairs"] == 6
    for arguments, cause in [
        (["--by", "E"], "Nobody named 'E'"),
        ([second[0].id], "is not pending"),
        ([], "needs the ids"),
    ]:
        assert cause in cli("release", *arguments).err


def test_overlap_reports_agreement_and_a_third_word_settles_a_conflict(cli):
    campaign = start(FRAME, overlap="40%", budget=20)
    first = campaign.ask(10, by="A")
    campaign.tell(right(first))
    assert cli("ask", "--by", "B", "--batch", 10).status == 0
    sheet = pd.read_csv("pool-B-batch-2.csv")
    shared = [id for id in sheet["id"] if id in ids(first)]
    assert len(shared) == 4 and set(sheet["labelled by"]) == {"B"} and campaign.ask(by="C") == []
    with pytest.raises(InputError, match="Say who answers"):
        campaign.tell({shared[0]: "cat"})
    sheet.assign(label=sheet["id"].map(LABELS | {shared[0]: "fox"})).to_csv("back.csv", index=False)
    assert cli("tell", "back.csv", "--json").json["told"]["new"] == 10 and campaign.tell("back.csv")["unchanged"] == 10
    status = campaign.status()
    assert (status["state"], status["done"]) == ("done", 16) and exported(campaign)[shared[0]] == LABELS[shared[0]]
    assert [status["agreement"][key] for key in ("pairs", "share", "conflicts")] == [4, 0.75, 1]
    assert "75% agree" in cli("status").out and "fox (B)" in cli("review", "--top", 0).out
    campaign.tell({shared[0]: LABELS[shared[0]]})
    assert campaign.review(0)["conflicts"] == [] and campaign.status()["agreement"]["share"] == 0.75


def test_a_second_opinion_can_be_skipped_or_undone_without_touching_the_first():
    campaign = start(FRAME, overlap=1, budget=4)
    first = campaign.ask(2, by="A")
    assert set(ids(campaign.ask(2, by="B"))) == set(ids(first))
    campaign.tell(right(first), by="A")
    campaign.skip(first[0].id, by="B")
    campaign.tell({first[1].id: "fox"}, by="B")
    campaign.undo(first[1].id, by="B")
    assert exported(campaign) == right(first) and campaign.status()["agreement"] is None
    assert ids(campaign.ask(pending=True, by="B")) == [first[1].id] and len(campaign.ask(5)) == 1


def test_a_skipped_row_is_not_learned_from_or_offered_back_and_can_be_restored(cli):
    campaign = start(FRAME[:12])
    batch = campaign.ask(6)
    campaign.skip(batch[0].id)
    campaign.tell(right(batch[1:]))
    assert batch[0].id not in ids(campaign.ask(20)) and batch[0].id not in exported(campaign)
    assert cli("undo", batch[0].id).status == 0 and batch[0].id in ids(campaign.ask(pending=True))
