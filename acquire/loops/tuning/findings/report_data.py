"""Gathers what a tuning campaign's report shows: the stored trials, and what the models make of them."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import torch

from acquire.errors import AcquireError
from acquire.loops.tuning.export_model import surface_of
from acquire.loops.tuning.fidelity.levels import comparable
from acquire.loops.tuning.findings.best import LEAST_RESULTS, model_picks
from acquire.loops.tuning.findings.slices import slice_of
from acquire.loops.tuning.runner.attempt import log_tail
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.trials import finished
from acquire.models.tuning_model import TuningModel
from acquire.registry import Role, method_of
from acquire.storage.records import Json

_MOST_FOR_AX = 150
_MOST_SLICES, _LEAST_SLICES_OF_A_RESULT = 12, 4
_MOST_FAILURES, _LOG_LINES, _LOG_BYTES = 10, 15, 3000


def stored_facts(snapshot: Snapshot) -> Json:
    """List the trials that are `done` and `pending`, and the last `failures`.

    `beside` has, by id, the cells of a table of candidates that are only shown, such as a vial's place.
    """
    space, trials = snapshot.settings.space, snapshot.trials
    can_be_best, shown = comparable(space, trials), snapshot.shown
    done = [trial for trial in trials if trial.state == "done" and trial.results.keys() >= {*space.signs}]
    failed = [trial for trial in trials if trial.state == "failed"][-_MOST_FAILURES:]
    return {
        "done": [t.summary() | {"reason": t.reason, "is_comparable": t.key in can_be_best} for t in done],
        "pending": [trial.summary() | {"reason": trial.reason} for trial in snapshot.pending],
        "failures": [t.summary() | {"remark": t.remark, "log": _end_of(t.reason.get("log"))} for t in failed],
        "beside": {
            trial.key: {name: cells[trial.position] for name, cells in shown.items() if cells[trial.position]}
            for trial in trials
            if trial.position is not None
        },
    }


@torch.inference_mode(False)
def findings(snapshot: Snapshot, method_objects: Mapping[Role, object], device: str | None) -> Json:
    """Give Ax's analyses, the `slices`, and the model's `picks`, which are None if too few results tell the noise."""
    space = snapshot.settings.space
    results = {key: found for key, found in finished(snapshot.trials).items() if found.keys() >= {*space.targets}}
    if not _are_enough(snapshot, results):
        return {}
    with torch.no_grad():
        surface = surface_of(snapshot, method_of(snapshot.settings, "surrogate", method_objects), device)
    if surface is None:
        return {}
    found, rivals = by_ax(snapshot, results), comparable(space, snapshot.trials)
    best = space.best(rivals) or [key for key in results if key in rivals] or list(results)
    slices = [
        piece for name in space.targets for piece in _slices(snapshot, surface, name, best, found.get("importance", {}))
    ]
    can_pick = _are_enough(snapshot, {key: results[key] for key in rivals if key in results})
    return found | {"slices": slices, "picks": model_picks(snapshot) if can_pick else None}


def by_ax(snapshot: Snapshot, results: Mapping[str, Json]) -> Json:
    from acquire.ax_formats.analyses import analyses

    space = snapshot.settings.space
    inside = [key for key in results if space.spans(snapshot.by_key[key].point)]
    sample = inside[:: len(inside) // _MOST_FOR_AX + 1]
    try:
        return analyses(space, [(snapshot.by_key[key].point, "done", results[key]) for key in sample])
    except AcquireError as error:
        return {"problems": [str(error)]}


def _are_enough(snapshot: Snapshot, results: Mapping[str, Json]) -> bool:
    first = snapshot.settings.space.targets[0]
    return len(results) >= LEAST_RESULTS and len({found[first] for found in results.values()}) > 1


def _slices(snapshot: Snapshot, surface: TuningModel, target: str, best: list[str], importance: Json) -> list[Json]:
    """Slice a result along the parameters that matter most, through whichever of the `best` trials is best at it."""
    space, trials = snapshot.settings.space, [snapshot.by_key[key] for key in best]
    objective = target if target in space.signs else space.targets[0]
    around = max(trials, key=lambda trial: space.gain(objective, trial.results[objective]))
    names = [name for name in space.parameters if name in around.point]
    names.sort(key=lambda name: -importance.get(objective, {}).get(name, 0))
    pieces = filter(None, (slice_of(surface, around.point, name, target) for name in names))
    most = max(_MOST_SLICES // len(space.targets), _LEAST_SLICES_OF_A_RESULT)
    return [piece | {"around": around.key} for piece in islice(pieces, most)]


def _end_of(log: str | None) -> str:
    try:
        tail = log_tail(Path(log or ""), _LOG_BYTES)
    except OSError:
        return ""
    return "\n".join(tail.decode(errors="replace").splitlines()[-_LOG_LINES:])
