"""Trials from elsewhere: a table, an Optuna study or an Ax snapshot. They get ids of our own."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from sqlalchemy.exc import SQLAlchemyError

from acquire.data.cells import fold
from acquire.data.reading import existing_file, format_of, read_table
from acquire.data.results import FAILED
from acquire.data.space import Space
from acquire.data.table import Table
from acquire.errors import InputError, counted, listed, suggest
from acquire.loops.tuning.files import is_snapshot
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.told import Told, from_rows, from_table, read_told
from acquire.notes import note

_OPTUNA_FORMATS = (".db", ".sqlite", ".sqlite3")


def is_table(source: object) -> bool:
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, pd.DataFrame)
    return not is_snapshot(source) and format_of(existing_file(_file_of(source))) not in _OPTUNA_FORMATS


def read_earlier(source: Any, study: str | None, snapshot: Snapshot) -> list[Told]:
    space = snapshot.settings.space
    if is_table(source):
        table = read_table(source, [*space.targets, *space.parameters])
        told = from_table(_without_optuna_names(table, space), snapshot)
    elif isinstance(source, list):
        told = read_told(source, snapshot)
    elif hasattr(source, "get_next_trials") or (isinstance(source, str | os.PathLike) and is_snapshot(source)):
        from acquire.strategies.search.ax_format import finished_trials

        client = source if hasattr(source, "get_next_trials") else existing_file(source)
        told = from_rows("the Ax experiment", finished_trials(client, space), snapshot)
    elif hasattr(source, "get_trials") or isinstance(source, str | os.PathLike):
        loaded = source if hasattr(source, "get_trials") else _optuna_study(source, study)
        told = from_rows(f"the Optuna study {loaded.study_name!r}", _optuna_rows(loaded, space), snapshot)
    else:
        raise InputError("add takes a file, a DataFrame, a list of dicts, an Optuna study or an Ax client.")
    return [replace(row, id="") for row in told]


def _file_of(source: str | os.PathLike[str]) -> str:
    if "://" in (name := os.fspath(source)).removeprefix("sqlite:///"):
        raise InputError("add reads files. Save that study's trials with trials_dataframe().to_csv(), and add those.")
    return name.removeprefix("sqlite:///")


def _without_optuna_names(table: Table, space: Space) -> Table:
    """Optuna's `trials_dataframe` has `params_x`, `value` or `values_0`, and a `state`."""
    if not any(name.startswith("params_") for name in table.columns) or "state" not in table.columns:
        return table
    objectives = list(space.signs)
    if "values_0" in table.columns:
        raise InputError(
            f"{table.source} does not say which result values_0 is. Rename its values_ columns to {listed(objectives)}."
        )
    names = {"value": objectives[0]} if len(objectives) == 1 else {}
    columns = {
        names.get(name, name.removeprefix("params_").removeprefix("values_").removeprefix("user_attrs_")): column
        for name, column in table.columns.items()
    }
    # A pruned trial's value is only its last report.
    complete = [row for row, state in enumerate(table.text("state")) if state == "COMPLETE"]
    _note_left_out(len(table) - len(complete), "that did not complete")
    return replace(table, columns=columns).take(complete)


def _optuna_study(source: str | os.PathLike[str], name: str | None) -> Any:
    try:
        import optuna
    except ImportError:
        raise InputError(f"Reading {source} needs Optuna. Install it with `pip install optuna`.") from None
    path = existing_file(_file_of(source)).resolve()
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


def _optuna_rows(study: Any, space: Space) -> list[Mapping[str, object]]:
    directions = [direction.name.lower() for direction in study.directions]
    ours = {key: list(getattr(space, key)) for key in ("minimize", "maximize")}
    if sorted(directions) != sorted(key for key, names in ours.items() for _ in names):
        raise InputError(
            f"The Optuna study is to {' and '.join(directions)}, and this campaign is to "
            f"{listed(f'{key} {name}' for key, names in ours.items() for name in names)}. Their results do not match."
        )
    objectives = [ours[direction].pop(0) for direction in directions]
    if set(map(fold, study.metric_names or [])) == set(map(fold, objectives)):
        objectives = study.metric_names
    rows: list[Mapping[str, object]] = []
    trials = study.get_trials(deepcopy=False)
    for trial in trials:
        required = {name: value for name, value in trial.user_attrs.items() if name in space.targets}
        parameters = {name: value for name, value in trial.params.items() if fold(name) in map(fold, space.parameters)}
        if trial.state.name == "COMPLETE":
            rows.append(
                {"id": trial.number, **parameters, **required, **dict(zip(objectives, trial.values, strict=True))}
            )
        elif trial.state.name == "FAIL" and all(n in parameters for n, p in space.parameters.items() if not p.when):
            rows.append({"id": trial.number, **parameters, objectives[0]: FAILED})
    _note_left_out(len(trials) - len(rows), "with no final result")
    if unknown := {name for trial in trials for name in trial.params if fold(name) not in map(fold, space.parameters)}:
        note(f"The study also varied {listed(sorted(unknown))}, which the space lacks. That will look like noise.")
    return rows


def _note_left_out(count: int, why: str) -> None:
    if count:
        note(f"Left out {counted(count, 'trial')} {why}.")
