"""Reads a table of candidates: each row is a trial that could be run, or one that was."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from acquire.data.cells.marks import without_marks
from acquire.data.cells.numbers import is_blank
from acquire.data.cells.text import filled, fold, text_column
from acquire.data.files.table import Table
from acquire.data.pools.bookkeeping import Mask
from acquire.data.pools.column_types import Kind, infer_kinds
from acquire.data.pools.labels import read_classes, read_numbers
from acquire.data.pools.molecules import note_unparsed
from acquire.errors import InputError, listed
from acquire.notes import gathered_notes, note
from acquire.spaces.axes import is_spread_by_ratio
from acquire.spaces.limits import Limit, sign_of
from acquire.spaces.parameters import Choice, Parameter, Point, Range
from acquire.spaces.read_results import FAILED, Result, comma_of, is_failure, plain_number, read_results

MOST_ROWS = 500_000
# A column with more numbers than this is a range.
_MOST_LEVELS = 20


@dataclass(frozen=True)
class Candidates:
    """The table's columns by name. Conditions are numbers or text, and None where empty; `shown` ones play no part."""

    ids: list[str]
    conditions: dict[str, list[Any]]
    results: dict[str, list[Result]]
    shown: dict[str, list[str]]

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {id: row for row, id in enumerate(self.ids)}

    def point(self, row: int) -> Point:
        return {name: cells[row] for name, cells in self.conditions.items() if cells[row] is not None}

    def results_at(self, row: int) -> dict[str, float | str]:
        return {name: cell for name, cells in self.results.items() if (cell := cells[row]) is not None}

    @cached_property
    def foreknown(self) -> list[str]:
        """The results that are known before a row is tried, such as a price: most unfinished rows have them."""
        unfinished = [row for row in zip(*self.results.values(), strict=True) if None in row and FAILED not in row]
        return [
            name
            for column, name in enumerate(self.results)
            if sum(row[column] is not None for row in unfinished) > len(unfinished) / 2
        ]

    def parameters(
        self, descriptors: Mapping[str, dict[str, list[float]]], declared: Mapping[str, Parameter] | None = None
    ) -> dict[str, Parameter]:
        """Make a parameter of each condition from its cells, unless it is `declared`."""
        return {n: (declared or {}).get(n) or self._parameter(n, descriptors.get(n, {})) for n in self.conditions}

    def levels(self, name: str) -> list[Any]:
        return sorted(set(self.conditions[name]) - {None})

    def to_bytes(self) -> bytes:
        columns = {"id": pa.array(self.ids, pa.string())}
        for name, cells in self.conditions.items():
            is_text = any(isinstance(cell, str) for cell in cells)
            columns[f"condition:{name}"] = pa.array(cells, pa.string() if is_text else pa.float64())
        for name, results in self.results.items():
            columns[f"result:{name}"] = pa.array([np.nan if isinstance(r, str) else r for r in results], pa.float64())
            if any(signs := list(map(sign_of, results))):
                columns[f"limit:{name}"] = pa.array(signs, pa.string())
        columns |= {f"shown:{name}": pa.array(cells, pa.string()) for name, cells in self.shown.items()}
        buffer = io.BytesIO()
        pq.write_table(pa.table(columns), buffer)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        columns = pq.ParquetFile(pa.BufferReader(content)).read().to_pydict()

        def having(role: str) -> dict[str, list[Any]]:
            return {name.partition(":")[2]: cells for name, cells in columns.items() if name.startswith(role)}

        results = {name: [FAILED if c != c else c for c in cells] for name, cells in having("result").items()}
        for name, signs in having("limit").items():
            results[name] = [Limit(float(c), s) if s else c for c, s in zip(results[name], signs, strict=True)]
        return cls(
            columns["id"],
            {n: [plain_number(c) if isinstance(c, float) else c for c in cs] for n, cs in having("condition").items()},
            results,
            having("shown"),
        )

    def _parameter(self, name: str, descriptors: dict[str, list[float]]) -> Parameter:
        levels = self.levels(name)
        if descriptors or len(levels) <= _MOST_LEVELS or isinstance(levels[0], str):
            return Choice(type="choice", values=levels, descriptors=descriptors)
        return Range(type="float", low=levels[0], high=levels[-1], log=is_spread_by_ratio(np.array(levels)))


def without_marked_results(table: Table, targets: Sequence[str], missing: Sequence[str]) -> Table:
    """Empty the results that are marks for "no result yet"."""
    found = filter(None, map(table.find, targets))
    emptied = {name: text_column(without_marks(table.text(name), missing)) for name in found}
    return replace(table, columns={**table.columns, **emptied})


