"""Brings numbers to about unit scale, whatever their units."""

import warnings
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

# This many columns are likely pixels or an embedding, unless one has a far wider range than the median. Standardising
# each would blow up the nearly constant ones, so each is scaled by its range, and then all by one factor.
_WIDE, _WIDEST_RANGE = 32, 4.0
_FURTHEST = 10.0
_ROWS_FOR_SHAPE = 5000
_MOST_SKEW = 0.8
_MOST_DEVIATIONS_IN_RANGE = 8.0

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Scaler:
    """Centres and scales columns.

    `centre` and `factor` are `[columns]`. `gappy` columns also get a feature that marks empty cells. First, each
    `skewed` column is warped to `asinh((x - origin) / knee)`; `origins` and `knees` are `[skewed]`.
    """

    centre: Floats
    factor: Floats
    gappy: NDArray[np.intp]
    skewed: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    origins: Floats = field(default_factory=lambda: np.zeros(0))
    knees: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def fit(cls, values: Floats, *, warps: bool = False) -> Self:
        """Fit to `values`, `[rows, columns]`, with NaN for an empty cell. See `Schema` for `warps`."""
        empty, warp_at = np.isnan(values), {}
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Wholly empty columns.
            if values.shape[1] >= _WIDE and (not warps or _have_like_ranges(values)):
                centre, spread = _by_range(values)
            elif warps:
                sample = _sample(values)
                warp_at = {place: warp for place, column in enumerate(sample.T) if (warp := _warp_for(column))}
                centre, spread = np.zeros((2, values.shape[1]))
                for place, column in enumerate(values.T):
                    warped = _warped(column, *warp_at[place]) if place in warp_at else column
                    centre[place], spread[place] = _by_shape(warped)
            else:
                centre, spread = _by_deviation(values)
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        gappy = np.flatnonzero(empty.any(0) & ~empty.all(0))
        origins, knees = np.reshape([*warp_at.values()], (-1, 2)).T
        return cls(np.nan_to_num(centre), factor, gappy, np.array(list(warp_at), np.intp), origins, knees)

    @classmethod
    def alike(cls, values: Floats) -> Self:
        """Fit one centre and factor for all columns, as suits an image's pixels, which may trade places."""
        present, columns = values[~np.isnan(values)], values.shape[1]
        centre, spread = (present.mean(), present.std()) if len(present) else (0.0, 0.0)
        return cls(np.full(columns, centre), np.full(columns, 1 / (spread or 1)), np.zeros(0, np.intp))

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """Scale `[rows, columns]` to `[rows, columns + gappy]`."""
        # Small types lose nothing in float32, which is twice as quick.
        kind = np.float32 if values.dtype.itemsize < 4 or values.dtype == np.float32 else np.float64
        if len(self.skewed):
            values = values.astype(kind)
            values[:, self.skewed] = _warped(values[:, self.skewed], self.origins, self.knees)
        scaled = np.subtract(values, self.centre.astype(kind), dtype=kind)
        scaled = np.multiply(scaled, self.factor.astype(kind), out=scaled).clip(-_FURTHEST, _FURTHEST, out=scaled)
        features, empty = scaled.astype(np.float32, copy=False), np.isnan(scaled)
        if empty.any():
            features[empty] = 0
        if len(self.gappy):
            features = np.concatenate([features, empty[:, self.gappy]], axis=1, dtype=np.float32)
        return np.asarray(features)


def _by_range(values: Floats) -> tuple[Floats, Floats]:
    span = _ranges(values)
    mean, deviation = (np.nanmean, np.nanstd) if np.isnan(values).any() else (np.mean, np.std)
    relative = deviation(_sample(values), 0)[span > 0] / span[span > 0]
    return mean(values, 0), span * (np.sqrt(np.nanmean(relative**2)) or 1.0)


def _by_deviation(values: Floats) -> tuple[Floats, Floats]:
    clipped = _clipped(values)
    return np.nanmean(clipped, 0), np.nanstd(clipped, 0) * (_ranges(values) > 0)


def _by_shape(column: Floats) -> tuple[float, float]:
    """As `_by_deviation`, but the few rows that differ in a nearly constant column do not end far from all others."""
    clipped = _clipped(column)
    span = float(_ranges(clipped))
    is_switch = np.isin(clipped[~np.isnan(clipped)], [np.nanmin(clipped), np.nanmax(clipped)]).all()
    spread = span / 2 if is_switch else max(float(np.nanstd(clipped)), span / _MOST_DEVIATIONS_IN_RANGE)
    return float(np.nanmean(clipped)), spread


def _warp_for(column: Floats) -> tuple[float, float] | None:
    """Find the origin and knee of the mildest warp that leaves the column little skew, if it needs one.

    The warp is linear within a knee of the origin, which is the end without the tail, and logarithmic beyond.
    """
    present = _clipped(column[~np.isnan(column)])
    if len(np.unique(present)) <= 3 or abs(skew := _skew(present)) <= _MOST_SKEW:
        return None
    origin = present.min() if skew > 0 else present.max()
    distances = np.abs(present - origin)
    # A finer knee would only part the rows at the origin from all the rest.
    finest = np.quantile(distances[distances > 0], 0.1)
    knees = present.std() * 2 ** np.arange(2, -12, -0.5)
    is_enough = (knee < finest or _skew(np.arcsinh(distances / knee)) <= _MOST_SKEW for knee in knees)
    return float(origin), float(next(compress(knees, is_enough), knees[-1]))


def _warped(values: NDArray[Any], origins: float | Floats, knees: float | Floats) -> Floats:
    return np.asarray(np.arcsinh((values - origins) / knees))


def _skew(values: Floats) -> float:
    return float((((values - values.mean()) / values.std()) ** 3).mean())


def _have_like_ranges(values: Floats) -> bool:
    ranges = _ranges(values)
    return not (ranges > _WIDEST_RANGE * np.median(ranges[ranges > 0])).any()


def _clipped(values: Floats) -> Floats:
    """Without the extremes of each column, as one wild cell must not squash the rest."""
    low = np.nanquantile(values, 0.005, axis=0, method="higher")
    high = np.nanquantile(values, 0.995, axis=0, method="lower")
    return np.where(low < high, np.clip(values, low, high), values)


def _ranges(values: Floats) -> Floats:
    return np.asarray(np.fmax.reduce(values, 0) - np.fmin.reduce(values, 0))


def _sample(values: Floats) -> Floats:
    return values[:: len(values) // _ROWS_FOR_SHAPE + 1]
