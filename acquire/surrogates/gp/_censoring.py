"""Estimates results that are only known to lie beyond a limit, such as one below a limit of detection."""

import math

import numpy as np
from scipy.special import erfcx

from acquire.surrogates.gp._warps import Floats

_SWEEPS = 5


def imputed(precision: Floats, targets: Floats, sides: Floats) -> Floats:
    """Replace each limit among `targets`, `[n]`, by its expected value beyond it, given all the others.

    `precision`, `[n, n]`, is the inverse of the targets' covariance. `sides`, `[n]`, is -1 where the value lies below
    its limit, 1 where above, and 0 where it was measured. This is the mean-field form of a Tobit model.
    """
    values, hidden = targets.copy(), sides != 0
    # The sweeps move close neighbours only slowly, so each starts from what the measured values alone imply.
    covariance = np.linalg.inv(precision[np.ix_(hidden, hidden)])
    means = -covariance @ precision[np.ix_(hidden, ~hidden)] @ targets[~hidden]
    values[hidden] = _mean_beyond(targets[hidden], sides[hidden], means, np.sqrt(np.abs(covariance.diagonal())))
    for _ in range(_SWEEPS):
        for row in np.flatnonzero(hidden):
            mean = values[row] - precision[row] @ values / precision[row, row]
            values[row] = _mean_beyond(targets[row], sides[row], mean, precision[row, row] ** -0.5)
    return values


def _mean_beyond(limit: Floats, side: Floats, mean: Floats, deviation: Floats) -> Floats:
    """Give the mean of a Gaussian's part beyond `limit`. erfcx keeps it finite far out in the tail."""
    shortfall = side * (limit - mean) / deviation
    return np.asarray(mean + side * deviation * math.sqrt(2 / math.pi) / erfcx(shortfall / math.sqrt(2)))