def condition_kinds(
    table: Table, others: Sequence[str], targets: Sequence[str], stated: Mapping[str, Kind]
) -> dict[str, Kind]:
    """Return the columns that are conditions, each a number, a category or SMILES. `others` are known not to be."""
    stated = {table.require(name, "--types"): kind for name, kind in stated.items()}
    names = [name for name in table.columns if name not in (*others, *targets)]
    inferred = [name for name in names if name not in stated]
    with gathered_notes() as notes:
        kinds = infer_kinds(table, inferred, _tried(table, targets), list(stated)) | stated
    if len(inferred) == len(names) == 1 and kinds[names[0]] == "unused" and filled(table.columns[names[0]]).any():
        return {names[0]: "category"}  # A list of things to choose from.
    for text in notes:
        note(text.replace("it is no feature", "it will be shown but not learned from").partition(" If it is text")[0])
    if dates := [name for name in names if kinds[name] == "date"]:
        note(f"{table.source}: {listed(map(repr, dates))} will be shown but not learned from, as each is a date.")
    conditions = {name: kinds[name] for name in names if kinds[name] in ("number", "category", "smiles")}
    if not conditions:
        raise InputError(f"{table.source} has no column of conditions to choose by. Add one, or see --types.")
    return conditions


def _tried(table: Table, targets: Sequence[str]) -> Mask:
    """Mark the rows that have a result. One that every row has, such as a price, was known beforehand."""
    cells = [table.text(name) for name in targets if name in table.columns]
    has_result = [~is_blank(text_column(column)) | np.array(list(map(is_failure, column)), bool) for column in cells]
    return np.asarray(np.any([np.zeros(len(table), bool), *(rows for rows in has_result if not rows.all())], axis=0))


def read_candidates(
    table: Table, id_column: str | None, kinds: Mapping[str, Kind], targets: Sequence[str], earlier: Candidates | None
) -> Candidates:
    """Read a table's rows as candidates.

    Without `id_column`, ids are positions. Text that differs from a known value only in case is that value.
    """
    if not 0 < len(table) <= MOST_ROWS:
        raise InputError(f"{table.source} has {len(table):,} rows. Give from 1 to {MOST_ROWS:,} candidates.")
    used = {name: table.require(name, "a condition") for name in kinds}
    conditions: dict[str, list[Any]] = {}
    for name, column in used.items():
        cells = table.text(column)
        if kinds[name] == "number":
            fix = f", but most of {name!r} are. Correct it, or start with --types '{name}=category'."
            values = read_numbers(cells, table.place, fix, comma_of(table))
            conditions[name] = [value if value is None else plain_number(value) for value in values]
        elif broken := next((cell for cell in cells if "\0" in cell), None):
            raise InputError(f"{table.place(cells.index(broken))}: {broken!r} holds a NUL character. Remove it.")
        elif kinds[name] == "smiles":  # Letter case tells benzene from cyclohexane.
            note_unparsed(table, column)
            conditions[name] = [cell or None for cell in cells]
        else:
            conditions[name] = _spelt_alike(cells, table, earlier.levels(name) if earlier else [])
    results = {}
    for name in targets:
        found = table.find(name)
        read = read_results(table.text(found) if found else [""] * len(table), table.place, comma_of(table))
        results[name] = [FAILED if isinstance(result, str) else result for result in read]
        used[name] = found or name
    ids = [str(row) for row in range(len(table))]
    if id_column:
        used[id_column] = table.require(id_column, "the ids")
        ids = _checked_ids(table, used[id_column])
    shown = {
        f"{name} (original)" if fold(name) == "id" else name: table.text(name)
        for name in table.columns
        if name not in used.values()
    }
    return Candidates(ids, conditions, results, shown)


def _spelt_alike(cells: list[str], table: Table, known: list[str]) -> list[str | None]:
    # Case can matter in chemistry, where Co is not CO, so only a spelling that occurs once is taken for a typo.
    counts = Counter(filter(None, cells))
    common = [cell for cell, count in counts.items() if count > 1 and not known]
    usual = {*known, *common}
    alike = set(map(fold, usual))
    typos = [cell if cell and cell not in usual and fold(cell) in alike else "" for cell in cells]
    if not any(typos):
        return [cell or None for cell in cells]
    relevant = {fold(typo) for typo in typos}
    matched = read_classes(typos, table.place, (c for c in [*known, *common] if fold(c) in relevant), closed=True)
    return [match or cell or None for match, cell in zip(matched, cells, strict=True)]


def _checked_ids(table: Table, column: str) -> list[str]:
    ids, seen = table.text(column), set()
    for row, id in enumerate(ids):
        if not id or id in seen:
            fault = f"the id {id!r} stands twice" if id else "the id is empty"
            raise InputError(f"{table.place(row)}: {fault}. Give each row its own, or name another column with --id.")
        seen.add(id)
    return ids
