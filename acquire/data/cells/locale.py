"""Holds the user's stated conventions for reading files, which settle only what a file leaves ambiguous."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from acquire.errors import InputError

_DECIMALS = {"point": ".", ".": ".", "comma": ",", ",": ","}
_DAY_FIRST = {"dmy": True, "day-first": True, "mdy": False, "month-first": False}


@dataclass(frozen=True)
class Conventions:
    decimal: str | None = None
    day_first: bool | None = None
    sheet: str | None = None
    missing: object = None


_stated: ContextVar[Conventions | None] = ContextVar("conventions", default=None)


def stated() -> Conventions:
    return _stated.get() or Conventions()


@contextmanager
def reading(
    *,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
    missing: str | float | Iterable[object] | None = None,
) -> Iterator[None]:
    """Say how files are written, for all that is read within this `with` block.

    Args:
        decimal: `point` or `comma`: the decimal mark, which settles what `1,234` means.
        dates: `dmy` or `mdy`, which settles what `01/02/2024` means.
        sheet: The sheet to read, if the file is a workbook.
        missing: A mark, or several, that means no answer yet, such as `PENDING`.
    """
    for flag, value, known in (("--decimal", decimal, _DECIMALS), ("--dates", dates, _DAY_FIRST)):
        if value is not None and value.strip().lower() not in known:
            raise InputError(f"{flag} {value} is unknown. Use {' or '.join(list(known)[::2])}.")
    mark = _DECIMALS[decimal.strip().lower()] if decimal else stated().decimal
    day_first = _DAY_FIRST[dates.strip().lower()] if dates else stated().day_first
    sheet = stated().sheet if sheet is None else str(sheet)
    token = _stated.set(Conventions(mark, day_first, sheet, stated().missing if missing is None else missing))
    try:
        yield
    finally:
        _stated.reset(token)
