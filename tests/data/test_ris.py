from pathlib import Path

import pytest

import acquire
from acquire.data.files.read import read_table
from acquire.data.files.stream import stream_sources

RECORDS = """Provider: A library

TY  - JOUR
TI  - Sleep in owls
AU  - Ng, A.
AU  - Öz, B.
AB  - Owls sleep
by day.
N1  - one
N1  - two
and three
ER  -

\ufeffTY  - JOUR
T1  - Sleep in cats
N2\xa0\xa0\u2013 Cats sleep anywhere.
ZZ  - odd
TY  - BOOK
TI  - Dogs
"""


@pytest.mark.parametrize(("name", "ending", "encoding"), [("a.ris", "\n", "utf-8"), ("a.txt", "\r\n", "utf-16")])
def test_each_record_is_a_row_even_with_no_end(name, ending, encoding):
    Path(name).write_text(RECORDS, encoding, newline=ending)
    for table in (read_table(name), next(stream_sources(name, ["label"])).table):
        assert table.text("title") == ["Sleep in owls", "Sleep in cats", "Dogs"]
        assert table.text("abstract") == ["Owls sleep by day.", "Cats sleep anywhere.", ""]
        assert (table.text("authors")[0], table.text("notes")[0]) == ("Ng, A.; Öz, B.", "one; two and three")
        assert (table.text("ZZ")[1], table.place(1)) == ("odd", f"{name}, line 14")


def test_references_are_judged_by_title_and_abstract():
    Path("refs.txt").write_text(RECORDS, "utf-8")
    campaign = acquire.label("refs.txt", classes="include,exclude", encoder="tfidf")
    kinds = campaign._stored.record().settings["schema"]["kinds"]
    assert {name: kind for name, kind in kinds.items() if kind != "unused"} == {"title": "text", "abstract": "text"}


def test_a_file_with_no_record_is_refused():
    Path("a.ris").write_text("title,abstract\n")
    with pytest.raises(acquire.InputError, match="has no RIS record"):
        read_table("a.ris")
