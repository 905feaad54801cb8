"""Reads CSV and TSV text: a long, regular body with Arrow, and any other with `csv`, which locates faults."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from acquire.data.cells.locale import stated
from acquire.data.cells.numbers import doubtful_point
from acquire.data.cells.text import filled, fold, tidied
from acquire.data.files.find_header import HEADER_WITHIN, Header, Record
from acquire.data.files.formulas import unescape_formulas
from acquire.data.files.limits import LONGEST_CELL
from acquire.data.files.table import Table
from acquire.errors import InputError
from acquire.notes import note

DELIMITERS = ",;\t|"
_SAMPLE_OF_LINE = 2000
_LONG = 2**17
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))


def delimited_tables(source: str, blocks: Iterable[str], expected: Collection[str]) -> Iterator[Table]:
    """Yield a table for each block of whole records. The first block holds the header."""
    blocks = iter(blocks)
    first = next(blocks, "")
    lines = list(islice(_lines(first), HEADER_WITHIN))
    if lines and "\0" in lines[0]:
        raise InputError(f"{source} is no text, or is UTF-16 without a byte-order mark. Save it as UTF-8.")
    delimiter = _delimiter(lines, expected)
    header = Header.among(source, _records(source, first, delimiter, 1), expected, "line")
    next_line = next((line for line, _ in _records(source, first, delimiter, 1) if line > header.line), None)
    body = first[sum(map(len, islice(_lines(first), next_line - 1))) :] if next_line else ""
    line = next_line or header.line + 1
    for block in chain([body], blocks):
        table = _read_regular(header, block, delimiter, line) if len(block) > _LONG else None
        yield _finished(table or header.table_of(_records(source, block, delimiter, line)), delimiter)
        line += block.count("\n") or block.count("\r")


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def _delimiter(lines: list[str], expected: Collection[str]) -> str:
    """Return the delimiter that separates the expected columns in some line, or else clevercsv's choice."""
    names = {fold(name) for name in expected}
    for line in lines:
        for delimiter in DELIMITERS:
            if len(names.intersection(fold(cell).strip('"') for cell in line.split(delimiter))) > 1:
                return delimiter
    from clevercsv import Detector

    sample = "".join(line[:_SAMPLE_OF_LINE].rstrip("\r\n") + "\n" for line in lines).replace("\0", "")
    dialect = Detector().detect(sample, delimiters=DELIMITERS) if sample.strip() else None
    return (dialect and dialect.delimiter) or ","


def _records(source: str, text: str, delimiter: str, first_line: int) -> Iterator[Record]:
    reader, line = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True), first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        fix = "Shorten the cell, or close its quotes" if "limit" in str(error) else "Close its quotes"
        raise InputError(
            f"{source}, line {line} cannot be read ({error}). {fix}, and double any quote inside them."
        ) from None


def _read_regular(header: Header, text: str, delimiter: str, first_line: int) -> Table | None:
    """Read the text with Arrow.

    Return None unless each line is one row with the header's cells, some of them filled.
    """
    names = [str(position) for position in range(len(header.cells))]
    if '"' in text and (f'{delimiter} "' in text or '\n "' in text or text.count('"') % 2):
        return None
    try:
        read = pyarrow.csv.read_csv(
            io.BytesIO(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if len(read) != text.count("\n", 0, len(text) - 1) + 1:
        return None
    cells, is_filled = [tidied(column.combine_chunks()) for column in read.columns], np.zeros(len(read), dtype=bool)
    for column in cells:
        is_filled |= filled(column)
        if is_filled.all():
            return header.table_with(cells, range(first_line, first_line + len(read)))
    return None


def _finished(table: Table, delimiter: str) -> Table:
    columns = {
        unescape_formulas(pa.array([name]))[0].as_py(): unescape_formulas(c) for name, c in table.columns.items()
    }
    if delimiter != ";" or stated().decimal:
        return replace(table, columns=columns)
    for name, column in columns.items():
        if (row := doubtful_point(column)) is not None:
            cell = f"{column[row].as_py()!r}, column {name!r}"
            note(f"{table.place(row)}: took the point in {cell}, as a decimal point. See --decimal.")
    return replace(table, columns=columns, decimal=",")
