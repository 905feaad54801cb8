"""Helps a region to choose the settings that a whole batch shares. Its first pick fixes them for the rest."""

import numpy as np
from numpy.typing import NDArray

from acquire.spaces.axes import Floats
from acquire.spaces.domain import Domain

# Settings whose features lie closer than about this count as the same.
_NEAR = 0.25


def least_used(domain: Domain, points: Floats, taken: Floats) -> NDArray[np.bool_]:
    """Mark those of `points` whose open shared settings are least like the `taken` points'.

    Every eighth point of a Sobol sequence lies in much the same place, so batches of eight would hardly vary them.
    """
    if not (columns := domain.open_shared) or not len(taken) or not len(points):
        return np.ones(len(points), dtype=bool)
    axes = list(domain.axes.values())

    def features(coordinates: Floats) -> Floats:
        return np.hstack([block for column in columns for block in axes[column].features(coordinates[:, column])])

    settings, places = np.unique(features(points), axis=0, return_inverse=True)
    used, counts = np.unique(np.nan_to_num(features(taken), posinf=9, neginf=-9), axis=0, return_counts=True)
    squares = np.square(settings).sum(1)[:, None] + np.square(used).sum(1) - 2 * settings @ used.T
    crowding = (np.exp(-squares / _NEAR**2) @ counts).round(6)
    return np.asarray(crowding == crowding.min())[places.ravel()]


def filling_a_batch(domain: Domain, rows: Floats, size: int) -> NDArray[np.bool_]:
    """Mark the rows whose open shared settings at least `size` rows have, or else as many rows as any has."""
    settings = np.nan_to_num(rows[:, domain.open_shared], nan=np.inf)
    _, places, counts = np.unique(settings, axis=0, return_inverse=True, return_counts=True)
    return np.asarray(counts >= min(size, counts.max(initial=0)))[places.ravel()]
