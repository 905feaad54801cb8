"""Defines censored results, such as `<5`, which are only known to lie beyond a limit.

A stored answer holds only numbers, so it has the limit under the result's name, and again under `NAME <` or `NAME >`.
"""

from collections.abc import Mapping
from typing import Any, Self

SIDES = {"<": -1, ">": 1}


class Limit(float):
    """A result that lies below this number, if `sign` is `<`, or else above it. It equals no plain number."""

    sign: str

    def __new__(cls, value: float, sign: str) -> Self:
        limit = super().__new__(cls, value)
        limit.sign = sign
        return limit

    def __eq__(self, other: object) -> bool:
        return sign_of(other) == self.sign and float(self) == float(other)  # type: ignore[arg-type]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((float(self), self.sign))

    def __str__(self) -> str:
        return f"{self.sign}{float(self):.15g}"


def sign_of(result: object) -> str:
    """Return `<` or `>` for a censored result, and '' for any other."""
    return result.sign if isinstance(result, Limit) else ""


def limit_key(name: str, sign: str) -> str:
    return f"{name} {sign}"


def with_limits(answer: Mapping[str, Any]) -> dict[str, Any]:
    """Turn a stored answer into results, of which the censored ones are `Limit`s."""
    results = dict(answer)
    for name, sign in ((name, sign) for name in answer for sign in SIDES if limit_key(name, sign) in answer):
        results[name] = Limit(results.pop(limit_key(name, sign)), sign)
    return results


def stored_form(results: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `with_limits`."""
    limits = {name: result for name, result in results.items() if isinstance(result, Limit)}
    keys = {key: float(limit) for name, limit in limits.items() for key in (name, limit_key(name, limit.sign))}
    return {**results, **keys}


def shown(answer: Mapping[str, Any]) -> dict[str, Any]:
    """Give a stored answer's results as a person wrote them, with text for a censored one."""
    return {name: str(value) if isinstance(value, Limit) else value for name, value in with_limits(answer).items()}
