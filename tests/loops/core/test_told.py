"""Added columns, retyped headers, and files that are told again, in each kind of campaign."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import animals, exported, start, told
from tuning_helpers import in_memory

import acquire
from acquire import InputError

OVEN = {
    "parameters": {"T (°C)": {"type": "int", "low": 20, "high": 120}, "t": {"type": "int", "low": 1, "high": 9}},
    "maximize": ["gain"],
}


def three_pending(kind):
    """A campaign that waits for the ids 0 to 2, and the name of its answers."""
    if kind == "labelling":
        campaign = start(animals(3).drop(columns="id"), task="regress", strategy="random", db=":memory:")
    else:
        campaign = in_memory(OVEN, strategy="random") if kind == "tuning" else acquire.bandit(["a", "b"], db=":memory:")
    campaign.ask(3)
    return campaign, {"labelling": "label", "tuning": "gain", "bandit": "reward"}[kind]


def test_added_columns_follow_corrections_survive_a_copy_and_are_shown(cli, db, caplog):
    campaign = start(animals(6), strategy="random", name="pets")
    told(campaign, "id,label,notes,humidity\nr0,cat,<b>shy</b>,41.5\nr1,dog,,007\nr2,,ask Ana,\n")
    assert "Kept 'notes' for id r2" in caplog.text
    campaign.tell({"r1": {"label": "owl", "Notes": "looked again", "humidity": 40}})
    acquire.copy("pets", to="copy.db")
    copy = acquire.resume(db="copy.db")
    assert copy.history()["added"]["r2"] == {"notes": "ask Ana"}
    assert {"id": "r1", "column": "humidity", "value": "007", "by": None} in copy.history()["added_log"]
    assert copy.tell("told.csv")["corrected"] == 0 and copy.tell({"r2": "owl"})["new"] == 1
    frame = copy.export("all.xlsx")
    assert frame["notes"].tolist() == ["<b>shy</b>", "looked again", "ask Ana"] and frame["humidity"][1] == 40
    before = copy.history()
    assert copy.tell("all.xlsx")["unchanged"] == 3 and copy.history() == before
    assert "ask Ana" in cli("history").out
    assert cli("report", "--out", "r.html").status == 0
    assert "&lt;b&gt;shy" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["labelling", "tuning", "bandit"])
def test_a_file_told_again_undoes_no_correction(kind, caplog):
    campaign, target = three_pending(kind)

    def first():
        return campaign.export().set_index("id").loc["0", [target, "notes"]].tolist()

    batch = f"id,{target},notes\n0,1,old\n1,2,\n2,,\n"
    told(campaign, batch)
    campaign.tell({"0": {target: 5, "notes": "new"}})
    assert told(campaign, batch)["corrected"] == 0 and "--overrule" in caplog.text and first() == [5, "new"]
    assert told(campaign, batch, "copy of it.csv")["corrected"] == 0
    assert told(campaign, batch.replace("2,,", "2,3,"))["new"] == 1 and first() == [5, "new"]
    assert campaign.tell("told.csv", overrule=True)["corrected"] == 1 and first() == [1, "old"]
    for value in (6, 1):  # The same file, edited and then edited back.
        assert told(campaign, batch.replace("0,1,", f"0,{value},"))["corrected"] == 1
    campaign.tell({"0": 7})
    assert told(campaign, f"id,{target}\n0,1\n", "fix.csv")["corrected"] == 1
    campaign.undo("1")
    campaign.skip("1")
    assert campaign.tell("told.csv")["new"] == 0 and campaign.status()["skipped"] == 1


def test_old_results_with_no_ids_and_old_parameters_undo_nothing_either(cli):
    campaign = acquire.tune(OVEN)
    told(campaign, "T (°C),t,gain\n30,2,1\n")
    campaign.tell({"0": {"gain": 2, "T (°C)": 29}})
    assert campaign.tell("told.csv")["unchanged"] == campaign.add("told.csv")["already_there"] == 1
    told(campaign, "id,T (°C),t,gain\n0,31,2,2\n")
    campaign.tell({"0": {"gain": 2, "T (°C)": 32}})
    campaign.tell("told.csv")
    assert campaign.export().to_numpy().tolist() == [["0", 32, 2, 2]]
    assert cli("tell", "told.csv", "--overrule").status == 0 and campaign.export()["T (°C)"][0] == 31


def test_a_retyped_header_is_matched_with_a_note_or_refused(caplog):
    campaign, _ = three_pending("tuning")
    trials = campaign.ask(pending=True)
    for header in ("T (K)", "Temperature"):
        with pytest.raises(InputError, match=r"lacks the column 'T \(°C\)'"):
            told(campaign, f"id,{header},t,gain\n0,368,,1\n")
    told(campaign, "id,T (C),gain\n0,95,1\n")
    assert campaign.export()["T (°C)"][0] == 95 and "took the column 'T (C)' as 'T (°C)'" in caplog.text
    told(campaign, f"id,heat,gain\n0,95,1\n1,{trials[1].parameters['T (°C)']},2\n2,21,3\n", "other.csv")
    assert campaign.export()["T (°C)"][2] == 21 and "heat" not in campaign.export()
    told(campaign, "id,gain,humidity\n0,1,40\n")
    assert campaign.export()["humidity"][0] == 40


def test_an_edited_cell_is_kept_and_a_spreadsheet_s_respelling_is_not(caplog):
    texts = [f"the {animal} sat on teh mat" for animal in ("cat", "dog", "owl")]
    frame = animals(3).assign(text=texts, day=["2024-02-01", "2024-03-05", "2024-04-06"], memo=["", "old", ""])
    campaign = start(frame.assign(size=[1.23456, 2.5, 3]), text="text", encoder="tfidf", ignore="memo")
    told(campaign, "id,size,day,text,memo,label\nr0,1.235,2/1/24,the cat sat on the mat,new,cat\nr1,9,,,,dog\n")
    assert campaign.history()["added"] == {
        "r0": {"text (edited)": "the cat sat on the mat", "memo": "new"},
        "r1": {"size (edited)": "9"},
    }
    assert campaign.export()["memo"].tolist() == ["new", "old"] and "'size' was edited for id r1" in caplog.text


def test_a_batch_with_an_untold_note_is_not_written_over():
    campaign, _ = three_pending("labelling")
    Path("batch.csv").write_text("id,label,notes\n0,,ask Ana\n")
    campaign.ask(pending=True, out="batch.csv")
    campaign.tell("old-1-batch.csv")
    campaign.ask(pending=True, out="batch.csv")
    assert "ask Ana" in Path("batch.csv").read_text() and not Path("old-2-batch.csv").exists()


def test_a_labeller_s_other_keys_are_kept_and_its_stray_lines_named(caplog):
    Path("label.py").write_text(
        "import json, sys\nprint('loading')\n"
        "for line in sys.stdin: print(json.dumps(json.loads(line) | {'label': 'cat', 'why': 'fur'}))"
    )
    campaign = start(animals(3), labeller=f"{sys.executable} -S label.py", strategy="random", budget=2)
    campaign.run()
    assert list(campaign.export())[-2:] == ["label", "why"] and "'loading'" in caplog.text


def test_a_cell_that_a_sheet_cuts_short_is_named_and_its_batch_can_be_told(caplog):
    frame = animals(2).assign(text=["long " * 7000, "short"])
    campaign = start(frame, text="text", encoder="tfidf", strategy="random")
    campaign.ask(2, out="batch.xlsx")
    assert "'text' is cut short for id 'r0'" in caplog.text
    assert campaign.tell(pd.read_excel("batch.xlsx", engine="openpyxl").assign(label="cat"))["new"] == 2
    assert not campaign.history()["added"]


@pytest.mark.parametrize("several", [["a", "b"], ("a", "b"), {"a", "b"}, np.array(["a", "b"]), np.array([1, 2])])
def test_a_list_is_refused_as_an_answer_however_it_comes(several):
    campaign, frame = start(animals(3), db=":memory:"), pd.DataFrame({"id": ["r0"], "label": [several]})
    frame.to_json("t.jsonl", orient="records", lines=True)
    frame.to_parquet("t.parquet")
    for given in ({"r0": several}, frame, "t.jsonl", "t.parquet"):
        with pytest.raises(InputError, match="is a list of 2 answers"):
            campaign.tell(given)
    with pytest.raises(InputError, match="is a list of 2 answers"):
        acquire.label(animals(3).assign(label=[several, None, None]))
    assert not exported(campaign)


def test_several_targets_and_too_large_a_batch_create_nothing(cli):
    animals(3).to_csv("pool.csv", index=False)
    assert "its own --target" in cli("run", "pool.csv", "--target", "a,b", "--task", "classify").err
    assert "too many" in cli("tune", "pool.csv", "--maximize", "gain", "--batch", 1001).err
    assert not Path("acquire.db").exists()


@pytest.mark.parametrize("kind", ["labelling", "tuning", "bandit"])
def test_an_old_file_answers_rows_that_were_undone(kind):
    campaign, target = three_pending(kind)
    told(campaign, f"id,{target}\n0,1\n1,2\n2,3\n")
    campaign.undo(["0", "1"])
    assert campaign.tell("told.csv")["new"] == 2 and campaign.status()["pending"] == 0


def test_a_row_that_was_undone_is_handed_out_in_a_fresh_file(cli):
    start(animals(3), strategy="random", name="pets")
    cli("ask")
    pd.read_csv("pets-batch-1.csv").assign(label="cat").to_csv("pets-batch-1.csv", index=False)
    cli("tell", "pets-batch-1.csv")
    assert "none.ris was written with no rows" in cli("ask", "--out", "none.ris").out
    cli("undo", "r0")
    assert "pets-batch-1-2.csv has 1 row" in cli("ask", "--pending").out


@pytest.mark.parametrize("kind", ["labelling", "tuning", "bandit"])
def test_a_batch_s_frame_is_told_back_with_only_what_was_added(kind):
    campaign, target = three_pending(kind)
    campaign.tell(campaign.ask(pending=True).to_frame().assign(**{target: 1, "memo": "x"}))
    assert campaign.history()["added"]["0"] == {"memo": "x"}
    campaign.tell(pd.DataFrame({"id": ["0"], target: 1, "round": "final", "reason.mine": "y"}))
    assert campaign.history()["added"]["0"] == {"memo": "x", "round": "final", "reason.mine": "y"}
