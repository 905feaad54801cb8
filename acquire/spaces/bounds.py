"""Defines the bounds of a result, such as 0 to 100 for a yield."""

import math
from collections.abc import Mapping
from typing import Self

from pydantic import ValidationError, model_validator

from acquire.errors import InputError
from acquire.settings import Checked


class Span(Checked):
    """The numbers from `low` to `high`. An end that is None is infinite."""

    low: float | None = None
    high: float | None = None

    @property
    def ends(self) -> tuple[float, float]:
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high


class Bounds(Span):
    """The values that a result can take. Either side may be open."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ends[0] >= self.ends[1]:
            raise ValueError("low must be below high")
        return self


def read_bounds(given: object) -> dict[str, Bounds]:
    """Read each result's bounds: `{low: 0, high: 100}`, a pair, or text such as `0:100` and `0:`."""
    if not isinstance(given, Mapping):
        raise InputError(f"results is {given!r}. Write it as `results: {{yield: {{low: 0, high: 100}}}}`.")
    return {str(name).strip(): _bounds(name, ends) for name, ends in given.items()}


def _bounds(name: object, given: object) -> Bounds:
    ends = [end.strip() or None for end in given.split(":")] if isinstance(given, str) else given
    if isinstance(ends, list | tuple) and len(ends) == 2:
        ends = dict(zip(("low", "high"), ends, strict=True))
    elif isinstance(ends, Mapping):
        ends = {str(key).lower(): end for key, end in ends.items()}
    try:
        return Bounds.model_validate(ends)
    except ValidationError:
        raise InputError(
            f"The bounds of {name!r} are {given!r}. Give two numbers, the lower first: {{low: 0, high: 100}} in a "
            f"space, or --results '{name}=0:100'. Either may be left out."
        ) from None
