"""Defines what the table of experiments needs from a kind of campaign."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, Literal, TypeVar

from acquire.data.cells.text import fold
from acquire.loops.core.stored import StoredCampaign
from acquire.loops.core.tell import Plan
from acquire.storage import told
from acquire.storage.records import Json, ProposalRecord
from acquire.storage.store import Store

Role = Literal["condition", "context", "fixed", "prediction", "result", "added"]
Cells = dict[str, str]
"""Text by a column's key. A cell that is left out is empty."""
Record = TypeVar("Record", bound=ProposalRecord)

_NOTE_NAMES = ("notes", "note", "comments", "comment")


@dataclass(frozen=True)
class Column:
    """People can type in any but a `fixed` column or a `prediction`. `choices` are the values to offer."""

    role: Role
    name: str
    choices: Sequence[str] = field(default=(), compare=False)

    @property
    def key(self) -> str:
        """Two columns may share a name, if their roles differ."""
        return f"{self.role}:{self.name}"

    @property
    def is_editable(self) -> bool:
        return self.role not in ("fixed", "prediction")


class Sheet(ABC, Generic[Record]):
    """A campaign as rows of text, within one transaction. A kind supplies its own columns, and reads edits of them."""

    noun: ClassVar[str]
    """What a row is called, before its id."""
    records: Mapping[str, Record]

    def __init__(self, stored: StoredCampaign, store: Store) -> None:
        self.added = told.standing_cells(told.cell_log(store, stored.id))
        self._added_names = told.added_names(store, stored.id)

    @abstractmethod
    def own_columns(self) -> list[Column]:
        """List the columns that the campaign has without any that people added."""

    @abstractmethod
    def own_cells(self, record: Record) -> Cells:
        """Give a row's cells in those columns."""

    @abstractmethod
    def edited(self, record: Record, typed: Mapping[Column, str]) -> tuple[Record, Plan]:
        """Work out what a row becomes with these conditions and results, and what to store for that."""

    def captions(self, record: Record, log: Sequence[Json]) -> Cells:
        """Say what stood in a cell before. `log` has the row's answers, the oldest first."""
        return {}

    def is_locked(self, record: Record) -> bool:
        """Whether a program is answering the row, so that people can only add to it."""
        return False

    def remark(self, record: Record) -> str:
        return ""

    def columns(self) -> list[Column]:
        """List every column, with one for notes whether or not it is in use."""
        columns = list(dict.fromkeys([*self.own_columns(), *(Column("added", name) for name in self._added_names)]))
        has_notes = any(column.role == "added" and is_for_notes(column.name) for column in columns)
        return columns if has_notes else [*columns, Column("added", _NOTE_NAMES[0])]

    def cells(self, record: Record, added: Mapping[str, str] | None = None) -> Cells:
        """Give a row's filled cells. `added` are new ones for the added columns, by name."""
        standing = {**self.added.get(record.key, {}), **(added or {})}
        cells = self.own_cells(record) | {Column("added", name).key: cell for name, cell in standing.items() if cell}
        return {key: cell for key, cell in cells.items() if cell}


def is_for_notes(name: str) -> bool:
    return fold(name) in _NOTE_NAMES


def earlier_values(values: Sequence[str], present: str) -> str:
    """Word the values that a result had before its `present` one."""
    earlier = [value for value in dict.fromkeys(values) if value and value != present]
    return f"was {', '.join(earlier[-3:])}" if earlier else ""
