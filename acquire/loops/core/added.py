"""Puts the columns that people added back beside their rows, in batches and exports."""

import math
from collections.abc import Collection, Sequence

from acquire.data.cells.text import cell_text, fold
from acquire.data.files.write import Cell, Columns
from acquire.storage.told import Cells


def with_added(
    columns: Columns, added: Cells, free_names: Collection[str] = (), *, typed: bool = True
) -> dict[str, Sequence[Cell]]:
    """Append the added columns that have a cell for any of the `id`s. One among `free_names` is filled in instead.

    `typed` gives a column of numbers as numbers.
    """
    rows, joined = [added.get(str(id), {}) for id in columns["id"]], dict(columns)
    ours = set(map(fold, columns))
    for name in dict.fromkeys(name for row in rows for name in row):
        if name in free_names and name in columns:
            joined[name] = [row.get(name, cell) for row, cell in zip(rows, columns[name], strict=True)]
        else:
            cells = [row.get(name) for row in rows]
            joined[f"{name} (added)" if fold(name) in ours else name] = _as_numbers(cells) if typed else cells
    return joined


def _as_numbers(cells: Sequence[str | None]) -> Sequence[Cell]:
    """Return numbers only if that loses nothing: 007 and 1.10 stay text."""
    try:
        values = {cell: float(cell) for cell in cells if cell}
    except ValueError:
        return cells
    if not all(math.isfinite(value) and cell in (cell_text(value), str(value)) for cell, value in values.items()):
        return cells
    return [None if not cell else int(cell) if cell.lstrip("-").isdigit() else values[cell] for cell in cells]
