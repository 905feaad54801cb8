"""Encodes numbers, dates, categories, molecules and arrays as features."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from acquire.data.cells.text import fold
from acquire.data.pools.molecules import describe_molecules
from acquire.data.pools.pool import Pool, Positions
from acquire.encoders.features import Features
from acquire.encoders.scaling import Scaler
from acquire.errors import counted, listed
from acquire.notes import note

MOST_CATEGORIES = 100
_FEW_MOLECULES = 20
_ROWS_TO_SCALE_BY = 20_000
_IMAGES_TO_SCALE_BY = 500
_SMALLEST_IMAGE = 8
_CYCLES_IN_DAYS = (365.25, 7.0, 1.0)


@dataclass(frozen=True)
class TableEncoder:
    """Encodes a table as scaled numbers and dates, the phases of dates, and an indicator for each common category.

    `molecules` names the descriptors that stand for each column of SMILES. They are scaled with the numbers.
    """

    measured: list[str]
    scaler: Scaler
    cycles: dict[str, list[float]]
    categories: dict[str, list[str]]
    molecules: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def fit(cls, pool: Pool) -> Self:
        kinds = pool.schema.kinds
        values = {name: pool.values(name) for name, kind in kinds.items() if kind in ("number", "date")}
        measured = [name for name, column in values.items() if _varies(column)]
        molecules = {name: kept for name in pool.schema.molecules if (kept := _distinct_descriptors(pool, name))}
        numbers = [*(values[name] for name in measured), *_descriptors(pool, molecules)]
        return cls(
            measured,
            Scaler.fit(_side_by_side(numbers, len(pool)), warps=pool.schema.warps),
            {name: _cycles(values[name]) for name in measured if kinds[name] == "date"},
            {
                name: sorted(sorted(counts, key=lambda key: (-counts[key], key))[:MOST_CATEGORIES])
                for name, counts in _category_counts(pool).items()
                if len(counts) > 1
            },
            molecules,
        )

    @property
    def varying(self) -> list[str]:
        return [*self.measured, *self.categories, *self.molecules]

    def __call__(self, pool: Pool) -> NDArray[np.float32]:
        values = {name: pool.values(name) for name in self.measured}
        numbers = [*values.values(), *_descriptors(pool, self.molecules)]
        blocks: list[NDArray[np.generic]] = [self.scaler(_side_by_side(numbers, len(pool)))]
        for name, cycles in self.cycles.items():
            angles = 2 * np.pi * values[name][:, None] / np.array(cycles)
            blocks += [np.nan_to_num(np.sin(angles)), np.nan_to_num(np.cos(angles))]
        blocks += [_Categories(pool, name).indicators(kept) for name, kept in self.categories.items()]
        return np.ascontiguousarray(np.concatenate(blocks, axis=1, dtype=np.float32))


def review_columns(pool: Pool) -> bool:
    """Note what a user should know about the features, and return whether any of a table's own varies."""
    kinds, categories = pool.schema.kinds, _category_counts(pool)
    empty = {name: counts[""] for name, counts in categories.items() if len(counts) > 1}
    for name in (name for name, kind in kinds.items() if kind in ("number", "date")):
        if _varies(values := pool.values(name)):
            empty[name] = int(np.isnan(values).sum())
    tabular = [name for name, kind in kinds.items() if kind in ("number", "date", "category")]
    if constant := [name for name in tabular if name not in empty]:
        note(f"Constant, so no feature: {listed(constant)}.")
    if gaps := [f"{name} ({empty[name]:,})" for name in kinds if empty.get(name)]:
        note(f"Empty cells, which the model sees as missing: {listed(gaps)}.")
    for name, counts in categories.items():
        if len(counts) > MOST_CATEGORIES:
            note(f"Column {name!r} has {len(counts):,} categories; only the {MOST_CATEGORIES} commonest count.")
    return bool(empty or pool.schema.molecules)


def rows_out_of_place(encoder: TableEncoder, pool: Pool) -> NDArray[np.bool_]:
    """Mark the rows with a category that the encoder never saw, or with no value where it always saw one."""
    found = np.zeros(len(pool), dtype=bool)
    for place, name in enumerate(encoder.measured):
        if place not in encoder.scaler.gappy:
            found |= np.isnan(pool.values(name))
    for name, kept in encoder.categories.items():
        if len(kept) < MOST_CATEGORIES:
            found |= ~_Categories(pool, name).indicators(kept).any(1)
    for values in _descriptors(pool, encoder.molecules):
        found |= np.isnan(values)
    return found


