"""Reads what `--from` names: campaigns, files, DataFrames and Optuna studies of related problems."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from acquire.data.cells.text import fold
from acquire.data.files.read import existing_file, read_table
from acquire.data.files.table import Table
from acquire.errors import InputError, counted, listed, suggest
from acquire.loops.core.lookup import all_campaigns
from acquire.loops.tuning.batch_files import is_ax_snapshot
from acquire.loops.tuning.fidelity.levels import Fidelity
from acquire.loops.tuning.importing import import_optuna
from acquire.loops.tuning.importing.earlier import EarlierTrials
from acquire.loops.tuning.importing.import_trials import is_table
from acquire.loops.tuning.settings import KIND
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.notes import inform, note
from acquire.spaces.parameters import Choice, Parameter, Point, Value
from acquire.spaces.read_results import Empty, comma_of, read_results, read_values
from acquire.spaces.space import Space
from acquire.storage.database import Database

MOST_SOURCES = 20
_LEAST_TRIALS = 3


@runtime_checkable
class _Campaign(Protocol):
    _stored: Any


@runtime_checkable
class _Study(Protocol):
    study_name: str

    def get_trials(self) -> object: ...


def read_earlier(given: object, database: Database, name: str, space: Space) -> list[EarlierTrials]:
    """Read one source, or a list of them, for the campaign of this `name`. An empty text stands for none."""
    sources = [s for s in (given if isinstance(given, list | tuple) else [given]) if not isinstance(s, str) or s]
    if len(sources) > MOST_SOURCES:
        raise InputError(f"--from is given {len(sources)} times. Give the {MOST_SOURCES} most closely related.")
    found: dict[str, EarlierTrials] = {}
    for number, source in enumerate(sources, 1):
        earlier = _read(source, number, database, name, space)
        if earlier not in found.values():
            label = f"{earlier.name} ({number})" if earlier.name in found else earlier.name
            found[label] = EarlierTrials(label, earlier.points, earlier.gains)
            _check(found[label], space)
    return list(found.values())


def announce(sources: Sequence[EarlierTrials]) -> None:
    if sources:
        count = counted(sum(len(source.points) for source in sources), "earlier trial")
        inform(f"It learns from {count} of {listed(source.name for source in sources)}. None of them can be its best.")


def _read(source: object, number: int, database: Database, name: str, space: Space) -> EarlierTrials:
    if isinstance(source, pd.DataFrame):
        return _from_table(f"table {number}", read_table(source, [*space.signs, *space.parameters]), space)
    if isinstance(source, _Campaign) and isinstance(source._stored, StoredTuning):
        return _from_campaign(source._stored.snapshot(), space)
    if isinstance(source, _Study):
        return _from_rows(source.study_name, import_optuna.study_rows(source, space), space)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "learn_from takes tuning campaigns or their names, files, DataFrames and Optuna studies, "
            f"and got a {type(source).__name__}."
        )
    if source == name:
        raise InputError(f"--from {name} is this campaign itself. Give the new one another --name.")
    campaigns = {record.name: record for record in all_campaigns(database) if record.kind == KIND}
    if isinstance(source, str) and source in campaigns:
        return _from_campaign(StoredTuning(database, campaigns[source].id).snapshot(), space)
    if not os.path.exists(path := Path(source).expanduser()):
        hint = suggest(os.fspath(source), campaigns) if campaigns else ""
        raise InputError(f"--from {source} is no file, and no tuning campaign in {database.name}. {hint}".strip())
    if is_table(path):
        return _from_table(path.name, read_table(path, [*space.signs, *space.parameters]), space)
    if is_ax_snapshot(path):
        from acquire.ax_formats.snapshot import finished_trials

        return _from_rows(path.name, finished_trials(existing_file(path), space), space)
    study = import_optuna.stored_study(source, path.resolve(), None)
    return _from_rows(path.name, import_optuna.study_rows(study, space), space)


def _from_campaign(snapshot: Snapshot, space: Space) -> EarlierTrials:
    """Take another campaign's finished trials.

    Objectives are matched by name. If each campaign has just one, their names and directions may differ.
    """
    theirs, name = snapshot.settings.space.signs, snapshot.record.name
    spelt = {fold(objective): objective for objective in theirs}
    matched = {ours: spelt[fold(ours)] for ours in space.signs if fold(ours) in spelt}
    windows = snapshot.settings.space.match
    if len(theirs) == len(space.signs) == 1 and bool(windows) == bool(space.match):
        matched = dict(zip(space.signs, theirs, strict=True))
    if not matched:
        raise InputError(f"--from {name} has none of the objectives {listed(space.signs)}, but {listed(theirs)}.")
    done = [trial for trial in snapshot.trials if trial.state == "done"]
    if fidelity := Fidelity.of(snapshot.settings.space):
        # Results at different fidelities cannot be ranked together, so those of the commonest stand for the rest.
        levels = [fidelity.level(trial.point) for trial in done]
        commonest = max(range(fidelity.top, -1, -1), key=levels.count)
        done = [replace(t, point=fidelity.setting(t.point)) for t in done if fidelity.level(t.point) == commonest]
    parameters = {fold(parameter): parameter for parameter in space.parameters}

    def gain(ours: str, other: str, result: float) -> float:
        """A result to match is modelled as it is, and so it is learned from as it is."""
        if ours in space.match or other in windows:
            return space.signs[ours] * result
        return theirs[other] * result

    return EarlierTrials(
        name,
        [{parameters.get(fold(key), key): value for key, value in trial.point.items()} for trial in done],
        {
            ours: [gain(ours, other, trial.results[other]) if other in trial.results else None for trial in done]
            for ours, other in matched.items()
        },
    )


def _from_rows(name: str, rows: Sequence[Any], space: Space) -> EarlierTrials:
    if not rows:
        return EarlierTrials(name, [], {})
    return _from_table(name, read_table(pd.DataFrame(rows), [*space.signs, *space.parameters]), space)


def _from_table(name: str, table: Table, space: Space) -> EarlierTrials:
    table = import_optuna.without_optuna_names(table, space)
    columns = {key: table.text(column) for key in (*space.signs, *space.parameters) if (column := table.find(key))}
    if not columns.keys() & space.signs.keys():
        raise InputError(
            f"--from {name} has no column {listed(map(repr, space.signs))}, but {listed(table.columns)}. "
            "Rename the column of its results."
        )
    gains = {
        objective: [
            sign * result if isinstance(result, float) and math.isfinite(result) else None
            for result in read_results(columns[objective], table.place, comma_of(table))
        ]
        for objective, sign in space.signs.items()
        if objective in columns
    }
    values = {key: _values(key, p, columns[key], table) for key, p in space.parameters.items() if key in columns}
    rows = [row for row in range(len(table)) if any(each[row] is not None for each in gains.values())]
    points: list[Point] = [
        {key: value for key, cells in values.items() if not isinstance(value := cells[row], Empty)} for row in rows
    ]
    return EarlierTrials(name, points, {objective: [each[row] for row in rows] for objective, each in gains.items()})


def _values(name: str, parameter: Parameter, cells: Sequence[str], table: Table) -> list[Value | Empty]:
    """Parse a column. The related space may have had other choices, other bounds, or a float where we have an int."""
    if not isinstance(parameter, Choice):
        wider = parameter.model_copy(update={"type": "float", "log": False})
        return read_values(name, wider, cells, table.place, comma_of(table), ())
    read: dict[str, Value | Empty] = {}
    for cell in dict.fromkeys(cells):
        try:
            (read[cell],) = read_values(name, parameter, [cell], table.place, comma_of(table), ())
        except InputError:
            read[cell] = cell
    return [read[cell] for cell in cells]


def _check(earlier: EarlierTrials, space: Space) -> None:
    if len(earlier.points) < _LEAST_TRIALS:
        count = counted(len(earlier.points), "finished trial")
        raise InputError(f"--from {earlier.name} has {count}, and it takes {_LEAST_TRIALS} to learn from.")
    fidelity = Fidelity.of(space)
    chosen = [name for name in space.parameters if not fidelity or name != fidelity.name]
    lacking = [name for name in chosen if not any(name in point for point in earlier.points)]
    if lacking == chosen:
        raise InputError(f"--from {earlier.name} has none of the parameters {listed(lacking)}. Check their names.")
    if lacking:
        note(f"--from {earlier.name} says nothing about {listed(lacking)}.")
