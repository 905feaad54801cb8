"""Reads what each mistake costs, from a table, a YAML file or a dict."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from acquire.data.cells.text import cell_text, fold
from acquire.data.files.read import PathLike, existing_file, format_of, read_table
from acquire.data.files.table import Table
from acquire.data.files.yaml import YAML_FORMATS, read_yaml
from acquire.data.pools.labels import read_classes, read_numbers
from acquire.errors import InputError, counted, listed
from acquire.notes import note
from acquire.spaces.read_results import comma_of

DEFER = "defer"
CostSource = PathLike | pd.DataFrame | Mapping[Any, Any]

_TRUTH = ("actual", "true", "truth", "true class", "actual class", "class", "label")
_ACTION = ("action", "predicted", "prediction", "decision")
_SIDES = ("too_high", "too_low")

Entry = tuple[str, str, str, str]
"""An actual class, or '' for any; an action; the cost as typed; and where it stands."""


@dataclass(frozen=True)
class ClassCosts:
    """The cost of each action for each true class, as a `[classes, actions]` matrix."""

    actions: list[str]
    matrix: NDArray[np.float64]


@dataclass(frozen=True)
class ValueCosts:
    """The costs of each unit of error, and of a deferred row."""

    too_high: float
    too_low: float
    defer: float | None


def class_costs(source: CostSource, classes: Sequence[str]) -> ClassCosts:
    name, given = _read(source)
    entries = _class_entries(given) if isinstance(given, Table) else _mapping_entries(name, given)
    if not entries:
        raise InputError(f"{name} has no costs. Give the columns actual, action and cost.")
    actuals, typed, cells, places = zip(*entries, strict=True)
    truths = read_classes(actuals, places.__getitem__, classes, closed=False)
    for truth, place in zip(truths, places, strict=True):
        if truth and truth not in classes:
            raise InputError(f"{place}: {truth!r} is no class. The model has {listed(classes)}.")
    named = [action or "" for action in read_classes(typed, places.__getitem__, [DEFER, *classes], closed=False)]
    has_own_actions = len(set(named) - {DEFER}) > 1 and set(named).isdisjoint(classes)
    actions = list(dict.fromkeys([*(() if has_own_actions else classes), *named]))
    matrix = np.full((len(classes), len(actions)), np.nan)
    decimal = comma_of(given) if isinstance(given, Table) else None
    costs = read_numbers(cells, places.__getitem__, ". Give a cost.", decimal)
    for truth, action, cost, place in zip(truths, named, costs, places, strict=True):
        cell = classes.index(truth) if truth else slice(None), actions.index(action)
        if not action or not np.isnan(matrix[cell]).all():
            raise InputError(f"{place}: {f'{action!r} has a cost already' if action else 'no action'}. Give each one.")
        matrix[cell] = np.nan if cost is None else cost
    return ClassCosts(actions, _completed(name, matrix, classes, actions))


def value_costs(source: CostSource) -> ValueCosts:
    name, given = _read(source)
    if isinstance(given, Table):
        cells = [given.text(column) for column in given.columns]
        if len(cells) == 2 and not all(map(_side_of, given.columns)):  # Names down, not across.
            header, rows = tuple(given.columns), list(zip(*cells, strict=True))
            pairs = [header, *rows] if _side_of(header[0]) else rows
        else:
            pairs = [(column, " ".join(values)) for column, values in zip(given.columns, cells, strict=True)]
    else:
        pairs = [(str(key), cell_text(value)) for key, value in given.items()]
    values = read_numbers([cell for _, cell in pairs], lambda _: name, ".")
    costs = dict(zip((_side_of(key) for key, _ in pairs), values, strict=True))
    high, low = (costs.get(side) or 0.0 for side in _SIDES)
    if None in costs or min(high, low) <= 0:
        raise InputError(f"{name} must give too_high and too_low, each above 0, and perhaps {DEFER}; nothing else.")
    return ValueCosts(high, low, costs.get(DEFER))


def _side_of(name: str) -> str | None:
    word = fold(name).replace(" ", "_").replace("-", "_")
    return word if word in (*_SIDES, DEFER) else None


def _read(source: CostSource) -> tuple[str, Table | Mapping[Any, Any]]:
    if isinstance(source, Mapping):
        return "The costs", source
    if isinstance(source, str | os.PathLike) and format_of(path := existing_file(source)) in YAML_FORMATS:
        try:
            loaded = read_yaml(path)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return str(path), loaded if isinstance(loaded, Mapping) else {}
    table = read_table(source, [*_TRUTH, *_ACTION, *_SIDES, DEFER, "cost"])
    return table.source, table


def _class_entries(table: Table) -> list[Entry]:
    """List a table's costs. A matrix says by the name of its first column which way round it is."""
    truth, action = (next(filter(None, map(table.find, names)), None) for names in (_TRUTH, _ACTION))
    places = [table.place(row) for row in range(len(table))]
    if truth and action and (cost := table.find("cost")):
        return list(zip(table.text(truth), table.text(action), table.text(cost), places, strict=True))
    if (first := next(iter(table.columns))) not in (truth, action):
        raise InputError(
            f"{table.source} does not say which way round it is. Name its first column 'actual' if its rows are the "
            "true classes, or 'action' if they are the choices. Or give the columns actual, action and cost."
        )
    return [
        (row, column, cell, place) if first == truth else (column, row, cell, place)
        for column in list(table.columns)[1:]
        for row, cell, place in zip(table.text(first), table.text(column), places, strict=True)
    ]


def _mapping_entries(name: str, given: Mapping[Any, Any]) -> list[Entry]:
    rest = {fold(str(key)): value for key, value in given.items()}
    by_class, defer = rest.pop("actual", {}), rest.pop(DEFER, None)
    if rest or not isinstance(by_class, Mapping) or not all(isinstance(row, Mapping) for row in by_class.values()):
        raise InputError(
            f"{name} must be like {{actual: {{sick: {{healthy: 10}}, healthy: {{sick: 1}}}}, defer: 0.5}}."
        )
    entries = [(cell_text(k), cell_text(a), cell_text(c), name) for k, row in by_class.items() for a, c in row.items()]
    return entries if defer is None else [*entries, ("", DEFER, cell_text(defer), name)]


def _completed(
    name: str, matrix: NDArray[np.float64], classes: Sequence[str], actions: Sequence[str]
) -> NDArray[np.float64]:
    """Fill in the missing costs: naming the right class is free, and a wrong one costs 1."""
    mistakes = 0
    for row, column in np.argwhere(np.isnan(matrix)).tolist():
        if actions[column] not in classes:
            raise InputError(f"{name} has no cost for {actions[column]!r} when a row is {classes[row]!r}. Add it.")
        matrix[row, column] = is_mistake = actions[column] != classes[row]
        mistakes += is_mistake
    if mistakes and np.any(matrix.max(0)[[action != DEFER for action in actions]] != 1):
        note(f"{name} has no cost for {counted(mistakes, 'kind of mistake', 'kinds of mistake')}; each costs 1.")
    return matrix
