"""Defines the parameters of a search space, in plain Python so that `status` can read them."""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import JsonValue, Strict, StrictBool, StrictFloat, StrictInt, StrictStr, model_validator

from acquire.settings import Checked

Scalar = StrictBool | StrictInt | StrictFloat | StrictStr | None
Value = Scalar | Annotated[list[JsonValue], Strict()] | dict[str, JsonValue]
"""Only a choice has lists and mappings as values, such as a network's layer sizes."""
Point = dict[str, Value]
"""A trial's parameters. One whose condition does not hold is left out."""

_LARGEST = 1e15  # Whole numbers are exact up to here, in floats and in spreadsheets.


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def value_text(value: Value) -> str:
    """Spell a value as a space file does, and as a command gets it."""
    return value if isinstance(value, str) else json.dumps(value)


def value_key(value: Value) -> tuple[bool, Scalar]:
    """Return a key that is equal for 1 and 1.0, but not for 1 and true."""
    if isinstance(value, list | dict):
        return False, json.dumps(value, sort_keys=True)
    return isinstance(value, bool), value


def point_key(point: Mapping[str, Value]) -> frozenset[object]:
    return frozenset((name, value_key(value)) for name, value in point.items())


class _Parameter(Checked):
    default: Value = None
    shared: bool = False
    context: bool = False
    when: dict[str, list[Value]] = {}  # noqa: RUF012 (pydantic copies defaults)

    def is_active(self, point: Mapping[str, Value]) -> bool:
        return all(
            parent in point and value_key(point[parent]) in map(value_key, values)
            for parent, values in self.when.items()
        )


class Range(_Parameter):
    type: Literal["float", "int"]
    low: float
    high: float
    log: bool = False
    step: float | None = None
    fidelity: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high:
            fix = "Swap them." if self.low > self.high else "To fix a value, make it a choice with one value."
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g}). {fix}")
        if self.log and self.low <= 0:
            raise ValueError(f"a log scale needs low above 0, and it is {self.low:g}. Raise low, or drop log.")
        if self.step is not None and not 0 < self.step <= (self.high - self.low) * (1 + 1e-9):
            raise ValueError(f"step ({self.step:g}) must be above 0, and at most high - low.")
        if self.type == "int" and any(number % 1 for number in (self.low, self.high, self.step or 1)):
            raise ValueError("an int needs whole numbers for low, high and step. Round them, or use type float.")
        if max(-self.low, self.high) > (_LARGEST if self.spacing else 1e100):
            raise ValueError("its bounds are too large to count in. Use a larger unit.")
        if self.fidelity and (self.low <= 0 or self.when):
            raise ValueError("a fidelity needs low above 0, and no `when`.")
        if self.fidelity and self.spacing and abs(math.remainder((self.high - self.low) / self.spacing, 1)) > 1e-9:
            raise ValueError("a fidelity must reach high, so high - low must be a multiple of step.")
        if self.default is not None:
            if not isinstance(self.default, int | float) or not is_number(self.default) or not self.holds(self.default):
                raise ValueError(f"default ({self.default!r}) must be a number from low to high.")
            if self.type == "int" and self.default % 1:
                raise ValueError(f"default ({self.default!r}) must be a whole number, as this is an int.")
        return self

    @property
    def is_quantity(self) -> bool:
        return True

    @property
    def spacing(self) -> float | None:
        """The distance between values, which start at `low`. None if they are continuous."""
        return self.step or (1.0 if self.type == "int" else None)

    @property
    def count(self) -> int | None:
        return math.floor((self.high - self.low) / self.spacing + 1e-9) + 1 if self.spacing else None

    def holds(self, value: Value) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high

    def spans(self, value: Value) -> bool:
        return self.holds(value)


class Choice(_Parameter):
    """A parameter that takes one of `values`. `descriptors` has, for each property, a number for each value."""

    type: Literal["choice"]
    values: list[Value]
    ordered: bool | None = None
    descriptors: dict[str, list[float]] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.values:
            raise ValueError("values is empty. List at least one.")
        seen: set[object] = set()
        for value in self.values:
            spellings = {value_key(value), value_text(value).strip()}
            if spellings & seen:
                raise ValueError(f"values has {value_text(value)!r} twice. Remove one.")
            if isinstance(value, str) and (not value.strip() or "\0" in value):
                raise ValueError(f"the value {value!r} cannot be written in a table. Give it a name, or use null.")
            seen |= spellings
        if self.default is not None and not self.holds(self.default):
            raise ValueError(f"default ({value_text(self.default)}) is none of its values. Add it to them.")
        if self.descriptors and self.ordered:
            raise ValueError("descriptors take the place of an order. Drop one of the two.")
        return self

    @property
    def is_numeric(self) -> bool:
        return all(map(is_number, self.values))

    @property
    def is_ordered(self) -> bool:
        """Whether the values have an order. Numbers do, unless the space says otherwise."""
        return self.is_numeric and not self.descriptors if self.ordered is None else self.ordered

    @property
    def is_quantity(self) -> bool:
        """Whether the values are ordered numbers, as a range's are."""
        return self.is_numeric and self.is_ordered

    @property
    def count(self) -> int:
        return len(self.values)

    def holds(self, value: Value) -> bool:
        return value_key(value) in map(value_key, self.values)

    def spans(self, value: Value) -> bool:
        """Return whether this is one of the values, or a number between ordered ones, such as a weighed amount."""
        if self.is_quantity and is_number(value):
            return min(self.values) <= value <= max(self.values)  # type: ignore[type-var,operator]
        return self.holds(value)


Parameter = Range | Choice
