"""Files that went through a spreadsheet, Label Studio's, long ones, and those past a limit."""

import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from helpers import animals, exported, start, told

import acquire
from acquire import InputError
from acquire.data.files import csv
from acquire.data.files.read import read_table
from acquire.data.files.yaml import read_yaml
from acquire.data.pools import parquet_columns
from acquire.data.pools.labels import read_numbers
from acquire.encoders import encoder, feature_cache


def test_ids_and_labels_that_excel_rewrote_are_recognised(caplog):
    campaign = acquire.label(animals(9).assign(id=[f"00{n}" for n in range(9)], label=["01", "02", *[None] * 7]))
    told(campaign, "id,label\n7,1\n8.0,2\n")
    assert exported(campaign) == {"000": "01", "001": "02", "007": "01", "008": "02"} and "as '007'" in caplog.text
    numbered = start(animals(9).drop(columns="id"), name="numbered")
    told(numbered, "id;label\n3,0;01\n")
    told(numbered, "id,label\n4.0,1\n")
    assert exported(numbered) == {"3": "01", "4": "1"} and "'1' is a new class beside '01'" in caplog.text


def test_an_id_that_could_be_another_is_refused():
    campaign = acquire.label(animals(3).assign(id=["007", "7", "x"], label=[None, "cat", None]), strategy="random")
    campaign.ask(2)
    with pytest.raises(InputError, match=r"could be '007', '7'.*batch.xlsx"):
        told(campaign, "id,label\n7,dog\n")


def test_candidates_ids_survive_excel_too():
    campaign = acquire.tune(
        pd.DataFrame({"id": ["001", "002", "003"], "dose": [1.5, 2, 4], "gain": None}), maximize="gain"
    )
    (trial,) = campaign.ask(1)
    told(campaign, f"ID;Gain\n{int(trial.id)};85%\n")
    assert campaign.best()["best"][0] | {"parameters": {}} == {"id": trial.id, "parameters": {}, "answer": {"gain": 85}}


def test_a_flag_settles_what_a_file_leaves_open(cli):
    Path("pool.csv").write_text("id,day,label\na,01/02/2024,\nb,03/02/2024,\nc,05/02/2024,\n")
    words = "run", "pool.csv", "--task=regress", "--strategy=random"
    assert "--dates dmy" in cli(*words).err and cli(*words, "--dates=dmy").status == 0
    with (stored := acquire.resume()._stored).database.read() as store:
        assert np.diff(stored.pool(store).values("day")).tolist() == [2, 2]
    Path("told.csv").write_text('id,label\na,"1,234"\n')
    assert "--decimal" in cli("tell", "told.csv").err
    for mark, value in (("point", 1234), ("comma", 1.234)):
        assert cli("tell", "told.csv", "--decimal", mark).status == 0 and exported(acquire.resume()) == {"a": value}
    assert cli("tell", "told.csv").status == cli("tell", "told.csv", "--decimal=dot").status == 2


def test_words_and_percentages_among_numbers_are_never_misread_in_silence(caplog):
    start(animals(3).assign(size=["1.5", "big", "2"]))
    assert "'big' is no number" in caplog.text
    with pytest.raises(InputError, match="beside numbers up to 1"):
        start(animals(3).assign(size=["0.5", "85%", "0.2"]), name="shares")


def test_label_studios_tasks_go_out_and_both_its_exports_come_back():
    campaign = start(animals(), strategy="random")
    ids = [proposal.id for proposal in campaign.ask(4, out="tasks.json", by="ana")]
    tasks = json.loads(Path("tasks.json").read_text())
    assert [list(task) for task in tasks] == [["data"]] * 4 and {"size", "speed"} < tasks[0]["data"].keys()

    def annotation(value, **flags):
        result = {"from_name": "animal", "to_name": "row", "type": next(iter(value)), "value": value}
        return {"id": 9, "completed_by": 10, "result": [result], "was_cancelled": False, "ground_truth": False} | flags

    given = [
        [annotation({"choices": ["cat"]})],
        [annotation({"choices": ["cat"]}), annotation({"taxonomy": [["bird", "owl"]]}, ground_truth=True)],
        [annotation({"choices": ["cat"]}, was_cancelled=True)],
    ]
    Path("full.json").write_text(json.dumps([{"id": n, **tasks[n], "annotations": a} for n, a in enumerate(given)]))
    Path("min.json").write_text(json.dumps([tasks[3]["data"] | {"id": 1, "label": "dog", "annotator": 1}]))
    assert campaign.tell("full.json")["empty"] == 1 and campaign.tell("min.json")["new"] == 1
    assert exported(campaign) == {ids[0]: "cat", ids[1]: "owl", ids[3]: "dog"}
    assert campaign.status()["people"]["ana"] == {"answers": 3, "pending": 1}
    for wrong, message in (({"choices": ["a", "b"]}, "2 answers"), ({"rectanglelabels": ["a"]}, "acquire takes")):
        Path("bad.json").write_text(json.dumps([tasks[2] | {"annotations": [annotation(wrong)]}]))
        with pytest.raises(InputError, match=message):
            campaign.tell("bad.json")


