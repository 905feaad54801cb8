"""Prints results to standard output, and notes, progress and errors to standard error. Users' text stays text."""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from acquire.errors import without_passwords
from acquire.notes import logger
from acquire.progress import bars_console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    """Spell out control characters, so that a cell cannot command the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", str(text))


def console(*, stderr: bool = False) -> Console:
    if stderr and (showing := bars_console()):
        return showing
    # Piped output is never wrapped or cut.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 10_000
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(text: str, *, stderr: bool = False, style: str = "", end: str = "\n") -> None:
    console(stderr=stderr).print(Text(plain(text), style), soft_wrap=True, end=end)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD if sys.stdout.isatty() else None, show_edge=False, pad_edge=False)
    for name in header:
        grid.add_column(Text(plain(name)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    if sys.stdout.isatty():
        console().print(grid)
        return
    with (piped := console()).capture() as captured:
        piped.print(grid)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def sketch(values: Sequence[float], text: Callable[[float], str]) -> str:
    """Show a curve in one line: drawn at a terminal, and otherwise as a few of its values."""
    if not sys.stdout.isatty() or "utf" not in (sys.stdout.encoding or "").lower():
        return " -> ".join(text(values[place]) for place in sorted({(len(values) - 1) * i // 4 for i in range(5)}))
    low, span = min(values), max(values) - min(values) or 1
    bars = "".join("▁▂▃▄▅▆▇█"[round(7 * (value - low) / span)] for value in values)
    return f"{text(values[0])} {bars} {text(values[-1])}"


def document(value: Any) -> None:
    print(json.dumps(value, indent=2))


def error(message: str, *, as_json: bool, lead: str = "Error: ") -> None:
    message = without_passwords(message)
    say(lead + message, stderr=True, style="red")
    if as_json:
        document({"error": message})


class _Notes(logging.Handler):
    """Shows a note once if two steps of a command give it in a row."""

    _last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) != self._last:
            say(("Note: " if record.levelno >= logging.WARNING else "") + text, stderr=True)
        self._last = text


@contextmanager
def showing_notes() -> Iterator[None]:
    handler, level = _Notes(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
