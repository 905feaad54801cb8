"""Writes a table, whole or not at all, in the format that the file's name asks for."""

import csv
import gzip
import io
import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from acquire.data.cells import is_ascii, text_column
from acquire.data.formulas import escape_formulas
from acquire.data.reading import PathLike, format_of
from acquire.errors import AcquireError, InputError, listed

Cell = str | int | float | None
Columns = Mapping[str, Sequence[Cell]]

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384


def writable_path(out: PathLike, other_formats: Sequence[str] = ()) -> Path:
    path, formats = Path(os.path.expanduser(out)), [*_WRITERS, *other_formats]
    if format_of(path) not in formats:
        raise InputError(f"{path} is of no format that acquire writes. End its name with {listed(formats)}.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise InputError(f"The folder of {path} does not exist. Create it, or name another.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"The folder of {path} is read-only. Name another.")
    return path


def has_number_cells(path: Path) -> bool:
    """Whether the format tells numbers from text. Others get cells as they were typed."""
    return format_of(path) not in (".csv", ".tsv")


def write_table(path: Path, columns: Columns) -> None:
    write_whole(path, _WRITERS[format_of(path)](columns))


def write_whole(path: Path, content: bytes) -> None:
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(gzip.compress(content) if path.suffix.lower() == ".gz" else content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise AcquireError(f"{path} could not be written ({error.strerror}). The campaign is intact.") from None
    finally:
        temporary.unlink(missing_ok=True)


def to_frame(columns: Columns) -> pd.DataFrame:
    frame: pd.DataFrame = _to_arrow(columns).to_pandas()
    return frame


def to_rows(columns: Columns) -> list[dict[str, Cell]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def json_lines(columns: Columns) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in to_rows(columns)).encode()


def _needs_text(cell: Cell, whole_numbers_below: int) -> bool:
    return isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= whole_numbers_below)


def _to_arrow(columns: Columns) -> pa.Table:
    def typed(cells: Sequence[Cell]) -> pa.Array:
        if all(cell is None for cell in cells) or any(_needs_text(cell, 2**63) for cell in cells):
            return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
        return pa.array(cells)

    return pa.table({name: typed(cells) for name, cells in columns.items()})


def _delimited(columns: Columns, delimiter: str) -> bytes:
    text = [escape_formulas(text_column([name, *cells])) for name, cells in columns.items()]
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows(zip(*(column.to_pylist() for column in text), strict=True))
    # Excel reads a file as UTF-8 only if it starts with a byte-order mark.
    return buffer.getvalue().encode("utf-8" if all(map(is_ascii, text)) else "utf-8-sig")


def _parquet(columns: Columns) -> bytes:
    buffer = io.BytesIO()
    pq.write_table(_to_arrow(columns), buffer)
    return buffer.getvalue()


def _workbook(columns: Columns) -> bytes:
    from xlsxwriter import Workbook

    if len(columns) > _SHEET_COLUMNS or max(map(len, columns.values())) >= _SHEET_ROWS:
        raise AcquireError("The table has more rows or columns than a sheet holds. Write .csv or .parquet.")
    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        bold, as_typed = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        for position, (name, cells) in enumerate(columns.items()):
            # The text format keeps Excel from turning a typed 01 into 1.
            numeric = any(isinstance(cell, int | float) for cell in cells)
            sheet.set_column(position, position, min(max(len(name) + 2, 12), 40), None if numeric else as_typed)
            sheet.write_string(0, position, name, bold)
            for row, cell in enumerate(cells, 1):
                if _needs_text(cell, 10**15):
                    sheet.write_string(row, position, str(cell))
                elif cell is not None:
                    sheet.write_number(row, position, cell)
    return buffer.getvalue()


_WRITERS: dict[str, Callable[[Columns], bytes]] = {
    ".csv": partial(_delimited, delimiter=","),
    ".tsv": partial(_delimited, delimiter="\t"),
    ".xlsx": _workbook,
    ".parquet": _parquet,
    ".jsonl": json_lines,
}