@pytest.mark.parametrize(
    "odd", ["", "a,b\n", '"x,""y",\n', '1,"a\nb"\n', ",\n", "\n", '1, "a,b"\n', '5",é\r\n', "'=1,2\n"]
)
def test_the_quick_reader_of_long_files_agrees_with_the_careful_one(odd, monkeypatch):
    Path("t.csv").write_text("Title\nid,label\n" + "007, x \n" * 3 + odd + "8,NA", newline="")
    careful = read_table("t.csv", ["id", "label"])
    monkeypatch.setattr(csv, "_LONG", 0)
    quick = read_table("t.csv", ["id", "label"])
    assert (quick.columns, list(quick.lines)) == (careful.columns, careful.lines)
    assert odd or isinstance(quick.lines, range)


def test_a_large_table_is_encoded_once_and_read_only_where_it_is_needed(monkeypatch):
    monkeypatch.setattr(feature_cache, "_LEAST_CELLS", 0)
    monkeypatch.setattr(parquet_columns, "_ROWS_IN_A_GROUP", 7)
    frame = animals().set_index("id")
    start(frame.reset_index()).ask(3)
    with monkeypatch.context() as patched:
        patched.setattr(encoder.Encoder, "fit", lambda *_: pytest.fail("encoded again"))
        assert all(p.row["size"] == frame["size"][p.id] for p in acquire.resume().ask(30))
    acquire.resume().add(animals(5, first=90).assign(label=None))
    assert len(acquire.resume().ask(100)) == 62


def test_input_past_a_limit_is_refused(monkeypatch):
    Path("bomb.csv.gz").write_bytes(gzip.compress(bytes(2**20)) * 200)
    with zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("x.npy", bytes(140 * 2**20))
    with xlsxwriter.Workbook("far.xlsx") as book:
        (sheet := book.add_worksheet()).write(0, 0, "a")
        sheet.write(1_000_000, 16_000, "stray")
    Path("wide.csv").write_text(",".join(f"c{n}" for n in range(20_001)))
    Path("long.jsonl").write_text(json.dumps({"text": "x" * 1_000_001}))
    for name, message in {
        "bomb.csv.gz": "too large",
        "bomb.npz": "too large",
        "far.xlsx": "spans over",
        "wide.csv": "20,001 columns",
        "long.jsonl": "line 1.*limit for a cell",
    }.items():
        with pytest.raises(InputError, match=message):
            acquire.label(name)
    laughs = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    for text, message in (
        (laughs, "aliases"),
        ("a: &a [*a]", "aliases"),
        ("a: " + "[" * 500, "nested"),
        ("#" * 2**21, "1 MiB"),
    ):
        Path("space.yaml").write_text(text)
        with pytest.raises(InputError, match=f"space.yaml.*{message}"):
            acquire.tune("space.yaml")
    assert not Path("acquire.db").exists()


def test_a_percentage_in_a_sheet_reads_as_in_a_csv_file():
    with xlsxwriter.Workbook("k.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 1, ["id", "yield"])
        for row, (value, form) in enumerate([(0.85, "0%"), (80, "General"), (0.071, "0.0%"), (9, '0"%"')], 2):
            sheet.write(row, 1, row)
            sheet.write(row, 2, value, book.add_format({"num_format": form}))
    assert read_numbers(read_table("k.xlsx").text("yield"), str) == [85, 80, 7.1, 9]


def test_a_point_beside_commas_is_settled_by_the_flag_or_named(caplog):
    with acquire.reading(decimal="point"):
        assert read_numbers(["1.250", "3,5"], str) == [1.25, 3.5]
    assert read_numbers(["1.250", "3,5"], str) == [1250, 3.5] and "took '1.250' as 1250" in caplog.text
    with pytest.raises(InputError, match="could have a decimal point"):
        read_numbers(["1.250", "3,5", "0.875"], str, decimal=",")


def test_joined_files_lose_their_second_header():
    Path("both.csv").write_bytes("a,label\n1,cat\n".encode("utf-8-sig") + "a,label\n2,label\n".encode("utf-8-sig"))
    table = read_table("both.csv")
    assert (table.text("a"), list(table.lines)) == (["1", "2"], [2, 4])


def test_utf_16_without_its_mark_is_named():
    Path("r.csv").write_bytes(b"".join(c.encode("utf-16-le") for c in "id\tyield\n2\t7,5\n"))
    with pytest.raises(InputError, match="UTF-16"):
        read_table("r.csv")


@pytest.mark.parametrize("text", ["[0,1, 2,5]", "[1,000, 2,500]", "{low: 0,5, high: 1,5}"])
def test_commas_inside_yaml_numbers_are_named(text):
    Path("s.yaml").write_text(text)
    with pytest.raises(InputError, match="one number or two"):
        read_yaml(Path("s.yaml"))
    Path("s.yaml").write_text("{a: [1,2,3], b: [4, 5], c: 6}")
    assert read_yaml(Path("s.yaml")) == {"a": [1, 2, 3], "b": [4, 5], "c": 6}


def test_a_comment_in_label_studio_is_no_label_and_the_first_annotation_counts():
    def task(id, control, value):
        return {"data": {"acquire_id": id}, "annotations": [{"result": [{"from_name": control, "value": value}]}]}

    campaign = start(animals(9))
    tasks = [task("r0", "label", {"choices": ["cat"]}), task("r1", "comment", {"text": ["blurry"]})]
    tasks += [{"acquire_id": "r2", "annotator": who, "label": label} for who, label in enumerate(["owl", "dog"])]
    Path("t.json").write_text(json.dumps(tasks))
    campaign.tell("t.json")
    assert exported(campaign) == {"r0": "cat", "r2": "owl"}
