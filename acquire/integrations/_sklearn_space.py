"""Turns scikit-learn's lists and SciPy's distributions into a space, and its points into an estimator's parameters."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import stats

from acquire.errors import InputError
from acquire.spaces.parameters import Point, is_number
from acquire.spaces.read import MOST_VALUES, read_space

SCORE = "mean test score"

_BRANCH = "which dict"
_TAIL = 1e-3
_DRAWS = 200

Decoder = Callable[[Any], Any]
"""From one of our values to the estimator's."""


@runtime_checkable
class _Sampled(Protocol):
    def rvs(self, *, random_state: Any) -> Any: ...


class EstimatorSpace:
    """The `space` for a dict of parameters, or for a list of such dicts, of which a trial takes one."""

    def __init__(self, given: Mapping[str, Any] | Sequence[Mapping[str, Any]], seed: int) -> None:
        branches = [given] if isinstance(given, Mapping) else list(given)
        if not branches or not all(isinstance(branch, Mapping) for branch in branches):
            raise InputError(f"The space is {given!r}. Give a dict of parameters, or a list of such dicts.")
        self._decoders: dict[str, tuple[str, Decoder]] = {}
        parameters: dict[str, Any] = {}
        if len(branches) > 1 or not branches[0]:
            parameters[_BRANCH] = {"type": "choice", "values": list(range(len(branches))), "ordered": False}
        for number, branch in enumerate(branches):
            # The suffix also keeps `C` apart from `c`, and `id` from a trial's id.
            names = {name: f"{name} ({number}.{place})" for place, name in enumerate(branch)}
            for name, entry in branch.items():
                fields, decode = _parameter(name, entry, seed)
                when = _renamed(fields.get("when") or {}, names, branch)
                parameters[names[name]] = fields | {"when": when | ({_BRANCH: number} if len(branches) > 1 else {})}
                self._decoders[names[name]] = name, decode
        self.space = read_space({"parameters": parameters, "maximize": [SCORE]}, {}, {})

    def params(self, point: Point) -> dict[str, Any]:
        return {name: decode(point[ours]) for ours, (name, decode) in self._decoders.items() if ours in point}


def _renamed(when: Mapping[str, Any], names: Mapping[str, str], branch: Mapping[str, Any]) -> dict[str, Any]:
    """Return a condition in our names and values."""
    renamed = {}
    for parent, values in when.items():
        values = values if isinstance(values, list) else [values]
        if (listed := _listed(branch.get(parent))) is not None and not _is_numeric(listed):
            values = [listed.index(value) if value in listed else repr(value) for value in values]
        renamed[names.get(parent, parent)] = values
    return renamed


def _listed(entry: Any) -> list[Any] | None:
    """Return the values of a list, or of one of our choices, and None for anything else."""
    if isinstance(entry, Mapping):
        entry = entry.get("values") if entry.get("type") == "choice" and "descriptors" not in entry else None
    if isinstance(entry, str) or not isinstance(entry, Iterable):
        return None
    return [value.item() if isinstance(value, np.generic) else value for value in entry]


def _is_numeric(values: Sequence[Any]) -> bool:
    return all(is_number(value) and math.isfinite(value) for value in values)


def _parameter(name: str, entry: Any, seed: int) -> tuple[dict[str, Any], Decoder]:
    if isinstance(entry, _Sampled):
        return _distribution(entry, seed)
    fields, values = dict(entry) if isinstance(entry, Mapping) else {}, _listed(entry)
    if values is None and not fields:
        raise InputError(f"Parameter {name!r} is {entry!r}. Give a list, a SciPy distribution, or a dict with a type.")
    if values is None:
        return fields, _same
    if not _is_numeric(values):
        # Any object may be listed, such as a pipeline's step, so its position stands for it.
        positions = {"type": "choice", "values": list(range(len(values)))}
        return {"ordered": False} | fields | positions, values.__getitem__
    numbers = list(dict.fromkeys(values))
    if len(numbers) < len(set(map(repr, values))):  # To `max_features`, 1 and 1.0 differ.
        return {"type": "choice", "values": list(range(len(values))), "ordered": False}, values.__getitem__
    if len(numbers) > MOST_VALUES:
        return {"type": "int", "low": 0, "high": len(numbers) - 1}, sorted(numbers).__getitem__
    return fields | {"type": "choice", "values": numbers}, _same


def _distribution(entry: Any, seed: int) -> tuple[dict[str, Any], Decoder]:
    """Search a distribution by its quantiles, so that the first trials spread as its draws would."""
    family = entry.dist if isinstance(entry, stats.distributions.rv_frozen) else entry
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        random = np.random.RandomState(seed)
        draws = [entry.rvs(random_state=random) for _ in range(_DRAWS)]
        return _parameter("", draws, seed)
    low, high = entry.support()
    if isinstance(family, stats.rv_continuous):
        ends = {"low": 0 if math.isfinite(low) else _TAIL, "high": 1 if math.isfinite(high) else 1 - _TAIL}
        # A draw is never exactly on a bound, and an estimator may refuse one, as it does C=0.
        return {"type": "float", **ends}, lambda share: float(entry.ppf(min(max(share, 1e-6), 1 - 1e-6)))
    if isinstance(family, type(stats.randint)) and low < high:
        return {"type": "int", "low": int(low), "high": int(high)}, _same
    quantiles = entry.ppf(np.linspace(_TAIL, 1 - _TAIL, _DRAWS))
    return _parameter("", [int(value) if value.is_integer() else value for value in quantiles.tolist()], seed)


def _same(value: Any) -> Any:
    return value
