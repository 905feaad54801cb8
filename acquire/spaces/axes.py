"""Maps each parameter to one coordinate of a point, and to the features that a model sees.

A coordinate is the number itself, or else the value's position among the choices. It is NaN where the parameter is
inactive.
"""

from collections.abc import Iterable
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from acquire.spaces.parameters import Choice, Parameter, Range, Value, is_number, value_key

Floats = NDArray[np.float64]

_DIGITS = 6


def is_spread_by_ratio(levels: Floats) -> bool:
    """Return whether sorted numbers, such as 1, 4, 16, 64, are clearly more even on a log scale."""
    if len(levels) < 3 or levels[0] <= 0:
        return False
    even = np.linspace(0, 1, len(levels))
    linear, log = (np.abs((v - v[0]) / (v[-1] - v[0]) - even).mean() for v in (levels, np.log(levels)))
    return bool(log < linear / 2 and levels[-1] >= 8 * levels[0])


class OrderedAxis:
    """Maps an ordered parameter to one feature, from 0 to 1 between the bounds, and beyond for points outside."""

    def __init__(self, parameter: Parameter) -> None:
        self.parameter, self.count = parameter, parameter.count
        self.gap = 1 / max(self.count - 1, 1) if self.count else 0.0
        self._by_position = isinstance(parameter, Choice) and not parameter.is_numeric
        if isinstance(parameter, Range):
            self.low, self.high, self.log = parameter.low, parameter.high, parameter.log
            if parameter.spacing and self.count:
                self.high = min(self.high, self.low + (self.count - 1) * parameter.spacing)
        else:
            self._values = {self.coordinate(value): value for value in parameter.values}
            self._levels = np.array(sorted(self._values), dtype=np.float64)
            self.low, self.high, self.log = self._levels[0], self._levels[-1], is_spread_by_ratio(self._levels)
        self._start = self._scaled(np.float64(self.low))
        self._span = (self._scaled(np.float64(self.high)) - self._start) or 1.0

    def coordinate(self, value: Value) -> float:
        """Return a value's coordinate, which is infinite if it has no place here, as after an edit of the space."""
        if self._by_position:
            assert isinstance(self.parameter, Choice)
            keys = [value_key(known) for known in self.parameter.values]
            return float(keys.index(value_key(value))) if value_key(value) in keys else np.inf
        return float(value) if is_number(value) else np.inf  # type: ignore[arg-type]

    def value(self, coordinate: float) -> Value:
        parameter = self.parameter
        if isinstance(parameter, Choice):
            return self._values[coordinate]
        if parameter.type == "int":
            return round(coordinate)
        if not parameter.step:
            return float(coordinate)
        # In decimals, so that three steps of 0.1 make 0.3.
        steps = round((coordinate - self.low) / parameter.step)
        return min(float(Decimal(str(self.low)) + steps * Decimal(str(parameter.step))), parameter.high)

    def tidy(self, coordinate: float) -> float:
        """Round off the digits that are finer than a millionth of the range."""
        size = coordinate if self.log and self.high > 10 * self.low else self.high - self.low
        rounded = round(float(coordinate), _DIGITS - int(np.ceil(np.log10(size))))
        return min(max(rounded, self.low), self.high) + 0.0

    def levels(self) -> Floats:
        if isinstance(self.parameter, Choice):
            return self._levels
        return self.nearest(np.linspace(self.low, self.high, self.count or 2))

    def nearest(self, coordinates: Floats) -> Floats:
        coordinates = coordinates.clip(self.low, self.high)
        if isinstance(self.parameter, Choice):
            units = self.unit(self._levels)
            return self._levels[np.searchsorted((units[1:] + units[:-1]) / 2, self.unit(coordinates))]
        step = self.parameter.spacing
        return self.low + np.round((coordinates - self.low) / step) * step if step else coordinates

    def unit(self, coordinates: Floats) -> Floats:
        return (self._scaled(coordinates) - self._start) / self._span

    def from_unit(self, units: Floats) -> Floats:
        scaled = self._start + units * self._span
        return (np.exp(scaled) if self.log else scaled).clip(self.low, self.high)

    def spread(self, uniform: Floats) -> Floats:
        """Map uniform numbers to coordinates. The levels at the ends get a whole share."""
        if isinstance(self.parameter, Choice):
            return np.take(self._levels, (uniform * len(self._levels)).astype(np.int64))
        margin = 0.5 / (self.count - 1) if self.count and not self.log else 0.0
        return self.from_unit(uniform * (1 + 2 * margin) - margin)

    def features(self, coordinates: Floats) -> list[Floats]:
        """Return one block, `[points, 1]`. An inactive parameter stands in the middle."""
        return [np.where(np.isnan(coordinates), 0.5, self.unit(coordinates))[:, None]]

    def _scaled(self, coordinates: Floats | np.float64) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.nan_to_num(np.log(coordinates), nan=-np.inf, neginf=-np.inf) if self.log else coordinates  # type: ignore[return-value]


class UnorderedAxis:
    """Maps a choice to features in which any two values are 1 apart.

    `seen` may hold values that are no longer offered, for the model's sake.
    """

    gap = 1.0

    def __init__(self, parameter: Choice, seen: Iterable[Value]) -> None:
        self.parameter, self.count = parameter, parameter.count
        known = dict.fromkeys(map(value_key, [*parameter.values, *seen]))
        self._positions = {key: position for position, key in enumerate(known)}
        # A last row of zeros stands for an inactive parameter.
        self._blocks = [np.eye(len(known) + 1, len(known)) / np.sqrt(2)]
        described = np.array(list(parameter.descriptors.values())).reshape(-1, self.count).T
        described = described[:, np.ptp(described, axis=0) > 0]
        self.is_described = bool(described.size)
        if self.is_described:
            standard = (described - described.mean(0)) / described.std(0) / np.sqrt(2 * described.shape[1])
            # The same distances, in no more columns than there are values.
            left, sizes, _ = np.linalg.svd(standard, full_matrices=False)
            self._blocks.append(np.pad(left * sizes, ((0, len(known) + 1 - self.count), (0, 0))))

    def coordinate(self, value: Value) -> float:
        return self._positions.get(value_key(value), np.inf)

    def value(self, coordinate: float) -> Value:
        return self.parameter.values[int(coordinate)]

    def levels(self) -> Floats:
        return np.arange(self.count, dtype=np.float64)

    def unit(self, coordinates: Floats) -> Floats:
        return (coordinates + 0.5) / self.count

    def from_unit(self, units: Floats) -> Floats:
        return np.floor(units * self.count).clip(0, self.count - 1)

    spread = from_unit

    def features(self, coordinates: Floats) -> list[Floats]:
        """Return a block `[points, values]` for the value itself, and one for its descriptors if it has any."""
        rows = np.where(np.isfinite(coordinates), coordinates, -1).astype(int)
        return [block[rows] for block in self._blocks]


Axis = OrderedAxis | UnorderedAxis
