"""Reads the marks, such as PENDING or -999, that stand for "no answer yet" once --missing has named them."""

from collections.abc import Iterable, Sequence

import numpy as np

from acquire.data.cells.locale import stated
from acquire.data.cells.numbers import numbers
from acquire.data.cells.text import cell_text, fold, text_column

_USUAL_MARKS = ("pending", "todo", "to do", "tbd", "tba", "unlabelled", "unlabeled", "not labelled", "not labeled")


def mark_list(marks: object) -> list[str]:
    """Return one mark, or several, as a list of texts. A comma is part of a mark."""
    several = marks if isinstance(marks, Iterable) and not isinstance(marks, str) else [marks]
    return list(dict.fromkeys(filter(None, map(cell_text, several))))


def without_marks(cells: Sequence[str], stored: Sequence[str]) -> Sequence[str]:
    """Empty the cells that hold a campaign's `stored` marks, or those stated for now.

    Letter case is ignored, and numbers match by value, so -1.0 is -1.
    """
    if not (marks := [*stored, *mark_list(stated().missing)]):
        return cells
    distinct, folded = list(dict.fromkeys(cells)), set(map(fold, marks))
    is_equal = np.isin(numbers(text_column(distinct)), numbers(text_column(marks)))
    marked = {cell for cell, equal in zip(distinct, is_equal, strict=True) if equal or fold(cell) in folded}
    return ["" if cell in marked else cell for cell in cells]


def likely_mark(labels: Iterable[str]) -> str | None:
    """Return the first label that other tools use for "no answer yet"."""
    return next((label for label in labels if fold(label) in _USUAL_MARKS), None)


def missing_hint(cell: str) -> str:
    return f" If it means no answer yet, add --missing {cell if cell.replace('-', '').isalnum() else repr(cell)}."
