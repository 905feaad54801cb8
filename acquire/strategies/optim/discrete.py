"""Where the next trial may lie: among listed rows, or anywhere in a space. A region remembers what is taken."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acquire.spaces.axes import Floats
from acquire.spaces.domain import Domain
from acquire.spaces.parameters import Point
from acquire.strategies.optim.shared_settings import filling_a_batch, least_used

_ROWS_AT_ONCE = 2048
_SHORTLIST = 4096
# In log probability: how far a start-up point may fall short of the safest one.
RISK_AT_START = 0.3


@dataclass(frozen=True)
class Score:
    """An acquisition function to maximise, from float64 `[points, features]` on `device` to `[points]`."""

    function: Callable[[Tensor], Tensor]
    device: torch.device
    has_gradient: bool = True

    def at(self, domain: Domain, coordinates: Floats) -> Floats:
        chunks = (coordinates[start : start + _ROWS_AT_ONCE] for start in range(0, len(coordinates), _ROWS_AT_ONCE))
        with torch.no_grad():
            scores = [self.function(torch.from_numpy(domain.features(c)).to(self.device)).cpu().numpy() for c in chunks]
        joined: Floats = np.concatenate([np.zeros(0), *scores])
        return np.nan_to_num(joined, nan=-1e300, neginf=-1e300)


@dataclass(frozen=True)
class TrustRegion:
    """Where to search: around `centres`, `[k, parameters]`, and within `reach`, `[parameters]`, of the first."""

    centres: Floats
    reach: Floats | None = None


@dataclass(frozen=True)
class Candidate:
    """A point that may be tried. `row` is its position in a table of candidates."""

    coordinates: Floats
    point: Point
    row: int | None = None
    score: float | None = None


class Region(Protocol):
    """The points left to try. A method that returns a candidate also takes it, or gives None if none is left.

    The first candidate fixes the shared settings for those that follow.
    """

    @property
    def is_used_up(self) -> bool: ...

    def next_spread(self, failure_model: Score | None = None, *, centre: bool = False) -> Candidate | None:
        """The next point of a Sobol sequence. `centre` puts the middle of the space first."""

    def best(self, score: Score, focus: TrustRegion, random: np.random.Generator) -> Candidate | None: ...

    def nearest(self, coordinates: Floats, random: np.random.Generator) -> Candidate | None: ...

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        """Sample up to `count` points that are not taken, `[points, parameters]`, and take none of them."""


def sobol(count: int, seed: int, domain: Domain, *, centre: bool) -> Floats:
    """Draw a scrambled Sobol sequence, `[count, parameters]` in [0, 1)."""
    uniform: Floats = (
        torch.quasirandom.SobolEngine(len(domain.axes), True, seed).draw(count, dtype=torch.float64).numpy()
    )
    if centre:
        uniform[0, list(domain.ordered)] = 0.5
    return uniform


def closeness(domain: Domain, coordinates: Floats) -> Score:
    """Make a score that is highest at `coordinates`."""
    target = torch.from_numpy(domain.features(coordinates[None]))
    return Score(lambda x: -(x - target).square().sum(1), torch.device("cpu"))


class DiscreteRegion:
    """Rows `[rows, parameters]`, of which `is_open` may be chosen. A repeat of a taken point waits until last.

    Shared settings are chosen among those that have rows enough for a batch of `size`.
    """

    def __init__(
        self,
        domain: Domain,
        rows: Floats,
        is_open: NDArray[np.bool_] | None,
        taken: Floats,
        seed: int,
        point_at: Callable[[int], Point] | None = None,
        size: int = 1,
    ) -> None:
        self._domain, self._rows, self._seed, self._point_at = domain, rows, seed, point_at
        self._taken, self._before = len(taken), taken
        self._keys = domain.keys(rows)
        self._is_new = ~np.isin(self._keys, domain.keys(taken))
        self._is_open = self._is_new.copy() if is_open is None else is_open.copy()
        self._shortlist = np.ones(len(rows), dtype=bool)
        self._fits_batch = np.ones(len(rows), dtype=bool)
        if domain.open_shared:
            offered = self._choosable()
            self._fits_batch[:] = False
            self._fits_batch[offered] = filling_a_batch(domain, rows[offered], size)

    @property
    def is_used_up(self) -> bool:
        return not self._is_open.any()

    @property
    def is_table(self) -> bool:
        return self._point_at is not None

    def next_spread(self, failure_model: Score | None = None, *, centre: bool = False) -> Candidate | None:
        if not len(rows := self._choosable()):
            return None
        if failure_model:
            safe = failure_model.at(self._domain, self._rows[rows])
            rows = rows[safe >= safe.max() - RISK_AT_START]
        rows = rows[least_used(self._domain, self._rows[rows], self._before)]
        uniform = sobol(self._taken + 1, self._seed, self._domain, centre=centre)[-1:]
        # Shuffled, so that ties do not favour the top of the table.
        rows = np.random.default_rng([self._seed, self._taken]).permutation(rows)
        scores = closeness(self._domain, self._domain.spread(uniform)[0]).at(self._domain, self._rows[rows])
        return self._take(rows[scores.argmax()])

    def best(self, score: Score, focus: TrustRegion, random: np.random.Generator) -> Candidate | None:
        if not len(rows := self._choosable()):
            return None
        rows = random.permutation(rows[self._shortlist[rows]] if self._shortlist[rows].any() else rows)
        if focus.reach is not None:
            offsets = self._domain.units(self._rows[rows], random) - self._domain.units(focus.centres[:1], random)
            near = (np.abs(offsets) <= focus.reach + 1e-9).all(1)
            rows = rows[near] if near.any() else rows
        scores = score.at(self._domain, self._rows[rows])
        if len(rows) > _SHORTLIST and focus.reach is None:
            # The rest of the batch comes from the best of these, and from a sample.
            self._shortlist[:] = False
            self._shortlist[[*rows[np.argsort(-scores)[: _SHORTLIST // 2]], *rows[: _SHORTLIST // 2]]] = True
        return self._take(rows[scores.argmax()], float(scores.max()))

    def nearest(self, coordinates: Floats, random: np.random.Generator) -> Candidate | None:
        if not len(rows := self._choosable()):
            return None
        return self._take(rows[closeness(self._domain, coordinates).at(self._domain, self._rows[rows]).argmax()])

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        return np.take(self._rows, random.permutation(self._fresh(self._is_open))[:count], axis=0)

    def _choosable(self) -> NDArray[np.int64]:
        return self._fresh(self._is_open & self._fits_batch)

    def _fresh(self, is_offered: NDArray[np.bool_]) -> NDArray[np.int64]:
        fresh = is_offered & self._is_new
        return np.flatnonzero(fresh if fresh.any() else is_offered)

    def _take(self, row: int, score: float | None = None) -> Candidate:
        self._is_open[row] = False
        self._is_new[self._keys == self._keys[row]] = False
        self._taken += 1
        point = self._point_at(row) if self._point_at else self._domain.point(self._rows[row])
        if (domain := self._domain.sharing(point)) is not self._domain:
            self._domain, self._fits_batch = domain, domain.agrees(self._rows)
            self._shortlist[:] = True
        return Candidate(self._rows[row], point, int(row) if self._point_at else None, score)
