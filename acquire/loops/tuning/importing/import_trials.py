"""Trials from elsewhere: a table, an Optuna study or an Ax snapshot. They get ids of our own."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from acquire.data.files.read import existing_file, format_of, read_table
from acquire.errors import InputError, counted, listed
from acquire.loops.core.budget import budget_left
from acquire.loops.core.reader import Told
from acquire.loops.tuning.batch_files import is_ax_snapshot
from acquire.loops.tuning.choosing.queue import QueuedTrial, enqueue
from acquire.loops.tuning.importing import import_optuna
from acquire.loops.tuning.results.answers import ToldTrial, TrialReader
from acquire.loops.tuning.results.match_answers import point_of
from acquire.loops.tuning.results.record_trials import record_trials
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.loops.tuning.trials import signature
from acquire.notes import inform, note
from acquire.storage.backend import retried

_OPTUNA_FORMATS = (".db", ".sqlite", ".sqlite3")


def is_table(source: object) -> bool:
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, pd.DataFrame)
    return not is_ax_snapshot(source) and format_of(existing_file(_file_of(source))) not in _OPTUNA_FORMATS


@retried
def add_trials(stored: StoredTuning, source: Any, study: str | None) -> dict[str, int]:
    """Store the trials that have a result, and queue the others. Counts as `TuningCampaign.add` says."""
    told, rows = _read(stored, source, study)
    if told.added and not told.columns.keys() & set(targets := stored.snapshot().settings.space.targets):
        # They may be the results under another name, and then the trials must not be run again.
        raise InputError(
            f"The trials have no {listed(map(repr, targets))}, but {listed(map(repr, told.added))}. "
            "Rename the results' column or, for trials that are still to be run, add an empty one."
        )
    their_ids, told = told.ids, replace(told, ids=[""] * len(rows), origin=None)
    finished, untried = [replace(row, id="") for row in rows if row.results], [row for row in rows if not row.results]
    with stored.database.write() as store:
        before = stored.snapshot(store)
        own_ids = their_ids if is_table(source) or isinstance(source, list) else ()
        counts = record_trials(store, stored, _without(told, untried), finished, "import", their_ids=own_ids)
        after = stored.snapshot(store)
        queued, left_out = _to_queue(after, told, untried)
        enqueue(store, stored.id, queued)
    added = len(after.trials) - len(before.trials)
    answers = counts["new"] + counts["corrected"] - added
    there = counts["unchanged"] + answers + len(untried) - len(queued) - left_out
    if added:
        inform("These count as this campaign's own, so one may be its best. For another problem's, use `tune --from`.")
    if queued:
        inform(f"Queued {counted(len(queued), 'trial')} with no result, to be run next.")
        if budget_left(after.record.budget, after.trials) == 0:
            note("The budget is spent, so the queued trials wait until --budget is raised.")
    extra = {name: count for name, count in (("queued", len(queued)), ("left_out", left_out)) if count}
    return {"added": added + len(queued), "already_there": there, "answers": answers, **extra}


def _read(stored: StoredTuning, source: Any, study: str | None) -> tuple[Told, list[ToldTrial]]:
    reader, space = TrialReader(stored, is_batch=False), stored.snapshot().settings.space
    if is_table(source):
        table = read_table(source, [*space.targets, *space.parameters])
        return reader.parsed(reader.from_table(import_optuna.without_optuna_names(table, space)))
    if isinstance(source, list):
        return reader.trials(source)
    if hasattr(source, "get_next_trials") or (isinstance(source, str | os.PathLike) and is_ax_snapshot(source)):
        from acquire.ax_formats.snapshot import finished_trials

        client = source if hasattr(source, "get_next_trials") else existing_file(source)
        return reader.from_dicts("the Ax experiment", finished_trials(client, space))
    if isinstance(source, str | os.PathLike):
        source = import_optuna.stored_study(source, existing_file(_file_of(source)).resolve(), study)
    if not hasattr(source, "get_trials"):
        raise InputError("add takes a file, a DataFrame, a list of dicts, an Optuna study or an Ax client.")
    return reader.from_dicts(f"the Optuna study {source.study_name!r}", import_optuna.study_rows(source, space))


def _file_of(source: str | os.PathLike[str]) -> str:
    if "://" in (name := os.fspath(source)).removeprefix("sqlite:///"):
        raise InputError("add reads files. Save that study's trials with trials_dataframe().to_csv(), and add those.")
    return name.removeprefix("sqlite:///")


def _without(told: Told, rows: Sequence[ToldTrial]) -> Told:
    """Empty these rows' added cells."""
    gone = {row.row for row in rows}
    added = {n: ["" if row in gone else cell for row, cell in enumerate(cells)] for n, cells in told.added.items()}
    return replace(told, added=added)


def _to_queue(snapshot: Snapshot, told: Told, rows: Sequence[ToldTrial]) -> tuple[list[QueuedTrial], int]:
    """Return the rows that are new and can be run, and the number of those that cannot."""
    if not rows:
        return [], 0
    space, table = snapshot.settings.space, snapshot.candidates
    positions = {signature(table.point(row)): row for row in reversed(range(len(table)))} if table else {}
    known = snapshot.known_signatures()
    queued, refused, repeated = [], defaultdict[str, list[str]](list), []
    for row in rows:
        point = point_of(snapshot, row)
        added = {name: cells[row.row] for name, cells in told.added.items() if cells[row.row]}
        position = positions.get(key := signature(point))
        lacking = [n for n, p in space.parameters.items() if p.is_active(point) and n not in point and not p.context]
        if key in known:
            repeated.append(row.place + "".join(f", with {name} {cell[:40]!r}" for name, cell in added.items()))
        elif table and position is None:
            refused["no candidate has those conditions. Add it as a row of a table"].append(row.place)
        elif lacking and not table:
            refused[f"a trial to run needs {listed(map(repr, lacking))} too"].append(row.place)
        elif broken := next((rule for rule in space.rules if not rule.allows(point)), None):
            refused[f"a trial to run must obey `{broken}`"].append(row.place)
        elif not table and not space.holds(point):
            refused["a trial to run must lie within the space. Widen that, and add the trial again"].append(row.place)
        else:
            known.add(key)
            queued.append(
                QueuedTrial(table.point(position) if table and position is not None else point, position, added)
            )
    for reason, places in refused.items():
        note(f"Left out {listed(places, 5)}: there is no result, and {reason}.")
    if repeated:
        note(f"Did not queue {listed(repeated, 5)}: the campaign has a trial with those parameters already.")
    return queued, sum(map(len, refused.values()))
