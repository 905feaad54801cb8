"""Writes a table, whole or not at all, in the format that the file's name asks for."""

import csv
import glob
import gzip
import io
import json
import os
import shutil
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, cast

import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from acquire.data.cells.compare import LONGEST_IN_A_SHEET
from acquire.data.cells.text import is_ascii, text_column
from acquire.data.files.formulas import escape_formulas
from acquire.data.files.read import PathLike, format_of
from acquire.data.files.ris_writer import ris_bytes
from acquire.errors import AcquireError, InputError, listed
from acquire.notes import note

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
    """Return whether the format tells numbers from text. Others get cells as they were typed."""
    return format_of(path) not in (".csv", ".tsv", ".ris")


def write_table(path: Path, columns: Columns) -> None:
    write_whole(path, _WRITERS[format_of(path)](columns))


def write_whole(path: Path, content: bytes) -> None:
    with whole_file(path) as file:
        file.write(content)


def write_stream(path: Path, tables: Iterable[pa.Table]) -> int:
    """Write one or more tables with the same columns to one file, and return the number of rows."""
    format, rows, writer, held = format_of(path), 0, None, []
    with whole_file(path) as file, ExitStack() as stack:
        for number, table in enumerate(tables):
            rows += len(table)
            if format == ".parquet":
                writer = writer or stack.enter_context(pq.ParquetWriter(file, table.schema))
                writer.write_table(table)
            elif format in (".jsonl", ".ris"):
                file.write(_WRITERS[format](table.to_pydict()))
            elif format == ".xlsx":
                _check_sheet(table.num_columns, rows)
                held.append(table)
            else:
                _append_delimited(file, table, "," if format == ".csv" else "\t", is_first=not number)
        if format == ".xlsx":
            file.write(_workbook(pa.concat_tables(held).to_pydict()))
    return rows


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    with draft_of(path) as draft:
        with draft.open("wb") as file:
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile(path.name, "wb", 6, file) as packed:
                    yield cast(IO[bytes], packed)
            else:
                yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yield a hidden file or folder name beside `path`. It is deleted afterwards, as are those of killed runs."""
    prefix = f".{path.name[:150]}.{socket.gethostname()[:40]}."
    draft = path.with_name(f"{prefix}{os.getpid()}-{threading.get_native_id()}.tmp")
    try:
        for other in path.parent.glob(f"{glob.escape(prefix)}*-*.tmp"):
            pid = other.name.removeprefix(prefix).partition("-")[0]
            if pid.isdecimal() and not psutil.pid_exists(int(pid)):
                _delete(other)
        yield draft
    except OSError as error:
        raise unwritable(path, error) from None
    finally:
        _delete(draft)


def unwritable(path: Path, error: OSError) -> AcquireError:
    """Explain a failed write. Windows neither replaces nor renames a file that a program has open."""
    advice = " If a program such as Excel has it open, close it there." if isinstance(error, PermissionError) else ""
    return AcquireError(f"{path} could not be written ({error.strerror or error}). The campaign is intact.{advice}")


def _delete(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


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


def _append_delimited(file: IO[bytes], table: pa.Table, delimiter: str, *, is_first: bool) -> None:
    names = escape_formulas(text_column(table.column_names))
    columns = [escape_formulas(c.combine_chunks()) if pa.types.is_large_string(c.type) else c for c in table.columns]
    if is_first and not all(is_ascii(c) for c in [names, *columns] if pa.types.is_large_string(c.type)):
        file.write("\ufeff".encode())
    options = pyarrow.csv.WriteOptions(include_header=is_first, delimiter=delimiter)
    pyarrow.csv.write_csv(pa.table(columns, names.to_pylist()), file, options)


def _check_sheet(columns: int, rows: int) -> None:
    if columns > _SHEET_COLUMNS or rows >= _SHEET_ROWS:
        raise AcquireError("The table has more rows or columns than a sheet holds. Write .csv or .parquet.")


def _parquet(columns: Columns) -> bytes:
    buffer = io.BytesIO()
    pq.write_table(_to_arrow(columns), buffer)
    return buffer.getvalue()


def _workbook(columns: Columns) -> bytes:
    from xlsxwriter import Workbook

    _check_sheet(len(columns), max(map(len, columns.values())))
    _note_cut_cells(columns)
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


def _note_cut_cells(columns: Columns) -> None:
    for name, cells in columns.items():
        if rows := [row for row, cell in enumerate(cells) if isinstance(cell, str) and len(cell) > LONGEST_IN_A_SHEET]:
            which = [f"id {columns['id'][row]!r}" if "id" in columns else f"row {row + 2}" for row in rows]
            note(
                f"A sheet's cell holds {LONGEST_IN_A_SHEET:,} characters, so {name!r} is cut short for "
                f"{listed(which, 20)}. A .csv or .jsonl file has it whole."
            )


_WRITERS: dict[str, Callable[[Columns], bytes]] = {
    ".csv": partial(_delimited, delimiter=","),
    ".tsv": partial(_delimited, delimiter="\t"),
    ".xlsx": _workbook,
    ".parquet": _parquet,
    ".jsonl": json_lines,
    ".ris": ris_bytes,
}
