"""Decides what each column of a pool is, and how each file spells its values."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from acquire.data.cells.dates import date_formats, days
from acquire.data.cells.locale import stated
from acquire.data.cells.numbers import decimal_mark, is_blank, numbers, plain_numbers, two_way_cells
from acquire.data.cells.text import Column, as_text, filled, flags, is_numeric
from acquire.data.files.table import Table
from acquire.data.pools.bookkeeping import (
    COUNTS_ROWS,
    FEWEST_IDS,
    FILLED_WHILE_ANSWERING,
    ID_NAME,
    Mask,
    bookkeeping_columns,
    is_filled_with,
)
from acquire.data.pools.molecules import holds_smiles
from acquire.errors import InputError, counted
from acquire.notes import note

Kind = Literal["number", "date", "category", "text", "image", "smiles", "unused"]

# A column with this share of numbers or dates is of that kind, and its other cells are invalid.
_MOSTLY = 0.75
_SAMPLE_ROWS = 20_000


def infer_kinds(
    table: Table, names: Sequence[str], answered: Mask | None = None, stated: Sequence[str] = ()
) -> dict[str, Kind]:
    """Infer each column's kind for a new campaign, with a note for each that is no feature.

    `answered` marks the rows that have an answer. `stated` are further columns, whose kind the user gave.
    """
    answered = np.zeros(len(table), bool) if answered is None else answered
    kinds = {name: _kind(table.columns[name]) for name in names}
    kinds |= {name: "smiles" for name in names if kinds[name] == "category" and holds_smiles(table, name)}
    reasons = {name: "is empty" for name in names if kinds[name] == "unused"}
    ids = [name for name in names if kinds[name] == "category" and _names_rows(table.columns[name])]
    reasons |= dict.fromkeys(ids, COUNTS_ROWS)
    reasons |= {name: FILLED_WHILE_ANSWERING for name in ids if is_filled_with(table.columns[name], answered)}
    reasons |= bookkeeping_columns(table, [name for name in names if name not in reasons], answered, stated)
    for name in names:
        if reason := reasons.get(name):
            fix = "" if kinds[name] == "unused" else f" To learn from it, start with --types '{name}={kinds[name]}'."
            if reason == COUNTS_ROWS and is_prose(table.columns[name]):
                fix = f" If it is text to learn from, start with --text '{name}'."
            note(f"Column {name!r} {reason}, so it is no feature.{fix}")
        elif kinds[name] == "category":
            _note_numbers_among(table, name)
        elif kinds[name] == "smiles":
            fix = f"To use them as mere names, start with --types '{name}=category'."
            note(f"Column {name!r} holds SMILES, so the model sees RDKit's descriptors of each molecule. {fix}")
    return kinds | dict.fromkeys(reasons, "unused")


def plain_kinds(table: Table, names: Sequence[str]) -> dict[str, Kind]:
    """Infer the kinds of columns that are taken to be features. Only those that are plainly ids are unused."""
    kinds = {name: _kind(table.columns[name]) for name in names}
    for name, kind in kinds.items():
        column = table.columns[name]
        is_numbered = kind == "number" and ID_NAME.search(name) and not (numbers(column) % 1 > 0).any()
        if (kind == "category" or is_numbered) and _names_rows(column):
            kinds[name] = "unused"
    return kinds


def is_prose(column: Column) -> bool:
    """Return whether most cells hold three words or more, and are not the repeated names of categories."""
    if is_numeric(column) or not len(present := column.filter(filled(column))[:1000]):
        return False
    wordy = flags(pc.match_substring_regex(present, r"\pL\S*\s+\S+\s+\S|\p{Han}{3}|\p{Hiragana}{2}|\p{Thai}{8}"))
    return bool(wordy.mean() > 0.5) and len(pc.unique(present)) > len(present) / 2


def values_of(column: Column, kind: Kind, spelling: str | None) -> NDArray[np.float64]:
    """Return a number or date column as floats, with NaN where a cell is empty or cannot be parsed."""
    if kind == "number":
        return numbers(column, spelling or ".")
    return days(as_text(column), spelling) if spelling else np.full(len(column), np.nan)


def spelling_of(table: Table, name: str, kind: Kind, earlier: str | None) -> str | None:
    """Return a column's decimal mark or date format. `earlier`, from the pool's first file, settles ties."""
    column = table.columns[name]
    spelling = _decimal(table, name) if kind == "number" else _date_format(table, name, earlier)
    if kind == "number" and _is_all_numbers(column):
        return spelling
    expected = filled(column) if is_numeric(column) else ~is_blank(column)
    invalid_rows = np.flatnonzero(expected & np.isnan(values_of(column, kind, spelling)))
    if len(invalid_rows):
        fault = (
            f"{table.place(invalid_rows[0])}: {column[invalid_rows[0]].as_py()!r} in column {name!r} is not a {kind}"
        )
        if len(invalid_rows) > max(1, expected.sum() / 2):
            raise InputError(f"{fault}, nor are most cells there. Correct them, or see --types.")
        more = f", and so do {counted(len(invalid_rows) - 1, 'other such cell')}" if len(invalid_rows) > 1 else ""
        note(f"{fault}. It counts as empty{more}.")
    if kind == "number" and not is_numeric(column):
        _refuse_shares_among_percentages(table, name)
    return spelling


def describe(kinds: Mapping[str, Kind]) -> str:
    words: dict[Kind, str] = {
        "number": "of numbers",
        "category": "of categories",
        "date": "of dates",
        "text": "of text",
        "image": "of images",
        "smiles": "of molecules",
    }
    counts = {word: list(kinds.values()).count(kind) for kind, word in words.items()}
    return ", ".join(f"{counted(count, 'column')} {word}" for word, count in counts.items() if count)


def _is_all_numbers(column: Column) -> bool:
    return (values := plain_numbers(column)) is not None and bool(np.isfinite(values).all())


def _kind(column: Column) -> Kind:
    if not filled(column).any():
        return "unused"
    if is_numeric(column) or _is_all_numbers(column):
        return "number"
    enough = max(1, _MOSTLY * np.count_nonzero(~is_blank(column)))
    if np.isfinite(numbers(column)).sum() >= enough:
        return "number"
    forms = date_formats(column)
    return "date" if forms and np.isfinite(days(column, forms[0])).sum() >= enough else "category"


def _note_numbers_among(table: Table, name: str) -> None:
    column = table.columns[name][:_SAMPLE_ROWS]
    is_number, is_present = np.isfinite(numbers(column)), ~is_blank(column)
    if 2 * is_number.sum() >= is_present.sum() > is_number.sum():
        row = int((is_present & ~is_number).argmax())
        note(
            f"{table.place(row)}: {column[row].as_py()!r} is no number, like too many cells of column {name!r}, so it "
            f"is read as categories. If it holds numbers, start with --types '{name}=number'."
        )


def _refuse_shares_among_percentages(table: Table, name: str) -> None:
    column = table.columns[name]
    if (has_sign := flags(pc.ends_with(column, "%"))).any():
        sizes, row = np.nan_to_num(np.abs(numbers(column))), int(has_sign.argmax())
        if 0 < sizes[~has_sign].max(initial=0) <= 1 < sizes[has_sign].max():
            raise InputError(
                f"{table.place(row)}: column {name!r} has {column[row].as_py()!r} beside numbers up to 1, which may "
                f"be shares. Write them all one way, or start with --ignore '{name}'."
            )


def _names_rows(column: Column) -> bool:
    present = column.filter(filled(column))
    return len(present) >= FEWEST_IDS and len(pc.unique(present)) >= 0.95 * len(present)


def _decimal(table: Table, name: str) -> str:
    column = table.columns[name]
    if mark := decimal_mark(column):
        return mark
    row = int(two_way_cells(column).argmax())
    value = numbers(column[row : row + 1], table.decimal)[0]
    cell = f"{column[row].as_py()!r} in column {name!r}"
    note(f"{table.place(row)}: {cell} could be read two ways; took {value:g}. See --decimal.")
    return table.decimal


def _date_format(table: Table, name: str, earlier: str | None) -> str | None:
    text = as_text(table.columns[name])
    forms = date_formats(text)
    if len(forms) < 2:
        return forms[0] if forms else None
    if (day_first := stated().day_first) is not None:
        return min(forms, key=lambda form: (form.find("%d") < form.find("%m")) != day_first)
    if earlier in forms:
        return earlier
    row = int(np.argmax(np.nan_to_num(days(text, forms[0])) != np.nan_to_num(days(text, forms[1]))))
    raise InputError(
        f"{table.place(row)}: {text[row].as_py()!r} in column {name!r} could have the day or the month first. "
        f"Say which with --dates dmy or --dates mdy or, if they are none, start with --types '{name}=category'."
    )
