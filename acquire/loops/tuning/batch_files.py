"""The tables that leave a tuning campaign: trials to run, and the results so far."""

from collections.abc import Sequence
from pathlib import Path

from acquire.data.cells.text import fold
from acquire.data.files.read import PathLike, format_of
from acquire.data.files.write import Cell, Columns
from acquire.loops.core.added import with_added
from acquire.loops.core.batch_files import BatchFiles, FileState
from acquire.loops.core.telling import has_unstored_cells
from acquire.loops.tuning.choosing.reasons import objection_column, reason_columns
from acquire.loops.tuning.results.answers import TrialReader
from acquire.loops.tuning.results.match_answers import plan_telling
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.loops.tuning.time_budget import SECONDS
from acquire.loops.tuning.trials import StoredTrial
from acquire.spaces.limits import shown, stored_form
from acquire.spaces.parameters import Value, is_number, value_text

AX_SNAPSHOT = ".json"


def trial_columns(snapshot: Snapshot, trials: Sequence[StoredTrial]) -> dict[str, Sequence[Cell]]:
    """`id`, the parameters, a table's other columns, the results so far, and how long each trial ran."""
    settings = snapshot.settings
    columns: dict[str, Sequence[Cell]] = {"id": [trial.key for trial in trials]}
    if (id_column := (settings.table or {}).get("id_column")) and fold(id_column) != "id":
        columns[id_column] = columns["id"]
    for name in dict.fromkeys([*settings.space.parameters, *(name for trial in trials for name in trial.point)]):
        columns[name] = [_cell(trial.point[name]) if name in trial.point else None for trial in trials]
    for name, cells in snapshot.shown.items():
        columns[name] = [None if trial.position is None else cells[trial.position] or None for trial in trials]
    if any(trial.state == "pending" for trial in trials):
        columns |= objection_column(snapshot, trials) | reason_columns(snapshot, trials)
    results = [shown(stored_form(snapshot.foreknown(trial.key))) | shown(trial.results) for trial in trials]
    for name in dict.fromkeys([*settings.space.targets, *(name for found in results for name in found)]):
        if name in settings.space.targets or fold(name) not in map(fold, columns):
            columns[name] = [found.get(name) for found in results]
    if any(SECONDS in trial.reason for trial in trials) and SECONDS not in map(fold, columns):
        columns[SECONDS] = [trial.reason.get(SECONDS) for trial in trials]
    return columns


class TuningFiles(BatchFiles):
    stored: StoredTuning

    def __init__(self, stored: StoredTuning) -> None:
        self.stored = stored

    def columns(self, ids: Sequence[str], path: Path, person: str) -> Columns:
        snapshot = self.stored.snapshot()
        columns = trial_columns(snapshot, [snapshot.by_key[id] for id in ids])
        return with_added(columns, self.stored.added_cells(ids), snapshot.shown)

    def state_of(self, path: Path) -> FileState:
        if is_ax_snapshot(path):
            return FileState(is_stored=False)
        snapshot, (told, rows) = self.stored.snapshot(), TrialReader(self.stored).trials(path)
        untold = plan_telling(snapshot, rows, "tell").answers
        awaited = {trial.key for trial in snapshot.pending} - {row.id for row in rows if not row.results}
        is_stored = not untold and not has_unstored_cells(told, self.stored.cell_log(told.ids))
        return FileState(is_stored, sum(entry.key in awaited for entry in untold))

    def holds(self, path: Path, ids: Sequence[str]) -> bool:
        rows = {row.id: row.values for row in TrialReader(self.stored).trials(path)[1]}
        trials = self.stored.snapshot().by_key
        return all(rows.get(id) == trials[id].point for id in ids)


def is_ax_snapshot(path: PathLike) -> bool:
    return format_of(Path(path)) == AX_SNAPSHOT


def _cell(value: Value) -> Cell:
    return value if isinstance(value, int | float) and is_number(value) else value_text(value)
