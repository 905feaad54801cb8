"""Defines a pool: the rows of one or more files, under one schema, numbered from 0 in the order they joined."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from acquire.data.cells.numbers import is_blank, is_code
from acquire.data.cells.text import Column, as_text, filled, is_numeric
from acquire.data.files.write import Cell
from acquire.data.pools.arrays import Array, ArrayFile, flat_rows
from acquire.data.pools.column_types import Kind, values_of
from acquire.data.pools.images import ImageFile, image_path
from acquire.data.pools.parquet_columns import ParquetColumns, packed

Positions = NDArray[np.int64]

_SCANNED_FROM, _SCANS = 100_000, 100


@dataclass(frozen=True)
class Schema:
    """The roles of a pool's columns.

    `kinds` has every column but the target and the id, in order. `shape` is one row's, in an array pool. `encoders`
    names the model that embeds texts, and the one that embeds images. `encodings` has the fields of each one's
    `Encoding`. `warps` is whether skewed numbers are warped before they are scaled; a campaign or model that was
    stored without it keeps its plain scaling.
    """

    target: str
    id_column: str | None
    kinds: dict[str, Kind]
    shape: tuple[int, ...] | None = None
    encoders: dict[str, str] = field(default_factory=dict)
    encodings: dict[str, dict[str, Any]] = field(default_factory=dict, kw_only=True)
    warps: bool = False

    @property
    def embedded(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in ("text", "image")]

    @property
    def molecules(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == "smiles"]


def hash_column(images: str) -> str:
    """Name the column of a part that has the SHA-256 of each of these images. No user's column starts with a space."""
    return f" sha256 of {images}"


@dataclass(frozen=True)
class Part:
    """The rows of one file. `spellings` has the decimal mark or date format of its columns, or their images' folder.

    A stored one has the `digest` of its content.
    """

    columns: Mapping[str, Column]
    spellings: Mapping[str, str | None] = field(default_factory=dict)
    copied: Array | None = None
    file: ArrayFile | None = None
    digest: str | None = None

    def __len__(self) -> int:
        columns = self.columns
        return columns.rows if isinstance(columns, ParquetColumns) else len(next(iter(columns.values()), ()))

    def at(self, rows: Positions) -> Mapping[str, Column]:
        if isinstance(self.columns, ParquetColumns):
            return self.columns.at(rows)
        return {name: column.take(rows) for name, column in self.columns.items()}

    @cached_property
    def array(self) -> Array:
        """An array pool's values. A referenced file is opened only now, so that answers never wait on it."""
        array = self.file.open() if self.file else self.copied
        assert array is not None
        return array

    def values(self, name: str, kind: Kind) -> NDArray[np.float64]:
        return values_of(self.columns[name], kind, self.spellings.get(name))

    def image_paths(self, name: str, rows: Positions) -> list[Path]:
        folder = Path(self.spellings[name] or "")
        return [image_path(folder, cell) for cell in self.columns[name].take(rows).to_pylist()]

    def take(self, rows: Positions) -> "Part":
        """Return the same part with only these rows, which are in rising order."""
        if len(rows) == len(self):
            return self
        has_array = self.file is not None or self.copied is not None
        return Part(self.at(rows), self.spellings, self.array[rows] if has_array else None)

    def to_bytes(self) -> dict[str, bytes]:
        if self.copied is None:
            return {"parquet": packed(self.columns)}
        np.save(npy := io.BytesIO(), self.copied, allow_pickle=False)
        return {"parquet": packed(self.columns), "npy": npy.getvalue()}

    @classmethod
    def from_bytes(
        cls,
        content: Mapping[str, bytes],
        spellings: Mapping[str, str | None],
        file: ArrayFile | None,
        digest: str | None,
    ) -> Self:
        copied = np.load(io.BytesIO(content["npy"]), allow_pickle=False) if "npy" in content else None
        return cls(ParquetColumns(content["parquet"]), spellings, copied, file, digest)


