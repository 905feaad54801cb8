"""Reads what a caller tells about trials: from a table, a list of rows, or `{id: result}`."""

import json
import math
import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TypeGuard

import numpy as np
import pandas as pd

from acquire.data.cells.marks import without_marks
from acquire.data.cells.numbers import numbers
from acquire.data.cells.spreadsheet_repair import restored_ids
from acquire.data.cells.text import cell_text, fold, text_column
from acquire.data.files.table import Table
from acquire.data.files.write import Columns
from acquire.data.pools.labels import Place
from acquire.errors import InputError, listed
from acquire.loops.core.headers import is_similar
from acquire.loops.core.reader import Answers, Reader, Told, plain
from acquire.loops.tuning.choosing.reasons import reason_names
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.notes import note
from acquire.spaces.parameters import Choice, Value, value_key, value_text
from acquire.spaces.read_results import Empty, read_results, read_values


@dataclass(frozen=True)
class ToldTrial:
    """One row. `id` is '' if it has none; `values` and `results` hold its filled cells.

    `emptied` names the parameters whose cells are empty, if the file has a column for every parameter. `row` is its
    position in what was told.
    """

    place: str
    id: str
    results: dict[str, float | str]
    values: dict[str, Value] = field(default_factory=dict)
    emptied: Sequence[str] = ()
    row: int = -1


