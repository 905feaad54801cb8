"""Minimises a function of a few bounded variables by projected L-BFGS (Nocedal and Wright 2006, section 7.2).

SciPy's takes longer to import than a labelling round's GP takes to fit.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

_MEMORY, _MOST_HALVINGS = 10, 20
_SUFFICIENT_DECREASE = 1e-4


def minimise(
    objective: Callable[[Vector], tuple[float, Vector]],
    start: Vector,
    bounds: tuple[Vector, Vector],
    iterations: int,
    tolerance: float,
) -> Vector:
    """Minimise `objective`, which gives a value and its gradient.

    Stop once a step gains no more than `tolerance`, which is relative where the value's size is above 1.
    """
    x, (lows, highs) = start.clip(*bounds), bounds
    value, gradient = objective(x)
    history: list[tuple[Vector, Vector]] = []
    for _ in range(iterations):
        is_free = np.where(gradient > 0, x > lows, x < highs)
        direction = np.zeros_like(x)
        direction[is_free] = np.linalg.solve(_hessian(history, len(x))[np.ix_(is_free, is_free)], -gradient[is_free])
        for halvings in range(_MOST_HALVINGS):
            new_x = (x + direction / 2**halvings).clip(*bounds)
            new_value, new_gradient = objective(new_x)
            if new_value <= value + _SUFFICIENT_DECREASE * min(gradient @ (new_x - x), 0):
                break
        else:
            break
        step, change, gain = new_x - x, new_gradient - gradient, value - new_value
        if step @ change > 1e-10 * (change @ change):  # Or else the estimate would not stay positive definite.
            history.append((step, change))
        x, value, gradient = new_x, new_value, new_gradient
        if gain <= tolerance * max(abs(value), 1):
            break
    return x


def _hessian(history: Sequence[tuple[Vector, Vector]], size: int) -> Vector:
    """Estimate the Hessian, `[size, size]`, from the latest steps and the changes of the gradient over them."""
    if not history:
        return np.eye(size)
    step, change = history[-1]
    hessian: Vector = np.eye(size) * (change @ change) / (step @ change)
    for step, change in history[-_MEMORY:]:
        expected = hessian @ step
        hessian += np.outer(change, change) / (step @ change) - np.outer(expected, expected) / (step @ expected)
    return hessian