def note_unseen_categories(pool: Pool, other: Pool, source: str, consequence: str) -> None:
    for name in (name for name, kind in pool.schema.kinds.items() if kind == "category"):
        if unseen := sorted(set(_Categories(other, name).keys) - set(_Categories(pool, name).keys) - {""}):
            what = counted(len(unseen), "category", "categories")
            note(f"{source}: column {name!r} has {what} not seen in the pool ({listed(unseen, 5)}); {consequence}.")


@dataclass(frozen=True)
class ArrayEncoder:
    """Scales an array pool's rows as they are asked for, so that the array can stay on disk.

    Rows that could be an `image` of (channels, height, width) come out in that order.
    """

    scaler: Scaler
    image: tuple[int, int, int] | None

    @classmethod
    def fit(cls, pool: Pool) -> Self:
        image = image_shape(pool.schema.shape or ())
        values = pool.array_rows(pool.evenly(_ROWS_TO_SCALE_BY if image is None else _IMAGES_TO_SCALE_BY))
        return cls(Scaler.alike(values) if image else Scaler.fit(values, warps=pool.schema.warps), image)

    def __call__(self, pool: Pool) -> Features:
        return _ScaledArray(pool, self)


@dataclass(frozen=True)
class _ScaledArray:
    pool: Pool
    encoder: ArrayEncoder

    def __len__(self) -> int:
        return len(self.pool)

    def __getitem__(self, rows: Positions, /) -> NDArray[np.float32]:
        scaled, image = self.encoder.scaler(self.pool.array_rows(rows, as_stored=True)), self.encoder.image
        if image and image[0] > 1 and self.pool.schema.shape != image:
            return scaled.reshape(len(rows), image[1] * image[2], image[0]).transpose(0, 2, 1).reshape(scaled.shape)
        return scaled


def image_shape(shape: tuple[int, ...]) -> tuple[int, int, int] | None:
    orders = [(1, *shape)] if len(shape) == 2 else [shape, (*shape[-1:], *shape[:-1])] if len(shape) == 3 else []
    return next(((c, h, w) for c, h, w in orders if c < _SMALLEST_IMAGE <= min(h, w)), None)


def _distinct_descriptors(pool: Pool, name: str) -> list[str]:
    """Choose descriptors that every molecule of a column has, and that do not repeat one another.

    A few reagents need only a few, or they would drown the other columns.
    """
    molecules = sorted(set(pool.text(name).take(pool.evenly(_ROWS_TO_SCALE_BY)).to_pylist()))
    values = pd.DataFrame(describe_molecules(molecules)).dropna(how="all").dropna(axis=1)
    likeness = values.loc[:, values.nunique() > 1].corr("spearman").abs()
    most, kept = 0.7 if len(molecules) <= _FEW_MOLECULES else 0.95, list[str]()
    for descriptor in likeness.columns:
        if (likeness[descriptor][kept] < most).all():
            kept.append(descriptor)
    return kept


def _descriptors(pool: Pool, molecules: dict[str, list[str]]) -> list[NDArray[np.float64]]:
    """Compute the named descriptors of each column, `[rows]` each."""
    described = {name: describe_molecules(pool.text(name).to_pylist()) for name in molecules}
    return [described[name][descriptor] for name, kept in molecules.items() for descriptor in kept]


def _category_counts(pool: Pool) -> dict[str, Counter[str]]:
    return {name: _Categories(pool, name).counts() for name, kind in pool.schema.kinds.items() if kind == "category"}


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
        """Return one-hot `[rows, kept]`, all zero for any other category."""
        places = {key: place for place, key in enumerate(kept)}
        chosen = np.array([places.get(key, -1) for key in self.keys])[self._codes]
        return np.asarray(chosen[:, None] == np.arange(len(kept)))


def _side_by_side(columns: list[NDArray[np.float64]], rows: int) -> NDArray[np.float64]:
    return np.stack(columns).T if columns else np.empty((rows, 0))


def _varies(values: NDArray[np.float64]) -> bool:
    present = values[~np.isnan(values)]
    return len(present) > 0 and (len(present) < len(values) or bool(np.ptp(present) > 0))


def _cycles(days: NDArray[np.float64]) -> list[float]:
    """Return those of the year, week and day that the dates span and differ within."""
    present = days[~np.isnan(days)]
    return [cycle for cycle in _CYCLES_IN_DAYS if np.ptp(present) >= cycle and np.ptp(present % cycle) > 1e-4]
