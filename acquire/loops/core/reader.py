"""Reads what a caller tells, for every kind of campaign, and gives each column a role so that no cell is dropped.

A column holds answers or something else that the kind reads; or it is one that the batch showed, whose changed cells
are kept; or it was added, and is kept whole.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from acquire.data.cells.compare import changed_cells, is_same_cell
from acquire.data.cells.text import cell_text, fold
from acquire.data.files.read import PathLike, read_table
from acquire.data.files.table import Table
from acquire.data.files.write import Columns
from acquire.data.pools.labels import Place
from acquire.errors import InputError, listed, nearest
from acquire.loops.core import headers
from acquire.loops.core.stored import StoredCampaign
from acquire.notes import note
from acquire.spaces.read_results import comma_of
from acquire.storage.backend import retried

Answers = PathLike | pd.DataFrame | pd.Series | Mapping[Any, Any] | Sequence[Mapping[str, object]]
TextColumns = dict[str, list[str]]

_UNNAMED_INDEX = re.compile(r"column 1|Unnamed: 0")


@dataclass(frozen=True)
class Told:
    """Cells as typed, one for each row; an empty cell tells nothing.

    `columns` are those that the kind reads, and `shown` the batch's other columns as they came back, all under the
    campaign's own names. `added` has the cells to keep beside the answers. `origin` is the file's name, '' for a
    DataFrame, and None for values that were given one by one.
    """

    ids: Sequence[str]
    columns: TextColumns
    place: Place
    added: TextColumns = field(default_factory=dict)
    shown: TextColumns = field(default_factory=dict)
    decimal: str | None = None
    origin: str | None = None

    def cells(self, name: str) -> Sequence[str]:
        return self.columns.get(name) or [""] * len(self.ids)


class Reader(ABC):
    """Reads a file, a DataFrame, a list of dicts or `{id: answer}`. A kind says which columns its batches have."""

    noun: ClassVar[str]
    """What an answer is called."""
    answer_names: Sequence[str]
    read_names: Sequence[str] = ()
    """The other columns that the kind reads."""
    shown_names: Sequence[str] = ()
    """The columns that a batch only shows."""
    free_names: Collection[str] = ()
    """Those among them that no model learns from. A changed cell there replaces the old one."""
    id_name = "id"
    needs_ids = needs_answers = True

    def __init__(self, stored: StoredCampaign) -> None:
        self._stored = stored

    @abstractmethod
    def restored_ids(self, cells: Sequence[str], place: Place) -> Sequence[str]:
        """Undo what a spreadsheet made of the ids."""

    @abstractmethod
    def written(self, ids: Sequence[str]) -> Columns:
        """The cells that a batch has for these ids, with None for an id that is unknown."""

    def text(self, name: str, value: object, place: str) -> str:
        """Turn a Python value for one of the kind's own columns into a cell."""
        return cell_text(plain(value))

    def row_for(self, id: str, answer: object) -> Mapping[str, object]:
        """Turn one entry of `{id: answer}` into a row, without its id."""
        name = self.answer_names[0]
        if not isinstance(answer, Mapping):
            return {name: answer}
        if not headers.by_spelling(list(map(str, answer)), [name]):
            raise InputError(
                f"The {self.noun} for id {id!r} has no {name!r}. Give {{{name!r}: ...}}, or the bare value."
            )
        return answer

    def check_header(self, table: Table, missing: Sequence[str], unknown: Sequence[str]) -> None:
        """Called when a table lacks columns that the kind reads, and has others that are new. It may refuse."""
        return

    def table_in(self, source: PathLike | pd.DataFrame) -> Table:
        return read_table(source, ["id", *self.answer_names, *self.read_names])

    def place_of(self, id: str) -> str:
        return f"The {self.noun} for id {id!r}"

    @cached_property
    def added_names(self) -> list[str]:
        return self._stored.added_names()

    def read(self, given: Answers) -> Told:
        if isinstance(given, str | os.PathLike | pd.DataFrame):
            origin = "" if isinstance(given, pd.DataFrame) else cell_text(Path(given).name)
            return self._without_ours(replace(self.from_table(self.table_in(given)), origin=origin))
        rows = self.rows_in(given)
        return self._without_ours(self.from_rows(rows, lambda row: self.place_of(cell_text(rows[row].get("id", row)))))

    @retried
    def _without_ours(self, told: Told) -> Told:
        """Drop `round` and `reason.KEY` where `Batch.to_frame` made them. A file's `round` alone is its author's."""
        keys = {name: name.split(".")[1] for name in told.added if name.startswith("reason.")}
        if not keys and (told.origin or "round" not in told.added):
            return told
        with self._stored.database.read() as store:
            proposals = store.proposals_by_key(self._stored.id, told.ids)
        ours = {name for name, key in keys.items() if any(key in proposal.reason for proposal in proposals.values())}
        rounds = zip(told.ids, told.added.get("round", ()), strict=False)
        if all(
            not cell or (id in proposals and is_same_cell(str(proposals[id].round or 0), cell)) for id, cell in rounds
        ):
            ours |= {"round", *keys} if "round" in told.added else set()
        return replace(told, added={name: cells for name, cells in told.added.items() if name not in ours})

    def rows_in(self, given: object) -> list[Mapping[str, object]]:
        if isinstance(given, Mapping | pd.Series):
            ids = [cell_text(getattr(id, "id", id)) for id, _ in given.items()]  # A proposal may stand for its id.
            return [{**self.row_for(id, answer), "id": id} for id, (_, answer) in zip(ids, given.items(), strict=True)]
        if isinstance(given, Sequence) and all(isinstance(row, Mapping) for row in given):
            return list(given)
        raise InputError(
            f"tell takes {{id: {self.noun}}}, a list of dicts, a DataFrame or a file, not a {type(given).__name__}."
        )

    def from_rows(self, rows: Sequence[Mapping[str, object]], place: Place) -> Told:
        ours = {*self.answer_names, *self.read_names}
        known = {fold(name): name for name in ["id", self.id_name, *ours]}
        columns: TextColumns = {name: [] for name in ("id", *self.answer_names) if not rows}
        for number, row in enumerate(rows):
            for key, value in row.items():
                name = key if key in ours else known.get(fold(str(key)), cell_text(key))
                cell = self.text(name, value, place(number)) if name in ours else cell_text(plain(value))
                if name not in columns:
                    columns[name] = [""] * len(rows)
                columns[name][number] = cell
        return self._assign_roles(f"the {self.noun}s", columns, place, None)

    def from_table(self, table: Table) -> Told:
        columns = {name: table.text(name) for name in table.columns}
        first = next(iter(columns), "")
        is_index = _UNNAMED_INDEX.fullmatch(first) and all(map(str.isdigit, columns[first]))
        if is_index and first not in (*self.read_names, *self.shown_names, self.id_name):
            note(f"{table.source}: left out the first column, which has no name and only numbers the rows.")
            del columns[first]
        return replace(self._assign_roles(table.source, columns, table.place, table), decimal=comma_of(table))

    def _assign_roles(self, source: str, given: TextColumns, place: Place, table: Table | None) -> Told:
        """Give each column its role."""
        read = [*self.answer_names, *self.read_names]
        expected = {"id", self.id_name, *read, *self.shown_names}
        taken = self.added_names if given.keys() - expected else []
        names = headers.by_spelling(given, expected, taken)
        # The campaign's own id column comes first, as a table with --id may have an unrelated one named id.
        id_column = next((n for meant in (self.id_name, "id") for n in names if names[n] == meant), None)
        self._require(source, given, names.values(), id_column)
        ids = list(self.restored_ids(given[id_column], place)) if id_column else [""] * len(next(iter(given.values())))

        unknown = {name: cells for name, cells in given.items() if name not in names and name not in taken}
        missing = [name for name in (*read, *self.shown_names) if name not in names.values()]
        needs_written = (table and unknown and missing) or not set(self.shown_names).isdisjoint(names.values())
        written = {n: list(map(cell_text, cells)) for n, cells in self.written(ids).items()} if needs_written else {}
        if table and unknown and missing:
            names |= headers.by_cells(unknown, {name: written[name] for name in missing if name in written})
            unknown = {name: cells for name, cells in unknown.items() if name not in names and any(cells)}
            if id_column and unknown and (missing := [name for name in read if name not in names.values()]):
                self.check_header(table, missing, list(unknown))
        for found, meant in names.items():
            if fold(found) != fold(meant):
                note(f"{source}: took the column {found!r} as {meant!r}.")

        ours = {meant: given[found] for found, meant in names.items() if found != id_column}
        shown = {name: cells for name, cells in ours.items() if name not in read}
        if id_column and shown.get("id") not in (None, ids, given[id_column]):
            # This is the table's unrelated `id` column, which a batch shows under another name.
            written["id"] = [cell_text(cell) for cell in self.written(ids).get("id (original)", ids)]
        else:
            written.pop("id", None)
        added = self._changed(source, ids, shown, written)
        others = {name: cells for name, cells in given.items() if name not in names and any(cells)}
        spelt = headers.by_spelling(others, taken, others)
        added |= {spelt.get(name, name): cells for name, cells in others.items()}
        return Told(ids, {name: ours[name] for name in read if name in ours}, place, added, shown)

    def _require(self, source: str, given: Collection[str], found: Collection[str], id_column: str | None) -> None:
        for needed, is_met in (
            (self.answer_names, not set(self.answer_names).isdisjoint(found) or not self.needs_answers),
            (["id"], id_column is not None or not self.needs_ids),
        ):
            if not is_met:
                close = nearest(needed[0], given)
                raise InputError(
                    f"{source} has no column {listed(map(repr, needed))}, only {listed(map(repr, given))}. "
                    + (f"Rename {close!r}, if that is it." if close else "Add it, as the batch has it.")
                )

    def _changed(self, source: str, ids: Sequence[str], shown: TextColumns, written: TextColumns) -> TextColumns:
        """Return the changed cells of the columns that the batch showed, as columns to add."""
        added, earlier = {}, {} if set(self.free_names).isdisjoint(shown) else self._stored.added_cells(ids)
        for name, cells in shown.items():
            if name not in written:
                continue
            rows, is_free = set(changed_cells(written[name], cells)), name in self.free_names
            if is_free:  # A cell that was changed before may now be changed back.
                rows |= {row for row, id in enumerate(ids) if name in earlier.get(id, ())}
            if not rows:
                continue
            kept_as = name if is_free else f"{name} (edited)"
            added[kept_as] = [cell if row in rows else "" for row, cell in enumerate(cells)]
            if not is_free:
                note(
                    f"{source}: {name!r} was edited for id {listed((ids[row] for row in sorted(rows)), 5)}. "
                    f"The new cells are kept as {kept_as!r}, and the campaign goes on with the old ones."
                )
        return added


def plain(value: Any) -> object:
    """Return a NumPy or torch value as Python's, and a set as a list."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if not hasattr(value, "tolist"):
        return value
    found = value.tolist()
    return found[0] if isinstance(found, list) and len(found) == 1 else found
