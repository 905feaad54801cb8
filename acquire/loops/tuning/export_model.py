"""Fits a tuning campaign's response surface for use outside the campaign."""

from collections.abc import Mapping
from dataclasses import replace

import torch

from acquire.devices import falling_back
from acquire.errors import InputError
from acquire.loops.tuning.round import Searcher
from acquire.loops.tuning.stored import Snapshot
from acquire.models.predictor import Predictor
from acquire.models.save_load import as_predictor
from acquire.models.tuning_model import TuningModel
from acquire.registry import Method, Role, method_of
from acquire.strategies.optim.multi_output import MultiOutputPosterior

_LEAST_RESULTS = 2


@torch.inference_mode(False)
@torch.no_grad()
def tuning_model(snapshot: Snapshot, method_objects: Mapping[Role, object], device: str | None) -> Predictor:
    surrogate = method_of(snapshot.settings, "surrogate", method_objects)
    core = surface_of(snapshot, surrogate, device)
    if core is None:
        raise InputError(f"Campaign {snapshot.record.name!r} has no model yet. Give it {_LEAST_RESULTS} results.")
    return as_predictor(
        core, snapshot.record, {"task": "regress", "labels": len(core.points), "audit_rows": 0}, surrogate
    )


@falling_back
def surface_of(snapshot: Snapshot, surrogate: Method, device: str | None) -> TuningModel | None:
    """Fit each target on the trials that have it. One with too few results is left out."""
    done = [trial for trial in snapshot.trials if trial.state in ("done", "pending") and trial.results]
    search = Searcher({}).search(replace(snapshot, trials=done), surrogate, device, 0, {}).informed(_LEAST_RESULTS)
    if search is None:
        return None
    return TuningModel(
        MultiOutputPosterior.of(search, {}).without_pending(),
        [trial.point for trial in done],
        (snapshot.settings.table or {}).get("id_column"),
    )
