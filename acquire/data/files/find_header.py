"""Finds the table in the rows of a CSV file or a sheet, which may hold titles and empty rows too."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import median_high
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acquire.data.cells.text import Column, cell_text, filled, flags, fold, tidied
from acquire.data.files.limits import check_shape
from acquire.data.files.table import Table, column_names
from acquire.errors import InputError, counted, listed
from acquire.notes import note

Record = tuple[int, Sequence[str]]
"""A row's number in its file, and its cells."""

HEADER_WITHIN = 30
_TOTALS = ("total", "totals", "sum", "grand total")


@dataclass(frozen=True)
class Header:
    """A table's header, which is on `line` of `source`, counted in the file's own `unit`."""

    source: str
    unit: str
    line: int
    cells: list[str]

    @classmethod
    def among(cls, source: str, records: Iterable[Record], expected: Collection[str], unit: str) -> Self:
        """Find the header among the first records. `expected` are column names that help to recognise it."""
        rows = list(islice((record for record in records if any(map(str.strip, record[1]))), HEADER_WITHIN))
        if not rows:
            raise InputError(f"{source} is empty. It needs a header and at least one row.")
        check_shape(source, columns=max(len(cells) for _, cells in rows))
        start = header_position([cells for _, cells in rows], expected)
        line, cells = rows[start]
        if start:
            note(f"{source}: the header is on {unit} {line}; left out {counted(start, unit)} above it.")
        return cls(source, unit, line, [cell_text(cell) for cell in cells])

    def table_of(self, records: Iterable[Record]) -> Table:
        """Build the table from the records below the header."""
        body: list[Record] = []
        empty: list[int] = []
        for line, row in records:
            if any(map(str.strip, row)):
                body.append((line, row))
            elif len(row) > 1:
                empty.append(line)
        _refuse_ragged(self.source, self.cells, body, self.unit)
        # One pass in the order of memory; Arrow then picks out the columns.
        width, padding = len(self.cells), [""] * len(self.cells)
        flat = pa.array([cell for _, row in body for cell in [*row, *padding][:width]], pa.large_string())
        cells = [tidied(flat.take(np.arange(first, len(flat), width))) for first in range(width)]
        gap = next((line for line in empty if body and line < body[-1][0]), None)
        caveat = f"empty ones, such as {self.unit} {gap}, do not count" if gap else ""
        return replace(self.table_with(cells, [line for line, _ in body]), position_caveat=caveat)

    def table_with(self, cells: Sequence[Column], lines: Sequence[int]) -> Table:
        source, unit = self.source, self.unit
        named = zip(column_names(source, self.cells), self.cells, cells, strict=True)
        columns = {name: column for name, typed, column in named if typed or filled(column).any()}
        if len(lines) > 2 and fold(last := cells[0][-1].as_py()).rstrip(":") in _TOTALS:
            note(f"{source}, {unit} {lines[-1]} starts with {last!r} and was read as data. Delete it if it is a sum.")
        # pandas leaves the name of its first column, the index, empty.
        if unnamed := [name for name in list(columns)[1:] if name not in self.cells]:
            note(f"{source}: the header, on {unit} {self.line}, has no name for {listed(unnamed)}. Is it the header?")
        table = Table(source, columns, lines, unit)
        if not (again := self._repeats(cells)):
            return table
        note(f"{table.place(again[0])} repeats the header; left out {counted(len(again), f'such {unit}')}.")
        return table.take(np.delete(np.arange(len(table)), again).tolist())

    def _repeats(self, cells: Sequence[Column]) -> list[int]:
        """Find the rows that repeat the header, as in joined files, where a byte-order mark may come along."""
        named = [(name, column) for name, column in zip(self.cells, cells, strict=True) if name]
        if len(named) < 2:
            return []
        rows = np.flatnonzero(flags(pc.equal(named[-1][1], named[-1][0]))).tolist()
        return [row for row in rows if all(column[row].as_py().lstrip("\ufeff") == name for name, column in named)]


def header_position(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """Return the header's index. Rows above a header have fewer filled cells than it has."""
    sizes = [sum(1 for cell in row if cell.strip()) for row in rows]
    names = {fold(name) for name in expected}
    hits = [len(names & {fold(cell) for cell in row}) for row in rows]
    best = hits.index(max(hits))
    # One expected name may be a cell's value by chance; two in a row are not.
    if hits[best] > 1 or (hits[best] and max(sizes[:best], default=0) < sizes[best]):
        return best
    usual = median_high(sizes[len(sizes) // 2 :])
    return next(position for position, size in enumerate(sizes) if size > usual / 2)


def _refuse_ragged(source: str, header: Sequence[str], body: Sequence[Record], unit: str) -> None:
    named = max(position for position, name in enumerate(header, 1) if name)
    # Trailing separators are harmless when every row has them. On one row, they hide shifted cells.
    alike = len({len(cells) for _, cells in body}) == 1
    for line, cells in body:
        if len(cells) == len(header) or (alike and len(cells) >= named and not "".join(cells[len(header) :]).strip()):
            continue
        fix = "Put quotes around a cell that holds the separator." if len(cells) > len(header) else "Add the rest."
        raise InputError(
            f"{source}, {unit} {line} has {counted(len(cells), 'cell')}, but the header has {len(header)}. {fix}"
        )
