"""Creates a tuning campaign. Everything is checked before anything is stored."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from acquire.data.cells.locale import reading
from acquire.data.cells.text import fold
from acquire.data.files.read import PathLike, format_of, read_table
from acquire.data.files.table import Table
from acquire.data.files.yaml import YAML_FORMATS
from acquire.errors import InputError, counted, listed
from acquire.loops.core.create import create_campaign
from acquire.loops.core.options import whole_number
from acquire.loops.tuning.candidates.edit_candidates import edited_rows, table_goals, table_layout, with_table
from acquire.loops.tuning.candidates.table_rules import context_kinds, with_context_columns, with_ruled_out
from acquire.loops.tuning.importing.earlier import save_earlier
from acquire.loops.tuning.importing.read_earlier import announce, read_earlier
from acquire.loops.tuning.options import Setup, TuningChanges
from acquire.loops.tuning.results.match_answers import plan_telling
from acquire.loops.tuning.results.wild_results import wild_result_notes
from acquire.loops.tuning.runner.command_worker import check_command
from acquire.loops.tuning.runner.function_worker import check_function
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.stored import StoredTuning
from acquire.loops.tuning.wording import duration
from acquire.notes import inform, note
from acquire.spaces.candidates import without_marked_results
from acquire.spaces.read import read_space, with_bounds
from acquire.spaces.rules.read_aims import read_match
from acquire.spaces.space import Space
from acquire.storage.database import Database
from acquire.storage.records import Json
from acquire.storage.store import Store

SpaceSource = PathLike | Mapping[str, Any] | pd.DataFrame

BUDGET_WITHOUT_PEOPLE = 50


def create(
    database: Database, name: str, source: SpaceSource, setup: Setup, changes: TuningChanges
) -> StoredTuning | None:
    """Check and store a campaign, and say what was made. None if another process took the name meanwhile."""
    seed, budget = whole_number("--seed", setup.seed or 0, least=0), changes.checked_budget()
    path = str(Path(source).expanduser().resolve()) if isinstance(source, str | os.PathLike) else None
    settings, edit = TuningSettings(definition={}, folder=os.getcwd(), source=path, simulate=bool(setup.simulate)), None
    settings = replace(settings, rules_by_flag=setup.rules)
    if (table := table_in(source, setup, [])) is None:
        definition = space_in(source, setup.goals, setup.rules).model_dump(mode="json")
        settings = replace(settings, definition=definition, required_by_flag=setup.goals.get("require", []))
    else:
        goals = table_goals(table, setup.goals, setup.rules)
        table = without_marked_results(table, goals.targets, changes.marks([]))
        table = with_context_columns(table, setup.rules)
        types = {**context_kinds(table, setup.rules), **(setup.types or {})}
        layout = table_layout(table, goals.targets, setup.id, setup.ignore or [], types)
        settings = replace(settings, definition=goals.model_dump(mode="json"), table=layout, sheet=setup.sheet)
        edit = edited_rows(table, settings, None)
        settings = with_table(settings, edit.rows.candidates, setup.descriptors)
        edit = replace(edit, rows=with_ruled_out(edit.rows, settings, {row.id for row in edit.told}))
        if len(edit.told) == len(table):
            note(f"Every row of {table.source} has a result, so none is left to try. --simulate would replay them.")
    settings = changes.applied_to(bounded(settings, setup.results))
    check_runner(settings, changes)
    earlier = [] if setup.learn_from is None else read_earlier(setup.learn_from, database, name, settings.space)
    settings = replace(settings, learn_from=[source.name for source in earlier])
    if budget is None and settings.answers_from != "people" and not settings.time:
        budget = BUDGET_WITHOUT_PEOPLE

    def save_parts(store: Store, campaign: int) -> None:
        if earlier:
            save_earlier(store, campaign, earlier)
        if edit:
            edit.rows.save(store, campaign)
            snapshot = StoredTuning(database, campaign).snapshot(store)
            plan_telling(snapshot, edit.told, "table", given=True).save(store, campaign)

    if (campaign := create_campaign(database, name, settings, seed, budget, save_parts)) is None:
        return None
    rows = f"{counted(len(edit.rows.candidates), 'row')} ({len(edit.told):,} tried), " if edit else ""
    limit = "no budget" if budget is None else f"budget {budget:,}"
    if settings.time:
        limit = ("" if budget is None else f"{limit}, ") + f"time {duration(settings.time)}"
    space = settings.space
    inform(
        f"Created campaign {name!r} in {database.name}: {rows}{limit}.\n"
        f"It will {space.goal}, by choosing {listed(name for name in space.parameters if name not in space.contexts)}."
    )
    if space.contexts and settings.answers_from == "people":
        inform(f"Fill in {listed(space.contexts)} with the results or, if you know beforehand, use `ask --given`.")
    announce(earlier)
    stored = StoredTuning(database, campaign)
    for text in wild_result_notes(stored.snapshot()).values():
        note(text)
    return stored


def table_in(source: SpaceSource, setup: Setup, expected: Sequence[str]) -> Table | None:
    """Read the source as a table of candidates. None if it is a space that lists its parameters."""
    if not isinstance(source, Mapping) and (
        isinstance(source, pd.DataFrame) or format_of(Path(source)) not in YAML_FORMATS
    ):
        objectives = [*setup.goals.get("minimize", []), *setup.goals.get("maximize", [])]
        objectives += read_match(setup.rules.get("match", {}))
        with reading(sheet=setup.sheet):
            return read_table(source, [setup.id or "id", *objectives, *expected])
    for flag in ("simulate", "id", "ignore", "types", "descriptors", "sheet"):
        if getattr(setup, flag):
            raise InputError(f"--{flag} goes with a table of candidates, and this is a space. Leave it out.")
    return None


def space_in(
    source: SpaceSource, goals: Mapping[str, list[str]], rules: Json, otherwise: Mapping[str, list[str]] | None = None
) -> Space:
    assert not isinstance(source, pd.DataFrame)
    return read_space(source, goals, otherwise or {}, rules)


def bounded(settings: TuningSettings, results: Mapping[str, object]) -> TuningSettings:
    """Add the bounds of `--results` to the space."""
    if not results:
        return settings
    definition = with_bounds(settings.space, results).model_dump(mode="json")
    flagged = [name for name in settings.space.targets if fold(name) in map(fold, results)]
    return replace(settings, definition=definition, bounded_by_flag=sorted({*settings.bounded_by_flag, *flagged}))


def check_runner(settings: TuningSettings, changes: TuningChanges) -> None:
    if settings.command:
        check_command(settings)
    elif settings.objective and (changes.objective or not settings.objective.startswith("<")):
        check_function(settings, changes.objective)
