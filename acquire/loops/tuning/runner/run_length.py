"""Works out how long a trial will run, from its parameters and from how long the finished trials ran."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from statistics import median

from acquire.spaces.parameters import Point, is_number

_TOLERANCE = 0.05
_MOST_PAIRED = 20

Powers = dict[str, int]
"""A product of parameters, such as epochs over batch size: each one's power."""


class RunLength:
    """Fits the `lengths` of finished trials, in steps, as proportional to one of their parameters, or to two."""

    def __init__(self, points: Sequence[Point], lengths: Sequence[float]) -> None:
        self._points, self._lengths = points, lengths
        names = [name for name in points[0] if all(_product(point, {name: 1}) for point in points)]
        are_alike = max(lengths) <= min(lengths) * (1 + _TOLERANCE)
        if are_alike:
            # Any parameter that has not varied is proportional to these, so only an equal one counts.
            fits = [({name: 1}, 1.0) for name in names if self._explains({name: 1}, 1.0)]
        else:
            fits = [(powers, self._factor(powers)) for powers in _products(names)]
            fits = [fit for fit in fits if self._explains(*fit)]
        self._fits = [fit for fit in fits if len(fit[0]) == len(fits[0][0])]
        self.is_known = bool(fits) or are_alike

    def of(self, point: Point) -> float:
        """Return the steps that a trial will take: where that is in doubt, the most that it is likely to."""
        planned = (factor * _product(point, powers) for powers, factor in self._fits)
        return max(planned, default=0) or max(self._lengths)

    def _factor(self, powers: Powers) -> float:
        return median(n / _product(point, powers) for point, n in zip(self._points, self._lengths, strict=True))

    def _explains(self, powers: Powers, factor: float) -> bool:
        """Return whether all but a few trials fit. Some may have ended themselves early."""
        errors = [n / (factor * _product(p, powers)) - 1 for p, n in zip(self._points, self._lengths, strict=True)]
        slack = [_TOLERANCE + (1 / n if factor == 1 else 0) for n in self._lengths]
        return sum(abs(error) > most for error, most in zip(errors, slack, strict=True)) <= len(errors) // 4


def _products(names: Sequence[str]) -> Iterator[Powers]:
    for power in (1, -1):
        yield from ({name: power} for name in names)
    if len(names) <= _MOST_PAIRED:
        yield from ({a: 1, b: -1} for a, b in permutations(names, 2))
        yield from ({a: 1, b: 1} for a, b in combinations(names, 2))


def _product(point: Point, powers: Powers) -> float:
    """Return the product, or 0 if one of its parameters is inactive or no positive number."""
    numbers = {name: v for name in powers if isinstance(v := point.get(name), int | float) and is_number(v) and v > 0}
    return (
        math.prod(float(numbers[name]) ** power for name, power in powers.items())
        if len(numbers) == len(powers)
        else 0.0
    )
