"""Parses linear conditions such as `a + 2*b <= 1`, on parameters or on results. Nothing is ever evaluated as code."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from acquire.errors import InputError, suggest

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_SIDES = r"<=|>=|==|=|<|>"
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Linear:
    """A condition that the weighted sum of the named values stands in `relation` to `bound`."""

    text: str
    weights: dict[str, float]
    relation: Literal["<=", "<", "=="]
    bound: float

    def holds(self, values: Mapping[str, Any]) -> bool:
        """Return whether the values meet the condition, which they do not if one is missing."""
        if not all(isinstance(values.get(name), int | float) for name in self.weights):
            return False
        terms: list[float] = [weight * values[name] for name, weight in self.weights.items()]
        excess, slack = math.fsum(terms) - self.bound, _TOLERANCE * max(map(abs, terms))
        return {"<=": excess <= slack, "<": excess < -slack, "==": abs(excess) <= slack}[self.relation]

    def among(self, active: Collection[str]) -> "Linear | None":
        """Return the constraint as it applies when only these parameters are active, or None if it does not apply.

        It lapses with any of its parameters, unless it fixes a mixture's total, which the others then make up.
        """
        weights = {name: weight for name, weight in self.weights.items() if name in active}
        if len(weights) == len(self.weights):
            return self
        is_total = self.relation == "==" and all(weight * self.bound > 0 for weight in self.weights.values())
        return replace(self, weights=weights) if weights and is_total else None


def read_constraint(text: str, names: Collection[str]) -> list[Linear]:
    """Parse a constraint over `names`, which may hold spaces and signs.

    A chain, `0 <= a - b <= 1`, gives a condition for each link.
    """
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = (
        rf"(?P<name>{known})(?!\w)|(?P<number>{_NUMBER})|(?P<relation>{_SIDES})|(?P<sign>[-+*/])|(?P<other>\w+|\S)"
    )
    sides: list[list[tuple[str, str]]] = [[]]
    relations = []
    for match in re.finditer(pattern, _plain(text)):
        if match.lastgroup == "relation":
            relations.append(match[0])
            sides.append([])
        elif match.lastgroup == "other" and match[0][0].isalpha():
            raise InputError(f"The constraint {text!r} names {match[0]!r}, no parameter. {suggest(match[0], names)}")
        else:
            sides[-1].append((str(match.lastgroup), match[0]))
    sums = [_sum(tokens) for tokens in sides]
    if not relations or None in sums:
        raise InputError(f"The constraint {text!r} is not linear. Write it like 'a + 2*b <= 1' or 'a + b == 1'.")
    return [_linear(text, sums[i] or {}, relation, sums[i + 1] or {}) for i, relation in enumerate(relations)]


def read_requirement(text: str) -> list[Linear]:
    """Parse one result against numbers: `latency <= 20`, or `2 <= pH <= 9`. Its name may hold any other sign."""
    parts = [part.strip() for part in re.split(f"({_SIDES})", _plain(text))]
    names = [part for part in parts[::2] if not re.fullmatch(rf"[+-]?{_NUMBER}", part)]
    if len(parts) < 3 or len(names) != 1 or not names[0] or re.search(r"\s[-+*/]\s", names[0]):
        raise InputError(f"The requirement {text!r} is not one result against a number. Write it like 'cost <= 20'.")
    if {"=", "=="} & set(parts):
        raise InputError(f"The requirement {text!r} asks for an exact result. Give a range, like '4 <= pH <= 5'.")
    return read_constraint(text, names)


def _plain(text: str) -> str:
    return text.replace("\N{LESS-THAN OR EQUAL TO}", "<=").replace("\N{GREATER-THAN OR EQUAL TO}", ">=")


def _sum(tokens: list[tuple[str, str]]) -> dict[str, float] | None:
    """Return each name's weight, with the constant under '', or None if the tokens are no sum of such terms."""
    shape = "".join(text if kind == "sign" else {"name": "v", "number": "n"}.get(kind, "?") for kind, text in tokens)
    term = r"(?:(?:n(?:[*/]n)*\*?)?v|n)(?:[*/]n)*"
    if not re.fullmatch(rf"[+-]?{term}(?:[+-]-?{term})*", shape):
        return None
    weights: dict[str, float] = {}
    for match in re.finditer(rf"[+-]*{term}", shape):
        name, weight = "", (-1.0) ** match[0].count("-")
        for position in range(*match.span()):
            text = tokens[position][1]
            if shape[position] == "v":
                name = text
            elif shape[position] == "n":
                weight *= (1 / float(text) if float(text) else math.inf) if shape[position - 1] == "/" else float(text)
        weights[name] = weights.get(name, 0.0) + weight
    return weights if all(map(math.isfinite, weights.values())) else None


def _linear(text: str, left: dict[str, float], relation: str, right: dict[str, float]) -> Linear:
    if relation.startswith(">"):
        left, right = right, left
    weights = {name: left.get(name, 0.0) - right.get(name, 0.0) for name in left | right}
    bound = 0.0 - weights.pop("", 0.0)
    if not any(weights.values()):
        raise InputError(f"{text!r} compares only numbers. Name what it limits, or remove it.")
    kind: Literal["<=", "<", "=="] = "==" if relation in ("=", "==") else "<" if len(relation) == 1 else "<="
    return Linear(text, {name: weight for name, weight in weights.items() if weight}, kind, bound)
