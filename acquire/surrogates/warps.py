"""Rising maps from a result's gain to a scale on which a GP fits it well."""

import math
from dataclasses import dataclass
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
    """`(side * log(1 + side * (gain - pivot) / width) - centre) / scale`, and straight on the pivot's other side."""

    pivot: float
    width: float
    side: float
    floor: float
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def candidates(cls, gains: Floats, *, mild: bool = False, wary: bool = False) -> list[Self]:
        """Each maps `gains` to unit variance, with 0, which a GP expects of unexplored places, at their median.

        `wary` puts 0 among the worst instead. `mild` ones only tame outliers, and so keep volumes as they are.
        """
        best, median = gains.max(), np.median(gains)
        behind = np.sort(best - gains[gains < best])
        gap = best - median or (behind[0] if len(behind) else abs(best) or 1.0)
        floor = best - _FARTHEST * max(gap, np.quantile(behind, 0.75, method="lower") if len(behind) else 0)
        worst = max(gains.min(), floor)
        warps = []
        for bend in _MILD_BENDS if mild else _BENDS:
            plain = (
                cls(best, bend * gap, -1.0, floor)
                if bend > 0
                else cls(worst, -bend * (median - worst or gap), 1.0, floor)
            )
            bent = plain(gains)
            warps.append(
                cls(
                    plain.pivot,
                    plain.width,
                    plain.side,
                    floor,
                    np.quantile(bent, 0.1 if wary else 0.5),
                    bent.std() or 1.0,
                )
            )
        return warps

    @classmethod
    def straight(cls, gains: Floats) -> Self:
        """Standardises `gains`, and bends none of them."""
        return cls(gains.min(), 1.0, -1.0, -math.inf, gains.mean() - gains.min(), gains.std() or 1.0)

    def __call__(self, gains: Floats) -> Floats:
        away = self._away(gains)
        return (self.side * np.where(away > 0, np.log1p(away.clip(min=0)), away) - self.centre) / self.scale

    def inverse(self, values: Floats) -> Floats:
        bent = self.side * (values * self.scale + self.centre)
        return self.pivot + self.side * self.width * np.where(bent > 0, np.expm1(bent.clip(0, 200)), bent)

    def log_slope(self, gains: Floats) -> float:
        """Summed over `gains`: what makes evidence comparable between warps."""
        return float(-np.log1p(self._away(gains).clip(min=0)).sum() - len(gains) * math.log(self.width * self.scale))

    def _away(self, gains: Floats) -> Floats:
        return self.side * (np.maximum(gains, self.floor) - self.pivot) / self.width
