"""Reads the contexts that are given for a batch, and stands in for those that nobody has measured."""

import statistics
from collections.abc import Mapping, Sequence

import numpy as np

from acquire.data.cells.text import cell_text
from acquire.errors import InputError, suggest
from acquire.spaces.axes import OrderedAxis
from acquire.spaces.parameters import Choice, Point, Value, is_number, value_text
from acquire.spaces.read_results import Empty, read_values
from acquire.spaces.rules.read import parameter_named
from acquire.spaces.space import Space


def read_given(space: Space, given: object, *, is_bounded: bool) -> Point:
    """Parse `{context: value}`. Unless `is_bounded`, a number may lie outside those that the space has."""
    if not isinstance(given, Mapping):
        raise InputError(f"given is {given!r}. Give a dict, such as {{'humidity': 40}}.")
    point: Point = {}
    for key, cell in given.items():
        if not space.contexts:
            raise InputError(f"--given names {key!r}, but no parameter is a context. Mark it, with --context.")
        if (name := parameter_named(key, space.parameters, "--given")) not in space.contexts:
            raise InputError(f"--given names {name!r}, which acquire chooses. {suggest(name, space.contexts)}")
        parameter = space.parameters[name]
        text = value_text(cell) if cell is None or isinstance(cell, list | dict) else cell_text(cell)
        (value,) = read_values(name, parameter, [text], lambda _: "--given", None, ())
        if isinstance(value, Empty):
            raise InputError(f"--given has no value for {name!r}. Give one, or fill it in with the results.")
        if is_bounded and not parameter.spans(value):
            raise InputError(f"--given {name}={text} lies outside the space. Correct it, or widen the range.")
        point[name] = value
    return point


def typical(space: Space, points: Sequence[Mapping[str, Value]]) -> Point:
    """Give each context the median of its numbers so far, or its latest category; before any, its default or middle."""
    found: Point = {}
    for name in space.contexts:
        parameter, seen = space.parameters[name], [point[name] for point in points if name in point]
        if parameter.is_quantity:
            numbers = [value for value in seen if isinstance(value, int | float) and is_number(value)]
            seen = [statistics.median_low(numbers)] if numbers else []
        else:
            seen = list(filter(parameter.holds, seen))
        if seen or parameter.default is not None:
            found[name] = seen[-1] if seen else parameter.default
        elif isinstance(parameter, Choice) and not parameter.is_ordered:
            found[name] = parameter.values[0]
        else:
            axis = OrderedAxis(parameter)
            found[name] = axis.value(axis.nearest(axis.from_unit(np.array([0.5]))).item())
    return found


def completed(space: Space, points: Sequence[Point]) -> list[Point]:
    """Fill in the contexts that points lack: a number by its typical value, and a category by the one before."""
    if not space.contexts:
        return list(points)
    usual, filled = typical(space, points), []
    categories = [n for n in space.contexts if isinstance(p := space.parameters[n], Choice) and not p.is_ordered]
    usual |= {name: next((point[name] for point in points if name in point), usual[name]) for name in categories}
    for point in points:
        usual |= {name: point[name] for name in categories if name in point}
        filled.append(usual | point)
    return filled
