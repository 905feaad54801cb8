"""Turns what people type into answers: a class that may exist already, or a number."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from acquire.data.cells.locale import stated
from acquire.data.cells.marks import missing_hint
from acquire.data.cells.numbers import decimal_mark, is_blank, numbers, one_way_counts, two_way_cells
from acquire.data.cells.text import fold, text_column
from acquire.errors import InputError, counted, listed, nearest
from acquire.notes import note

Answer = str | float
Place = Callable[[int], str]
"""Names where the cell at a position came from."""

MOST_CLASSES = 1000
_MOST_NUMBERED_CLASSES = 50
_LONGEST_SYMBOL = 2
_LARGEST_VALUE = 1e100  # Its square must be finite.


def infer_task(cells: Sequence[str], place: Place) -> str:
    """Choose regression if all answers are numbers, and some are fractional or over 50 are distinct."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    values = numbers(text_column(distinct))
    found = values[np.isfinite(values)]
    many = len(set(found)) > _MOST_NUMBERED_CLASSES
    fractional = bool(np.any(found != np.round(found)))
    if len(found) == len(distinct):
        return "regress" if many or fractional else "classify"
    if (many or fractional) and len(found) >= 0.9 * len(distinct):
        stray = distinct[int(np.isnan(values).argmax())]
        raise InputError(
            f"{place(cells.index(stray))}: the answer {stray!r} is not a number, but nearly all others are. "
            f"Correct or empty it, or say which is meant with --task regress or --task classify.{missing_hint(stray)}"
        )
    return "classify"


def read_numbers(
    cells: Sequence[str],
    place: Place,
    fix: str = ", and the task is regression. Correct the cell, or empty it.",
    decimal: str | None = None,
    *,
    are_answers: bool = False,
) -> list[float | None]:
    """Parse answers as numbers, with None for an empty cell, or one such as NA.

    `decimal` is the mark to take where the cells leave it open. With `are_answers`, a refusal suggests --missing.
    """
    text = text_column(cells)
    mark = decimal_mark(text) or (None if all(one_way_counts(text)) else decimal)
    if mark is None:
        row = int(two_way_cells(text).argmax())
        sign = "comma" if "," in cells[row] else "point"
        raise InputError(
            f"{place(row)}: {cells[row]!r} could have a decimal {sign} or grouped thousands. "
            "Say which with --decimal comma or --decimal point."
        )
    values, blank = numbers(text, mark), is_blank(text)
    if wrong := np.flatnonzero(np.isnan(values) & ~blank).tolist():
        hint = missing_hint(cells[wrong[0]]) if are_answers else ""
        raise InputError(f"{place(wrong[0])}: {cells[wrong[0]]!r} is not a finite number{fix}{hint}")
    if huge := np.flatnonzero(np.abs(values) > _LARGEST_VALUE).tolist():
        raise InputError(f"{place(huge[0])}: {cells[huge[0]]!r} is beyond {_LARGEST_VALUE:g}. Use a larger unit.")
    if mark == "," and not stated().decimal:
        grouped = [row for row in np.flatnonzero(two_way_cells(text)).tolist() if "." in cells[row]]
        if grouped:
            row = grouped[0]
            note(f"{place(row)}: took {cells[row]!r} as {values[row]:g}, beside decimal commas. See --decimal.")
    percent = [row for row, cell in enumerate(cells) if cell.endswith("%")]
    if 0 < len(percent) < np.count_nonzero(~blank):
        note(f"{place(percent[0])}: took {cells[percent[0]]!r} as {values[percent[0]]:g}, beside answers with no %.")
    if marked := [row for row in np.flatnonzero(blank).tolist() if cells[row]]:
        note(f"{place(marked[0])}: {cells[marked[0]]!r} counts as no answer ({counted(len(marked), 'such cell')}).")
    return [None if np.isnan(value) else value for value in values.tolist()]


def read_classes(
    cells: Sequence[str], place: Place, existing: Iterable[str], *, closed: bool, distinct: bool = False
) -> list[str | None]:
    """Match cells to `existing` classes: exactly, or else but for letter case or a `.0`. None for an empty cell.

    `closed` refuses other classes. `distinct` keeps new symbols apart that differ only in case, as Co and CO do.
    """
    existing = dict.fromkeys(existing)
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for name in existing:
        alike[gist(name)].append(name)
    matched: dict[str, str | None] = {"": None}
    # Among new spellings of one class, the commonest wins.
    for cell, _ in Counter(filter(None, cells)).most_common():
        found = [cell] if cell in existing else alike[gist(cell)]
        if len(found) > 1:
            raise InputError(f"{place(cells.index(cell))}: {cell!r} could be {listed(found)}. Type one exactly.")
        if not found and closed:
            raise InputError(
                f"{place(cells.index(cell))}: {cell!r} is not one of the classes; the nearest is "
                f"{nearest(cell, existing, cutoff=0)!r}. Correct it, or add it to --classes.{missing_hint(cell)}"
            )
        matched[cell] = found[0] if found else cell
        if not found and not (distinct and len(cell) <= _LONGEST_SYMBOL and not cell.isdigit()):
            found.append(cell)
        if matched[cell] != cell:
            note(f"{place(cells.index(cell))}: took {cell!r} as {matched[cell]!r}.")
    if len({*existing, *matched.values()} - {None}) > MOST_CLASSES:
        raise InputError(
            f"{place(len(cells) - 1)}: the answers hold over {MOST_CLASSES:,} classes, the most that acquire takes. "
            "Check --target; for numbers, use --task regress."
        )
    return [matched[cell] for cell in cells]


def gist(label: str) -> str:
    """Return a key that is equal for spellings of one label. pandas writes 1 as 1.0 in a column with empty cells."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", fold(label))
