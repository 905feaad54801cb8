"""Descriptors: numbers that say what each value of a choice is like, such as a ligand's cone angle."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from acquire.data.cells import cell_text, fold
from acquire.data.columns import infer_kinds, spelling_of, values_of
from acquire.data.parameters import Value, value_text
from acquire.data.reading import read_table
from acquire.errors import InputError, listed
from acquire.notes import held_notes, note


def read_descriptors(name: str, values: Sequence[Value], source: object) -> dict[str, list[float]]:
    """From a table with a row for each value, or `{value: {descriptor: number}}`. Other rows are left alone."""
    if isinstance(source, Mapping) and all(isinstance(row, Mapping) for row in source.values()):
        source = pd.DataFrame(list(source.values()), index=pd.Index(map(value_text, source), name=name))
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(f"The descriptors of {name!r} must be a table, or a mapping from each value to its numbers.")
    table, wanted = read_table(source, [name]), [cell_text(value_text(value)) for value in values]
    owner = f"{table.source}, with the descriptors of {name!r},"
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
    rows = [found[0] for found in matches]

    with held_notes(drop=True):
        kinds = infer_kinds(table, [column for column in table.columns if column != key], counters_are_ids=False)
    descriptors = {}
    for column in (column for column, kind in kinds.items() if kind == "number"):
        found = values_of(table.columns[column], "number", spelling_of(table, column, "number", None))[rows]
        if np.isnan(found).any():
            place = table.place(rows[int(np.isnan(found).argmax())])
            raise InputError(f"{place}: the descriptor {column!r} has no number. Fill it in, or drop the column.")
        descriptors[column] = found.tolist()
    if not descriptors:
        raise InputError(f"{owner} has no column of numbers. Add one for each property.")
    if unused := [column for column in kinds if column not in descriptors]:
        note(f"{owner} has columns that are no descriptors, and were left out: {listed(unused, 5)}.")
    return descriptors
