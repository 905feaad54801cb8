"""Stores what comes with the answers of one `tell`, and keeps a file that is told again from undoing corrections."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from acquire.data.cells.compare import is_same_cell
from acquire.data.cells.locale import stated
from acquire.errors import listed
from acquire.loops.core.reader import Told
from acquire.notes import inform, note
from acquire.storage import told as storage
from acquire.storage.store import Store
from acquire.storage.told import AddedCell, Cells, ToldFile

_MOST_NAMED = 20


class Telling:
    """One `tell`, within its transaction.

    A cell is a repeat if this file said the same when it was last told. If the stored value is another by now, someone
    has corrected it or split its class since, and that stands unless the caller means to `overrule` it.
    `shown_in` says where to find the added cells of a row that `export` leaves out.
    """

    def __init__(
        self,
        store: Store,
        campaign: int,
        told: Told,
        source: str,
        *,
        overrule: bool = False,
        shown_in: str = "`history` shows that now, and `export` once there is an answer.",
    ) -> None:
        self._store, self._campaign, self._told, self._source = store, campaign, told, source
        self.overrule, self._shown_in = overrule, shown_in
        self._outdated: dict[str, None] = {}

    @property
    def is_file(self) -> bool:
        return bool(self._told.origin)

    def is_repeat(self, row: int, column: str) -> bool:
        if self.overrule or self._told.origin is None:
            return False
        id, cell = self._told.ids[row], _as_read(self._cell(row, column))
        return any(is_same_cell(said.get(id, {}).get(column, ""), cell) for said in self._said_before)

    def is_outdated(self, row: int, column: str) -> bool:
        """Return whether a cell that differs from the stored value is to be left out. If so, it will be named."""
        if is_repeat := self.is_repeat(row, column):
            self._outdated[f"{column} {self._cell(row, column)[:40]!r} for id {self._told.ids[row]!r}"] = None
        return is_repeat

    def finish(
        self,
        keys: Sequence[str],
        exported: Collection[str],
        people: Sequence[str] = (),
        second_opinions: Collection[int] = (),
    ) -> None:
        """Store the added cells and what the file said, once the answers are stored.

        `keys` has each row's id, or '' if it belongs to nothing that is stored, and `exported` those that `export`
        has. The rows that are `second_opinions` get columns of their own, so as not to replace another's cells.
        """
        if self._told.added:
            self._add_cells(keys, exported, people, second_opinions)
        if self._outdated:
            note(
                f"Left out {listed(self._outdated, _MOST_NAMED)}: this file was told before, and what changed since "
                "then stands. To put the file's values back, tell it with --overrule (in Python, overrule=True)."
            )
        if self._told.origin is not None and any(self._file.cells.values()):
            storage.add_told_file(self._store, self._campaign, self._file)

    def _cell(self, row: int, column: str) -> str:
        return (self._told.columns.get(column) or self._told.added[column])[row]

    def _add_cells(
        self, keys: Sequence[str], exported: Collection[str], people: Sequence[str], second_opinions: Collection[int]
    ) -> None:
        told, standing = self._told, storage.standing_cells(storage.cell_log(self._store, self._campaign, set(keys)))
        values: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        strays: defaultdict[int, list[str]] = defaultdict(list)
        for column, cells in told.added.items():
            for row in (row for row, cell in enumerate(cells) if cell):
                if keys[row]:
                    name = f"{column} ({people[row]})" if row in second_opinions else column
                    values[keys[row], name].setdefault(cells[row], row)
                else:
                    strays[row].append(f"{column} {cells[row][:40]!r}")
        new, replaced = [], []
        for (key, name), rows in values.items():
            # An id that stands twice keeps both of its cells.
            value, row, old = " | ".join(rows), next(iter(rows.values())), standing.get(key, {}).get(name, "")
            column = name.removesuffix(f" ({people[row]})") if row in second_opinions else name
            if is_same_cell(old, value) or (old and all(self.is_outdated(r, column) for r in rows.values())):
                continue
            new.append(AddedCell(key, name, value, self._source, people[row] or None if people else None))
            if old:
                replaced.append(f"{name} {old[:40]!r} for id {key!r}")
        self._note_added(new, exported)
        storage.add_cells(self._store, self._campaign, new)
        if replaced:
            note(f"Replaced {listed(replaced, _MOST_NAMED)}. The history keeps what was there before.")
        if strays:
            places = (f"{told.place(row)} ({', '.join(cells)})" for row, cells in strays.items())
            note(f"Left out {listed(places, _MOST_NAMED)}: such a row has no result, and no id that is known.")

    def _note_added(self, new: Sequence[AddedCell], exported: Collection[str]) -> None:
        known = storage.added_names(self._store, self._campaign) if new else []
        if names := dict.fromkeys(cell.name for cell in new if cell.name not in known):
            inform(f"Keeping {listed(map(repr, names))} beside the answers, for `history`, `export` and the report.")
        if waiting := [cell for cell in new if cell.key not in exported]:
            columns = listed(map(repr, dict.fromkeys(cell.name for cell in waiting)), _MOST_NAMED)
            ids = listed(dict.fromkeys(cell.key for cell in waiting), _MOST_NAMED)
            note(f"Kept {columns} for id {ids}. {self._shown_in}")

    @cached_property
    def _file(self) -> ToldFile:
        told = self._told
        cells: Cells = {id: {} for id in told.ids if id}
        for name, column in (told.columns | told.added).items():
            for id, cell in zip(told.ids, column, strict=True):
                if id and cell:
                    cells[id].setdefault(name, _as_read(cell))
        layout = json.dumps([sorted(cells), sorted({*told.columns, *told.shown})])
        return ToldFile(told.origin or "", hashlib.sha256(layout.encode()).hexdigest(), cells)

    @cached_property
    def _said_before(self) -> list[Cells]:
        """What this file said when it was last told, perhaps with fewer rows; or else what any copy of it said."""
        file, alike = self._file, storage.told_files_like(self._store, self._campaign, self._file)
        named = [other.cells for other in alike if other.name == file.name]
        if same := [cells for cells in named if cells.keys() == file.cells.keys()]:
            return same[:1]
        if shorter := [cells for cells in named if cells.keys() < file.cells.keys()]:
            return [{id: said for cells in reversed(shorter) for id, said in cells.items()}]
        return [other.cells for other in alike if other.layout == file.layout]


def _as_read(cell: str) -> str:
    """With another --decimal, a cell such as 1,234 says something new."""
    mark = stated().decimal
    return f"{cell} with a decimal {mark}" if mark and re.fullmatch(r"[+-]?\d{1,3}[.,]\d{3}", cell) else cell


def has_unstored_cells(told: Told, log: Sequence[AddedCell]) -> bool:
    """Return whether any added cell is new. One that was stored and then corrected is not."""
    stored = defaultdict[str, list[str]](list)
    for entry in log:
        stored[entry.key] += [entry.value, *entry.value.split(" | ")]
    cells = ((id, cell) for column in told.added.values() for id, cell in zip(told.ids, column, strict=True) if cell)
    return not all(any(is_same_cell(value, cell) for value in stored[id]) for id, cell in cells)
