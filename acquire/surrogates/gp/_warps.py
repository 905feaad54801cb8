"""Defines rising maps from a result's gain to a scale on which a GP fits it well."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Positive: a log of the gap to the best, which tames huge losses; the smaller, the more so.
# Negative: a log of the lead over the worst, for a narrow peak on a plain.
_BENDS = (1e3, 3.0, 0.7, 0.1, -0.1)
_MILD_BENDS = (1e3, 10.0)
# A result this many spreads behind the rest says no more than "very bad".
_FARTHEST = 1e4


@dataclass(frozen=True)
class Warp:
    """The map `(side * log(1 + side * (gain - pivot) / width) - centre) / scale`, straight beyond the pivot.

    The gains seen lie within `reach` widths of the pivot. Beyond that the map is straight too, at its mean slope, or
    its inverse would grow exponentially. The inverse stays within `least` and `most`, the bounds of the gain.
    """

    pivot: float
    width: float
    side: float
    floor: float
    centre: float = 0.0
    scale: float = 1.0
    reach: float | None = None
    least: float | None = None
    most: float | None = None

    @classmethod
    def candidates(cls, gains: Floats, *, mild: bool = False, wary: float = 0.0) -> list[Self]:
        """List warps that map `gains` to unit variance, with their median at 0, the GP's prior mean.

        `wary`, from 0 to 1, moves 0 among the worst. `mild` ones only tame outliers, and so keep volumes as they are.
        """
        best, median = gains.max(), np.median(gains)
        behind = np.sort(best - gains[gains < best])
        gap = best - median or (behind[0] if len(behind) else abs(best) or 1.0)
        floor = best - _FARTHEST * max(gap, np.quantile(behind, 0.75, method="lower") if len(behind) else 0)
        worst = max(gains.min(), floor)
        warps = []
        for bend in _MILD_BENDS if mild else _BENDS:
            if bend > 0:
                plain = cls(best, bend * gap, -1.0, floor)
            else:
                plain = cls(worst, -bend * (median - worst or gap), 1.0, floor)
            bent = plain(gains)
            centre = np.quantile(bent, 0.1 + 0.4 * (1 - wary))
            reach = 1.001 * max(plain._away(gains).max(), 1e-9)
            warps.append(replace(plain, centre=centre, scale=bent.std() or 1.0, reach=reach))
        return warps

    @classmethod
    def straight(cls, gains: Floats) -> Self:
        """Return the warp that standardises `gains`, and bends none of them."""
        return cls(gains.min(), 1.0, -1.0, -math.inf, gains.mean() - gains.min(), gains.std() or 1.0)

    def __call__(self, gains: Floats) -> Floats:
        away = self._away(gains)
        bent = np.where(away > 0, np.log1p(away.clip(min=0)), away)
        if self.reach is not None:
            bent = np.where(away > self.reach, away * math.log1p(self.reach) / self.reach, bent)
        return (self.side * bent - self.centre) / self.scale

    def inverse(self, values: Floats) -> Floats:
        bent = self.side * (values * self.scale + self.centre)
        away = np.where(bent > 0, np.expm1(bent.clip(0, 200)), bent)
        if self.reach is not None:
            away = np.where(away > self.reach, bent * self.reach / math.log1p(self.reach), away)
        return np.clip(self.pivot + self.side * self.width * away, self.least, self.most)

    def within(self, least: float, most: float) -> Self:
        """Bound the gain. An infinite bound is none."""
        return replace(self, least=least if least > -math.inf else None, most=most if most < math.inf else None)

    def log_slope(self, gains: Floats) -> float:
        """Return the log Jacobian, summed over `gains`, which makes evidence comparable between warps."""
        return float(-np.log1p(self._away(gains).clip(min=0)).sum() - len(gains) * math.log(self.width * self.scale))

    def _away(self, gains: Floats) -> Floats:
        return self.side * (np.maximum(gains, self.floor) - self.pivot) / self.width
