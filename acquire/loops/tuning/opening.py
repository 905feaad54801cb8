"""From a space and a name to a tuning campaign, new or carried on. Everything is checked before anything is stored."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from acquire.data.cells import fold
from acquire.data.linear import read_requirement
from acquire.data.reading import PathLike, format_of, read_table
from acquire.data.space import Space
from acquire.data.space_file import read_space
from acquire.data.table import Table
from acquire.data.yaml_files import YAML_FORMATS
from acquire.errors import InputError, counted, listed
from acquire.loops import leases
from acquire.loops.changes import refuse_other_values, whole_number
from acquire.loops.lookup import campaign_name, campaign_named, find_campaign
from acquire.loops.tuning.options import Setup, TuningChanges
from acquire.loops.tuning.running.commands import check_command
from acquire.loops.tuning.running.functions import check_function
from acquire.loops.tuning.settings import KIND, TuningSettings
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.loops.tuning.table_edits import TableEdit, edited_rows, table_goals, table_layout, with_table
from acquire.loops.tuning.telling import plan_telling
from acquire.notes import held_notes, inform, note
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.store import Store

SpaceSource = PathLike | Mapping[str, Any] | pd.DataFrame

_BUDGET_WITHOUT_PEOPLE = 50


def open_tuning(
    database: Database, name: str | None, source: SpaceSource, setup: Setup, changes: TuningChanges
) -> StoredTuning:
    if not isinstance(source, str | os.PathLike | Mapping | pd.DataFrame):
        raise InputError(f"The space is a {type(source).__name__}. Give a dict, a DataFrame, or the path of either.")
    name = campaign_name(name, source, "space" if isinstance(source, Mapping) else "table")
    with held_notes():
        if not campaign_named(database, name, KIND) and (created := _create(database, name, source, setup, changes)):
            return created
    stored = StoredTuning(database, find_campaign(database, name).id)
    with held_notes():
        carry_on(stored, changes, source, setup)
    return stored


@retried
def carry_on(
    stored: StoredTuning, changes: TuningChanges, source: SpaceSource | None = None, setup: Setup | None = None
) -> None:
    snapshot = stored.snapshot()
    before, budget = snapshot.settings, changes.checked_budget()
    settings, edit = (before, None) if source is None else _edited(snapshot, source, setup or Setup())
    settings = changes.applied_to(settings)
    if changes.command or changes.objective or settings.definition != before.definition:
        _check_runner(settings, changes)
    takes_over = before.answers_from == "people" != settings.answers_from
    if takes_over and budget is None and snapshot.record.budget is None:
        budget = _BUDGET_WITHOUT_PEOPLE
    if settings == before and budget in (None, snapshot.record.budget) and edit is None:
        return
    with stored.database.write() as store:
        save_edit(store, stored, snapshot, settings, edit)
        if budget is not None:
            store.update_campaign(stored.id, budget=budget)
        if takes_over:
            leases.release_pending(store, stored.id)


def save_edit(
    store: Store, stored: StoredTuning, before: Snapshot, settings: TuningSettings, edit: TableEdit | None
) -> dict[str, int]:
    """Counts the results that a table brought, as `tell` does."""
    rows = edit.rows if edit and edit.rows != before.rows else None
    if rows and stored.snapshot(store).rows != before.rows:
        raise InputError("Another process changed the table of candidates meanwhile. Run the command again.")
    if rows or settings.definition != before.settings.definition:
        settings = replace(settings, edition=settings.edition + 1)
        inform(f"The space of {before.record.name!r} has changed. Its trials so far still count.")
    store.update_campaign(stored.id, settings=settings.to_json())
    if rows:
        rows.save(store, stored.id)
    return plan_telling(stored.snapshot(store), edit.told if edit else [], "table", given=True).save(store, stored.id)


@retried
def _create(
    database: Database, name: str, source: SpaceSource, setup: Setup, changes: TuningChanges
) -> StoredTuning | None:
    """None if another process took the name meanwhile."""
    seed, budget = whole_number("--seed", setup.seed or 0, least=0), changes.checked_budget()
    path = str(Path(source).expanduser().resolve()) if isinstance(source, str | os.PathLike) else None
    settings, edit = TuningSettings(definition={}, folder=os.getcwd(), source=path, simulate=bool(setup.simulate)), None
    if (table := _table_in(source, setup, [])) is None:
        definition = _space_in(source, setup.goals).model_dump(mode="json")
        settings = replace(settings, definition=definition, required_by_flag=setup.goals.get("require", []))
    else:
        goals = table_goals(table, setup.goals)
        layout = table_layout(table, goals.targets, setup.id, setup.ignore or [], setup.types or {})
        settings = replace(settings, definition=goals.model_dump(mode="json"), table=layout)
        edit = edited_rows(table, settings, None)
        settings = with_table(settings, edit.rows.candidates, setup.descriptors)
        if len(edit.told) == len(table):
            note(f"Every row of {table.source} has a result, so none is left to try. --simulate would replay them.")
    settings = changes.applied_to(settings)
    _check_runner(settings, changes)
    if budget is None and settings.answers_from != "people":
        budget = _BUDGET_WITHOUT_PEOPLE

    with database.write() as store:
        if any(record.name == name for record in store.campaigns()):
            return None
        stored = StoredTuning(database, store.add_campaign(name, KIND, seed, budget, settings.to_json()))
        if edit:
            edit.rows.save(store, stored.id)
            plan_telling(stored.snapshot(store), edit.told, "table", given=True).save(store, stored.id)
    rows = f"{counted(len(edit.rows.candidates), 'row')} ({len(edit.told):,} tried), " if edit else ""
    limit = "no budget" if budget is None else f"budget {budget:,}"
    inform(
        f"Created campaign {name!r} in {database.name}: {rows}{limit}.\n"
        f"It will {_goals(settings.space)}, by choosing {listed(settings.space.parameters)}."
    )
    return stored


def _edited(snapshot: Snapshot, source: SpaceSource, setup: Setup) -> tuple[TuningSettings, TableEdit | None]:
    settings, name = snapshot.settings, snapshot.record.name
    space, layout = settings.space, settings.table or {}
    with held_notes(drop=True):  # They were given when the campaign was created.
        table = _table_in(source, setup, [*space.targets, *space.parameters])
    if (table is None) != (settings.table is None):
        was = "a space" if settings.table is None else "a table"
        raise InputError(f"Campaign {name!r} was created on {was}, and this is none. Start a new one with --name.")
    kept = {key: list(getattr(space, key)) for key in ("minimize", "maximize")}
    kinds = {fold(column): kind for column, kind in layout.get("kinds", {}).items()}
    goals = {**setup.goals, "require": setup.goals.get("require") or settings.required_by_flag}
    given = goals if table is not None else _space_in(source, goals, kept).model_dump(mode="json")
    has_goals = given.get("minimize") or given.get("maximize")
    refuse_other_values(
        name,
        {f"--{key}": (_joined(given.get(key, [])) if has_goals else None, _joined(kept[key])) for key in kept}
        | {
            f"--types for {column!r}": (kind, kinds.get(fold(column), ""))
            for column, kind in (setup.types or {}).items()
        }
        | {
            "--id": (setup.id, layout.get("id_column") or ""),
            "--ignore": (setup.ignore and _joined(setup.ignore), _joined(layout.get("ignore", []))),
            "--seed": (setup.seed, snapshot.record.seed),
            "--simulate": (setup.simulate, settings.simulate),
        },
    )
    require = [_spelt_as_reported(text, snapshot) for text in given["require"]]
    if table is None:
        return replace(
            settings, definition=given | kept | {"require": require}, required_by_flag=goals["require"]
        ), None
    settings = replace(settings, definition=settings.definition | {"require": require or list(space.require)})
    edit = edited_rows(table, settings, snapshot)
    assert snapshot.rows
    if extra := set(edit.rows.candidates.shown) - set(snapshot.rows.candidates.shown):
        note(f"{table.source}: {listed(sorted(extra))} is new, so it will be shown but not learned from.")
    settings = with_table(settings, edit.rows.candidates, setup.descriptors)
    return settings, None if edit.rows == snapshot.rows else edit


def _spelt_as_reported(requirement: str, snapshot: Snapshot) -> str:
    reported = {fold(name): name for trial in snapshot.trials for name in trial.results}
    (name,) = {name for need in read_requirement(requirement) for name in need.weights}
    return requirement.replace(name, reported.get(fold(name), name), 1)


def _table_in(source: SpaceSource, setup: Setup, expected: Sequence[str]) -> Table | None:
    """None for a space that lists its parameters."""
    if not isinstance(source, Mapping) and (
        isinstance(source, pd.DataFrame) or format_of(Path(source)) not in YAML_FORMATS
    ):
        objectives = [*setup.goals.get("minimize", []), *setup.goals.get("maximize", [])]
        return read_table(source, [setup.id or "id", *objectives, *expected])
    for flag in ("simulate", "id", "ignore", "types", "descriptors"):
        if getattr(setup, flag):
            raise InputError(f"--{flag} goes with a table of candidates, and this is a space. Leave it out.")
    return None


def _space_in(
    source: SpaceSource, goals: Mapping[str, list[str]], otherwise: Mapping[str, list[str]] | None = None
) -> Space:
    assert not isinstance(source, pd.DataFrame)
    return read_space(source, goals, otherwise or {})


def _check_runner(settings: TuningSettings, changes: TuningChanges) -> None:
    if settings.command:
        check_command(settings)
    elif settings.objective and (changes.objective or not settings.objective.startswith("<")):
        check_function(settings, changes.objective)


def _joined(names: Sequence[str]) -> str:
    return ",".join(sorted(names, key=fold))


def _goals(space: Space) -> str:
    goals = " and ".join(f"{key} {listed(names)}" for key in ("minimize", "maximize") if (names := getattr(space, key)))
    return goals + (f", with {listed(space.require)}" if space.require else "")
