"""Reads descriptors: numbers that say what each value of a choice is like, such as a ligand's cone angle."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from acquire.data.cells.text import cell_text, fold
from acquire.data.files.read import read_table
from acquire.data.files.table import Table
from acquire.data.pools.column_types import plain_kinds, spelling_of, values_of
from acquire.data.pools.molecules import holds_smiles
from acquire.errors import InputError, listed
from acquire.notes import note
from acquire.spaces.molecules import checked_descriptors
from acquire.spaces.parameters import Value, value_text


def read_descriptors(name: str, values: Sequence[Value], source: object) -> dict[str, list[float]]:
    """Read a table with a row for each value, or `{value: {descriptor: number}}`. Other rows are ignored."""
    if isinstance(source, Mapping) and all(isinstance(row, Mapping) for row in source.values()):
        source = pd.DataFrame(list(source.values()), index=pd.Index(map(value_text, source), name=name))
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(f"The descriptors of {name!r} must be a table, or a mapping from each value to its numbers.")
    table = read_table(source, [name])
    owner = f"{table.source}, with the descriptors of {name!r},"
    key, rows = _rows_of(table, values, owner)
    kinds = plain_kinds(table, [column for column in table.columns if column != key])
    descriptors = {}
    for column in (column for column, kind in kinds.items() if kind == "number"):
        found = values_of(table.columns[column], "number", spelling_of(table, column, "number", None))[rows]
        if np.isnan(found).any():
            place = table.place(rows[int(np.isnan(found).argmax())])
            raise InputError(f"{place}: the descriptor {column!r} has no number. Fill it in, or drop the column.")
        descriptors[column] = found.tolist()
    if not descriptors and (smiles := _smiles_column(table, key)):
        return checked_descriptors(name, list(map(value_text, values)), table.take(rows).text(smiles))
    if not descriptors:
        raise InputError(f"{owner} has no column of numbers or of SMILES. Add one for each property.")
    if unused := [column for column in kinds if column not in descriptors]:
        note(f"{owner} has columns that are no descriptors, and were left out: {listed(unused, 5)}.")
    return descriptors


def read_smiles(name: str, values: Sequence[Value], source: object) -> dict[str, list[float]]:
    """Describe molecules from a table of names and SMILES, or `{value: SMILES}`. True means that the values are."""
    texts = list(map(value_text, values))
    if source is True:
        source = {text: text for text in texts}
    if isinstance(source, Mapping):
        source = pd.DataFrame({"name": list(map(value_text, source)), "smiles": list(source.values())})
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(f"The smiles of {name!r} must be a table, or a mapping from each value to its SMILES.")
    table = read_table(source, [name, "smiles"])
    owner = f"{table.source}, with the SMILES of {name!r},"
    key, rows = _rows_of(table, values, owner)
    if (column := _smiles_column(table, key)) is None:
        raise InputError(f"{owner} has no column of them. Add one named 'smiles'.")
    return checked_descriptors(name, texts, table.take(rows).text(column))


def _smiles_column(table: Table, key: str) -> str | None:
    """Prefer another column to `key`, which names the values and need not hold SMILES, whatever its header."""
    named = (c for c in sorted(table.columns, key=lambda column: column == key) if "smiles" in fold(c))
    return next(named, None) or next((c for c in table.columns if c != key and holds_smiles(table, c)), None)


def _rows_of(table: Table, values: Sequence[Value], owner: str) -> tuple[str, list[int]]:
    """Find the column that names the values, and each value's row."""
    wanted = [cell_text(value_text(value)) for value in values]
    folded = {column: [fold(cell) for cell in table.text(column)] for column in table.columns}
    key = max(folded, key=lambda column: len(set(folded[column]) & set(map(fold, wanted))), default="")
    if missing := [value for value in wanted if fold(value) not in folded.get(key, [])]:
        raise InputError(f"{owner} has no row for {listed(missing, 5)}. Add a row for each value.")
    cells = table.text(key)
    matches = [[row for row, cell in enumerate(cells) if cell == value] for value in wanted]
    matches = [
        exact or [row for row, cell in enumerate(folded[key]) if cell == fold(value)]
        for exact, value in zip(matches, wanted, strict=True)
    ]
    if twice := next((rows for rows in matches if len(rows) > 1), None):
        raise InputError(f"{table.place(twice[1])}: {cells[twice[1]]!r} has descriptors already. Remove one row.")
    return key, [found[0] for found in matches]
