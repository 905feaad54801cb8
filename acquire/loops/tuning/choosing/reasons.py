"""The columns of a batch that say why each trial was chosen. They are for reading, and `tell` ignores them."""

from collections.abc import Sequence

from acquire.data.cells.text import fold
from acquire.data.files.write import Cell
from acquire.loops.tuning.disallowed import objection
from acquire.loops.tuning.fidelity.levels import CHECKPOINT, Fidelity
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.trials import StoredTrial

_PURPOSE, _OBJECTION = "chosen to", "not allowed"


def reason_names(snapshot: Snapshot) -> list[str]:
    """Name the columns, but for any whose name the campaign has for one of its own."""
    space = snapshot.settings.space
    taken = set(map(fold, [*space.parameters, *space.targets, *snapshot.shown]))
    names = [*(name for target in space.targets for name in _names_for(target)), _PURPOSE, _OBJECTION]
    names += [CHECKPOINT] if Fidelity.of(space) else []
    return [name for name in names if fold(name) not in taken]


def reason_columns(snapshot: Snapshot, trials: Sequence[StoredTrial]) -> dict[str, Sequence[Cell]]:
    """Give each result's prediction and 90% interval, and each trial's purpose. Empty if no model chose any."""
    rows = [_cells(trial) for trial in trials]
    return {name: [row.get(name) for row in rows] for name in reason_names(snapshot) if any(name in r for r in rows)}


def objection_column(snapshot: Snapshot, trials: Sequence[StoredTrial]) -> dict[str, Sequence[Cell]]:
    """Mark the trials that the space does not allow, if there are any."""
    cells = [objection(snapshot, trial) or None for trial in trials]
    return {_OBJECTION: cells} if any(cells) and _OBJECTION in reason_names(snapshot) else {}


def rounded_prediction(trial: StoredTrial, target: str) -> list[float]:
    """Give a prediction and its interval's ends, with enough digits to tell the three apart, and no more."""
    figures = trial.reason["prediction"][target], *trial.reason["interval"][target]
    digits = next((d for d in range(3, 12) if len({f"{x:.{d}g}" for x in figures}) == len(set(figures))), 12)
    return [float(f"{x:.{digits}g}") for x in figures]


def _names_for(target: str) -> list[str]:
    return [f"predicted {target}", f"predicted {target} (5%)", f"predicted {target} (95%)"]


def _cells(trial: StoredTrial) -> dict[str, Cell]:
    cells: dict[str, Cell] = {_PURPOSE: trial.reason["purpose"]} if "purpose" in trial.reason else {}
    if CHECKPOINT in trial.reason:
        cells[CHECKPOINT] = trial.reason[CHECKPOINT]
    for target in trial.reason.get("interval", {}):
        cells |= zip(_names_for(target), rounded_prediction(trial, target), strict=True)
    return cells
