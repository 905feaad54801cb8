"""Reads labels as they are told, and refuses a file whose ids point to other rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from acquire.data.cells.spreadsheet_repair import restored_ids
from acquire.data.cells.text import fold
from acquire.data.files import label_studio
from acquire.data.files.read import PathLike, existing_file, format_of, read_table
from acquire.data.files.table import Table
from acquire.data.files.write import Cell, Columns
from acquire.data.pools.labels import Place
from acquire.data.pools.match_rows import shares_unlike
from acquire.data.pools.pool import Pool
from acquire.errors import AcquireError, InputError
from acquire.loops.core import headers
from acquire.loops.core.reader import Answers, Reader, Told
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.suggestions.stored import shown_columns
from acquire.notes import note

PERSON_COLUMN = "labelled by"
_REVIEW_COLUMNS = {"answered", "suggested"}


def row_columns(pool: Pool, rows: Sequence[int], *, typed: bool) -> dict[str, Sequence[Cell]]:
    """`id`, then the rows' own columns."""
    schema, ids = pool.schema, pool.ids(rows)
    columns: dict[str, Sequence[Cell]] = {"id": ids}
    if schema.id_column and fold(schema.id_column) != "id":
        columns[schema.id_column] = ids
    return columns | {_shown_name(pool, name): cells for name, cells in pool.cells(rows, typed=typed).items()}


def shown_as(pool: Pool, kind: str) -> list[str]:
    """The names that a batch gives to the pool's columns of this kind."""
    return [_shown_name(pool, name) for name, found in pool.schema.kinds.items() if found == kind]


def position_of(pool: Pool, id: str, place: str) -> int:
    position = pool.position(id)
    if position is None:
        fault = f"unknown id {id!r}" if id else "the id is empty"
        raise InputError(
            f"{place}: {fault}. Use the ids as `acquire ask` wrote them, and check --name. "
            "If a spreadsheet has rounded long ids, get the batch again with --pending --out batch.xlsx."
        )
    return position


class LabelReader(Reader):
    noun = "answer"
    _stored: StoredLabelling

    def __init__(self, stored: StoredLabelling) -> None:
        super().__init__(stored)
        with stored.database.read() as store:
            self._pool, self._asked = stored.pool(store), {proposal.key for proposal in store.proposals(stored.id)}
            settings = stored.settings(store)
            self._suggested = list(shown_columns(store, stored, []))
        schema, self._if_empty = self._pool.schema, settings.target_task.empty_answer
        self.answer_names, self.id_name = settings.target_names, schema.id_column or "id"
        self.read_names = [name for name in (PERSON_COLUMN, label_studio.SECOND_ANNOTATOR) if name not in schema.kinds]
        values = (f"x{i}" for i in range(math.prod(schema.shape))) if schema.shape is not None else schema.kinds
        self.shown_names = [_shown_name(self._pool, name) for name in values] + self._suggested
        self.free_names = shown_as(self._pool, "unused")
        self._is_from_label_studio = False

    def read(self, given: Answers) -> Told:
        told = super().read(given)
        if told.added.keys() >= _REVIEW_COLUMNS:
            told = replace(told, added={n: cells for n, cells in told.added.items() if n not in _REVIEW_COLUMNS})
        # Each export of a project has a new name, and all of the earlier annotations again.
        return replace(told, origin=label_studio.ORIGIN) if self._is_from_label_studio else told

    def row_for(self, id: str, answer: object) -> Mapping[str, object]:
        if len(names := self.answer_names) == 1:
            return super().row_for(id, answer)
        if not isinstance(answer, Mapping) or not headers.by_spelling(list(map(str, answer)), names):
            shape = ", ".join(f"{name!r}: ..." for name in names)
            raise InputError(f"The answer for id {id!r} names no target. Give {{{shape}}}, or some of those.")
        return answer

    def checked(self, given: Answers) -> Told:
        """Read the answers, and refuse them if the other cells of an answered row are not that row's."""
        told = self.read(given)
        answered = [
            row for row, cells in enumerate(zip(*map(told.cells, self.answer_names), strict=True)) if any(cells)
        ]
        if told.origin is not None and (foreign := self.shares_unlike(told, answered) > 0.5).any():
            row = answered[foreign.argmax()]
            raise InputError(
                f"{told.place(row)} is not the pool's row with id {told.ids[row]!r}: most of its values differ. Is the "
                "file another campaign's, or was one column sorted alone? "
                "If the ids are right, delete or rename the other columns."
            )
        return told

    def shares_unlike(self, told: Told, rows: Sequence[int]) -> NDArray[np.float64]:
        positions = [position_of(self._pool, told.ids[row], told.place(row)) for row in rows]
        cells = {name: [column[row] for row in rows] for name, column in told.shown.items()}
        return shares_unlike(self._pool, positions, cells, told.decimal)

    def table_in(self, source: PathLike | pd.DataFrame) -> Table:
        targets = self.answer_names
        if not isinstance(source, pd.DataFrame) and format_of(path := existing_file(source)) == label_studio.FORMAT:
            table = label_studio.read_tasks(path, targets, self._if_empty)
        else:
            table = read_table(source, ["id", *targets, label_studio.OUR_ID])
            if not table.find(label_studio.OUR_ID) or label_studio.OUR_ID in (*self.shown_names, self.id_name):
                return table
            table = label_studio.from_flat_export(table, targets, self._if_empty)
        self._is_from_label_studio = True
        # Its pictures are our own URLs, and its copy of the pool's id column is as we wrote it.
        ours = {*shown_as(self._pool, "image"), self.id_name} - {"id"}
        return replace(table, columns={name: cells for name, cells in table.columns.items() if name not in ours})

    def restored_ids(self, cells: Sequence[str], place: Place) -> Sequence[str]:
        pool = self._pool
        return restored_ids(
            cells, place, lambda id: pool.position(id) is not None, lambda: pool.ids(range(len(pool))), self._asked
        )

    def written(self, ids: Sequence[str]) -> Columns:
        rows = [row for row in map(self._pool.position, ids) if row is not None]
        with self._stored.database.read() as store:
            suggested = shown_columns(store, self._stored, ids)
        try:
            return row_columns(self._pool, rows, typed=False) | suggested if len(rows) == len(ids) else {}
        except AcquireError as error:  # Answers never wait for an array's file.
            note(f"Any changes to the rows' own values are left out, as they cannot be compared. {error}")
            return {}


def _shown_name(pool: Pool, name: str) -> str:
    return f"{name} (original)" if fold(name) == "id" or name == pool.schema.target else name
