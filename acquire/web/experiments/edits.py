"""Stores a person's edit of one row, unless someone else has changed what they saw."""

from dataclasses import replace
from typing import Any

from acquire.data.cells.text import cell_text
from acquire.errors import InputError, listed
from acquire.loops.core import tell
from acquire.loops.core.tell import Plan
from acquire.notes import gathered_notes
from acquire.storage import told
from acquire.storage.records import Json
from acquire.storage.store import Store
from acquire.web.api import Body
from acquire.web.experiments.sheet import Cells, Column, Sheet
from acquire.web.wording import plain


class Seen(Body):
    """A row as it was on screen when the person began to edit it."""

    cells: Cells
    is_skipped: bool


class Edit(Body):
    seen: Seen
    cells: Cells
    """Only those that were typed."""
    is_skipped: bool | None = None


class Conflict(InputError):
    """Someone else changed the row. `keys` are the typed cells that this concerns."""

    def __init__(self, changes: list[str], keys: list[str]) -> None:
        super().__init__(f"This was changed elsewhere while you had it open: {listed(changes)}.")
        self.keys = keys


class Editor:
    """Applies edits within one transaction. Each row is stored whole or not at all, whatever becomes of the others."""

    def __init__(self, sheet: Sheet[Any], store: Store, campaign: int) -> None:
        self._sheet, self._store, self._campaign = sheet, store, campaign
        self._columns = {column.key: column for column in sheet.columns()}

    def outcome_of(self, id: str, edit: Edit) -> Json:
        """Return the `notes` on a stored edit, or else its `problem`, with the `disputed` cells of a conflict."""
        try:
            with gathered_notes() as notes:
                self._apply(id, edit)
        except Conflict as conflict:
            return {"problem": str(conflict), "disputed": conflict.keys}
        except InputError as error:
            return {"problem": plain(str(error).removeprefix(f"{self._sheet.noun} {id}: "))}
        return {"notes": notes}

    def _apply(self, id: str, edit: Edit) -> None:
        sheet, store = self._sheet, self._store
        if (record := sheet.records.get(id)) is None:
            raise InputError("The campaign has no such row.")
        typed = {self._editable(key, record): cell_text(text) for key, text in edit.cells.items()}
        added = {column.name: text for column, text in typed.items() if column.role == "added"}
        own = {column: text for column, text in typed.items() if column.role != "added"}
        is_restored = record.state == "skipped" and edit.is_skipped is False
        before = replace(record, state="pending") if is_restored else record
        after, plan = sheet.edited(before, own) if own else (before, Plan())
        now, then = sheet.cells(record), sheet.cells(after, added)
        self._refuse_conflict(edit, now, then, is_skipped=record.state == "skipped")
        for column, text in typed.items():
            if text and column.key not in then:
                raise InputError(f"{column.name} does not apply with the other conditions. Leave it empty.")
            if not text and column.key in then:
                raise InputError(f"{column.name} cannot be left empty. It can be changed, or stay {then[column.key]}.")
        if edit.is_skipped and (after.answer or after.state not in ("pending", "skipped") or sheet.is_locked(record)):
            raise InputError("It has a result or is running, so it cannot be skipped. Empty its results first.")

        if is_restored:  # The one write that can be refused comes first.
            tell.undo(store, self._campaign, [id])
        plan.save(store, self._campaign)
        standing = sheet.added.get(id, {})
        changed = {name: text for name, text in added.items() if text != standing.get(name, "")}
        told.add_cells(store, self._campaign, [told.AddedCell(id, n, text, "tell") for n, text in changed.items()])
        if edit.is_skipped:
            tell.skip(store, self._campaign, [id], "tell")

    def _editable(self, key: str, record: Any) -> Column:
        column = self._columns.get(key)
        if column is None or not column.is_editable:
            raise InputError(f"The table has no column {key.partition(':')[2]!r} to type in.")
        if column.role != "added" and self._sheet.is_locked(record):
            raise InputError("A program is running this trial, or has stopped it. Only notes can be added.")
        return column

    def _refuse_conflict(self, edit: Edit, now: Cells, then: Cells, *, is_skipped: bool) -> None:
        """Refuse to replace a cell that the person has not seen, or to give a result to conditions that they have not.

        `now` are the stored cells, and `then` those after the edit. An edit that is sent twice changes nothing.
        """
        unseen = [column for key, column in self._columns.items() if now.get(key) != edit.seen.cells.get(key)]
        unseen = [column for column in unseen if column.is_editable]
        replacing = [key for key in edit.cells if now.get(key) != then.get(key)]
        results = [key for key in replacing if self._columns[key].role == "result"]
        overwritten = [c for c in unseen if now.get(c.key) != then.get(c.key)]
        moved = [c for c in unseen if results and c.role == "condition" and c.key not in edit.cells]
        changes = [f"{c.name} is now {now.get(c.key) or 'empty'}" for c in dict.fromkeys([*overwritten, *moved])]
        is_set_aside = bool(results) and is_skipped and not edit.seen.is_skipped
        if is_set_aside:
            changes.append("it is now skipped")
        if changes:
            disputed = [c.key for c in overwritten if c.key in edit.cells]
            keys = disputed + results if moved or is_set_aside or not disputed else disputed
            raise Conflict(changes, keys)
