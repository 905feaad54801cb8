"""Reads what a caller tells about trials: from a table, a list of rows, or `{id: result}`."""

import math
import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import pandas as pd

from acquire.data.cells import cell_text, fold, text_column
from acquire.data.excel import restored_ids
from acquire.data.parameters import Value
from acquire.data.reading import PathLike, read_table
from acquire.data.results import Empty, comma_of, read_results, read_values
from acquire.data.table import Table
from acquire.errors import InputError, listed, nearest
from acquire.loops.tuning.stored import Snapshot

Answers = PathLike | pd.DataFrame | Mapping[Any, object] | Sequence[Mapping[str, object]]


@dataclass(frozen=True)
class Told:
    """One row. `id` is '' if it has none; `values` and `results` hold its filled cells.

    `emptied` names the parameters whose cells are empty, if the file has a column for every parameter.
    """

    place: str
    id: str
    results: dict[str, float | str]
    values: dict[str, Value] = field(default_factory=dict)
    emptied: Sequence[str] = ()


def read_told(answers: Answers, snapshot: Snapshot) -> list[Told]:
    space = snapshot.settings.space
    if isinstance(answers, str | os.PathLike | pd.DataFrame):
        return from_table(read_table(answers, ["id", *space.targets, *space.parameters]), snapshot)
    if isinstance(answers, Mapping):
        foreknown = snapshot.rows.candidates.foreknown if snapshot.rows else []
        measured = [name for name in space.targets if name not in foreknown] or space.targets
        rows = [_row_for(id, answer, measured) for id, answer in answers.items()]
    elif isinstance(answers, Sequence) and all(isinstance(row, Mapping) for row in answers):
        rows = [dict(row) for row in answers if isinstance(row, Mapping)]
    else:
        raise InputError("tell takes {id: result}, a list of dicts, a DataFrame or a file.")
    return from_rows("the results", rows, snapshot)


def from_rows(source: str, rows: Sequence[Mapping[str, object]], snapshot: Snapshot) -> list[Told]:
    """Numbers under other names are kept as results too."""
    space = snapshot.settings.space
    known = {fold(name): name for name in ["id", *space.parameters, *space.targets]}
    rows = [{known.get(fold(str(key)), str(key)): _plain(cell) for key, cell in row.items()} for row in rows]
    for row in rows:
        if wrong := next((name for name in known.values() if isinstance(row.get(name), list | tuple | dict)), None):
            raise InputError(f"In {source}, {wrong!r} is {row[wrong]!r}. Give one value.")
    columns = {
        name: text_column(_cell(row, name, is_result=name in space.targets) for row in rows)
        for name in dict.fromkeys(name for row in rows for name in row)
    }
    lines: Any = [row.get("id", position) for position, row in enumerate(rows)]
    told = from_table(Table(source, columns, lines, "trial"), snapshot) if rows else []
    for row, entry in zip(rows, told, strict=True):
        extras = {k: v for k, v in row.items() if fold(k) not in known and _is_finite(v)}
        entry.results.update({name: float(value) for name, value in extras.items() if entry.results})
    return told


def from_table(table: Table, snapshot: Snapshot) -> list[Told]:
    settings = snapshot.settings
    space, decimal = settings.space, comma_of(table)
    targets = {name: column for name in space.targets if (column := table.find(name))}
    if not targets:
        close = nearest(space.targets[0], table.columns)
        raise InputError(
            f"{table.source} has no {listed(map(repr, space.targets))}, only {listed(map(repr, table.columns))}. "
            + (f"Rename {close!r}, if that is it." if close else "Add the results under that name.")
        )
    results = {name: read_results(table.text(column), table.place, decimal) for name, column in targets.items()}
    values = {}
    for name, parameter in space.parameters.items():
        if column := table.find(name):
            seen = _distinct(trial.point[name] for trial in snapshot.trials if name in trial.point)
            values[name] = read_values(name, parameter, table.text(column), table.place, decimal, seen)
    id_column = table.find((settings.table or {}).get("id_column") or "id") or table.find("id")
    ids = table.text(id_column) if id_column else [""] * len(table)
    known: Collection[str] = snapshot.rows.candidates.positions if snapshot.rows else snapshot.by_key
    ids = restored_ids(ids, table.place, known.__contains__, lambda: known, snapshot.by_key)
    has_every_parameter = len(values) == len(space.parameters)
    return [
        Told(
            table.place(row),
            id,
            {name: cell for name, cells in results.items() if (cell := cells[row]) is not None},
            {name: value for name, cells in values.items() if not isinstance(value := cells[row], Empty)},
            [name for name, cells in values.items() if isinstance(cells[row], Empty) and has_every_parameter],
        )
        for row, id in enumerate(ids)
    ]


def _row_for(id: object, answer: object, targets: Sequence[str]) -> dict[str, object]:
    id = getattr(id, "id", id)
    if isinstance(answer, Mapping):
        return {**answer, "id": id}
    if len(targets) > 1 and (_is_finite(plain := _plain(answer)) or isinstance(plain, list | tuple)):
        raise InputError(f"The result for id {id!r} has no names. Give a dict with {listed(map(repr, targets))}.")
    return {"id": id, targets[0]: answer}


def _is_finite(cell: object) -> TypeGuard[float]:
    return isinstance(cell, int | float) and abs(cell) <= sys.float_info.max


def _plain(cell: object) -> object:
    """A NumPy or torch value as Python's."""
    if not hasattr(cell, "tolist"):
        return cell
    plain = cell.tolist()
    return plain[0] if isinstance(plain, list) and len(plain) == 1 else plain


def _cell(row: Mapping[str, object], name: str, *, is_result: bool) -> str:
    cell = row.get(name)
    if is_result:
        return "nan" if isinstance(cell, float) and math.isnan(cell) else cell_text(cell)
    return "null" if cell is None and name in row and name != "id" else cell_text(cell)


def _distinct(values: Iterable[Value]) -> list[Value]:
    return list({(type(value), value): value for value in values}.values())
