"""The tables that leave a tuning campaign: trials to run, and the results so far."""

from collections.abc import Sequence
from pathlib import Path

from acquire.data.cells import fold
from acquire.data.parameters import Value, is_number, value_text
from acquire.data.reading import PathLike, format_of
from acquire.data.writing import Cell, writable_path, write_table
from acquire.errors import InputError
from acquire.loops.paths import batch_paths, keep_aside, untold_answers
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.loops.tuning.telling import Plan, plan_telling
from acquire.loops.tuning.told import Told, read_told
from acquire.loops.tuning.trials import StoredTrial
from acquire.notes import held_notes

AX_SNAPSHOT = ".json"


def trial_columns(snapshot: Snapshot, trials: Sequence[StoredTrial]) -> dict[str, Sequence[Cell]]:
    """`id`, the parameters, a table's other columns, and the results so far."""
    settings = snapshot.settings
    columns: dict[str, Sequence[Cell]] = {"id": [trial.key for trial in trials]}
    if (id_column := (settings.table or {}).get("id_column")) and fold(id_column) != "id":
        columns[id_column] = columns["id"]
    for name in dict.fromkeys([*settings.space.parameters, *(name for trial in trials for name in trial.point)]):
        columns[name] = [_cell(trial.point[name]) if name in trial.point else None for trial in trials]
    for name, cells in snapshot.rows.candidates.shown.items() if snapshot.rows else ():
        columns[name] = [None if trial.position is None else cells[trial.position] or None for trial in trials]
    for name in dict.fromkeys([*settings.space.targets, *(name for trial in trials for name in trial.results)]):
        if name in settings.space.targets or fold(name) not in map(fold, columns):
            columns[name] = [trial.results.get(name, snapshot.foreknown(trial.key).get(name)) for trial in trials]
    return columns


def output_path(stored: StoredTuning, out: PathLike, *, may_be_snapshot: bool = False) -> Path:
    """Refuse a path that cannot be written, the campaign's own files, and a batch that awaits `tell`."""
    path = writable_path(out, [AX_SNAPSHOT] if may_be_snapshot else [])
    if path.exists():
        snapshot = stored.snapshot()
        if path.resolve() == stored.database.path or str(path.resolve()) == snapshot.settings.source:
            raise InputError(f"{path} is this campaign's space or database. Name another file with --out.")
        pending, plan = {trial.key for trial in snapshot.pending}, _untold(snapshot, path)
        if untold := sum(entry.key in pending for entry in plan.answers) if plan else 0:
            raise untold_answers(path, untold)
    return path


def write_trials(snapshot: Snapshot, path: Path, trials: Sequence[StoredTrial]) -> None:
    """A file that is there is renamed first, unless all that it can tell is stored."""
    if path.exists() and path.stat().st_size and ((plan := _untold(snapshot, path)) is None or plan.answers):
        keep_aside(path)
    write_table(path, trial_columns(snapshot, trials))


def write_batch_unnamed(snapshot: Snapshot, trials: Sequence[StoredTrial]) -> Path:
    """Under a name of our own, in this folder. A file that is there is never touched: it may be half filled in."""

    def holds_these_trials(path: Path) -> bool:
        rows = {row.id: row.values for row in _read(snapshot, path) or []}
        return all(rows.get(trial.key) == trial.point for trial in trials)

    paths = batch_paths(snapshot.record.name, trials[-1].round or 0)
    path = next(path for path in paths if not path.exists() or holds_these_trials(path))
    if not path.exists():
        write_table(path, trial_columns(snapshot, trials))
    return path


def is_snapshot(path: PathLike) -> bool:
    return format_of(Path(path)) == AX_SNAPSHOT


def _cell(value: Value) -> Cell:
    return value if is_number(value) else value_text(value)


def _read(snapshot: Snapshot, path: Path) -> list[Told] | None:
    """None for a file that is no table of this campaign's trials."""
    try:
        with held_notes(drop=True):
            return read_told(path, snapshot)
    except InputError:
        return None


def _untold(snapshot: Snapshot, path: Path) -> Plan | None:
    """What `tell` would store, or None if it would refuse the file."""
    try:
        with held_notes(drop=True):
            return None if (told := _read(snapshot, path)) is None else plan_telling(snapshot, told, "tell")
    except InputError:
        return None
