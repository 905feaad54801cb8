"""Applies a campaign's rules to its table of candidates."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from acquire.data.cells.numbers import is_blank, numbers
from acquire.data.cells.text import fold, text_column
from acquire.data.files.table import Table
from acquire.data.pools.column_types import Kind
from acquire.errors import InputError, suggest
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.stored import Rows
from acquire.spaces.candidates import Candidates
from acquire.spaces.parameters import Choice, Parameter, is_number
from acquire.spaces.rules.feasible import refuse_impossible
from acquire.spaces.rules.read import declared_contexts
from acquire.spaces.space import Space
from acquire.storage.records import Json


def with_context_columns(table: Table, rules: Json) -> Table:
    """Add an empty column for each context that has its own range or values, and that the table lacks."""
    absent = [name for name in declared_contexts(rules.get("context"), ()) if not table.find(name)]
    return replace(table, columns={**table.columns, **{name: text_column([""] * len(table)) for name in absent}})


def context_kinds(table: Table, rules: Json) -> dict[str, Kind]:
    """Make each context a condition. Being filled in with the results, it could be mistaken for bookkeeping."""
    declared, kinds = declared_contexts(rules.get("context"), table.columns), dict[str, Kind]()
    for given in rules.get("context", ()):
        name = table.require(given, f"a context; without a column, give its range, as in --context '{given}=0:100'")
        parameter, cells = declared.get(name), text_column(table.text(name))
        if parameter is None:
            is_numeric = bool(np.all(is_blank(cells) | np.isfinite(numbers(cells, table.decimal))))
        else:
            is_numeric = not isinstance(parameter, Choice) or parameter.is_numeric
        kinds[name] = "number" if is_numeric else "category"
    return kinds


def table_contexts(candidates: Candidates, rules: Json) -> Mapping[str, Parameter]:
    """Give the contexts that have their own range or values. The others take theirs from the table's cells."""
    declared = declared_contexts(rules.get("context"), candidates.conditions)
    spelt = {fold(name): name for name in candidates.conditions}
    for given in rules.get("context", ()):
        if (name := spelt.get(fold(given))) is None:
            raise InputError(f"--context names {given!r}, no condition. {suggest(given, candidates.conditions)}")
        levels, parameter = candidates.levels(name), declared.get(name)
        if parameter is None and len(levels) < 2 and all(map(is_number, levels)):
            raise InputError(
                f"The table does not show how the context {name!r} varies. Say so, as in --context '{name}=0:100' "
                f"or '{name}=A|B'."
            )
        if isinstance(parameter, Choice) and (others := [level for level in levels if not parameter.spans(level)]):
            raise InputError(f"The table has {name!r} being {others[0]!r}, which --context lacks. Add it there.")
    if empty := [name for name in candidates.conditions if name not in declared and not candidates.levels(name)]:
        raise InputError(f"The column {empty[0]!r} is empty. If it is a context, give --context '{empty[0]}=LOW:HIGH'.")
    return declared


def with_ruled_out(rows: Rows, settings: TuningSettings, tried: set[str] | None) -> Rows:
    """Mark the rows that break a rule. If the rules are new, some row that is not among the `tried` must obey them."""
    space, table = settings.space, rows.candidates
    points = [table.point(row) for row in range(len(table))] if space.rules else []
    if tried is not None and space.rules:
        gone = set(rows.withdrawn)
        if left := [point for row, point in enumerate(points) if row not in gone and table.ids[row] not in tried]:

            def has_row(space: Space) -> bool:
                return any(map(space.allows, left))

            refuse_impossible(space, has_row, "row")
    return replace(rows, ruled_out=[row for row, point in enumerate(points) if not space.allows(point)])
