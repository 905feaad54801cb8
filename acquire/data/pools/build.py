"""Checks a user's rows, and shapes them into a part of a pool."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from acquire.data.cells.numbers import is_blank
from acquire.data.cells.text import Column, filled, text_column
from acquire.data.files.read import TEXT_COLUMN, existing_file, format_of, read_lines, read_table
from acquire.data.files.table import Table
from acquire.data.pools import arrays
from acquire.data.pools.bookkeeping import Mask, is_filled_with
from acquire.data.pools.column_types import Kind, infer_kinds, is_prose, spelling_of
from acquire.data.pools.images import IMAGE_COLUMN, folder_table, hashes_of
from acquire.data.pools.labels import Answer
from acquire.data.pools.molecules import note_unparsed
from acquire.data.pools.pool import Part, Schema, hash_column
from acquire.errors import InputError, listed
from acquire.notes import held_notes, inform, note

Rows = str | PathLike[str] | pd.DataFrame | Mapping[str, ArrayLike] | np.ndarray[Any, Any]

_ARRAY_LABELS = "y"
_LONGEST_ID = 600  # PostgreSQL indexes at most 2,700 bytes.


@dataclass(frozen=True)
class Source:
    """A table, or an array with a table that holds at most its labels. `kinds` are those that its format implies.

    `hidden` columns are stored with the rows, and are neither shown nor learned from.
    """

    table: Table
    array: arrays.Array | None = None
    path: Path | None = None
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    hidden: Mapping[str, Column] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """The folder that its images' paths are relative to."""
        return (Path() if self.path is None else self.path if self.path.is_dir() else self.path.parent).resolve()

    def with_columns(self, columns: dict[str, Column]) -> Self:
        """Return this source with other columns in its table."""
        return replace(self, table=replace(self.table, columns=columns))

    def target_column(self, target: str) -> str | None:
        return self.table.find(target if self.array is None else _ARRAY_LABELS)

    def target_cells(self, target: str) -> list[str]:
        column = self.target_column(target)
        return self.table.text(column) if column else [""] * len(self.table)


def read_source(rows: Rows, expected: Sequence[str], classes: Collection[str] | None = None) -> Source:
    """Read a file, folder, DataFrame or array.

    `expected` are columns that it may have, the target first. `classes` limit which subfolders are labels.
    """
    if isinstance(rows, str | PathLike) and (folder := Path(os.path.expanduser(rows))).is_dir():
        return Source(folder_table(folder, expected[0], classes), None, folder, {IMAGE_COLUMN: "image"})
    path = existing_file(rows) if isinstance(rows, str | PathLike) else None
    if path and format_of(path) == ".txt" and (lines := read_lines(path, expected)):
        return Source(lines, None, path, {TEXT_COLUMN: "text"})
    if isinstance(rows, pd.DataFrame) or (path and path.suffix.lower() not in arrays.ARRAY_FORMATS):
        table = read_table(rows if isinstance(rows, pd.DataFrame) else str(path), expected)
        if not len(table):
            raise InputError(f"{table.source} has a header and no rows. Add the rows.")
        return Source(table, None, path)
    source: Any = path or rows
    x, labels = arrays.read_arrays(source)
    columns = {} if labels is None else {_ARRAY_LABELS: labels}
    return Source(Table(arrays.array_name(source), columns, range(len(x))), x, path)


def default_target(source: Source) -> str:
    return _ARRAY_LABELS if source.array is not None and source.table.columns else "label"


def infer_schema(
    source: Source, target: str, id_column: str | None, ignore: Sequence[str], types: Mapping[str, Kind]
) -> Schema:
    table = source.table
    if target.casefold() == "id":
        raise InputError("--target cannot be 'id', which names the rows. Rename that column.")
    if source.array is not None:
        if id_column or ignore or types:
            raise InputError(f"{table.source} has no named columns. Leave out --id, --ignore, --text and --types.")
        return Schema(target, None, {}, source.array.shape[1:], warps=True)
    target = table.find(target) or target
    id_column = table.require(id_column, "--id") if id_column else table.find("id")
    ignored = {table.require(name, "--ignore") for name in ignore}
    if target == id_column or target in ignored:
        raise InputError(f"Column {target!r} is the target, so it cannot be in --id or --ignore too.")
    others = [name for name in table.columns if name not in (target, id_column)]
    flags = {name: "--text" if kind == "text" else "--types" for name, kind in types.items()}
    stated = {**source.kinds, **{table.require(name, flags[name]): kind for name, kind in types.items()}}
    if no_feature := stated.keys() & {target, id_column, *ignored}:
        raise InputError(
            f"{listed(no_feature)} is the target, the id or ignored. Name only features in --text and --types."
        )
    open_names = [name for name in others if name not in ignored and name not in stated]
    if table.texts:  # A reference is judged by its words. Its other fields are shown.
        open_names = [name for name in open_names if name in table.texts and "text" not in stated.values()]
    answered = ~is_blank(text_column(source.target_cells(target)))
    stated = stated or _only_prose(table, open_names, answered)
    settled = stated | infer_kinds(table, [name for name in open_names if name not in stated], answered, [*stated])
    kinds: dict[str, Kind] = {name: settled.get(name, "unused") for name in others}
    if set(kinds.values()) <= {"unused"}:
        left_out = (
            f" ({listed(kinds)}: ignored, empty, different in every row, or filled only beside answers)"
            if kinds
            else ""
        )
        raise InputError(
            f"{table.source} has no column to learn from{left_out}. "
            "Give it numbers, categories or dates, or name a column of texts with --text."
        )
    return Schema(target, id_column, kinds, warps=True)


