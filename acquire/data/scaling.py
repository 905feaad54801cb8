"""Brings numbers to about unit scale, whatever their units."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

# From this many columns on, they are likely pixels or an embedding. Standardising each would blow
# up the nearly constant ones, so each is scaled by its range, and then all by one factor.
_WIDE = 32
_FURTHEST = 10.0
_ROWS_FOR_FACTOR = 5000


@dataclass(frozen=True)
class Scaler:
    """`centre` and `factor` are `[columns]`. `gappy` columns also get a feature that marks empty cells."""

    centre: NDArray[np.float64]
    factor: NDArray[np.float64]
    gappy: NDArray[np.intp]

    @classmethod
    def fit(cls, values: NDArray[np.float64]) -> Self:
        """`values` is `[rows, columns]`, with NaN for an empty cell."""
        empty = np.isnan(values)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Wholly empty columns.
            centre, spread = _by_range(values) if values.shape[1] >= _WIDE else _by_deviation(values)
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        return cls(np.nan_to_num(centre), factor, np.flatnonzero(empty.any(0) & ~empty.all(0)))

    @classmethod
    def alike(cls, values: NDArray[np.float64]) -> Self:
        """One centre and factor for all columns: an image's pixels, which may trade places."""
        present, columns = values[~np.isnan(values)], values.shape[1]
        centre, spread = (present.mean(), present.std()) if len(present) else (0.0, 0.0)
        return cls(np.full(columns, centre), np.full(columns, 1 / (spread or 1)), np.zeros(0, np.intp))

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """`[rows, columns]` to `[rows, columns + gappy]`."""
        # Small types lose nothing in float32, which is twice as quick.
        kind = np.float32 if values.dtype.itemsize < 4 or values.dtype == np.float32 else np.float64
        scaled = np.subtract(values, self.centre.astype(kind), dtype=kind)
        scaled = np.multiply(scaled, self.factor.astype(kind), out=scaled).clip(-_FURTHEST, _FURTHEST, out=scaled)
        features, empty = scaled.astype(np.float32, copy=False), np.isnan(scaled)
        if empty.any():
            features[empty] = 0
        return (
            np.concatenate([features, empty[:, self.gappy]], axis=1, dtype=np.float32) if len(self.gappy) else features
        )


def _by_range(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    span = np.fmax.reduce(values, 0) - np.fmin.reduce(values, 0)
    mean, deviation = (np.nanmean, np.nanstd) if np.isnan(values).any() else (np.mean, np.std)
    relative = deviation(values[:: len(values) // _ROWS_FOR_FACTOR + 1], 0)[span > 0] / span[span > 0]
    return mean(values, 0), span * (np.sqrt(np.nanmean(relative**2)) or 1.0)


def _by_deviation(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    # One wild cell must not squash the rest of its column.
    low = np.nanquantile(values, 0.005, axis=0, method="higher")
    high = np.nanquantile(values, 0.995, axis=0, method="lower")
    tamed = np.where(low < high, np.clip(values, low, high), values)
    varies = np.nanmax(values, 0) > np.nanmin(values, 0)
    return np.nanmean(tamed, 0), np.nanstd(tamed, 0) * varies
