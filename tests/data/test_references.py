import pytest

from acquire.data.cells.text import text_column
from acquire.data.pools.pool import Part, Pool, Schema
from acquire.data.pools.references import same_papers

PAPER = {
    "title": "Caffeine and sleep in naïve adults",
    "doi": "10.1/ab",
    "year": "2019",
    "authors": "Ash, Ann; Birch, B.",
    "abstract": "We gave coffee to forty adults, who slept less.",
}


def groups(*rows, columns=tuple(PAPER)):
    cells = {name: text_column((PAPER | row)[name] for row in rows) for name in columns}
    return same_papers(Pool(Schema("label", None, dict.fromkeys(columns, "text")), [Part(cells)]))


@pytest.mark.parametrize(
    "other",
    [
        {"doi": "https://doi.org/10.1/AB.", "title": "Caffeine and sleep in naive adults: a trial"},
        {"doi": "", "title": "CAFFEINE AND SLEEP IN <i>NAIVE</i> ADULTS.", "year": "2020/01/05", "authors": "Ash A"},
        {"doi": "", "abstract": "", "year": ""},
    ],
)
def test_another_database_gives_the_same_paper(other):
    assert groups({}, other) == [[0, 1]]


@pytest.mark.parametrize(
    "other",
    [
        {"doi": "10.1/cd"},
        {"title": "Another abstract of the same supplement"},
        {"doi": "", "year": "2012"},
        {"doi": "", "authors": "Cedar, C."},
        {"doi": "", "abstract": "A letter that doubts their method."},
    ],
)
def test_anything_that_disagrees_keeps_two_papers_apart(other):
    assert groups({}, other) == []


def test_a_short_title_or_a_table_of_other_things_matches_nothing():
    assert groups(*[{"title": "Editorial", "doi": ""}] * 2) == []
    assert groups({}, {}, columns=["title", "abstract"]) == []


def test_the_copy_with_the_abstract_comes_first():
    assert groups({"abstract": ""}, {}) == [[1, 0]]
