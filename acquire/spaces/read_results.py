"""Reads the cells of trials, as people and programs write them: their parameters, and their results."""

import math
import re
from collections.abc import Collection, Sequence

from acquire.data.cells.numbers import numbers
from acquire.data.cells.text import cell_text, fold, text_column
from acquire.data.files.table import Table
from acquire.data.pools.labels import Place, gist, read_numbers
from acquire.errors import InputError, suggest
from acquire.spaces.limits import Limit
from acquire.spaces.parameters import Choice, Parameter, Range, Value, is_number, value_text

FAILED = "failed"
Result = float | str | None
"""A number, which may be a `Limit`, None for no result yet, or the text that marks a failure."""

_FAILURES = {FAILED, "fail", "failure", "error", "nan", "inf", "infinity"}
_LIMIT = re.compile(r"^(?:[<>]=?|[≤≥])\s*(?=[-+.,]?\d)")


class Empty:
    """Stands for an empty cell, since None is a value that a choice may have."""


def is_failure(cell: str) -> bool:
    return fold(cell).lstrip("+-") in _FAILURES


def comma_of(table: Table) -> str | None:
    """Return "," for a file with semicolons, where 1,234 has a decimal comma, or None where it could be either."""
    return "," if table.decimal == "," else None


def read_results(cells: Sequence[str], place: Place, decimal: str | None = None) -> list[Result]:
    fix = f". Correct it, empty it, or write {FAILED!r} or a limit such as '<5'."
    bare = ["" if is_failure(cell) else _LIMIT.sub("", cell) for cell in cells]
    values = read_numbers(bare, place, fix, decimal, are_answers=True)
    return [cell if is_failure(cell) else _censored(cell, value) for cell, value in zip(cells, values, strict=True)]


def _censored(cell: str, value: float | None) -> float | None:
    return value if value is None or not _LIMIT.match(cell) else Limit(value, "<" if cell[0] in "<≤" else ">")


def plain_number(value: float) -> int | float:
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def read_values(
    name: str, parameter: Parameter, cells: Sequence[str], place: Place, decimal: str | None, seen: Collection[Value]
) -> list[Value | Empty]:
    """Parse one parameter's cells.

    A number may lie outside the space. Any other value must be a choice's, or else `seen` in an earlier trial.
    """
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


def _items(text: str) -> list[str]:
    """Split a list or a mapping into its items, however it is bracketed, quoted and spaced."""
    return re.findall(r"""[^][(){}\s,;:'"]+""", fold(text))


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
        if (_items(text) == _items(cell) if isinstance(value, list | dict) else gist(text) == gist(cell))
        or (value is None and fold(cell) == "none")
        or (is_number(value) and any(math.isclose(float(text), number, rel_tol=1e-12) for number in readings))
    ]
    if len(alike) == 1:
        return alike[0]
    if not alike and parameter.is_quantity and len(readings) == 1 and math.isfinite(*readings):
        return plain_number(readings.pop())
    raise InputError(
        f"{place(cells.index(cell))}: {cell!r} is not {'just one' if alike else 'one'} of the values of {name!r}. "
        f"{suggest(cell, texts)} If it is new, add it to the space first."
    )
