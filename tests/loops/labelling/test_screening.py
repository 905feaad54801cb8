from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import acquire
from acquire import InputError
from acquire.data.files.write import write_table

ROWS = 120
IS_RELEVANT = np.arange(ROWS) % 4 == 0
ANSWERS = np.where(IS_RELEVANT, "yes", "no")


def papers():
    random = np.random.default_rng(0)
    words = [" ".join(f"word{n}" for n in random.integers(0, 50, 6)) for _ in range(ROWS)]
    titles = [f"{text} {'caffeine trial' * int(relevant)}" for text, relevant in zip(words, IS_RELEVANT, strict=True)]
    return pd.DataFrame({"title": titles, "label": np.where(np.arange(ROWS) < 2, ANSWERS, None)})


def screening(db=":memory:", **options):
    return acquire.label(papers(), text="title", encoder="tfidf", db=db, **{"find": "Yes"} | options)


def answer(campaign, batch):
    campaign.tell({proposal.id: ANSWERS[int(proposal.id)] for proposal in batch})
    return batch


def test_a_screening_finds_the_class_first_and_stops_once_its_recall_is_shown(db):
    campaign, read = screening(db, until="recall=0.9", batch=15), []
    while batch := answer(campaign, campaign.ask()):
        read += [IS_RELEVANT[int(proposal.id)] for proposal in batch]
        campaign = acquire.resume(db=db) if len(read) == 15 else campaign
    status, last_find = campaign.status(), np.flatnonzero(read)[-1] + 1
    assert (status["state"], status["goal"]["met"], status["advice"]["verdict"]) == ("done", True, "stop")
    recall = status["recall"]
    assert (recall["found"], recall["since_last_find"]) == (30, len(read) - last_find) and last_find < 45
    # Four missed rows would fail the goal. The share q that may stay unread has q^4 / (1 - q) = 0.05.
    assert recall["unread"] == int(0.41377 * (ROWS - 2 - last_find))
    assert recall["interval"] == [30 / 33, 1] and recall["interval"][0] <= recall["value"] <= 1


def test_the_goal_waits_for_pending_rows_and_follows_a_correction():
    campaign = screening(until="0.9")
    answer(campaign, campaign.ask(15))
    answer(campaign, campaign.ask(30))
    last, *others = campaign.ask(100)
    assert campaign.status()["open"] and campaign.ask() == []
    answer(campaign, others)
    assert not campaign.status()["goal"]["met"]
    answer(campaign, [last])
    assert campaign.status()["goal"]["met"]
    campaign.tell({others[-5].id: "yes"})
    assert not campaign.status()["goal"]["met"] and campaign.ask(1)


def test_rows_that_were_not_ranked_for_the_class_prove_nothing(tmp_path):
    campaign = screening(tmp_path / "a.db", find="no")
    answer(campaign, campaign.ask(85))
    recall = acquire.resume(db=tmp_path / "a.db", find="yes").status()["recall"]
    assert (recall["since_last_find"], recall["interval"][0]) == (0, recall["found"] / (recall["found"] + 33))


def test_a_table_is_searched_too():
    pool = pd.DataFrame({"amount": np.arange(60.0), "fraud": (np.arange(60) >= 50).astype(int)})
    campaign = acquire.label(pool, "fraud", find=1, simulate=True, surrogate="gp", batch=10, budget=20, db=":memory:")
    assert campaign.run()["recall"]["found"] == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"find": None, "until": "recall=0.95"}, "Name it with --find"),
        ({"find": "yse", "classes": "yes,no"}, "Did you mean 'yes'"),
        ({"until": "recall=1"}, "recall=0.95"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        screening(**options)


def test_references_go_in_and_out_as_ris_and_a_paper_is_asked_once(cli):
    titles = papers()["title"].tolist()[:12]
    write_table(Path("refs.ris"), {"title": [*titles, titles[4].upper()], "year": [2020] * 13})
    cli("run", "refs.ris", "--find", "yes", "--encoder", "tfidf", "--no-prompt", "--batch", "20")
    cli("ask", "--pending", "--out", "batch.ris")
    records = Path("batch.ris").read_text(encoding="utf-8").split("ER  - ")
    assert len(records) - 1 == 12
    filled = [r.replace("label = ", f"label = {'yes' if 'caffeine' in r else 'no'}") for r in records]
    Path("batch.ris").write_text("ER  - ".join(filled), encoding="utf-8")
    status = cli("tell", "batch.ris", "--json").json
    assert (status["state"], status["recall"]["found"], status["recall"]["copies"]) == ("exhausted", 3, 1)
    assert "at least 100.0%" in cli("status").out

    cli("export", "--out", "done.ris", "--model", "model")
    assert Path("done.ris").read_text(encoding="utf-8").count("acquire: label = yes") == 3
    campaign = acquire.resume()
    assert campaign.export(all=True).iloc[-1][["label", "source"]].tolist() == ["yes", "person"]
    cli("predict", "refs.ris", "--model", "model", "--out", "predicted.ris")
    assert Path("predicted.ris").read_text(encoding="utf-8").count("acquire: prediction = yes") == 4
    assert acquire.figures(campaign)["recall_curve"].data[0].y[-1] == 3


def test_rows_with_the_same_text_as_a_find_are_read_first():
    pool = papers()
    pool.loc[[40, 80], "title"] = pool["title"][0]
    campaign = acquire.label(pool, text="title", encoder="tfidf", find="yes", db=":memory:")
    assert {proposal.id for proposal in campaign.ask(2)} == {"40", "80"}
