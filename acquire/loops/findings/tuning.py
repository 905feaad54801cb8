"""A tuning campaign's response surface around its best trial, Ax's view of it, and its failures."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from acquire.data.parameters import Point, value_text
from acquire.errors import AcquireError
from acquire.evaluation.metrics import Z_90
from acquire.loops.exporting import surface_of
from acquire.loops.methods import Role, method_of
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.trials import finished
from acquire.models.surface import Surface
from acquire.storage.records import Json

_LEAST_RESULTS, _MOST_FOR_AX = 5, 150
_MOST_SLICES, _POINTS_IN_A_SLICE = 12, 40
_MOST_FAILURES, _LOG_LINES, _LOG_BYTES = 10, 15, 3000


def failures(snapshot: Snapshot) -> list[Json]:
    failed = [trial for trial in snapshot.trials if trial.state == "failed"][-_MOST_FAILURES:]
    return [trial.summary() | {"remark": trial.remark, "log": _end_of(trial.reason.get("log"))} for trial in failed]


@torch.inference_mode(False)
def findings(snapshot: Snapshot, supplied: Mapping[Role, object], device: str | None) -> Json:
    space = snapshot.settings.space
    results = {key: found for key, found in finished(snapshot.trials).items() if found.keys() >= {*space.targets}}
    if len(results) < _LEAST_RESULTS or len({found[space.targets[0]] for found in results.values()}) < 2:
        return {}
    with torch.no_grad():
        surface = surface_of(snapshot, method_of(snapshot.settings, "surrogate", supplied), device)
    if surface is None:
        return {}
    from acquire.strategies.search.ax_analyses import analyses

    inside = [key for key in results if space.spans(snapshot.by_key[key].point)]
    sample = inside[:: len(inside) // _MOST_FOR_AX + 1]
    try:
        by_ax = analyses(space, [(snapshot.by_key[key].point, "done", results[key]) for key in sample])
    except AcquireError as error:
        by_ax = {"problems": [str(error)]}
    best = snapshot.by_key[next(iter(space.best(results) or results))]
    weight: Json = next(iter(by_ax.get("importance", {}).values()), {})
    names = sorted(best.point.keys() & space.parameters.keys(), key=lambda name: (-weight.get(name, 0), name))
    return by_ax | {"around": best.key, "slices": [_slice(surface, best.point, name) for name in names[:_MOST_SLICES]]}


def _slice(surface: Surface, around: Point, name: str) -> Json:
    """Of the first objective, with the 90% band of its mean."""
    axis, target = surface.domain.axes[name], surface.targets[0]
    is_listed = axis.count and axis.count <= _POINTS_IN_A_SLICE
    units = np.linspace(0, 1, _POINTS_IN_A_SLICE)
    values = [axis.value(c) for c in (axis.levels() if is_listed else axis.spread(units * (1 - 1e-9))).tolist()]
    forecast = surface.forecasts([{**around, name: value} for value in values])[target]
    assert forecast.model_share is not None
    mean = forecast.tempered(np.sqrt(forecast.model_share))
    is_choice = surface.belief.space.parameters[name].type == "choice"
    return {
        "parameter": name,
        "target": target,
        "values": [value_text(value) for value in values] if is_choice else values,
        "best": value_text(around[name]) if is_choice else around[name],
        "log": getattr(surface.belief.space.parameters[name], "log", False),
        **{key: mean.at(reach).tolist() for key, reach in (("low", -Z_90), ("middle", 0), ("high", Z_90))},
    }


def _end_of(log: str | None) -> str:
    try:
        with (path := Path(log or "")).open("rb") as file:
            file.seek(max(path.stat().st_size - _LOG_BYTES, 0))
            return "\n".join(file.read().decode(errors="replace").splitlines()[-_LOG_LINES:])
    except OSError:
        return ""
