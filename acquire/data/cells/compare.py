"""Tells a cell that a person changed from one that a spreadsheet only wrote another way."""

import math
import re
from collections.abc import Sequence

from acquire.data.cells.numbers import numbers
from acquire.data.cells.spreadsheet_repair import as_number
from acquire.data.cells.text import text_column

LONGEST_IN_A_SHEET = 32_767
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T][\d:.]+)?")
_LEAST_DIGITS = 3


def is_same_cell(first: str, second: str) -> bool:
    """Return whether two cells are equal but for spacing, or the spelling of a number or a truth value."""
    if first.split() == second.split() or first.lower() == second.lower() in ("true", "false"):
        return True
    return as_number(first) is not None and as_number(first) == as_number(second)


def changed_cells(written: Sequence[str], returned: Sequence[str]) -> list[int]:
    """Return the places of the filled cells that changed, and were not just rounded, cut or reformatted."""
    places = [place for place, (old, new) in enumerate(zip(written, returned, strict=True)) if new and new != old]
    if not places:
        return []
    olds, news = (
        zip(*(numbers(text_column(cells[place] for place in places), mark).tolist() for mark in ".,"), strict=True)
        for cells in (written, returned)
    )
    return [
        place
        for place, old, new in zip(places, olds, news, strict=True)
        if not any(_is_rounded(exact, rounded) for exact in old for rounded in new)
        and not _is_respelt(written[place], returned[place])
    ]


def _is_rounded(exact: float, rounded: float) -> bool:
    """Return whether `rounded` is `exact` to three digits or more. With fewer, a person more likely typed it."""
    return math.isclose(exact, rounded, rel_tol=1e-9) or any(
        float(f"{exact:.{digits}g}") == rounded for digits in range(_LEAST_DIGITS, 10)
    )


def _is_respelt(old: str, new: str) -> bool:
    if _DATE.fullmatch(old) and _DATE.fullmatch(new):
        return _date_parts(old) == _date_parts(new)
    return is_same_cell(old, new) or is_same_cell(old[:LONGEST_IN_A_SHEET], new)


def _date_parts(date: str) -> list[int]:
    """Return a date's numbers, sorted, without the century and without a time's zeros."""
    return sorted(filter(None, (int(part) % 100 for part in re.findall(r"\d+", date))))
