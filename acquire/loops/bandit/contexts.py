"""Contexts as they are stored, a dict of cells for each, and as features."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from acquire.data.cells.numbers import is_blank, is_code
from acquire.data.cells.text import as_text, fold, text_column
from acquire.data.files.read import read_table
from acquire.data.files.table import Table
from acquire.data.files.write import writable_path
from acquire.data.pools.bookkeeping import bookkeeping_columns
from acquire.data.pools.column_types import Kind, plain_kinds, spelling_of, values_of
from acquire.data.pools.pool import Part, Pool, Schema
from acquire.encoders.tabular import TableEncoder
from acquire.errors import InputError
from acquire.loops.bandit.settings import REWARD, BanditSettings
from acquire.loops.core.options import whole_number
from acquire.notes import held_notes, note

Context = dict[str, Any]
MOST_AT_ONCE = 1_000_000

_NO_FEATURES = ("id", "action", "probability", REWARD)


def context_table(given: Any, columns: Sequence[str] | None) -> Table:
    """A number stands for that many choices with no context."""
    if isinstance(given, int | np.integer):
        return Table("the contexts", {}, range(whole_number("The number of choices", given, least=0)))
    if not isinstance(given, str | os.PathLike | pd.DataFrame):
        rows = [dict(given)] if isinstance(given, Mapping | pd.Series) else given
        try:
            values = None if len(rows) and isinstance(rows[0], Mapping) else np.asarray(rows)
        except (TypeError, ValueError):
            raise InputError(
                "Contexts are a table, a file, rows of equal length, or a whole number of choices."
            ) from None
        if values is None:
            return read_table(pd.DataFrame(rows))
        is_one_row = values.ndim == 1 and len(values) == len(columns or ()) > 1
        values = values[None] if is_one_row else values.reshape(len(values), math.prod(values.shape[1:]))
        fits = columns is not None and len(columns) == values.shape[1]
        given = pd.DataFrame(values, columns=list(columns or ()) if fits else [f"x{i}" for i in range(values.shape[1])])
    return read_table(given, columns or ())


def check_choosing(file: str | None, batch: int | None, out: str | None, *, simulate: bool) -> None:
    """What the command can refuse before it creates a bandit."""
    if (file is None and simulate) or (file and batch is not None and not simulate):
        raise InputError("Give a table of contexts, or --batch N for choices with none. --simulate needs a table.")
    whole_number("--batch", 1 if batch is None else batch, least=1)
    if out is not None:
        writable_path(out)
    if file is not None and not simulate:
        with held_notes(drop=True):
            read_contexts(context_table(file, None), None)


def read_contexts(table: Table, columns: Sequence[str] | None) -> list[Context]:
    """Numbers and dates are stored in one spelling, whatever each file's was."""
    if len(table) > MOST_AT_ONCE:
        raise InputError(f"{table.source} has {len(table):,} contexts, and the limit is {MOST_AT_ONCE:,}. Split it.")
    names = {name: table.require(name, "which earlier contexts had") for name in columns or ()}
    names |= {name: name for name in table.columns if name not in names.values()}
    kinds = plain_kinds(table, list(table.columns))
    cells: dict[str, list[Any]] = {}
    for name, found in names.items():
        column, kind = table.columns[found], kinds[found]
        cells[name] = [cell or None for cell in as_text(column).to_pylist()]
        if kind in ("number", "date") and fold(name) != "id":
            values = values_of(column, kind, spelling_of(table, found, kind, None))
            values = np.where(is_code(as_text(column)), np.nan, values) if kind == "number" else values
            pairs = zip(cells[name], values.tolist(), strict=True)
            cells[name] = [cell if math.isnan(v) else v if kind == "number" else _moment(v) for cell, v in pairs]
    return [{name: column[row] for name, column in cells.items()} for row in range(len(table))]


def feature_columns(names: Sequence[str], ignore: Sequence[str]) -> list[str]:
    return [name for name in names if fold(name) not in map(fold, [*_NO_FEATURES, *ignore])]


def first_columns(contexts: Sequence[Context], settings: BanditSettings) -> list[str]:
    """The columns that a bandit will choose by, judged by its first contexts. A note names any bookkeeping."""
    names, typed = feature_columns(list(contexts[0]), settings.ignore), set(map(fold, settings.types))
    table = Table("", _cells(contexts, list(contexts[0])), range(len(contexts)))
    rewards = table.text(column) if (column := table.find(REWARD)) else [""] * len(table)
    stated = [name for name in names if fold(name) in typed]
    left_out = bookkeeping_columns(
        table, [n for n in names if n not in stated], ~is_blank(text_column(rewards)), stated
    )
    for name, reason in left_out.items():
        note(f"Column {name!r} {reason}, so it is no feature. To learn from it, start with --types '{name}=number'.")
    return [name for name in names if name not in left_out]


@dataclass(frozen=True)
class ContextEncoder:
    schema: Schema
    table: TableEncoder

    @classmethod
    def fit(
        cls, contexts: Sequence[Context], columns: Sequence[str], types: Mapping[str, str]
    ) -> tuple[Self, NDArray[np.float32]]:
        """Also gives the contexts' own features."""
        cells = _cells(contexts, columns)
        read = Table("", cells, range(len(contexts)))
        stated = {found: cast(Kind, kind) for name, kind in types.items() if (found := read.find(name))}
        kinds = plain_kinds(read, columns) | stated
        pool = _pool(schema := Schema("", None, kinds), cells, len(contexts))
        return cls(schema, table := TableEncoder.fit(pool)), table(pool)

    def __call__(self, contexts: Sequence[Context]) -> NDArray[np.float32]:
        return self.table(_pool(self.schema, _cells(contexts, list(self.schema.kinds)), len(contexts)))


def _cells(contexts: Sequence[Context], columns: Sequence[str]) -> dict[str, pa.Array]:
    def column(cells: list[Any]) -> pa.Array:
        kinds = set(map(type, cells)) - {type(None)}
        if kinds == {str}:
            return pa.array(cells, pa.large_string()).fill_null("")
        return pa.array(cells, pa.float64()) if kinds == {float} else text_column(cells)

    return {name: column([context.get(name) for context in contexts]) for name in columns}


def _pool(schema: Schema, cells: Mapping[str, pa.Array], rows: int) -> Pool:
    dates = {name: "ISO8601" for name, kind in schema.kinds.items() if kind == "date"}
    return Pool(schema, [Part({"": pa.nulls(rows), **cells}, dates)])


def _moment(days: float) -> str:
    return str(np.datetime64(round(days * 86_400), "s")).removesuffix("T00:00:00")
