"""Predicts along one parameter, with the others as in one trial, and marks where no trial could be run."""

import math
from collections.abc import Sequence

import numpy as np

from acquire.evaluation.metrics import Z_90
from acquire.models.tuning_model import TuningModel
from acquire.spaces.axes import Axis, OrderedAxis
from acquire.spaces.parameters import Point, Range, Value, is_number
from acquire.spaces.space import Space
from acquire.storage.records import Json

_POINTS = 40
# As a share of the range: how near to a forbidden stretch a slice goes.
_CLEARANCE = 1e-6


def slice_of(surface: TuningModel, around: Point, name: str, target: str) -> Json | None:
    """Give the `points`, which of them are `allowed`, and the `target`'s mean there with its 90% interval.

    `adjusted` names the parameters that move too, to keep a total. None if fewer than two points are allowed.
    """
    space, axis = surface.posterior.space, surface.domain.axes[name]
    values = _values(space, axis, name, around[name])
    points = [_with_totals_kept(space, _moved(surface, around, name, value), name) for value in values]
    if sum(allowed := [space.spans(point) for point in points]) < 2:
        return None
    forecast = surface.forecasts(points)[target]
    assert forecast.model_share is not None
    mean = forecast.tempered(np.sqrt(forecast.model_share))
    tied = _tied(space, around, name)
    return {
        "parameter": name,
        "target": target,
        "values": values,
        "points": points,
        "allowed": allowed,
        "adjusted": [other for other in tied if any(point.get(other) != around[other] for point in points)],
        "best": around[name],
        "log": isinstance(axis, OrderedAxis) and axis.log,
        **{key: mean.at(reach).tolist() for key, reach in (("low", -Z_90), ("middle", 0), ("high", Z_90))},
    }


def _values(space: Space, axis: Axis, name: str, own: Value) -> list[Value]:
    """Spread values over an axis. The trial's `own` is among them, and so are both sides of each forbidden end."""
    if axis.count and axis.count <= _POINTS:
        return [axis.value(level) for level in axis.levels().tolist()]
    coordinates = [*axis.spread(np.linspace(0, 1 - 1e-12, _POINTS)), axis.coordinate(own)]
    if isinstance(axis, OrderedAxis) and isinstance(axis.parameter, Range):
        conditions = [rule.conditions[name] for rule in space.forbid if name in rule.conditions]
        ends = [end for condition in conditions for interval in condition.intervals for end in interval.ends]
        ends += [axis.coordinate(value) for condition in conditions for value in condition.values]
        step = axis.parameter.spacing or _CLEARANCE * (axis.high - axis.low)
        coordinates += [end + side * step for end in ends if math.isfinite(end) for side in (-1, 0, 1)]
    elif not axis.parameter.holds(own):
        coordinates.pop()
    places = axis.nearest(np.array(coordinates)) if isinstance(axis, OrderedAxis) else coordinates
    return [axis.value(place) for place in np.unique(places).tolist()]


def _moved(surface: TuningModel, around: Point, name: str, value: Value) -> Point:
    """Change one value. A parameter that this makes active, or a context that is missing, is as when last tried."""
    wanted, point = around | {name: value}, dict[str, Value]()
    for key, parameter in surface.posterior.space.parameters.items():
        if parameter.is_active(point) and (
            known := next((p for p in [wanted, *surface.points[::-1]] if key in p), None)
        ):
            point[key] = known[key]
    return point


def _tied(space: Space, point: Point, name: str) -> list[str]:
    """List the other ranges of the point that are in an equality, such as a mixture's total."""
    names = {key for linear in space.linear_at(point) if linear.relation == "==" for key in linear.weights}
    return [k for k, p in space.parameters.items() if k in names and k != name and k in point and isinstance(p, Range)]


def _with_totals_kept(space: Space, point: Point, name: str) -> Point:
    """Meet the equalities again by moving the other parameters in them, each in proportion to its amount.

    So a mixture keeps its ratios, and an absent ingredient stays out unless the others cannot make up the total.
    """
    totals = [
        linear for linear in space.linear_at(point) if linear.relation == "==" and point.keys() >= {*linear.weights}
    ]
    if not (names := _tied(space, point, name)) or all(total.holds(point) for total in totals):
        return point
    weights = np.array([[total.weights.get(key, 0.0) for key in names] for total in totals])  # [totals, names]
    fixed = [sum(w * _amount(point[key]) for key, w in total.weights.items() if key not in names) for total in totals]
    wanted = np.array([total.bound for total in totals]) - fixed
    low, high = np.array([_ends(space, key) for key in names]).T
    amounts = np.array([_amount(point[key]) for key in names])
    for shares in (np.abs(amounts), high - low):
        for _ in names:  # Each pass meets the totals, or takes one more parameter to a bound.
            spread = shares * weights
            moved = amounts + spread.T @ np.linalg.pinv(spread @ weights.T) @ (wanted - weights @ amounts)
            amounts = moved.clip(low, high)
            shares = np.where(amounts == moved, shares, 0.0)
        if np.allclose(weights @ amounts, wanted, rtol=1e-10, atol=1e-12):
            break
    return point | dict(zip(names, amounts.round(13).tolist(), strict=True))


def _ends(space: Space, name: str) -> Sequence[float]:
    parameter = space.parameters[name]
    assert isinstance(parameter, Range)
    return parameter.low, parameter.high


def _amount(value: Value) -> float:
    return float(value) if isinstance(value, int | float) and is_number(value) else 0.0
