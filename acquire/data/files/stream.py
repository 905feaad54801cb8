"""Reads rows a block at a time, so that a file of any length fits in memory. Workbooks, RIS and .npz are read whole."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, cast

import pyarrow as pa
import pyarrow.parquet as pq

from acquire.data.files.csv import delimited_tables
from acquire.data.files.limits import LONGEST_CELL, check_shape
from acquire.data.files.read import (
    TEXT_COLUMN,
    checked,
    existing_file,
    format_of,
    from_arrow,
    from_json_lines,
    lines_table,
    names_a_column,
    unreadable,
)
from acquire.data.files.ris import is_ris
from acquire.data.files.table import Table
from acquire.data.pools.build import Rows, Source, read_source
from acquire.errors import InputError

_BLOCK = 2**22
_CELLS_AT_ONCE = 2**19


def stream_sources(rows: Rows, expected: Sequence[str]) -> Iterator[Source]:
    is_file = isinstance(rows, str | os.PathLike) and not Path(os.path.expanduser(rows)).is_dir()
    path = existing_file(cast(str, rows)) if is_file else None
    if path is None or (format := format_of(path)) not in (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet"):
        yield from _in_blocks(read_source(rows, expected))
        return
    try:
        head = next(_text_blocks(path), "") if format == ".txt" else ""
        if is_ris(head):
            yield from _in_blocks(read_source(rows, expected))
            return
        if format == ".txt" and not names_a_column(head, expected):
            for line, block in _numbered(path):
                yield Source(checked(lines_table(str(path), block, line)), None, path, {TEXT_COLUMN: "text"})
            return
        for table in _tables(path, format, expected):
            yield Source(checked(table), None, path)
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        raise unreadable(path, error) from None


def _in_blocks(whole: Source) -> Iterator[Source]:
    width = len(whole.table.columns) if whole.array is None else whole.array[0].size
    size = max(_CELLS_AT_ONCE // max(width, 16), 1)
    for start in range(0, len(whole.table), size):
        table = whole.table.take(range(start, min(start + size, len(whole.table))))
        if whole.array is None:
            yield replace(whole, table=table)
        else:
            yield Source(table, whole.array[start : start + size])


def _tables(path: Path, format: str, expected: Sequence[str]) -> Iterator[Table]:
    if format == ".parquet":
        file, start = pq.ParquetFile(_opened(path)), 0
        check_shape(str(path), columns=file.metadata.num_columns)
        for batch in file.iter_batches(max(_CELLS_AT_ONCE // max(file.metadata.num_columns, 16), 1)):
            yield from_arrow(str(path), pa.Table.from_batches([batch]), start, file.metadata.num_rows)
            start += len(batch)
    elif format in (".jsonl", ".ndjson"):
        yield from (from_json_lines(str(path), block, line) for line, block in _numbered(path) if block.strip())
    else:
        yield from delimited_tables(str(path), _text_blocks(path, quoted=True), expected)


def _numbered(path: Path) -> Iterator[tuple[int, str]]:
    line = 1
    for block in _text_blocks(path):
        yield line, block
        line += block.count("\n")


def _text_blocks(path: Path, *, quoted: bool = False) -> Iterator[str]:
    """Yield blocks of whole lines. With `quoted`, a block does not end inside quotes."""
    with io.TextIOWrapper(_opened(path), _encoding(path), errors="replace") as file:
        block = file.read(_BLOCK).removeprefix("\ufeff")
        while block:
            extra, quotes = [file.readline(8 * _BLOCK)], block.count('"')
            if len(extra[0]) == 8 * _BLOCK:
                raise InputError(f"{path} has a line of over {8 * _BLOCK:,} characters. Is it a table?")
            room, quotes = LONGEST_CELL, quotes + extra[0].count('"')
            while quoted and quotes % 2 and room > 0 and (line := file.readline(room)):
                extra.append(line)
                room, quotes = room - len(line), quotes + line.count('"')
            yield "".join([block, *extra, file.readline(_BLOCK) if room <= 0 else ""])
            block = file.read(_BLOCK)


def _encoding(path: Path) -> str:
    """Return the encoding that `read.decode` would find, from the first block that is not ASCII."""
    from bs4.dammit import EncodingDetector, UnicodeDammit

    with _opened(path) as file:
        blocks = iter(partial(file.read, _BLOCK), b"")
        sample = next((block + file.readline(_BLOCK) for block in blocks if not block.isascii()), b" ")
    marked = EncodingDetector.strip_byte_order_mark(sample)[1]
    return marked or UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"


def _opened(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb"))
