"""The first sheet of an .xlsx file as a table."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection
from typing import cast

from numpy import base_repr

from acquire.data.cells import cell_text
from acquire.data.grid import Header
from acquire.data.limits import MOST_SHEET_CELLS, check_archive
from acquire.data.table import Table
from acquire.errors import InputError
from acquire.notes import note

# Excel's two built-in percent formats, or one of the user's.
_PERCENT_STYLE = re.compile(rb'<(?:\w+:)?xf [^>]*numFmtId="(?:9|10)"|formatCode="[^"]*%')
_LITERAL = re.compile(r'"[^"]*"|\\.')


def workbook_table(source: str, content: bytes, expected: Collection[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_workbook(source, content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = (meta.name for meta in book.sheets_metadata if meta.visible == SheetVisibleEnum.Visible)
        sheets = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source} is not a workbook that can be read ({error}). Save it again as .xlsx.") from None
    if len(sheets) > 1:
        note(f"{source} has several sheets; only the first, {sheets[0].name!r}, was read.")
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


def _check_workbook(source: str, content: bytes) -> None:
    """Calamine holds every cell up to the last that is filled, however far off that is."""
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
    """Rows and columns from 0. A typed 85% is saved as 0.85 with a format, which only the slower openpyxl sees."""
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
