"""Checks a user's rows, and shapes them into a part of a pool."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from acquire.data import arrays
from acquire.data.cells import Column, filled, text_column
from acquire.data.columns import Kind, infer_kinds, is_prose, spelling_of
from acquire.data.images import IMAGE_COLUMN, folder_table, hashes_of
from acquire.data.labels import Answer
from acquire.data.pool import Part, Schema, hash_column
from acquire.data.reading import TEXT_COLUMN, existing_file, format_of, read_lines, read_table
from acquire.data.table import Table
from acquire.errors import InputError, listed
from acquire.notes import held_notes, inform, note

Rows = str | PathLike[str] | pd.DataFrame | Mapping[str, ArrayLike] | np.ndarray[Any, Any]

_ARRAY_LABELS = "y"
_LONGEST_ID = 600  # PostgreSQL indexes at most 2,700 bytes.


@dataclass(frozen=True)
class Source:
    """A table, or an array with a table that holds at most its labels. `kinds` are those that its format implies."""

    table: Table
    array: arrays.Array | None = None
    path: Path | None = None
    kinds: Mapping[str, Kind] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """Where the paths of its images start."""
        return (Path() if self.path is None else self.path if self.path.is_dir() else self.path.parent).resolve()

    def target_column(self, target: str) -> str | None:
        return self.table.find(target if self.array is None else _ARRAY_LABELS)

    def target_cells(self, target: str) -> list[str]:
        column = self.target_column(target)
        return self.table.text(column) if column else [""] * len(self.table)


def read_source(rows: Rows, expected: Sequence[str], classes: Collection[str] | None = None) -> Source:
    """`expected` are columns that it may have, the target first. `classes` limit which subfolders are labels."""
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
        return Schema(target, None, {}, source.array.shape[1:])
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
    stated |= _only_prose(table, open_names) if not stated else {}
    settled = stated | infer_kinds(table, [name for name in open_names if name not in stated])
    kinds: dict[str, Kind] = {name: settled.get(name, "unused") for name in others}
    if set(kinds.values()) <= {"unused"}:
        left_out = f" ({listed(kinds)}: ignored, empty, or different in every row)" if kinds else ""
        raise InputError(
            f"{table.source} has no column to learn from{left_out}. "
            "Give it numbers, categories or dates, or name a column of texts with --text."
        )
    return Schema(target, id_column, kinds)


def _only_prose(table: Table, names: list[str]) -> dict[str, Kind]:
    """Texts need no flag where there is nothing else to learn from."""
    if not (prose := [name for name in names if is_prose(table.columns[name])]):
        return {}
    with held_notes(drop=True):
        if set(infer_kinds(table, [name for name in names if name not in prose]).values()) - {"unused"}:
            return {}
    inform(f"Took {listed(map(repr, prose))} as text, as with --text.")
    return dict.fromkeys(prose, "text")


def make_part(source: Source, schema: Schema, labels: Sequence[Answer | None], first: Part | None = None) -> Part:
    """`first` is the pool's first part, when `source` is a later file. Rows with unreadable images are left out."""
    table = source.table
    columns: dict[str, Column] = {schema.target: text_column(labels)}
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
    if extra := set(table.columns) - used - ({"id"} if source.kinds else set()):
        note(f"{table.source}: left out columns that the pool lacks: {listed(sorted(extra))}.")
    return Part(columns, spellings).take(np.flatnonzero(readable))


def _array_part(source: Source, schema: Schema, columns: Mapping[str, Column]) -> Part:
    name, array = source.table.source, source.array
    if array is None or schema.shape is None:
        is_, needed = ("a table", "an array") if array is None else ("an array", "a table")
        raise InputError(f"{name} is {is_}, but the pool is {needed}. Give {needed} like the pool's.")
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
