"""Holds a table as read from a user, which can say where each row came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from acquire.data.cells.text import Column, as_text, fold
from acquire.errors import InputError, suggest


@dataclass(frozen=True)
class Table:
    """Columns of numbers or tidy text. `lines` are the rows' numbers in the file, in its own `unit`.

    `decimal` is the mark that the file's separator suggests. `position_caveat` says why a user might count the rows
    differently. `texts` are the columns to learn from, where the format itself says which those are.
    """

    source: str
    columns: Mapping[str, Column]
    lines: Sequence[int]
    unit: str = "row"
    decimal: str = "."
    position_caveat: str = ""
    texts: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def take(self, rows: Sequence[int]) -> "Table":
        columns = {name: column.take(np.asarray(rows, dtype=np.int64)) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=[self.lines[row] for row in rows])

    def find(self, name: str) -> str | None:
        """Return the column of this name, or else the only one that differs in case or spacing alone."""
        if name in self.columns:
            return name
        alike = [column for column in self.columns if fold(column) == fold(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, purpose: str) -> str:
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.source} has no column {name!r} ({purpose}). {suggest(name, self.columns)}")
        return found

    def text(self, column: str) -> list[str]:
        cells: list[str] = as_text(self.columns[column]).to_pylist()
        return cells


def column_names(source: str, header: Sequence[str]) -> list[str]:
    names = [name or f"column {position}" for position, name in enumerate(header, 1)]
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise InputError(f"{source} has two columns named {name!r}. Rename one; the first row must be a header.")
        seen.add(name)
    return names
