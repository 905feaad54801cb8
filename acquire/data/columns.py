"""Decides what each column of a pool is, and how each file spells its values."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from acquire.data.cells import Column, as_text, filled, flags, is_numeric
from acquire.data.conventions import stated
from acquire.data.dates import date_formats, days
from acquire.data.numbers import decimal_mark, is_blank, numbers, plain_numbers, two_way_cells
from acquire.data.table import Table
from acquire.errors import InputError, counted
from acquire.notes import note

Kind = Literal["number", "date", "category", "text", "image", "unused"]

# A column with this share of numbers or dates is of that kind, and its other cells are strays.
_MOSTLY = 0.75
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|uuid|no|nr|num|number|row|serial)$|^unnamed)|[a-z]I[dD]$")
_ENOUGH_TO_TELL = 10
_ROWS_TO_JUDGE_BY = 20_000


def infer_kinds(table: Table, names: list[str], *, counters_are_ids: bool = True) -> dict[str, Kind]:
    """Without `counters_are_ids`, a running number is an id only if its name says so."""
    kinds = {name: _kind(table.columns[name]) for name in names}
    for name, kind in kinds.items():
        if kind == "unused":
            note(f"Column {name!r} is empty, so it is no feature.")
        if kind == "category":
            _note_numbers_among(table, name)
    id_like = [name for name, kind in kinds.items() if _is_id_like(name, table.columns[name], kind)]
    if not counters_are_ids or all(name in id_like or kind == "unused" for name, kind in kinds.items()):
        # With nothing else to learn from, a running number is more likely a dose or a year than an id.
        id_like = [name for name in id_like if kinds[name] != "number" or _ID_NAME.search(name)]
    for name in id_like:
        kinds[name] = "unused"
        fix = (
            f"If it is text to learn from, start with --text '{name}'"
            if is_prose(table.columns[name])
            else "See --types"
        )
        note(f"Column {name!r} differs in nearly every row, like an id, so it is no feature. {fix}.")
    return kinds


def is_prose(column: Column) -> bool:
    """Whether most cells hold three words or more, and are not the repeated names of categories."""
    if is_numeric(column) or not len(present := column.filter(filled(column))[:1000]):
        return False
    wordy = flags(pc.match_substring_regex(present, r"\pL\S*\s+\S+\s+\S|\p{Han}{3}|\p{Hiragana}{2}|\p{Thai}{8}"))
    return bool(wordy.mean() > 0.5) and len(pc.unique(present)) > len(present) / 2


def values_of(column: Column, kind: Kind, spelling: str | None) -> NDArray[np.float64]:
    """A number or date column as floats; NaN where a cell is empty or a stray."""
    if kind == "number":
        return numbers(column, spelling or ".")
    return days(as_text(column), spelling) if spelling else np.full(len(column), np.nan)


def spelling_of(table: Table, name: str, kind: Kind, earlier: str | None) -> str | None:
    """The decimal mark or date format of a column. `earlier`, from the pool's first file, settles ties."""
    column = table.columns[name]
    spelling = _decimal(table, name) if kind == "number" else _date_format(table, name, earlier)
    if kind == "number" and _is_all_numbers(column):
        return spelling
    expected = filled(column) if is_numeric(column) else ~is_blank(column)
    strays = np.flatnonzero(expected & np.isnan(values_of(column, kind, spelling)))
    if len(strays):
        fault = f"{table.place(strays[0])}: {column[strays[0]].as_py()!r} in column {name!r} is not a {kind}"
        if len(strays) > max(1, expected.sum() / 2):
            raise InputError(f"{fault}, nor are most cells there. Correct them, or see --types.")
        more = f", and so do {counted(len(strays) - 1, 'other such cell')}" if len(strays) > 1 else ""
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
    column = table.columns[name][:_ROWS_TO_JUDGE_BY]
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


def _is_id_like(name: str, column: Column, kind: Kind) -> bool:
    if kind == "number" and (numbers(column[:_ROWS_TO_JUDGE_BY]) % 1 > 0).any():
        return False
    present = column.filter(filled(column))
    if kind not in ("number", "category") or len(present) < _ENOUGH_TO_TELL:
        return False
    if len(pc.unique(present)) < 0.95 * len(present):
        return False
    if kind == "category":
        return True
    values = numbers(present)
    if not np.array_equal(values, np.round(values)):
        return False
    counts_up = bool(np.all(np.diff(values) > 0)) or np.ptp(values) < 1.05 * len(values)
    padded = not is_numeric(present) and pc.any(pc.match_substring_regex(present, r"^0\d")).as_py()
    return bool(counts_up or padded or _ID_NAME.search(name))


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
