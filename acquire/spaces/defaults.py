"""Completes the parameters' defaults to one point, which is a campaign's first trial."""

import numpy as np

from acquire.spaces.domain import Domain
from acquire.spaces.parameters import Choice, Parameter, Point, Range, Value, value_key
from acquire.spaces.space import Space

_TRIES = 256


def default_point(space: Space) -> Point | None:
    """Return the point, or None if the space has no default, or allows no point with its defaults.

    Without a default, a number takes its middle, a fidelity its high, and a choice null or else its first value.
    It has no contexts.
    """
    given = {name: _spelt(p) for name, p in space.parameters.items() if p.default is not None and not p.context}
    if not given:
        return None
    domain = Domain(space)
    centre = domain.spread(np.full((1, len(domain.axes)), 0.5))[0]
    plain: Point = {}
    for column, (name, parameter) in enumerate(space.parameters.items()):
        if isinstance(parameter, Choice) and (parameter.holds(None) or not parameter.is_ordered):
            plain[name] = None if parameter.holds(None) else parameter.values[0]
        elif isinstance(parameter, Range) and parameter.fidelity:
            plain[name] = domain.ordered[column].value(parameter.high)
        else:
            axis = domain.ordered[column]
            middle = float(axis.nearest(centre[[column]])[0])
            plain[name] = axis.value(middle if axis.count else axis.tidy(middle))
    if space.holds(point := _active(space, plain | given)):
        return point
    # Only constraints and rules can be in the way, so the parameters that have no default move to meet them.
    constrained = space.constrained | {name for rule in space.rules for name in rule.names}
    free = constrained - given.keys()
    narrowed = domain.pinning(given)
    for coordinates in narrowed.sample(_TRIES, 0) if free else ():
        moved = {name: value for name, value in narrowed.point(coordinates).items() if name in free}
        if space.holds(point := _active(space, plain | moved | given)):
            return point
    return None


def _spelt(parameter: Parameter) -> Value:
    """Return the default as the parameter's other values are typed: 8 for an int's 8.0."""
    if isinstance(parameter, Choice):
        return next(value for value in parameter.values if value_key(value) == value_key(parameter.default))
    assert isinstance(parameter.default, int | float)
    return int(parameter.default) if parameter.type == "int" else float(parameter.default)


def _active(space: Space, values: Point) -> Point:
    point: Point = {}
    for name, parameter in space.parameters.items():
        if parameter.is_active(point) and not parameter.context:
            point[name] = values[name]
    return point
