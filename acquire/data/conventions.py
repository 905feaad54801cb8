"""What a user has said about how files spell numbers and dates. It settles only what a file leaves open."""

from collections.abc import Iterator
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


_stated: ContextVar[Conventions | None] = ContextVar("conventions", default=None)


def stated() -> Conventions:
    return _stated.get() or Conventions()


@contextmanager
def reading(*, decimal: str | None = None, dates: str | None = None) -> Iterator[None]:
    """Within this, `1,234` is read with a `decimal` point or comma, and `01/02/2024` by `dates`: dmy or mdy."""
    for flag, value, known in (("--decimal", decimal, _DECIMALS), ("--dates", dates, _DAY_FIRST)):
        if value is not None and value.strip().lower() not in known:
            raise InputError(f"{flag} {value} is unknown. Use {' or '.join(list(known)[::2])}.")
    token = _stated.set(
        Conventions(
            _DECIMALS[decimal.strip().lower()] if decimal else stated().decimal,
            _DAY_FIRST[dates.strip().lower()] if dates else stated().day_first,
        )
    )
    try:
        yield
    finally:
        _stated.reset(token)
