"""Reads the cells of trials, as people and programs write them: their parameters, and their results."""

import math
from collections.abc import Collection, Sequence

from acquire.data.cells import cell_text, fold, text_column
from acquire.data.labels import Place, gist, read_numbers
from acquire.data.numbers import numbers
from acquire.data.parameters import Choice, Parameter, Range, Value, is_number, value_text
from acquire.data.table import Table
from acquire.errors import InputError, suggest

FAILED = "failed"
Result = float | str | None
"""A number, None for no result yet, or the text that marks a failure."""

_FAILURES = {FAILED, "fail", "failure", "error", "nan", "inf", "infinity"}


class Empty:
    """A cell with nothing in it, as None is a value that a choice may have."""


def is_failure(cell: str) -> bool:
    return fold(cell).lstrip("+-") in _FAILURES


def comma_of(table: Table) -> str | None:
    """A file with semicolons settles that 1,234 has a decimal comma. In any other, it could be either."""
    return "," if table.decimal == "," else None


def read_results(cells: Sequence[str], place: Place, decimal: str | None = None) -> list[Result]:
    fix = f". Correct it, empty it, or write {FAILED!r}."
    values = read_numbers(["" if is_failure(cell) else cell for cell in cells], place, fix, decimal)
    return [cell if is_failure(cell) else value for cell, value in zip(cells, values, strict=True)]


def plain_number(value: float) -> int | float:
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def read_values(
    name: str, parameter: Parameter, cells: Sequence[str], place: Place, decimal: str | None, seen: Collection[Value]
) -> list[Value | Empty]:
    """A number may lie outside the space. Any other value must be a choice's, or else `seen` in an earlier trial."""
    if isinstance(parameter, Choice):
        marks = decimal or ".,"
        chosen = {cell: _choice(name, parameter, cell, marks, seen, place, cells) for cell in dict.fromkeys(cells)}
        return [chosen[cell] for cell in cells]
    values = read_numbers(cells, place, f", which {name!r} needs. Correct the cell.", decimal)
    return [
        Empty() if value is None else _in_range(name, parameter, value, place(row)) for row, value in enumerate(values)
    ]


def _in_range(name: str, parameter: Range, value: float, place: str) -> Value:
    if parameter.type == "int" and not value.is_integer():
        raise InputError(f"{place}: {name!r} is an int, and cannot be {value:g}. Correct it, or make it a float.")
    if parameter.log and value <= 0:
        raise InputError(f"{place}: {name!r} is on a log scale, and cannot be {value:g}. Correct it.")
    return int(value) if parameter.type == "int" else value


def _choice(
    name: str, parameter: Choice, cell: str, marks: str, seen: Collection[Value], place: Place, cells: Sequence[str]
) -> Value | Empty:
    if not cell:
        return Empty()
    known = [*parameter.values, *(value for value in seen if not parameter.holds(value))]
    texts = [cell_text(value_text(value)) for value in known]
    if cell in texts:
        return known[texts.index(cell)]
    readings = {float(numbers(text_column([cell]), mark)[0]) for mark in marks}
    alike = [
        value
        for value, text in zip(known, texts, strict=True)
        if gist(text) == gist(cell)
        or (value is None and fold(cell) == "none")
        or (is_number(value) and any(math.isclose(float(text), number, rel_tol=1e-12) for number in readings))
    ]
    if len(alike) == 1:
        return alike[0]
    if not alike and parameter.is_numeric and parameter.is_ordered and len(readings) == 1 and math.isfinite(*readings):
        return plain_number(readings.pop())
    raise InputError(
        f"{place(cells.index(cell))}: {cell!r} is not {'just one' if alike else 'one'} of the values of {name!r}. "
        f"{suggest(cell, texts)} If it is new, add it to the space first."
    )
