"""Defines `forbid`, `at_most` and the windows of `match`, in plain Python so that `status` can apply them."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import model_validator

from acquire.settings import Checked
from acquire.spaces.bounds import Span
from acquire.spaces.parameters import Value, is_number, value_key, value_text


class Interval(Span):
    """The numbers between two ends. An open end is not included."""

    low_open: bool = False
    high_open: bool = False

    def __str__(self) -> str:
        above = [] if self.low is None else [f"{'>' if self.low_open else '>='} {self.low:g}"]
        below = [] if self.high is None else [f"{'<' if self.high_open else '<='} {self.high:g}"]
        return " and ".join(above + below)

    def holds(self, numbers: Any, slack: float = 0.0) -> Any:
        """Test a number, or each of an array. One within `slack` of an end counts as lying on it."""
        low, high = self.ends
        is_above = numbers > low + slack if self.low_open else numbers >= low - slack
        return is_above & (numbers < high - slack if self.high_open else numbers <= high + slack)


class Condition(Checked):
    """Is met by any of the `values`, and by a number in any of the `intervals`."""

    values: list[Value] = []  # noqa: RUF012 (pydantic copies defaults)
    intervals: list[Interval] = []  # noqa: RUF012

    def __str__(self) -> str:
        return "is " + " or ".join([*map(value_text, self.values), *map(str, self.intervals)])

    def is_met(self, value: Value) -> bool:
        is_within = is_number(value) and any(interval.holds(value) for interval in self.intervals)
        return is_within or value_key(value) in map(value_key, self.values)


class Forbidden(Checked):
    """No trial may meet all of the `conditions`. An inactive parameter meets none."""

    conditions: dict[str, Condition]

    def __str__(self) -> str:
        return "forbid " + " while ".join(f"{name} {condition}" for name, condition in self.conditions.items())

    @property
    def names(self) -> list[str]:
        return list(self.conditions)

    def allows(self, point: Mapping[str, Value]) -> bool:
        return not all(name in point and condition.is_met(point[name]) for name, condition in self.conditions.items())


class AtMost(Checked):
    """At most `count` of these parameters may differ from zero. An inactive one counts as zero."""

    count: int
    of: list[str]

    def __str__(self) -> str:
        return f"at_most {self.count} of {', '.join(self.of)}"

    @property
    def names(self) -> list[str]:
        return self.of

    def allows(self, point: Mapping[str, Value]) -> bool:
        return sum(bool(point.get(name)) for name in self.of) <= self.count


Rule = Forbidden | AtMost


class Window(Span):
    """Where a result should lie. For a single value `low` equals `high`, and an open side is None."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ends[0] > self.ends[1] or (self.low is None and self.high is None):
            raise ValueError("low must not be above high")
        return self

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"at most {self.high:g}" if self.low is None else f"at least {self.low:g}"
        return f"near {self.low:g}" if self.low == self.high else f"from {self.low:g} to {self.high:g}"

    def distance(self, result: float) -> float:
        # Rounded, so that 6.9 and 7.1 are equally near to 7.
        return float(f"{max(self.ends[0] - result, result - self.ends[1], 0.0):.12g}")