@dataclass(frozen=True)
class Pool:
    schema: Schema
    parts: Sequence[Part]

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    @cached_property
    def labels(self) -> Column:
        """The target cells that came with the rows; '' where there was none."""
        return self.text(self.schema.target)

    @cached_property
    def is_labelled(self) -> NDArray[np.bool_]:
        return filled(self.labels)

    @cached_property
    def distinct_labels(self) -> list[str]:
        return [label for label in pc.unique(self.labels).to_pylist() if label]

    def labels_at(self, rows: Sequence[int] | Positions) -> list[str]:
        labels: list[str] = self.labels.take(np.asarray(rows, dtype=np.int64)).to_pylist()
        return labels

    def text(self, name: str) -> Column:
        return pa.concat_arrays([as_text(part.columns[name]) for part in self.parts])

    def values(self, name: str) -> NDArray[np.float64]:
        return np.concatenate([part.values(name, self.schema.kinds[name]) for part in self.parts])

    def images(self, name: str, rows: Positions | None = None) -> list[ImageFile]:
        rows = np.arange(len(self)) if rows is None else rows
        files = np.empty(len(rows), dtype=object)
        for part, places, within in self.by_part(rows):
            hashes = part.columns[hash_column(name)].take(within).to_pylist()
            files[places] = list(map(ImageFile, part.image_paths(name, within), hashes))
        return list(files)

    def evenly(self, most: int) -> Positions:
        return np.linspace(0, len(self) - 1, min(len(self), most)).astype(np.int64)

    def ids(self, rows: Sequence[int]) -> list[str]:
        if self.schema.id_column is None:
            return [str(row) for row in rows]
        ids: list[str] = self._ids.take(np.asarray(rows, dtype=np.int64)).to_pylist()
        return ids

    def position(self, id: str) -> int | None:
        if self.schema.id_column is not None:
            # A few scans of a large pool cost less than its index.
            if len(self) > _SCANNED_FROM and next(self._lookups) < _SCANS:
                return found if (found := pc.index(self._ids, id).as_py()) >= 0 else None
            return self._positions.get(id)
        plain = id.isascii() and id.isdigit() and len(id) < 19 and id == str(int(id))
        return int(id) if plain and int(id) < len(self) else None

    def by_part(self, rows: Positions) -> Iterator[tuple[Part, Positions, Positions]]:
        """Yield each part that holds some of `rows`, their places in `rows`, and their numbers within the part."""
        start = 0
        for part in self.parts:
            places = np.flatnonzero((rows >= start) & (rows < start + len(part)))
            if len(places):
                yield part, places, rows[places] - start
            start += len(part)

    def array_rows(self, rows: Positions, *, as_stored: bool = False) -> Array:
        """Return an array pool's `[rows, values]`, in float64 unless they may stay `as_stored`."""
        if len(self.parts) == 1:
            stored = flat_rows(self.parts[0].array, rows)
            return stored if as_stored else stored.astype(np.float64, copy=False)
        values = np.empty((len(rows), int(np.prod(self.schema.shape or ()))))
        for part, places, within in self.by_part(rows):
            values[places] = flat_rows(part.array, within)
        return values

    def cells(self, rows: Sequence[int], *, typed: bool) -> dict[str, list[Cell]]:
        """Return the rows' own columns, with None for an empty cell. `typed` gives numbers as numbers."""
        positions = np.asarray(rows, dtype=np.int64)
        if self.schema.shape is not None:
            return {f"x{i}": [*map(_number, values)] for i, values in enumerate(self.array_rows(positions).T.tolist())}
        columns = {}
        pieces = [(part, places, within, part.at(within)) for part, places, within in self.by_part(positions)]
        for name, kind in self.schema.kinds.items():
            cells = np.empty(len(positions), dtype=object)
            for part, places, within, taken in pieces:
                if kind == "image":
                    cells[places] = list(map(str, part.image_paths(name, within)))
                    continue
                cells[places] = _cells(taken[name], part.spellings.get(name), typed and kind == "number")
            columns[name] = cells.tolist()
        return columns

    @cached_property
    def _ids(self) -> Column:
        assert self.schema.id_column is not None
        return self.text(self.schema.id_column)

    @cached_property
    def _lookups(self) -> Iterator[int]:
        return count()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self._ids.to_pylist(), count()))


def _cells(column: Column, spelling: str | None, as_numbers: bool) -> list[Cell]:
    cells = column.to_pylist()
    if is_numeric(column):
        return [_number(cell) if isinstance(cell, float) else cell for cell in cells]
    if not as_numbers:
        return [cell or None for cell in cells]
    values = np.where(is_code(column), np.nan, values_of(column, "number", spelling))
    read = zip(cells, values.tolist(), is_blank(column), strict=True)
    return [None if blank else cell if np.isnan(value) else _number(value) for cell, value, blank in read]


def _number(value: float) -> int | float | None:
    if not np.isfinite(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value