def _only_prose(table: Table, names: list[str], answered: Mask) -> dict[str, Kind]:
    """Take columns of prose as texts, with no flag, if the format says so or there is nothing else to learn from."""
    names = [name for name in names if not is_filled_with(table.columns[name], answered)]
    if table.texts:
        prose = [name for name in table.texts if name in names]
    elif not (prose := [name for name in names if is_prose(table.columns[name])]):
        return {}
    else:
        with held_notes(drop=True):
            others = infer_kinds(table, [name for name in names if name not in prose], answered, prose)
        if set(others.values()) - {"unused"}:
            return {}
    inform(f"Took {listed(map(repr, prose))} as text, as with --text.")
    return dict.fromkeys(prose, "text")


def make_part(source: Source, schema: Schema, labels: Sequence[Answer | None], first: Part | None = None) -> Part:
    """Build a part of a pool, leaving out rows with unreadable images.

    `first` is the pool's first part, when `source` is a later file.
    """
    table = source.table
    columns: dict[str, Column] = {schema.target: text_column(labels), **source.hidden}
    if source.array is not None or schema.shape is not None:
        return _array_part(source, schema, columns)
    if schema.id_column:
        columns[schema.id_column] = _ids(table, table.require(schema.id_column, "the pool's ids"))
    elif first is None and table.position_caveat:
        note(f"{table.source} has no id column, so ids number its rows from 0; {table.position_caveat}.")
    spellings: dict[str, str | None] = {}
    readable, used = np.ones(len(table), dtype=bool), {table.find(name) for name in columns}
    for name, kind in schema.kinds.items():
        # A folder or a file of lines has no name for its one column.
        found = next((column for column, implied in source.kinds.items() if implied == kind), None)
        found = found or (table.find(name) if kind == "unused" else table.require(name, "a feature of the pool"))
        used.add(found)
        if found and kind == "image":
            hashes = text_column(hashes_of(source.folder, table.text(found), table.source))
            columns[hash_column(name)], spellings[name] = hashes, str(source.folder)
            readable &= filled(hashes)
        columns[name] = table.columns[found] if found else pa.repeat(pa.scalar("", pa.large_string()), len(table))
        if found and kind in ("number", "date"):
            spellings[name] = spelling_of(table, found, kind, None if first is None else first.spellings.get(name))
        if found and kind == "smiles":
            note_unparsed(table, found)
    if extra := set(table.columns) - used - ({"id"} if source.kinds else set()):
        note(f"{table.source}: left out columns that the pool lacks: {listed(sorted(extra))}.")
    return Part(columns, spellings).take(np.flatnonzero(readable))


def _array_part(source: Source, schema: Schema, columns: Mapping[str, Column]) -> Part:
    name, array = source.table.source, source.array
    if array is None or schema.shape is None:
        given, needed = ("a table", "an array") if array is None else ("an array", "a table")
        raise InputError(f"{name} is {given}, but the pool is {needed}. Give {needed} like the pool's.")
    if array.shape[1:] != schema.shape:
        raise InputError(f"{name} has rows of shape {array.shape[1:]}. Give them the pool's, {schema.shape}.")
    if source.path and array.nbytes > arrays.COPIED_UP_TO_BYTES:
        return Part(columns, file=arrays.ArrayFile.of(source.path))
    return Part(columns, copied=np.array(array))


def _ids(table: Table, column: str) -> Column:
    ids = table.text(column)
    first_seen: dict[str, int] = {}
    for row, id in enumerate(ids):
        if not id:
            raise InputError(f"{table.place(row)} has no id in column {column!r}. Give every row one.")
        if len(id) > _LONGEST_ID:
            raise InputError(
                f"{table.place(row)} has an id of over {_LONGEST_ID} characters. Name another --id column."
            )
        if (first := first_seen.setdefault(id, row)) != row:
            raise InputError(
                f"{table.place(row)}: duplicate id {id!r}, first on {table.unit} {table.lines[first]}. "
                "Make the ids unique, or name another column with --id."
            )
    return pa.array(ids, pa.large_string())
