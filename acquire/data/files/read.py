"""Reads a table from a file or a DataFrame. No cell is given a type here that its source did not give it."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from acquire.data.cells.text import Column, cell_text, fold, is_numeric, text_column, tidied
from acquire.data.files.csv import DELIMITERS, delimited_tables
from acquire.data.files.find_header import HEADER_WITHIN
from acquire.data.files.limits import LONGEST_CELL, check_shape, check_size, most_unpacked
from acquire.data.files.ris import is_ris, ris_table
from acquire.data.files.table import Table, column_names
from acquire.data.files.xlsx import workbook_table
from acquire.errors import InputError, listed

PathLike = str | os.PathLike[str]

TEXT_COLUMN = "text"


def read_table(source: PathLike | pd.DataFrame, expected: Collection[str] = ()) -> Table:
    """Read a file or a DataFrame. `expected` are column names that help to find the header."""
    if isinstance(source, pd.DataFrame):
        return checked(_from_frame(source))
    path = existing_file(source)
    reader = _READERS.get(format_of(path))
    if reader is None:
        raise InputError(f"{path} is of no format that acquire reads as a table. Save it as {listed(_READERS)}.")
    return checked(reader(str(path), file_bytes(path), expected))


def checked(table: Table) -> Table:
    check_shape(table.source, len(table), len(table.columns))
    for name, column in table.columns.items():
        if not is_numeric(column) and column.nbytes > LONGEST_CELL:
            lengths = pc.binary_length(column).to_numpy()
            if lengths.max() > LONGEST_CELL and len(column[row := int(lengths.argmax())].as_py()) > LONGEST_CELL:
                raise InputError(
                    f"{table.place(row)}: column {name[:40]!r} has over {LONGEST_CELL:,} characters, the limit for a "
                    "cell. Shorten it."
                )
    return table


def read_lines(path: Path, expected: Collection[str]) -> Table | None:
    """Read a text file as one text a line, or return None if it is a table."""
    if is_ris(text := decode(file_bytes(path))) or names_a_column(text, expected):
        return None
    if not text.strip():
        raise InputError(f"{path} is empty. Give it one text a line.")
    return checked(lines_table(str(path), text, 1))


def names_a_column(text: str, expected: Collection[str]) -> bool:
    """Return whether the text names an expected column in its first line, or two in a header further down."""
    names, lines = {fold(name) for name in expected}, filter(str.strip, io.StringIO(text[: 2**20], newline=None))
    return any(
        len(names & {fold(cell).strip('"') for cell in re.split(f"[{DELIMITERS}]", line)}) >= (2 if place else 1)
        for place, line in enumerate(islice(lines, HEADER_WITHIN))
    )


def lines_table(source: str, text: str, first_line: int) -> Table:
    lines = {number: line for number, line in enumerate(io.StringIO(text, newline=None), first_line) if line.strip()}
    gaps = "empty lines do not count" if max(lines, default=0) >= first_line + len(lines) else ""
    return Table(source, {TEXT_COLUMN: text_column(lines.values())}, list(lines), "line", position_caveat=gaps)


def file_bytes(path: Path) -> bytes:
    try:
        check_size(path, size := path.stat().st_size)
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as file:
            check_size(path, len(content := file.read(most_unpacked(size) + 1)), most_unpacked(size))
        return content
    except (OSError, EOFError, zlib.error) as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} cannot be read ({error}). Check that the file is whole and yours to read.")


def existing_file(source: PathLike) -> Path:
    path = Path(os.path.expanduser(source))
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if not path.exists():
        raise InputError(f"{path} does not exist. Check its name and folder.")
    return path


def format_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def json_row(line: str) -> dict[str, str] | None:
    """Parse a line of JSON Lines into text cells, with numbers as typed (1.10 is not 1.1); None if it is no object."""
    try:
        row = json.loads(line, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None
    if not isinstance(row, dict):
        return None
    if any(isinstance(value, list | dict) for value in row.values()):
        row |= {key: value for key, value in json.loads(line).items() if isinstance(value, list | dict)}
    return {cell_text(key): json.dumps(v) if isinstance(v, bool) else cell_text(v) for key, v in row.items()}


def decode(content: bytes) -> str:
    from bs4 import UnicodeDammit

    # The byte-order mark, then these in order. Choosing by likelihood would garble UTF-8 such as a lone tick.
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "" if content else ""


def _from_delimited(source: str, content: bytes, expected: Collection[str]) -> Table:
    return next(delimited_tables(source, [decode(content)], expected))


def _from_text(source: str, content: bytes, expected: Collection[str]) -> Table:
    text = decode(content)
    return ris_table(source, text) if is_ris(text) else next(delimited_tables(source, [text], expected))


def from_json_lines(source: str, text: str, first_line: int = 1) -> Table:
    rows = {}
    for number, line in enumerate(io.StringIO(text, newline=None), first_line):
        if line.strip():
            if (row := json_row(line)) is None:
                raise InputError(f'{source}, line {number} is not a JSON object. Write one {{"column": ...}} a line.')
            rows[number] = row
    if not rows:
        raise InputError(f"{source} is empty. It needs one JSON object a line.")
    names = dict.fromkeys(name for row in rows.values() for name in row)
    check_shape(source, len(rows), len(names))
    columns = {name: pa.array([row.get(name, "") for row in rows.values()], pa.large_string()) for name in names}
    return Table(source, columns, list(rows), "line")


def _from_parquet(source: str, content: bytes, expected: Collection[str]) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        check_shape(source, file.metadata.num_rows, file.metadata.num_columns)
        unpacked = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        check_size(source, max(unpacked, 4 * file.metadata.num_rows * file.metadata.num_columns))
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is not a Parquet file that can be read ({error}). Write it again.") from None
    return from_arrow(source, table, 0, len(table))


def from_arrow(source: str, table: pa.Table, start: int, total: int) -> Table:
    """Build a table from the rows of a Parquet file that begin at `start`. The file has `total` rows."""
    names = column_names(source, [cell_text(name) for name in table.column_names])
    named = zip(names, table.columns, strict=True)
    # pandas saves an unnamed index under this name; it is no column of the user's.
    columns = {name: tidied(c.combine_chunks()) for name, c in named if not name.startswith("__index_level_")}
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        # A named index of evenly spaced numbers, such as ids from 1, is saved in the metadata alone.
        if isinstance(index, dict) and index["name"] and cell_text(index["name"]) not in columns:
            steps = range(index["start"], index["stop"], index["step"])
            if len(steps) == total:
                columns[cell_text(index["name"])] = pa.array(steps[start : start + len(table)])
    return Table(source, columns, range(start + 1, start + len(table) + 1))


def _from_frame(frame: pd.DataFrame) -> Table:
    source = "the DataFrame"
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = column_names(source, [cell_text(name) for name in frame.columns])
    columns = {name: _from_series(series) for name, (_, series) in zip(names, frame.items(), strict=True)}
    in_order = frame.index.equals(pd.RangeIndex(len(frame)))
    return Table(source, columns, range(len(frame)), position_caveat="" if in_order else "its index plays no part")


def _from_series(series: pd.Series) -> Column:
    if isinstance(series.dtype, pd.StringDtype) or (series.dtype.kind in "iuf" and not hasattr(series, "sparse")):
        return tidied(pa.chunked_array([pa.array(series)]).combine_chunks())
    return text_column(series)


_READERS: dict[str, Callable[[str, bytes, Collection[str]], Table]] = {
    ".csv": _from_delimited,
    ".tsv": _from_delimited,
    ".txt": _from_text,
    ".ris": lambda source, content, expected: ris_table(source, decode(content)),
    ".xlsx": workbook_table,
    ".parquet": _from_parquet,
    **dict.fromkeys([".jsonl", ".ndjson"], lambda source, content, expected: from_json_lines(source, decode(content))),
}
