"""Opens a tuning campaign again: what is fixed must agree, and the space and the other settings may change."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from acquire.data.cells.text import fold
from acquire.errors import InputError, counted, listed
from acquire.loops.core import leases
from acquire.loops.core.options import refuse_other_values
from acquire.loops.tuning.candidates.edit_candidates import TableEdit, edited_rows, with_table
from acquire.loops.tuning.candidates.table_rules import with_ruled_out
from acquire.loops.tuning.choosing.queue import runnable
from acquire.loops.tuning.create import BUDGET_WITHOUT_PEOPLE, SpaceSource, bounded, check_runner, space_in, table_in
from acquire.loops.tuning.disallowed import note_disallowed, note_lifted
from acquire.loops.tuning.importing.earlier import save_earlier
from acquire.loops.tuning.importing.read_earlier import announce, read_earlier
from acquire.loops.tuning.options import Setup, TuningChanges
from acquire.loops.tuning.results.match_answers import plan_telling
from acquire.loops.tuning.settings import TuningSettings
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.notes import held_notes, inform, note
from acquire.spaces.candidates import without_marked_results
from acquire.spaces.constraints import read_requirement
from acquire.spaces.read import with_aims
from acquire.storage.backend import retried
from acquire.storage.store import Store


@retried
def reopen(
    stored: StoredTuning, changes: TuningChanges, source: SpaceSource | None = None, setup: Setup | None = None
) -> None:
    snapshot = stored.snapshot()
    before, budget = snapshot.settings, changes.checked_budget()
    settings, edit = (before, None) if source is None else _edited(snapshot, source, setup or Setup(), changes)
    flagged = [name for name in before.bounded_by_flag if name in settings.space.targets]
    earlier = {name: ends.model_dump() for name, ends in before.space.results.items() if name in flagged}
    settings = changes.applied_to(bounded(settings, {**earlier, **(setup.results if setup else {})}))
    if changes.command or changes.objective or settings.definition != before.definition:
        check_runner(settings, changes)
    takes_over = before.answers_from == "people" != settings.answers_from
    if (takes_over or before.time) and not settings.time and budget is None and snapshot.record.budget is None:
        budget = BUDGET_WITHOUT_PEOPLE
    related = known = list(snapshot.earlier)
    if setup and setup.learn_from is not None:
        related = read_earlier(setup.learn_from, stored.database, snapshot.record.name, settings.space)
        settings = replace(settings, learn_from=[source.name for source in related])
    if settings == before and budget in (None, snapshot.record.budget) and edit is None and related == known:
        return
    with stored.database.write() as store:
        if related and related != known:
            save_earlier(store, stored.id, related)
            announce(related)
        save_edit(store, stored, snapshot, settings, edit)
        if budget is not None:
            store.update_campaign(stored.id, budget=budget)
        if takes_over:
            leases.release_pending(store, stored.id)


def save_edit(
    store: Store, stored: StoredTuning, before: Snapshot, settings: TuningSettings, edit: TableEdit | None
) -> None:
    """Store the new settings, with a table's new rows and results, and say how the space has changed."""
    rows = edit.rows if edit and edit.rows != before.rows else None
    if rows and stored.snapshot(store).rows != before.rows:
        raise InputError("Another process changed the table of candidates meanwhile. Run the command again.")
    has_changed = bool(rows) or settings.space.model_dump() != before.settings.space.model_dump()
    if has_changed:
        settings = replace(settings, edition=settings.edition + 1)
        inform(f"The space of {before.record.name!r} has changed. Its trials so far still count.")
        note_lifted(before.settings.space, settings.space)
        if unfit := len(before.queued) - len(runnable(before.queued, settings.space)):
            note(f"The space no longer allows {counted(unfit, 'queued trial')}, which will not be run.")
    store.update_campaign(stored.id, settings=settings.to_json())
    if rows:
        rows.save(store, stored.id)
    plan_telling(stored.snapshot(store), edit.told if edit else [], "table", given=True).save(store, stored.id)
    if has_changed:
        note_disallowed(stored.snapshot(store))


def _edited(
    snapshot: Snapshot, source: SpaceSource, setup: Setup, changes: TuningChanges
) -> tuple[TuningSettings, TableEdit | None]:
    settings, name = snapshot.settings, snapshot.record.name
    space, layout = settings.space, settings.table or {}
    # The sheet's name holds for the workbook that it was given with.
    is_same_file = isinstance(source, str | os.PathLike) and str(Path(source).expanduser().resolve()) == settings.source
    if is_same_file:
        setup = replace(setup, sheet=setup.sheet or settings.sheet)
    with held_notes(drop=True):  # They were given when the campaign was created.
        table = table_in(source, setup, [*space.targets, *space.parameters])
    if (table is None) != (settings.table is None):
        was = "a space" if settings.table is None else "a table"
        raise InputError(f"Campaign {name!r} was created on {was}, and this is none. Start a new one with --name.")
    kept = {key: list(getattr(space, key)) for key in ("minimize", "maximize")}
    kinds = {fold(column): kind for column, kind in layout.get("kinds", {}).items()}
    goals = {**setup.goals, "require": setup.goals.get("require") or settings.required_by_flag}
    # A flag replaces the earlier ones of its name, and an empty one lifts them.
    rules = {key: value for key, value in (settings.rules_by_flag | setup.rules).items() if value}
    are_rules_new, settings = rules != settings.rules_by_flag, replace(settings, rules_by_flag=rules)
    if table is None:
        given = space_in(source, goals, rules, kept).model_dump(mode="json")
    else:
        given = goals | with_aims(space, rules).model_dump(mode="json", include={"match", "weights"})
    has_goals = given.get("minimize") or given.get("maximize")
    refuse_other_values(
        name,
        {f"--{key}": (_joined(given.get(key, [])) if has_goals else None, _joined(kept[key])) for key in kept}
        | {
            f"--types for {column!r}": (kind, kinds.get(fold(column), ""))
            for column, kind in (setup.types or {}).items()
        }
        | {
            "--match": (_joined(given["match"]) or "nothing", _joined(list(space.match)) or "nothing"),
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
    aims = {"require": require or list(space.require), "match": given["match"], "weights": given["weights"]}
    settings = replace(settings, definition=settings.definition | aims)
    table = without_marked_results(table, space.targets, changes.marks(settings.missing))
    edit = edited_rows(table, settings, snapshot)
    assert snapshot.rows
    if extra := set(edit.rows.candidates.shown) - set(snapshot.rows.candidates.shown):
        note(f"{table.source}: {listed(sorted(extra))} is new, so it will be shown but not learned from.")
    settings = with_table(settings, edit.rows.candidates, setup.descriptors)
    tried = {*snapshot.by_key, *(row.id for row in edit.told)}
    edit = replace(edit, rows=with_ruled_out(edit.rows, settings, tried if are_rules_new else None))
    return settings, None if edit.rows == snapshot.rows else edit


def _spelt_as_reported(requirement: str, snapshot: Snapshot) -> str:
    reported = {fold(name): name for trial in snapshot.trials for name in trial.results}
    (name,) = {name for need in read_requirement(requirement) for name in need.weights}
    return requirement.replace(name, reported.get(fold(name), name), 1)


def _joined(names: Sequence[str]) -> str:
    return ",".join(sorted(names, key=fold))
