"""Each way of saving one table gives that table."""

import csv
import datetime
import gzip
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acquire import InputError
from acquire.data.cells.text import cell_text
from acquire.data.files.read import read_table
from acquire.data.files.write import write_table

CLEAN = "id,size,colour,label\n007,1.5,crème,NA\n008,2,red,\n009,3.25,blue,01\n"
CELLS = {
    "id": ["007", "008", "009"],
    "size": ["1.5", "2", "3.25"],
    "colour": ["crème", "red", "blue"],
    "label": ["NA", "", "01"],
}


def read(content, name="t.csv", expected=("id", "label")):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_table(name, expected)
    return {column: table.text(column) for column in table.columns}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", ",\n", ",,\n", "\n\n", "\n,,,\n", "\n  \n")),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        CLEAN.strip(),
        CLEAN.replace("è", "e\N{COMBINING GRAVE ACCENT}"),
        CLEAN.replace("red", '" red "').replace("size", " size "),
        "Animals seen in May\n\n" + CLEAN,
        "Animals,,,\nExported by,Lab 3,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Animals, by size\n" + CLEAN.replace(",", ";"),
    ],
)
@pytest.mark.parametrize("expected", [("id", "label"), ()])
def test_ways_to_save_a_csv(content, expected):
    assert read(content, expected=expected) == CELLS


@pytest.mark.parametrize(
    ("label", "encoding"),
    [*((text, "utf-8") for text in ("✓", "≥5", "€", "°C", "да", "猫")), ("é", "cp1252"), ("€", "cp1252")],
)
def test_short_labels_in_any_script_are_decoded_rightly(label, encoding):
    content = "id,label\n" + "".join(f"{row},{label}\n" for row in range(20))
    assert read(content.encode(encoding))["label"] == [label] * 20


def test_a_cut_off_emoji_is_read():
    assert read(r'{"text": "hi \ud83d"}', "t.jsonl") == {"text": ["hi ?"]}


def test_doubtful_readings_are_named(caplog):
    read("id;a;b;label\n1;950;0.5;\n2;1.200;1.200;\n")
    assert caplog.messages == [
        "t.csv, line 3: took the point in '1.200', column 'a', as a decimal point. See --decimal."
    ]
    read("Survey,May,2024,\nx,y,z,w\n1,2,3,4\n")
    assert "has no name for column 4. Is it the header?" in caplog.text


def test_other_names_and_formats():
    assert read(gzip.compress(CLEAN.encode()), "t.CSV.gz") == CELLS
    assert read(CLEAN.replace(",", "\t"), "t.txt") == CELLS
    lines = (
        '{"id": "007", "size": 1.5, "colour": "crème", "label": "NA"}\n\n{"id": "008", "size": 2, "colour": "red"}\n'
    )
    assert read(lines + '{"label": "01", "id": "009", "size": 3.25, "colour": "blue"}', "t.jsonl") == CELLS
    assert read('{"a": 1.10, "b": null, "c": [1.5]}', "t.jsonl") == {"a": ["1.10"], "b": [""], "c": ["[1.5]"]}


def test_a_workbook_gives_whole_numbers_and_dates_as_typed():
    book = openpyxl.Workbook()
    for row in [["Title"], [], ["id", "day", "label"], [7, datetime.date(2024, 1, 31), 1], ["007", None, 1.1]]:
        book.active.append(row)
    book.save("t.xlsx")
    assert read(Path("t.xlsx").read_bytes(), "t.xlsx") == {
        "id": ["7", "007"],
        "day": ["2024-01-31", ""],
        "label": ["1", "1.1"],
    }
    assert read_table("t.xlsx").place(1) == "t.xlsx, row 5"


@pytest.mark.parametrize("as_file", [False, True])
def test_typed_sources_keep_large_ids_and_whole_labels(as_file):
    frame = pd.DataFrame(
        {"id": [2**60 + 1, 5], "kind": pd.Categorical(["a ", None]), "flag": [True, False], "label": [1.0, None]}
    ).set_index("id")
    frame.to_parquet("t.parquet")
    table = read_table("t.parquet" if as_file else frame)
    assert {name: table.text(name) for name in table.columns} == {
        "id": ["1152921504606846977", "5"],
        "kind": ["a", ""],
        "flag": ["True", "False"],
        "label": ["1", ""],
    }


def test_separators_inside_cells_are_not_taken_for_the_files():
    assert read("text\nthe cat sat\non the mat\n") == {"text": ["the cat sat", "on the mat"]}
    assert read("id;label\n1;2,5\n2;3,5\n") == {"id": ["1", "2"], "label": ["2,5", "3,5"]}
    assert read("id,label\na;b;c,x\nd;e;f,y\n") == {"id": ["a;b;c", "d;e;f"], "label": ["x", "y"]}
    assert read('id,label\n1,"a,\nb ""c"""\n') == {"id": ["1"], "label": ['a,\nb "c"']}


def test_a_cell_that_spells_a_column_name_is_not_the_header():
    assert read("text,language\nhello,en\nhalo,id\n") == {"text": ["hello", "halo"], "language": ["en", "id"]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", CLEAN + "010,1,red,a,b\n", "t.csv, line 5 has 5 cells, but the header has 4"),
        ("t.csv", CLEAN + "010,1,dark, red,\n", "line 5 has 5 cells"),
        ("t.csv", CLEAN.replace("008,2,", '008,"a\nb",') + "010,1\n", "line 6 has 2 cells"),
        ("t.csv", CLEAN.replace("red", '"red'), "line 3 cannot be read"),
        ("t.csv", "id,size,size\n1,2,3\n", "two columns named 'size'"),
        ("t.csv", " \n", "is empty"),
        ("t.csv.gz", CLEAN, "cannot be read"),
        ("t.jsonl", '{"id": 1}\n[2]\n', "line 2 is not a JSON object"),
        ("t.xlsx", CLEAN, "not a workbook"),
        ("t.parquet", CLEAN, "not a Parquet file"),
        ("t.doc", CLEAN, "no format"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.xlsx", "t.parquet", "t.jsonl"])
@given(st.lists(st.text("=+-@'\",;\t\n|aé1. ", max_size=6).map(cell_text), min_size=1, max_size=4))
def test_any_text_comes_back_as_it_was_written(name, labels):
    columns = {"id": [f"={row}" for row in range(len(labels))], "label": labels}
    write_table(Path(name), columns)
    assert read(Path(name).read_bytes(), name) == columns


def test_a_spreadsheet_finds_no_formula_in_what_we_write():
    columns = {"=head": ["=1+1", "@SUM(A1)", "-2+3", "-2.5", "+"]}
    write_table(Path("t.csv"), columns)
    write_table(Path("t.xlsx"), columns)
    cells = [row[0] for row in csv.reader(Path("t.csv").read_text().splitlines())]
    assert cells == ["'=head", "'=1+1", "'@SUM(A1)", "'-2+3", "-2.5", "+"]
    assert {cell.data_type for cell in openpyxl.load_workbook("t.xlsx").active["A"]} == {"s"}