class TrialReader(Reader):
    """Reads rows as `ToldTrial`s. `is_batch` is false for trials from elsewhere, whose ids and columns are not ours."""

    noun, needs_ids = "result", False

    def __init__(self, stored: StoredTuning, *, is_batch: bool = True) -> None:
        super().__init__(stored)
        self._snapshot: Snapshot = stored.snapshot()
        settings = self._snapshot.settings
        self._space, self._is_batch, self.needs_answers = settings.space, is_batch, is_batch
        self.answer_names, self.read_names = self._space.targets, list(self._space.parameters)
        self.id_name = (settings.table or {}).get("id_column") or "id"
        self.free_names = list(self._snapshot.shown)
        # A batch also shows the parameters that the space has lost.
        used = dict.fromkeys(chain.from_iterable(trial.point for trial in self._snapshot.trials))
        former = [name for name in used if name not in self.read_names]
        self._reasons = reason_names(self._snapshot)
        self.shown_names = [*self.free_names, *former, *self._reasons] if is_batch else []

    def trials(self, given: Answers) -> tuple[Told, list[ToldTrial]]:
        if isinstance(given, str | os.PathLike | pd.DataFrame):
            return self.parsed(self.read(given))
        return self.from_dicts("the results", self.rows_in(given))

    def from_dicts(self, source: str, rows: Sequence[Mapping[str, object]]) -> tuple[Told, list[ToldTrial]]:
        """Numbers under other names are kept as results too."""
        told = self.from_rows(rows, lambda row: f"{source}, trial {rows[row].get('id', row)}")
        named = {cell_text(name) for row in rows for name, cell in row.items() if _is_finite(plain(cell))}
        return self.parsed(told, named)

    def parsed(self, told: Told, numeric: Collection[str] = ()) -> tuple[Told, list[ToldTrial]]:
        """Parse the results and the parameters. Added columns that are `numeric`, or were before, hold results too."""
        missing = self._snapshot.settings.missing
        results = {
            name: read_results(without_marks(told.columns[name], missing), told.place, told.decimal)
            for name in self.answer_names
            if name in told.columns
        }
        values = {
            name: self._values(name, told.columns[name], told) for name in self.read_names if name in told.columns
        }
        has_every_parameter = len(values) == len(self.read_names)
        trials = [
            ToldTrial(
                told.place(row),
                id,
                {name: cell for name, cells in results.items() if (cell := cells[row]) is not None},
                {name: value for name, cells in values.items() if not isinstance(value := cells[row], Empty)},
                [name for name, cells in values.items() if isinstance(cells[row], Empty) and has_every_parameter],
                row,
            )
            for row, id in enumerate(told.ids)
        ]
        return self._with_other_results(told, trials, numeric) if told.added else told, trials

    def restored_ids(self, cells: Sequence[str], place: Place) -> Sequence[str]:
        snapshot = self._snapshot
        known: Collection[str] = snapshot.rows.candidates.positions if snapshot.rows else snapshot.by_key
        return (
            restored_ids(cells, place, known.__contains__, lambda: known, snapshot.by_key) if self._is_batch else cells
        )

    def written(self, ids: Sequence[str]) -> Columns:
        if not self._is_batch:
            return {}
        trials, table = self._snapshot.by_key, self._snapshot.candidates
        points = [trials[id].point if id in trials else {} for id in ids]
        columns: Columns = {
            name: [value_text(point[name]) if name in point else None for point in points]
            for name in (*self.read_names, *self.shown_names)
            if name not in self._reasons  # With no cells to compare, an edit there is ignored too.
        }
        rows = [table.positions.get(id) for id in ids] if table else []
        shown = table.shown.items() if table else ()
        return {**columns, **{name: [None if row is None else cells[row] for row in rows] for name, cells in shown}}

    def row_for(self, id: str, answer: object) -> Mapping[str, object]:
        if isinstance(answer, Mapping):
            return answer
        foreknown = self._snapshot.rows.candidates.foreknown if self._snapshot.rows else []
        measured = [name for name in self.answer_names if name not in foreknown] or self.answer_names
        if len(measured) > 1 and (_is_finite(value := plain(answer)) or isinstance(value, list | tuple)):
            raise InputError(f"The result for id {id!r} has no names. Give a dict with {listed(map(repr, measured))}.")
        return {measured[0]: answer}

    def text(self, name: str, value: object, place: str) -> str:
        parameter, cell = self._space.parameters.get(name), plain(value)
        if isinstance(parameter, Choice) and any(isinstance(choice, list | dict) for choice in parameter.values):
            whole = value.tolist() if isinstance(value, np.ndarray) else value
            cell = json.dumps(whole, default=plain) if isinstance(whole, list | tuple | dict) else cell
        if isinstance(cell, list | tuple | dict):
            raise InputError(f"In {place}, {name!r} is {cell!r}. Give one value.")
        if parameter is None:
            return "nan" if isinstance(cell, float) and math.isnan(cell) else cell_text(cell)
        return "null" if cell is None else cell_text(cell)

    def _require(self, source: str, given: Collection[str], found: Collection[str], id_column: str | None) -> None:
        """Contexts may be told by themselves, before or after the results."""
        if len(given) > len(found) or set(found).isdisjoint(self._space.contexts):
            super()._require(source, given, found, id_column)

    def check_header(self, table: Table, missing: Sequence[str], unknown: Sequence[str]) -> None:
        """Refuse a new column that may be a missing one retyped, as its values would not reach the model."""
        if not self._is_batch:
            return
        columns, has_parameters = list(table.columns), not set(missing) >= set(self.read_names)
        first_result = min((columns.index(c) for c in map(table.find, self.answer_names) if c), default=0)
        for name, other in ((name, other) for name in missing for other in unknown):
            could_be = self._could_hold(name, table.text(other))
            # A table with no parameter at all was cut down on purpose, unless this column is where one stood.
            is_in_place = name in self.read_names and (has_parameters or columns.index(other) < first_result)
            if could_be and (is_in_place or is_similar(name, other)):
                raise InputError(
                    f"{table.source} lacks the column {name!r}, and has the new column {other!r}. If that is the same, "
                    f"rename it to {name!r}, in that unit. If not, put {name!r} back; its cells may be empty."
                )
            if could_be:
                note(f"{table.source} lacks {name!r}. Its new column {other!r} is kept, and not taken for that.")

    def _could_hold(self, name: str, cells: Sequence[str]) -> bool:
        """Whether any of the cells is a value of this parameter or result."""
        distinct, parameter = list(filter(None, set(cells))), self._space.parameters.get(name)
        if isinstance(parameter, Choice) and not parameter.is_numeric:
            return not {fold(value_text(value)) for value in parameter.values}.isdisjoint(map(fold, distinct))
        return bool(np.isfinite(numbers(text_column(distinct))).any())

    def _values(self, name: str, cells: Sequence[str], told: Told) -> list[Value | Empty]:
        seen = _distinct(trial.point[name] for trial in self._snapshot.trials if name in trial.point)
        return read_values(name, self._space.parameters[name], cells, told.place, told.decimal, seen)

    def _with_other_results(self, told: Told, trials: Sequence[ToldTrial], numeric: Collection[str]) -> Told:
        """Move such numbers into the `trials`' results. A name keeps the role that it had first."""
        reported = {fold(name): name for trial in self._snapshot.trials for name in trial.results}
        columns, added = dict(told.columns), dict(told.added)
        for column, cells in told.added.items():
            is_new_result = column in numeric and column not in (*self.added_names, *self.free_names)
            if not (name := reported.get(fold(column), column if is_new_result else None)):
                continue
            plain_cells = text_column({"True": "1", "False": "0"}.get(cell, cell) for cell in cells)
            values = numbers(plain_cells, told.decimal or ".").tolist()
            rows = {row for row, trial in enumerate(trials) if trial.results and math.isfinite(values[row])}
            for row in rows:
                trials[row].results[name] = values[row]
            columns[name], added[column] = cells, ["" if row in rows else cell for row, cell in enumerate(cells)]
        return replace(told, columns=columns, added={name: cells for name, cells in added.items() if any(cells)})


def _is_finite(cell: object) -> TypeGuard[float]:
    return isinstance(cell, int | float) and abs(cell) <= sys.float_info.max


def _distinct(values: Iterable[Value]) -> list[Value]:
    return list({(type(value), value_key(value)): value for value in values}.values())
