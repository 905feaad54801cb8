"""Encodes a pool as features. The encoder follows from the stored rows alone, and never sees a label."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acquire.data.cells import filled, fold
from acquire.data.features import Features
from acquire.data.pool import Pool, Positions
from acquire.data.scaling import Scaler
from acquire.errors import counted, listed
from acquire.notes import note

MOST_CATEGORIES = 100
_ROWS_TO_SCALE_BY = 20_000
_CYCLES_IN_DAYS = (365.25, 7.0, 1.0)


class TableEncoder:
    """Scaled numbers and dates, the phases of dates, and an indicator for each common category."""

    def __init__(self, pool: Pool) -> None:
        kinds = pool.schema.kinds
        values = {name: pool.values(name) for name, kind in kinds.items() if kind in ("number", "date")}
        self._measured = [name for name, column in values.items() if _varies(column)]
        self._scaler = Scaler.fit(_side_by_side([values[name] for name in self._measured], len(pool)))
        self._cycles = {name: _cycles(values[name]) for name in self._measured if kinds[name] == "date"}
        self._counts = {name: _Categories(pool, name).counts() for name, kind in kinds.items() if kind == "category"}
        self._categories = {
            name: sorted(sorted(counts, key=lambda key: (-counts[key], key))[:MOST_CATEGORIES])
            for name, counts in self._counts.items()
            if len(counts) > 1
        }
        self.varying = [*self._measured, *self._categories]

    def __call__(self, pool: Pool) -> NDArray[np.float32]:
        values = {name: pool.values(name) for name in self._measured}
        blocks: list[NDArray[np.generic]] = [self._scaler(_side_by_side(list(values.values()), len(pool)))]
        for name, cycles in self._cycles.items():
            angles = 2 * np.pi * values[name][:, None] / np.array(cycles)
            blocks += [np.nan_to_num(np.sin(angles)), np.nan_to_num(np.cos(angles))]
        blocks += [_Categories(pool, name).indicators(kept) for name, kept in self._categories.items()]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def note_findings(self, pool: Pool) -> None:
        used = [name for name, kind in pool.schema.kinds.items() if kind != "unused"]
        if constant := [name for name in used if name not in self.varying]:
            note(f"Constant, so no feature: {listed(constant)}.")
        empty = {name: sum(int((~filled(part.columns[name])).sum()) for part in pool.parts) for name in self.varying}
        empty |= {name: int(np.isnan(pool.values(name)).sum()) for name in self._measured}
        if gaps := [f"{name} ({count:,})" for name, count in empty.items() if count]:
            note(f"Empty cells, which the model sees as missing: {listed(gaps)}.")
        for name, counts in self._counts.items():
            if len(counts) > MOST_CATEGORIES:
                note(f"Column {name!r} has {len(counts):,} categories; only the {MOST_CATEGORIES} commonest count.")


def note_unseen_categories(pool: Pool, other: Pool, source: str, consequence: str) -> None:
    for name in (name for name, kind in pool.schema.kinds.items() if kind == "category"):
        if unseen := sorted(set(_Categories(other, name).keys) - set(_Categories(pool, name).keys) - {""}):
            what = counted(len(unseen), "category", "categories")
            note(f"{source}: column {name!r} has {what} not seen in the pool ({listed(unseen, 5)}); {consequence}.")


class ArrayEncoder:
    """Scales an array pool's rows as they are asked for, so that the array can stay on disk."""

    def __init__(self, pool: Pool) -> None:
        sample = np.linspace(0, len(pool) - 1, min(len(pool), _ROWS_TO_SCALE_BY)).astype(np.int64)
        self._scaler = Scaler.fit(pool.array_rows(sample))

    def __call__(self, pool: Pool) -> Features:
        return _ScaledArray(pool, self._scaler)


def fit_encoder(pool: Pool) -> TableEncoder | ArrayEncoder:
    return TableEncoder(pool) if pool.schema.shape is None else ArrayEncoder(pool)


@dataclass(frozen=True)
class _ScaledArray:
    pool: Pool
    scaler: Scaler

    def __len__(self) -> int:
        return len(self.pool)

    def __getitem__(self, rows: Positions, /) -> NDArray[np.float32]:
        return self.scaler(self.pool.array_rows(rows))


class _Categories:
    """A column's cells as codes into `keys`. Letter case makes no difference, and empty is a category."""

    def __init__(self, pool: Pool, name: str) -> None:
        encoded = pool.text(name).dictionary_encode()
        self.keys = [fold(cell) for cell in encoded.dictionary.to_pylist()]
        self._codes = encoded.indices.to_numpy()

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for key, count in zip(self.keys, np.bincount(self._codes).tolist(), strict=True):
            counts[key] += count
        return counts

    def indicators(self, kept: list[str]) -> NDArray[np.bool_]:
        """`[rows, kept]`; all zero for any other category."""
        places = {key: place for place, key in enumerate(kept)}
        chosen = np.array([places.get(key, -1) for key in self.keys])[self._codes]
        return np.asarray(chosen[:, None] == np.arange(len(kept)))


def _side_by_side(columns: list[NDArray[np.float64]], rows: int) -> NDArray[np.float64]:
    return np.stack(columns, axis=1) if columns else np.empty((rows, 0))


def _varies(values: NDArray[np.float64]) -> bool:
    present = values[~np.isnan(values)]
    return len(present) > 0 and (len(present) < len(values) or bool(np.ptp(present) > 0))


def _cycles(days: NDArray[np.float64]) -> list[float]:
    """The year, week and day, as far as the dates go round them and differ within them."""
    present = days[~np.isnan(days)]
    return [cycle for cycle in _CYCLES_IN_DAYS if np.ptp(present) >= cycle and np.ptp(present % cycle) > 1e-4]
