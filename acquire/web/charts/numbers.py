"""Writes numbers for a report: what a person told, as they told it, and an estimate with the digits that matter."""

from collections.abc import Mapping
from typing import Any

from acquire.evaluation.metrics import SHARES
from acquire.spaces.parameters import value_text

_DIGITS_TOLD, _DIGITS_SET, _MOST_DIGITS = 8, 12, 12


def as_told(value: object) -> str:
    """Write a result or an answer. Its name has no say: a result named accuracy may well be in percent."""
    return f"{value:.{_DIGITS_TOLD}g}" if isinstance(value, float) else str(value)


def as_set(value: Any) -> str:
    """Write a parameter's value, exactly enough to run it again."""
    return f"{value:.{_DIGITS_SET}g}" if isinstance(value, float) else value_text(value)


def settings_text(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {as_set(value)}" for name, value in point.items())


def number(value: object, metric: str = "") -> str:
    """Write a figure that acquire worked out. One of its own metrics that is a share is given in percent."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.1%}" if metric in SHARES else _rounded(value, 4)


def distinct_texts(*values: float, metric: str = "") -> list[str]:
    """Write an estimate and its interval's ends, with more digits where the usual ones would make them look equal."""
    if metric in SHARES:
        return [number(float(value), metric) for value in values]
    spellings = ([_rounded(value, digits) for value in values] for digits in range(4, _MOST_DIGITS + 1))
    return next((texts for texts in spellings if len(set(texts)) == len(set(values))), list(map(as_told, values)))


def estimate(value: float, low: float, high: float, *, metric: str = "") -> str:
    return "{} ({} to {})".format(*distinct_texts(value, low, high, metric=metric))


def _rounded(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:,.{digits}g}"
