"""Reads the trials of an Optuna study: from the study, its SQLite file, or the table of its `trials_dataframe`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from acquire.data.cells.text import cell_text, fold
from acquire.data.files.table import Table
from acquire.errors import InputError, counted, listed, suggest
from acquire.notes import note
from acquire.spaces.read_results import FAILED
from acquire.spaces.space import Space

_PREFIX = re.compile(r"(params|values|value|user_attrs)_")
_CONSTRAINT = re.compile(r"(system_attrs_)?constraints([:_].*)?")
_NUMBER = re.compile(r"(?<![\w.])-?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf|nan)")
_INFEASIBLE = "that broke the study's constraints, which this campaign cannot check"


def without_optuna_names(table: Table, space: Space) -> Table:
    """Give the columns of Optuna's table our names, and keep its usable trials. Any other table is left as it is.

    Optuna's has `params_x`, a `state`, and `value`, `value_NAME`, `values_NAME` or `values_0`.
    """
    if not any(name.startswith("params_") for name in table.columns) or "state" not in table.columns:
        return table
    objectives = list(space.signs)
    if "values_0" in table.columns:
        raise InputError(
            f"{table.source} does not say which result values_0 is. Rename its values_ columns to {listed(objectives)}."
        )
    names = {name: _PREFIX.sub("", name, count=1) for name in table.columns if _PREFIX.match(name)}
    names |= {name: name for name in table.columns if fold(name) in map(fold, [*space.targets, *space.parameters])}
    value = next((name for name in table.columns if name == "value" or name.startswith("value_")), None)
    if value and len(objectives) == 1 and fold(objectives[0]) not in map(fold, names.values()):
        if value != "value":
            note(f"{table.source}: took the column {value!r} as {objectives[0]!r}.")
        names[value] = objectives[0]
    if len(set(names.values())) < len(names):  # A user attribute may repeat a parameter or a result.
        names = {
            old: old if old.startswith("user_attrs_") and [*names.values()].count(new) > 1 else new
            for old, new in names.items()
        }
    if others := [name for name in table.columns if name not in names and not _CONSTRAINT.fullmatch(name)]:
        names |= {name: name for name in others if not _is_bookkeeping(name)}
        note(f"{table.source}: left out Optuna's own {listed(name for name in others if name not in names)}.")
    constraints = [table.text(name) for name in table.columns if _CONSTRAINT.fullmatch(name)]
    renamed = replace(table, columns={new: table.columns[old] for old, new in names.items()})
    results = {name: renamed.text(found) for name in space.targets if (found := renamed.find(name))}
    # A pruned trial's value is only its last report.
    complete = [row for row, state in enumerate(table.text("state")) if state == "COMPLETE"]
    kept = [
        row
        for row in complete
        if not _seems_feasible_but_is_not(
            [float(number) for cells in constraints for number in _NUMBER.findall(cells[row])],
            {name: cells[row] for name, cells in results.items()},
            space,
        )
    ]
    _note_left_out(len(table) - len(complete), "that did not complete")
    _note_left_out(len(complete) - len(kept), _INFEASIBLE)
    return renamed.take(kept)


def stored_study(source: object, path: Path, name: str | None) -> Any:
    try:
        import optuna
    except ImportError:
        raise InputError(f"Reading {source} needs Optuna. Install it with `pip install optuna`.") from None
    try:
        # Read-only: Optuna would otherwise add its tables to a database that is not its own.
        storage = optuna.storages.RDBStorage(f"sqlite:///{path.as_uri()}?mode=ro&uri=true", skip_table_creation=True)
        names = optuna.get_all_study_names(storage)
    except (SQLAlchemyError, RuntimeError, optuna.exceptions.OptunaError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise InputError(f"{source} is no database of Optuna studies that can be read ({cause}). Check it.") from None
    if name is None and len(names) != 1:
        raise InputError(
            f"{source} holds {counted(len(names), 'study', 'studies')}: {listed(names)}. Name one with --study."
        )
    if name is not None and name not in names:
        raise InputError(f"{source} has no study named {name!r}. {suggest(name, names)}")
    return optuna.load_study(study_name=name or names[0], storage=storage)


def study_rows(study: Any, space: Space) -> list[Mapping[str, object]]:
    """Return the finished trials. Their user attributes, and parameters that the space lacks, come along as text."""
    objectives, ours = _objectives(study, space), set(map(fold, space.parameters))
    trials, infeasible = study.get_trials(deepcopy=False), 0
    rows: list[Mapping[str, object]] = []
    for trial in trials:
        reserved = {"id", *ours, *map(fold, objectives)}
        row = {name: cell_text(value) for name, value in trial.user_attrs.items() if fold(name) not in reserved}
        row |= {name: value if fold(name) in ours else cell_text(value) for name, value in trial.params.items()}
        if trial.state.name == "COMPLETE":
            row |= dict(zip(objectives, trial.values, strict=True))
            limits = (value for key, value in trial.system_attrs.items() if _CONSTRAINT.fullmatch(key))
            values = [number for value in limits for number in (value if isinstance(value, Sequence) else [value])]
            if _seems_feasible_but_is_not(values, row, space):
                infeasible += 1
            else:
                rows.append(row | {"id": trial.number})
        elif trial.state.name == "FAIL" and all(n in row for n, p in space.parameters.items() if not p.when):
            rows.append(row | {"id": trial.number, objectives[0]: FAILED})
    _note_left_out(len(trials) - len(rows) - infeasible, "with no final result")
    _note_left_out(infeasible, _INFEASIBLE)
    if unknown := {name for trial in trials for name in trial.params if fold(name) not in ours}:
        note(f"The study also varied {listed(sorted(unknown))}, which the space lacks. That will look like noise.")
    return rows


def _objectives(study: Any, space: Space) -> list[str]:
    """Return our name for each of the study's objectives: by its name, or else by its direction and its order."""
    directions = [direction.name.lower() for direction in study.directions]
    ours = {fold(name): (key, name) for key in ("minimize", "maximize") for name in getattr(space, key)}
    names = study.metric_names or [""] * len(directions)
    named = [ours.get(fold(name)) for name in names]
    is_opposed = any(found and found[0] != direction for found, direction in zip(named, directions, strict=True))
    if is_opposed or sorted(directions) != sorted(key for key, _ in ours.values()):
        theirs = " and ".join(f"{direction} {name}".strip() for direction, name in zip(directions, names, strict=True))
        raise InputError(
            f"The Optuna study is to {theirs}, and this campaign is to "
            f"{listed(f'{key} {name}' for key, name in ours.values())}. Their results do not match."
        )
    left = [goal for goal in ours.values() if goal not in named]
    objectives = [
        (found or left.pop([key for key, _ in left].index(direction)))[1]
        for found, direction in zip(named, directions, strict=True)
    ]
    if len(objectives) > 1 and not all(named):
        note(f"Took the study's objectives, by their directions and their order, as {listed(objectives)}.")
    return objectives


def _seems_feasible_but_is_not(constraints: Sequence[float | None], row: Mapping[str, Any], space: Space) -> bool:
    """Optuna's constraints hold at zero or below. A trial that `require` rules out too can safely be learned from."""
    if all(value is None or value <= 0 for value in constraints):
        return False
    cells = {fold(name): cell for name, cell in row.items()}
    try:
        return space.accepts({name: float(cells[fold(name)]) for name in space.targets})
    except (KeyError, ValueError):
        return True


def _is_bookkeeping(name: str) -> bool:
    is_listed = name in ("column 1", "Unnamed: 0", "number", "state", "duration")
    return is_listed or name.startswith(("datetime_", "system_attrs_"))


def _note_left_out(count: int, why: str) -> None:
    if count:
        note(f"Left out {counted(count, 'trial')} {why}.")
