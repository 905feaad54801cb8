"""Reads a table from a file or a DataFrame. No cell is given a type here that its source did not give it."""

import csv
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from acquire.data.cells import Column, cell_text, fold, text_column, tidied
from acquire.data.formulas import unescape_formulas
from acquire.data.grid import HEADER_WITHIN, Record, table_from_grid
from acquire.data.numbers import doubtful_point
from acquire.data.table import Table, column_names
from acquire.errors import InputError, listed
from acquire.notes import note

PathLike = str | os.PathLike[str]

TEXT_COLUMN = "text"

_DELIMITERS = ",;\t|"
_SAMPLE_OF_LINE = 2000


def read_table(source: PathLike | pd.DataFrame, expected: Collection[str] = ()) -> Table:
    """`expected` are column names that help to find the header."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    path = existing_file(source)
    reader = _READERS.get(format_of(path))
    if reader is None:
        raise InputError(f"{path} is of no format that acquire reads as a table. Save it as {listed(_READERS)}.")
    return reader(str(path), file_bytes(path), expected)


def read_lines(path: Path, expected: Collection[str]) -> Table | None:
    """A text file as one text a line. None if it is a table: its first line, or its header, names a column."""
    lines = dict(enumerate(io.StringIO(decode(file_bytes(path)), newline=None), 1))
    lines = {number: line for number, line in lines.items() if line.strip()}
    names = {fold(name) for name in expected}
    for place, line in enumerate(islice(lines.values(), HEADER_WITHIN)):
        cells = {fold(cell).strip('"') for cell in re.split(f"[{_DELIMITERS}]", line)}
        if len(names & cells) > (place > 0):
            return None
    if not lines:
        raise InputError(f"{path} is empty. Give it one text a line.")
    gaps = "empty lines do not count" if max(lines) > len(lines) else ""
    return Table(str(path), {TEXT_COLUMN: text_column(lines.values())}, list(lines), "line", position_caveat=gaps)


def file_bytes(path: Path) -> bytes:
    try:
        content = path.read_bytes()
        return gzip.decompress(content) if path.suffix.lower() == ".gz" else content
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Check that the file is whole and yours to read.") from None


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
    """A line of JSON Lines as text cells, with numbers as typed (1.10 is not 1.1). None if it is no object."""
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
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _from_delimited(source: str, content: bytes, expected: Collection[str]) -> Table:
    text = decode(content)
    delimiter = _delimiter(list(islice(io.StringIO(text, newline=None), HEADER_WITHIN)), expected)
    table = table_from_grid(source, _records(source, text, delimiter), expected, "line")
    columns = {
        unescape_formulas(pa.array([name]))[0].as_py(): unescape_formulas(c) for name, c in table.columns.items()
    }
    if delimiter != ";":
        return replace(table, columns=columns)
    for name, column in columns.items():
        if (row := doubtful_point(column)) is not None:
            note(f"{table.place(row)}: took the point in {column[row].as_py()!r}, column {name!r}, as a decimal point.")
    return replace(table, columns=columns, decimal=",")


def _delimiter(lines: list[str], expected: Collection[str]) -> str:
    """The one that sets off the expected columns in the first line, such as a batch's. Else clevercsv's choice."""
    names = {fold(name) for name in expected}
    for delimiter in _DELIMITERS:
        cells = [fold(cell).strip('"') for cell in "".join(lines[:1]).split(delimiter)]
        if len(names.intersection(cells)) > 1:
            return delimiter
    from clevercsv import Detector

    sample = "".join(line[:_SAMPLE_OF_LINE].rstrip("\n") + "\n" for line in lines)
    dialect = Detector().detect(sample, delimiters=_DELIMITERS) if sample.strip() else None
    return (dialect and dialect.delimiter) or ","


def _records(source: str, text: str, delimiter: str) -> Iterator[Record]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line} cannot be read ({error}). Close its quotes, and double any quote inside them."
        ) from None


def _from_workbook(source: str, content: bytes, expected: Collection[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = (meta.name for meta in book.sheets_metadata if meta.visible == SheetVisibleEnum.Visible)
        sheets = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    except CalamineError as error:
        raise InputError(f"{source} is not a workbook that can be read ({error}). Save it again as .xlsx.") from None
    if len(sheets) > 1:
        note(f"{source} has several sheets; only the first, {sheets[0].name!r}, was read.")
    rows = sheets[0].to_python(skip_empty_area=False) if sheets else []
    return table_from_grid(source, enumerate(([cell_text(c) for c in row] for row in rows), 1), expected, "row")


def _from_json_lines(source: str, content: bytes, expected: Collection[str]) -> Table:
    rows = {}
    for number, line in enumerate(io.StringIO(decode(content), newline=None), 1):
        if line.strip():
            if (row := json_row(line)) is None:
                raise InputError(f'{source}, line {number} is not a JSON object. Write one {{"column": ...}} a line.')
            rows[number] = row
    if not rows:
        raise InputError(f"{source} is empty. It needs one JSON object a line.")
    names = dict.fromkeys(name for row in rows.values() for name in row)
    columns = {name: pa.array([row.get(name, "") for row in rows.values()], pa.large_string()) for name in names}
    return Table(source, columns, list(rows), "line")


def _from_parquet(source: str, content: bytes, expected: Collection[str]) -> Table:
    try:
        table = pq.ParquetFile(pa.BufferReader(content)).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is not a Parquet file that can be read ({error}). Write it again.") from None
    names = column_names(source, [cell_text(name) for name in table.column_names])
    named = zip(names, table.columns, strict=True)
    # pandas saves an unnamed index under this name; it is no column of the user's.
    columns = {name: tidied(c.combine_chunks()) for name, c in named if not name.startswith("__index_level_")}
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        # A named index of evenly spaced numbers, such as ids from 1, is saved in the metadata alone.
        if isinstance(index, dict) and index["name"] and cell_text(index["name"]) not in columns:
            steps = range(index["start"], index["stop"], index["step"])
            columns |= {cell_text(index["name"]): pa.array(steps)} if len(steps) == len(table) else {}
    return Table(source, columns, range(1, len(table) + 1))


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
    ".txt": _from_delimited,
    ".xlsx": _from_workbook,
    ".parquet": _from_parquet,
    ".jsonl": _from_json_lines,
    ".ndjson": _from_json_lines,
}
