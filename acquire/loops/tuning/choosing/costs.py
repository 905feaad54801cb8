"""What trials were measured to cost, and a model of what others would."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from acquire.loops.tuning.fidelity.levels import CHARGED
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.time_budget import SECONDS, time_spent
from acquire.strategies.optim.base import Search
from acquire.strategies.optim.multi_output import features_of
from acquire.surrogates.gp._warps import Warp
from acquire.surrogates.gp.warped_gp import WarpedGP

_COST = "cost"
# Choosing and recording a trial take about this long, so that none is cheaper.
_OVERHEAD_SECONDS = 0.1
_LEAST_COSTS = 3
# Costs whose logs lie closer together than this are not worth a model.
_ALIKE = 0.2


def measured_costs(snapshot: Snapshot) -> dict[str, float]:
    """Return finished trials' costs by their ids: the `cost` that they report, or else, under `--time`, their seconds.

    A `cost` that is an objective or has a requirement is something else, such as a product's price.
    """
    done, settings = [trial for trial in snapshot.trials if trial.state == "done"], snapshot.settings
    reported = {trial.key: trial.results[_COST] for trial in done if trial.results.get(_COST, 0) > 0}
    if reported and _COST not in settings.space.targets:
        return reported
    timed = [trial for trial in done if SECONDS in trial.reason] if settings.time else []
    return {trial.key: trial.reason[SECONDS] + _OVERHEAD_SECONDS for trial in timed}


def cost_exponent(snapshot: Snapshot) -> float:
    """Return the power of its cost that a trial's expected gain is divided by: the share of `--time` that is left.

    So the search learns from cheap trials first, and can still end at a dear optimum (Lee et al. 2020).
    """
    settings = snapshot.settings
    return max(1 - time_spent(settings, snapshot.trials) / settings.time, 0) if settings.time else 0.0


def log_cost_of(search: Search, snapshot: Snapshot, exponent: float) -> Callable[[Tensor], Tensor] | None:
    """Fit a GP on the log costs, for `Search.log_cost`. None if cost plays no part."""
    costs = measured_costs(snapshot) if exponent else {}
    known = [trial for trial in snapshot.trials if trial.key in costs]
    x = features_of(search, search.domain.coordinates([trial.point for trial in known]))
    rows = np.flatnonzero(x.isfinite().all(1).cpu().numpy())
    # A promoted trial paid for only a part of what a new one would.
    logs = np.log([costs[trial.key] / (trial.reason.get(CHARGED) or 1) for trial in known])[rows]
    if len(rows) < _LEAST_COSTS or np.ptp(logs) < _ALIKE:
        return None
    model = WarpedGP().fit_response(
        x[rows], logs, search.domain.layout, None, lambda kept: [Warp.straight(kept)], is_measured=True
    )
    scale = exponent * float(model.warp.scale)
    return lambda points: scale * model.moments(points)[0]
