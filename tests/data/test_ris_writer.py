from pathlib import Path

import rispy

from acquire.data.files.read import read_table
from acquire.data.files.write import write_table

COLUMNS = {
    "id": ["7", "8"],
    "title": ["Über caffeine", "Two lines\nER  - \nTY  - JOUR"],
    "authors": ["Ash, A.; Birch, B.", None],
    "year": [2020, None],
    "PM": ["123", None],
    "label": ["yes", None],
}


def test_rispy_and_our_reader_get_back_what_was_written():
    write_table(Path("out.ris"), COLUMNS)
    first, second = rispy.load(Path("out.ris"), encoding="utf-8")
    assert (first["title"], first["authors"], first["year"]) == ("Über caffeine", ["Ash, A.", "Birch, B."], "2020")
    assert second["title"] == "Two lines ER - TY - JOUR"
    table = read_table("out.ris")
    assert [table.text(name) for name in ("id", "label", "PM")] == [["7", "8"], ["yes", ""], ["123", ""]]
    assert "notes" not in table.columns


def test_answers_are_read_from_keywords_and_from_notes_in_html():
    lines = ["TY  - JOUR", "N1  - <p>acquire: id = 7</p>", "N1  - <p>acquire: label =</p>", "KW  - sleep"]
    Path("back.ris").write_text("\n".join([*lines, "KW  - acquire: label = no", "ER  - "]))
    table = read_table("back.ris")
    assert [table.text(name) for name in ("id", "label", "keywords")] == [["7"], ["no"], ["sleep"]]


def test_a_keyword_with_a_semicolon_stays_one():
    Path("in.ris").write_text("TY  - JOUR\nKW  - nsaid; oral\nKW  - pain\nER  - \n")
    write_table(Path("out.ris"), {"keywords": read_table("in.ris").text("keywords")})
    assert rispy.load(Path("out.ris"), encoding="utf-8")[0]["keywords"] == ["nsaid; oral", "pain"]
