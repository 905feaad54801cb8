"""Describes an uploaded table for the set-up page: its columns, and a first guess at what it is for."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from acquire.data.cells.locale import reading
from acquire.data.cells.text import filled, fold
from acquire.data.files.limits import check_archive
from acquire.data.files.read import read_table
from acquire.data.files.table import Table
from acquire.errors import InputError
from acquire.loops.core.lookup import campaign_name
from acquire.notes import held_notes
from acquire.web.api import Json
from acquire.web.setup.choices import Choices
from acquire.web.setup.reading import Layout, conventions
from acquire.web.uploads import messages_about
from acquire.web.wording import for_setup, plain

_EXAMPLES, _LONGEST_EXAMPLE, _SAMPLE_ROWS = 4, 60, 5000
_MOST_COMPARED = 10
_ANSWER_NAMES = ("label", "class", "target", "result", "decision", "include", "included", "label_included", "relevant")
_OTHER_NAMES = ("id", "notes", "note", "comment", "comments")


def preview(path: Path, choices: Choices) -> Json:
    """A `problem` with the choices comes beside the columns, so that the person can mend it there."""
    with conventions(choices):
        with messages_about(path, for_setup) as file_notes:
            layout = Layout.of(path, choices)
        readings, notes, problem = dict[str, str](), list[str](), None
        try:
            with messages_about(path, for_setup) as notes:
                readings = layout.readings()
        except InputError as error:
            problem = plain(error)
    table = layout.source.table
    return {
        "name": campaign_name(None, path, ""),
        "rows": len(table),
        "columns": [_described(table, name) | {"reading": readings.get(name)} for name in table.columns],
        "likely_job": "screen" if table.texts else "label",
        "likely_target": _likely_target(table),
        "notes": [*file_notes, *notes],
        "problem": problem,
    }


def _described(table: Table, name: str) -> Json:
    is_filled = filled(table.columns[name])
    sample = Table(table.source, {name: table.columns[name].filter(is_filled)[:_SAMPLE_ROWS]}, [])
    cells = islice(dict.fromkeys(sample.text(name)), _EXAMPLES)
    examples = [cell if len(cell) <= _LONGEST_EXAMPLE else f"{cell[:_LONGEST_EXAMPLE]}…" for cell in cells]
    return {"name": name, "filled": int(is_filled.sum()), "examples": examples}


def _likely_target(table: Table) -> str | None:
    """Guess by the name, or else take the last column that is mostly empty. A reference's fields often are."""
    named = [name for name in table.columns if fold(name) in _ANSWER_NAMES]
    others = [] if table.texts else [name for name in table.columns if fold(name) not in _OTHER_NAMES]
    return next(iter([*named, *(name for name in reversed(others) if filled(table.columns[name]).mean() < 0.5)]), None)


def sheets_of(path: Path) -> Json:
    """List a workbook's visible `sheets`, and name the `sheet` with the largest table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def cells_in(sheet: str) -> int:
        with reading(sheet=sheet), held_notes(drop=True), suppress(InputError):
            return len(table := read_table(path)) * len(table.columns)
        return 0

    names = []
    with messages_about(path), suppress(CalamineError):  # The preview says what is wrong with such a file.
        if path.suffix == ".xlsx":
            check_archive(path, path, path.stat().st_size)
            sheets = CalamineWorkbook.from_path(path).sheets_metadata
            names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    return {"sheets": names, "sheet": max(names[:_MOST_COMPARED], key=cells_in)} if len(names) > 1 else {"sheets": []}
