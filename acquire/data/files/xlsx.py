"""Reads one sheet of an .xlsx file as a table."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, cast

from numpy import base_repr

from acquire.data.cells.locale import stated
from acquire.data.cells.text import cell_text, fold
from acquire.data.files.find_header import HEADER_WITHIN, Header, header_position
from acquire.data.files.limits import MOST_SHEET_CELLS, check_archive
from acquire.data.files.table import Table
from acquire.errors import InputError, listed
from acquire.notes import note

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

# Excel's two built-in percent formats, or one of the user's.
_PERCENT_STYLE = re.compile(rb'<(?:\w+:)?xf [^>]*numFmtId="(?:9|10)"|formatCode="[^"]*%')
_LITERAL = re.compile(r'"[^"]*"|\\.')


def workbook_table(source: str, content: bytes, expected: Collection[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_workbook(source, content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [meta.name for meta in book.sheets_metadata if meta.visible == SheetVisibleEnum.Visible]
        names = visible if (wanted := stated().sheet) is None else [_sheet_named(source, wanted, book.sheet_names)]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source} is not a workbook that can be read ({error}). Save it again as .xlsx.") from None
    if len(sheets) > 1:
        every = listed(repr(sheet.name) for sheet in sheets)
        sheets = [max(sheets, key=lambda sheet: _rank(sheet, expected))]
        note(f"{source} has several sheets ({every}); only {sheets[0].name!r} was read. --sheet names another.")
    rows = sheets[0].to_python(skip_empty_area=False) if sheets else []
    percents = _percent_cells(content, sheets[0].name) if sheets else []
    for row, column in percents:
        rows[row][column] = f"{100 * cast(float, rows[row][column]):.15g}%"
    if percents:
        row, column = percents[0]
        note(f"{source}, row {row + 1}: percentages count as shown, so {rows[row][column]} is not divided by 100.")
    records = list(enumerate(([cell_text(cell) for cell in row] for row in rows), 1))
    header = Header.among(source, records, expected, "row")
    return header.table_of(records[header.line :])


def _sheet_named(source: str, wanted: str, names: Sequence[str]) -> str:
    if found := next((name for name in names if fold(name) == fold(wanted)), None):
        return found
    raise InputError(f"{source} has no sheet {wanted!r}, only {listed(map(repr, names))}. Name one with --sheet.")


def _rank(sheet: "CalamineSheet", expected: Collection[str]) -> tuple[int, bool]:
    """Rank a sheet by the expected names in its header, of which `id` says least, and then by being a table."""
    rows = [[cell_text(cell) for cell in row] for row in sheet.to_python(nrows=2 * HEADER_WITHIN)]
    if not (rows := [row for row in rows if any(row)][:HEADER_WITHIN]):
        return 0, False
    header = set(map(fold, rows[header_position(rows, expected)]))
    found = header & set(map(fold, expected))
    return 2 * len(found) - ("id" in found), bool(found) and len(header - {""}) > 1


def _check_workbook(source: str, content: bytes) -> None:
    """Refuse a sheet that spans too many cells, as Calamine holds every cell up to the last that is filled."""
    check_archive(source, io.BytesIO(content), len(content))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in (name for name in archive.namelist() if "worksheets/" in name and name.endswith(".xml")):
            places = re.findall(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>', archive.read(name))
            columns = max((int(letters, 36) for letters in {letters for letters, _ in places}), default=10)
            width = sum((int(digit, 36) - 9) * 26**power for power, digit in enumerate(base_repr(columns, 36)[::-1]))
            if width * max((int(row) for _, row in places), default=0) > MOST_SHEET_CELLS:
                raise InputError(
                    f"{source} has a sheet that spans over {MOST_SHEET_CELLS:,} cells, which is the limit. "
                    "Delete any stray cell far from the table, or save it as .csv."
                )


def _percent_cells(content: bytes, sheet: str) -> list[tuple[int, int]]:
    """Return the row and column, from 0, of each cell shown as a percentage.

    A typed 85% is saved as 0.85 with a format, which only the slower openpyxl sees.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not any(_PERCENT_STYLE.search(archive.read(n)) for n in archive.namelist() if n.endswith("styles.xml")):
            return []
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # Of features that it could not save again.
        cells = load_workbook(io.BytesIO(content), read_only=True, data_only=True)[sheet]
        cells.reset_dimensions()
        return [
            (cell.row - 1, cell.column - 1)
            for row in cells.iter_rows()
            for cell in row
            if type(cell.value) in (int, float) and "%" in _LITERAL.sub("", cell.number_format)
        ]
