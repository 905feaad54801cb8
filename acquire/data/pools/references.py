"""Finds the rows of a list of references that are the same paper, as two databases give it.

A paper that is wrongly taken for another is never read, while a missed copy costs one more answer. So rows match only
if nothing known about them disagrees.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from acquire.data.cells.text import fold
from acquire.data.pools.pool import Pool

_COLUMNS = {
    "title": ("title", "article title", "document title"),
    "doi": ("doi",),
    "year": ("year", "publication year"),
    "authors": ("authors", "author"),
    "abstract": ("abstract", "abstract note"),
    "type": ("type_of_reference",),
}
_LEAST_WORDS_IN_A_TITLE = 4
# Of the shorter abstract's words. Databases cut abstracts short, and add headings and notices.
_LEAST_OVERLAP = 0.6


@dataclass(frozen=True)
class _Paper:
    """What is known of one reference. Any of its fields may be empty."""

    title: list[str]
    doi: str
    year: int | None
    authors: str
    abstract: str

    @classmethod
    def of(cls, title: str, doi: str, year: str, authors: str, abstract: str) -> Self:
        number, date = re.search(r"10\.\d+/\S*[^\s.;]", doi.lower()), re.search(r"\d{4}", year)
        return cls(_words(title), number[0] if number else "", int(date[0]) if date else None, authors, abstract)

    def is_same_as(self, other: Self) -> bool:
        if self.doi and other.doi:
            # All the abstracts of a conference may have the DOI of their supplement.
            return self.doi == other.doi and _overlaps(self.title, other.title)
        return (
            len(self.title) >= _LEAST_WORDS_IN_A_TITLE
            and "".join(self.title) == "".join(other.title)
            and (not self.year or not other.year or abs(self.year - other.year) <= 1)  # Online first, in print later.
            and _overlaps(_names(self.authors), _names(other.authors), least=0.3)
            and _overlaps(_words(self.abstract), _words(other.abstract))
        )


def same_papers(pool: Pool) -> list[list[int]]:
    """Return each group of rows that are one paper, the longest abstract first.

    A pool is a list of references if it has a DOI, or a title with a year, authors or RIS's type of reference.
    """
    names = {fold(name): name for name in pool.schema.kinds}
    found = {field: names[name] for field, spellings in _COLUMNS.items() for name in spellings if name in names}
    if "doi" not in found and not ("title" in found and found.keys() & {"year", "authors", "type"}):
        return []
    fields = ("title", "doi", "year", "authors", "abstract")
    cells = [pool.text(found[field]).to_pylist() if field in found else [""] * len(pool) for field in fields]
    papers = [_Paper.of(*row) for row in zip(*cells, strict=True)]
    groups: dict[int, list[int]] = {}
    firsts: defaultdict[str, list[int]] = defaultdict(list)
    # Those with a DOI come first, so that one without cannot join two different DOIs.
    for row in sorted(range(len(pool)), key=lambda row: not papers[row].doi):
        paper = papers[row]
        title = "".join(paper.title) if len(paper.title) >= _LEAST_WORDS_IN_A_TITLE else ""
        keys = [key for key in (paper.doi, title) if key]
        first = next((other for key in keys for other in firsts[key] if paper.is_same_as(papers[other])), row)
        groups.setdefault(first, []).append(row)
        if first == row:
            for key in keys:
                firsts[key].append(row)
    return [sorted(rows, key=lambda row: (-len(papers[row].abstract), row)) for rows in groups.values() if rows[1:]]


def _words(text: str) -> list[str]:
    """Split a text into words, without markup, accents, capitals or punctuation."""
    plain = unicodedata.normalize("NFKD", re.sub(r"</?\w+>", "", text).casefold())
    return re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", plain))


def _names(authors: str) -> list[str]:
    return [word for word in _words(authors) if len(word) > 2]


def _overlaps(first: list[str], second: list[str], least: float = _LEAST_OVERLAP) -> bool:
    """Whether the two share that much of the smaller one's words. An empty one disagrees with nothing."""
    return len({*first} & {*second}) >= least * min(len({*first}), len({*second}))
