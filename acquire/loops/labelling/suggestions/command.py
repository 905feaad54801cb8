"""Suggestions from a command: rows go in and suggestions come out, as JSON Lines."""

import math
import tempfile
from collections.abc import Generator, Sequence

from acquire.data.cells.text import fold
from acquire.data.files.read import json_row
from acquire.data.files.write import json_lines
from acquire.data.pools.pool import Pool
from acquire.errors import AcquireError, InputError
from acquire.loops.core.processes import Process, command_words, find_program
from acquire.loops.labelling.answering.read_labels import row_columns
from acquire.loops.labelling.settings import LabellingSettings

Reply = tuple[int, str | None, float | None]
"""A row's number, its suggested class, and the confidence in that."""

_ROWS_AT_ONCE = 10_000


def suggester_arguments(command: str, folder: str) -> list[str]:
    program, *arguments = command_words(command, "--suggester") or [""]
    if (found := find_program(program, folder)) is None:
        raise InputError(
            f"--suggester: {program!r} was not found, or cannot be run. "
            'Name a program, as in --suggester "python guess.py", or a model, as in --suggester llm:MODEL.'
        )
    return [found, *arguments]


def command_replies(settings: LabellingSettings, pool: Pool, rows: Sequence[int]) -> Generator[list[Reply], None, None]:
    """Run the command once on all the `rows`, and yield its replies whenever it pauses."""
    waiting, replies, stray = dict(zip(pool.ids(rows), rows, strict=True)), list[Reply](), ""
    arguments = suggester_arguments(settings.suggester or "", settings.folder)
    with tempfile.TemporaryFile() as file:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            file.write(json_lines(row_columns(pool, rows[start : start + _ROWS_AT_ONCE], typed=True)))
        file.seek(0)
        try:
            process = Process(arguments, settings.folder, {"PYTHONIOENCODING": "utf-8"}, stdin=file)
        except OSError as error:
            raise AcquireError(f"The suggester could not start ({error.strerror}). Check --suggester.") from None
        with process:
            for line in process.lines():
                cells = {fold(key): cell for key, cell in (json_row(line.text) or {}).items()}
                label = cells.get(fold(settings.target), cells.get("suggestion"))
                if label is not None and cells.get("id") in waiting:
                    replies.append((waiting.pop(cells["id"]), label or None, _number(cells.get("confidence"))))
                else:
                    stray = stray or line.text.strip()[:80]
                if replies and not process.has_unread_lines:
                    yield replies
                    replies = []
    if process.status or len(waiting) == len(rows):
        ending = f"exited with status {process.status}" if process.status else "suggested nothing"
        shape = f' It printed {stray!r}, where {{"id": ..., "{settings.target}": ...}} was expected.' * bool(stray)
        raise AcquireError(
            f"The suggester {ending}.{shape} Its replies are stored. Mend it, then run `acquire resume`."
        )
    if waiting:
        yield [(row, None, None) for row in waiting.values()]


def _number(cell: str | None) -> float | None:
    try:
        return value if math.isfinite(value := float(cell or "nan")) else None
    except ValueError:
        return None
