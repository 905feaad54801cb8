"""The model's own pick, for results so noisy that the best one observed was probably lucky."""

from dataclasses import replace

import numpy as np
import torch

from acquire.loops.methods import Method
from acquire.loops.tuning.rounds import Rounds
from acquire.loops.tuning.stored import Snapshot
from acquire.storage.records import Json
from acquire.strategies.search.belief import Belief, features_of
from acquire.surrogates.response import ResponseGP

# The noise's deviation, as a share of that of the warped results, from which they count as noisy.
_NOISY = 0.03
_LEAST_RESULTS = 5


@torch.inference_mode(False)
@torch.no_grad()
def model_picks(snapshot: Snapshot) -> list[Json]:
    """The finished trial that the GP rates best, or their Pareto set, each with an interval for its true value."""
    space = snapshot.settings.space
    done = [t for t in snapshot.trials if t.state == "done" and all(name in t.results for name in space.targets)]
    search = Rounds({}).search(
        replace(snapshot, trials=done, rows=None), Method("surrogate", "gp", ResponseGP()), "cpu", 0, {}
    )
    if len(search.trials) < _LEAST_RESULTS or not np.ptp(search.trials.results, axis=0).any():
        return []
    belief = Belief.of(search, {})
    if all(response.kernel.noise.sqrt() < _NOISY for response in belief.responses):
        return []
    estimates = belief.predictions(features_of(search, search.trials.coordinates), with_noise=False)
    best = space.best({place: estimate["prediction"] for place, estimate in enumerate(estimates)})
    return [
        next(t for t in done if t.point is search.trials.points[place]).summary() | estimates[place] for place in best
    ]
