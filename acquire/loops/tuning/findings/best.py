"""The model's own pick, for results so noisy that the best one observed was probably lucky."""

from dataclasses import replace

import numpy as np
import torch

from acquire.loops.tuning.fidelity.levels import comparable
from acquire.loops.tuning.round import Searcher
from acquire.loops.tuning.stored import Snapshot
from acquire.registry import Method
from acquire.storage.records import Json
from acquire.strategies.optim.multi_output import MultiOutputPosterior, features_of
from acquire.surrogates.gp.warped_gp import WarpedGP

# The noise's deviation, as a share of that of the warped results, from which they count as noisy.
_NOISY = 0.03
LEAST_RESULTS = 5


@torch.inference_mode(False)
@torch.no_grad()
def model_picks(snapshot: Snapshot) -> list[Json]:
    """The finished trial that the GP rates best, or their Pareto set, each with an interval for its true value.

    With contexts, all trials are rated at the typical one, which is each pick's `context`.
    """
    space = snapshot.settings.space
    results = comparable(space, snapshot.trials)
    done = [t for t in snapshot.trials if t.key in results and all(name in t.results for name in space.targets)]
    search = Searcher({}).search(
        replace(snapshot, trials=done, rows=None), Method("surrogate", "gp", WarpedGP()), "cpu", 0, {}
    )
    if len(search.trials) < LEAST_RESULTS or not np.ptp(search.trials.results, axis=0).any():
        return []
    posterior = MultiOutputPosterior.of(search, {})
    if not space.contexts and all(response.kernel.noise.sqrt() < _NOISY for response in posterior.responses):
        return []
    coordinates = search.domain.with_contexts(search.trials.coordinates)
    estimates = posterior.predictions(features_of(search, coordinates), with_noise=False)
    context = search.domain.pinned
    if context:
        for estimate, point in zip(estimates, search.trials.points, strict=True):
            estimate |= {"context": context, "parameters": point | context}
    allowed = [place for place, point in enumerate(search.trials.points) if space.allows(point | context)]
    best = space.best({place: estimates[place]["prediction"] for place in allowed})
    return [
        next(t for t in done if t.point is search.trials.points[place]).summary() | estimates[place] for place in best
    ]
