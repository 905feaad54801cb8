"""Reads `match`, which asks for a result near a value or inside a window, and `weights`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from acquire.data.cells.text import fold
from acquire.errors import InputError, suggest
from acquire.spaces.rules.definitions import Window


def read_match(given: object) -> dict[str, Window]:
    """Read each result's window: a number, a pair, `{low: 6, high: 8}`, or text such as `7`, `6:8` and `6:`."""
    if not isinstance(given, Mapping):
        raise InputError(f"match is {given!r}. Write it as `match: {{pH: 7}}`, or `match: {{pH: [6.5, 7.5]}}`.")
    return {str(name).strip(): _window(name, wanted) for name, wanted in given.items()}


def read_weights(given: object, objectives: Sequence[str]) -> dict[str, float]:
    """Read the objectives' weights. If any has one, the others weigh 1."""
    if not isinstance(given, Mapping):
        raise InputError(f"weights is {given!r}. Write it as `weights: {{yield: 3, pH: 1}}`.")
    spelt, weights = {fold(name): name for name in objectives}, dict.fromkeys(objectives if given else (), 1.0)
    for name, weight in given.items():
        if fold(str(name)) not in spelt:
            raise InputError(f"{name!r} has a weight, but is no objective. {suggest(str(name), objectives)}")
        if isinstance(weight, bool) or not re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?", str(weight).strip()):
            raise InputError(f"The weight of {name!r} is {weight!r}. Give a number, of 0 or more.")
        weights[spelt[fold(str(name))]] = float(weight)
    if weights and not any(weights.values()):
        raise InputError("Every weight is 0. Raise one.")
    return weights


def _window(name: object, wanted: object) -> Window:
    ends: Any = [end.strip() or None for end in wanted.split(":")] if isinstance(wanted, str) else wanted
    if isinstance(ends, Mapping):
        ends = {fold(str(key)): end for key, end in ends.items()}
    elif not isinstance(ends, list) or len(ends) in (1, 2):
        pair = ends if isinstance(ends, list) else [ends]
        ends = {"low": pair[0], "high": pair[-1]}
    try:
        if not isinstance(wanted, bool):
            return Window.model_validate(ends)
    except ValidationError:
        pass
    raise InputError(
        f"{name!r} is to match {wanted!r}. Give a number, or a window with its lower end first: [6.5, 7.5] in a "
        f"space, or --match '{name}=6.5:7.5'."
    )
