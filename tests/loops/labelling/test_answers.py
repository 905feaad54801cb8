"""Telling, adding and exporting: each label stays on its row, as it was typed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUICK, animals, answer, exported, start, truth

import acquire
from acquire import InputError
from acquire.data.files.read import read_table


@pytest.mark.parametrize("with_ids", [True, False])
def test_answers_come_back_in_any_order_after_the_source_is_gone(with_ids):
    frame = animals()
    (frame if with_ids else frame.drop(columns="id")).assign(label="").to_csv("pool.csv", index=False)
    acquire.label("pool.csv", "label", set=QUICK).ask(10, out="batch.csv")
    batch = pd.read_csv("batch.csv", dtype=str)
    batch["label"] = batch["size"].astype(float).map(dict(zip(frame["size"], frame["label"], strict=True)))
    frame.sample(frac=1, random_state=0).to_csv("pool.csv", index=False)
    acquire.resume().tell(batch[:3:-1])
    Path("pool.csv").unlink()
    campaign = acquire.resume()
    assert [proposal.id for proposal in campaign.ask(pending=True)] == batch["id"][:4].tolist()
    campaign.tell(batch[["label", "id"]][:4])
    answered = campaign.export()
    assert len(answered) == 10 == len(answered.merge(frame, on=["size", "speed", "label"]))
    assert len(campaign.ask()) == 20


def test_telling_twice_changes_nothing():
    campaign = start(animals())
    answers = {proposal.id: "cat" for proposal in campaign.ask(3)}
    assert campaign.tell(answers) == {"new": 3, "corrected": 0, "unchanged": 0, "empty": 0}
    before = Path("acquire.db").read_bytes()
    assert campaign.tell(answers)["unchanged"] == 3
    assert Path("acquire.db").read_bytes() == before


def test_corrections_and_undoing_keep_what_was_there(caplog):
    frame = animals()
    campaign = acquire.label(frame.assign(label=frame["label"][:2]), "label", set=QUICK)
    (asked,) = campaign.ask(1)
    campaign.tell({asked.id: "owl"})
    campaign.undo([asked.id])
    assert campaign.ask(pending=True) == [asked]
    campaign.tell({asked.id: "ant", "r0": "dog"})
    assert "Corrected id 'r0' from 'cat' to 'dog'" in caplog.text
    assert exported(campaign) == {"r0": "dog", "r1": "dog", asked.id: "ant"}
    history, status = campaign.history(), campaign.status()
    assert history["rounds"][0]["proposals"][0]["earlier_answers"] == [{"label": "owl"}]
    assert history["unasked"][0]["earlier_answers"] == [{"label": "cat"}]
    assert (status["classes"], status["known"], status["open"]) == ({"ant": 1, "dog": 2}, 1, 87)


def test_an_answer_that_nobody_asked_for_is_kept_outside_the_budget():
    campaign = start(animals(4), budget=3)
    campaign.tell({"r2": "owl"})
    assert {proposal.id for proposal in campaign.ask()} == {"r0", "r1", "r3"}
    assert exported(campaign) == {"r2": "owl"}


@pytest.mark.parametrize(
    "value", [3, 3.0, "3", np.int64(3), np.float32(3), torch.tensor(3), np.array([3]), {"Label": 3}]
)
def test_python_values_are_taken_as_they_would_be_typed(value):
    campaign = acquire.label(np.eye(4))
    campaign.tell({np.int64(2): value})
    assert exported(campaign) == {"2": "3"}


@pytest.mark.parametrize("answers", [{"r1": ["a", "b"]}, {"r1": {"other": "a"}}, ["r1"], {"r1": "a", "r999": "a"}])
def test_wrong_python_answers_store_nothing(answers):
    campaign = start(animals())
    with pytest.raises(InputError):
        campaign.tell(answers)
    assert exported(campaign) == {}


@pytest.mark.parametrize("form", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
def test_ids_and_labels_are_kept_as_typed(form):
    typed = {"007": "NA", "7": "None", "7.0": "01", "NA": "1", "1e3": "1.1", "=1+1": "1.10", "x": "=A1", "y": "nan"}
    rows = "".join(
        f"{id},{number % 3}.5,{label if number < 4 else ''}\n" for number, (id, label) in enumerate(typed.items())
    )
    Path("pool.csv").write_text("id,x,label\n" + rows)
    campaign = acquire.label("pool.csv", "label", set=QUICK)
    campaign.tell({proposal.id: typed[proposal.id] for proposal in campaign.ask()})
    assert exported(campaign) == typed
    campaign.export(f"labels.{form}")
    again = acquire.label(f"labels.{form}", "label", simulate=True, name="again", strategy="random")
    again.run()
    assert exported(again) == typed


def test_letter_case(caplog):
    frame = animals(8).assign(label=["cat", "a", "A", *[None] * 5])
    campaign = acquire.label(frame, "label")
    campaign.tell({"r3": " Cat", "r4": "a", "r5": "A "})
    assert list(exported(campaign).values()) == ["cat", "a", "A", "cat", "a", "A"]
    assert "took 'Cat' as 'cat'" in caplog.text


def test_a_stranger_is_refused_by_row_with_the_nearest_class():
    campaign = start(animals(), classes="cat,dog,a,A")
    Path("batch.csv").write_text("id,label\nr0,CAT\nr1,dgo\nr2,A\n")
    with pytest.raises(InputError, match="line 3: 'dgo' is not one of the classes; the nearest is 'dog'"):
        campaign.tell("batch.csv")
    assert exported(campaign) == {}
    acquire.resume(classes=["cat", "dog", "a", "A", "dgo"]).tell("batch.csv")
    assert exported(campaign) == {"r0": "cat", "r1": "dgo", "r2": "A"}
    with pytest.raises(InputError, match="leaves out dgo"):
        acquire.resume(classes="cat,dog,a,A")


@pytest.mark.parametrize("with_ids", [True, False])
def test_added_rows_join_once_and_labels_survive(with_ids):
    frame, more = animals(100), animals(450, seed=1, first=100)
    columns = ["id", "size", "speed"] if with_ids else ["speed", "size"]
    campaign = start(frame[columns])
    campaign.tell({proposal.id: "cat" if proposal.row["size"] < 2 else "dog" for proposal in campaign.ask()})
    before = exported(campaign)
    pd.concat([more[:200], frame[25:75], more[200:]])[columns].to_csv("more.csv", index=False, float_format="%.5f")
    assert campaign.add("more.csv") == {"added": 450, "already_there": 50, "answers": 0}
    assert campaign.add("more.csv")["added"] == 0
    assert exported(campaign) == before and campaign.status()["rows"] == 550
    rows = {proposal.id: proposal.row["size"] for proposal in campaign.ask(1000)}
    assert len(rows) == 530 and rows["r549" if with_ids else "549"] == more["size"].iloc[-1]


def test_adding_takes_new_labels_but_never_overrules_an_answer(caplog):
    frame = animals(6)
    campaign = start(frame[:4])
    campaign.tell({"r0": "owl"})
    assert campaign.add(frame.assign(label=["cat", "dog", None, None, "Owl", None]))["answers"] == 1
    assert exported(campaign) == {"r0": "owl", "r1": "dog", "r4": "owl"}
    assert "another answer for 1 row (id r0)" in caplog.text


def test_adding_refuses_a_known_id_with_other_values():
    campaign = start(animals(6))
    with pytest.raises(InputError, match="row 0: id 'r5' is in the pool already, with other values"):
        campaign.add(animals(3, first=5))
    assert campaign.status()["rows"] == 6


def test_odd_columns_are_handled_and_said(caplog):
    def with_odd_columns(frame, colours):
        odd = frame.assign(ticket="T" + frame["id"], site="Leeds", colour=np.resize(colours, len(frame)))
        return odd.assign(speed=odd["speed"].mask(odd.index % 10 == 0))

    frame = with_odd_columns(animals(), ["red", "blue"])
    campaign = start(frame, test=with_odd_columns(animals(seed=1), ["red", "green"]), surrogate="gp", set={})
    for said in ("'ticket' differs in nearly every row", "Constant, so no feature: site", "speed (9)", "(green)"):
        assert said in caplog.text
    answer(campaign, frame)
    assert set(campaign.ask()[0].row) == {"size", "speed", "ticket", "site", "colour"}
    assert campaign.status()["metrics"]["accuracy"] > 0.9


def test_another_id_column_comes_out_as_id_and_goes_back_by_either_name():
    frame = animals(6).assign(ticket=list("abcdef"))
    campaign = start(frame, id="TICKET")
    campaign.tell(frame[:1])
    campaign.tell(pd.DataFrame({"ID": ["b"], "Label": ["dog"]}))
    answered = campaign.export()
    assert list(answered) == ["id", "ticket", "id (original)", "size", "speed", "label"]
    assert truth(answered) == {"a": "cat", "b": "dog"}


def test_regression_answers_are_numbers():
    campaign = start(animals(), task="regress")
    Path("batch.csv").write_text("id;label\nr0;2,5\nr1;\nr2;-1e-7\n")
    campaign.tell("batch.csv")
    assert exported(campaign) == {"r0": 2.5, "r2": -1e-7}
    with pytest.raises(InputError, match="'heavy' is not a finite number"):
        campaign.tell({"r3": "heavy"})


def test_a_batch_may_come_back_rounded_but_not_sorted_by_one_column():
    frame = animals().assign(colour=["Red", "blue"] * 45)
    campaign = start(frame)
    with pytest.raises(InputError, match="is not the pool's row"):
        campaign.tell(frame[:6].assign(id=frame["id"][:6].to_numpy()[::-1]))
    assert campaign.tell(frame[:6].round(2).assign(colour="RED"))["new"] == 6


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet", "jsonl"])
def test_codes_that_look_like_numbers_are_exported_as_typed(form):
    codes = {"post": ["00501", "10001"], "phone": ["+4915", "15"], "serial": ["4037243513122969389", "7"]}
    campaign = start(pd.DataFrame(codes | {"huge": np.array([2**63 + 1, 5], dtype=np.uint64)}))
    campaign.tell({0: "a", 1: "b"})
    campaign.export(f"labels.{form}")
    table = read_table(f"labels.{form}")
    assert {name: table.text(name) for name in codes} == codes
    assert table.text("huge") == [str(2**63 + 1), "5"]


def test_writing_keeps_a_file_whose_answers_are_stored_nowhere(caplog):
    campaign = start(animals())
    campaign.tell({"r0": "cat"})
    for content, is_kept in [
        ("id,label\nr0,Cat\nr1,\n", False),
        ("id,label\nr0,dog\n", True),
        ("id,other\n7,a\n", True),
    ]:
        Path("out.csv").write_text(content)
        campaign.export("out.csv")
        assert (content in [path.read_text() for path in Path().glob("old-*-out.csv")]) == is_kept
        assert truth(pd.read_csv("out.csv")) == {"r0": "cat"}
    assert "kept as old-2-out.csv" in caplog.text


def test_positions_that_may_surprise_are_said(caplog):
    start(animals().drop(columns="id")[::-1]).add(animals(2, seed=1))
    assert "ids number its rows from 0; its index plays no part" in caplog.text
    assert "left out columns that the pool lacks: id" in caplog.text
    Path("gap.csv").write_text("x,label\n1,\n,\n2,\n")
    assert acquire.label("gap.csv").status()["rows"] == 2
    assert "empty ones, such as line 3, do not count" in caplog.text


def test_added_labels_outdate_the_grade():
    frame = animals()
    campaign = start(frame, test=animals(seed=1), budget=20)
    answer(campaign, frame)
    campaign.ask()
    campaign.add(animals(9, seed=2, first=90))
    assert campaign.status()["needs_grading"]
    campaign.ask()
    assert campaign.status()["graded_on"] == 29
