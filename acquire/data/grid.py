"""Finds the table in the rows of a CSV file or a sheet, which may hold titles and empty rows too."""

from collections.abc import Collection, Iterable, Sequence
from statistics import median_high

import pyarrow as pa

from acquire.data.cells import Column, cell_text, filled, fold, tidied
from acquire.data.table import Table, column_names
from acquire.errors import InputError, counted
from acquire.notes import note

Record = tuple[int, Sequence[str]]
"""A row's number in its file, and its cells."""

HEADER_WITHIN = 30


def table_from_grid(source: str, records: Iterable[Record], expected: Collection[str], unit: str) -> Table:
    """`expected` are column names that help to recognise the header."""
    rows = [(line, cells) for line, cells in records if any(map(str.strip, cells))]
    if not rows:
        raise InputError(f"{source} is empty. It needs a header and at least one row.")
    start = _header_position([cells for _, cells in rows[:HEADER_WITHIN]], expected)
    (header_line, header), body = rows[start], rows[start + 1 :]
    if start:
        note(f"{source}: the header is on {unit} {header_line}; left out {counted(start, unit)} above it.")
    header = [cell_text(cell) for cell in header]
    _refuse_ragged(source, header, body, unit)

    cells: list[Column] = [
        tidied(pa.array([row[position] if position < len(row) else "" for _, row in body], pa.large_string()))
        for position in range(len(header))
    ]
    named = zip(column_names(source, header), header, cells, strict=True)
    columns = {name: column for name, typed, column in named if typed or filled(column).any()}
    if len(body) > 2 and fold(last := body[-1][1][0]).rstrip(":") in ("total", "totals", "sum", "grand total"):
        note(f"{source}, {unit} {body[-1][0]} starts with {last!r} and was read as data. Delete it if it is a sum.")
    return Table(source, columns, [line for line, _ in body], unit)


def _header_position(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """What stands above a header has fewer filled cells than the header."""
    sizes = [sum(1 for cell in row if cell.strip()) for row in rows]
    names = {fold(name) for name in expected}
    hits = [len(names & {fold(cell) for cell in row}) for row in rows]
    best = hits.index(max(hits))
    # One expected name may be a cell's value by chance; two in a row are not.
    if hits[best] > 1 or (hits[best] and max(sizes[:best], default=0) < sizes[best]):
        return best
    usual = median_high(sizes[len(sizes) // 2 :])
    return next(position for position, size in enumerate(sizes) if size > min(2, usual / 2) or size >= usual)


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
