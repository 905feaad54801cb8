"""Once a search has nothing left to gain, a new one starts from fresh points, to look for a better optimum.

The new search does not see the old results or the prior means: they would draw it back to the same place. If it
overtakes them, it carries on with all the results.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from acquire.strategies.optim.base import Choices, Search
from acquire.strategies.optim.discrete import DiscreteRegion

# An expected improvement, in standard deviations of the warped results.
_NEGLIGIBLE = math.log(1e-3)
_QUIET_PICKS = 6
_LEAST_TRIALS_OF_FIRST_SEARCH = 40


def with_restarts(propose: Callable[[Search], Choices], search: Search) -> Choices:
    """Call `propose`, which must score by log expected improvement, and restart once it has converged."""
    space, trials, memory = search.domain.space, search.trials, search.memory
    # On a grid, the gain also vanishes when the best point's neighbours are all tried.
    if len(space.targets) > 1 or isinstance(search.region, DiscreteRegion) or math.isfinite(search.domain.combinations):
        return propose(search)
    # With these, it vanishes for reasons that a fresh search would meet too.
    if space.match or space.contexts or space.shared:
        return propose(search)
    since, quiet = memory.get("restarted_at", 0), memory.get("quiet_picks", 0)
    if quiet >= _QUIET_PICKS and len(trials) >= _LEAST_TRIALS_OF_FIRST_SEARCH:
        since, quiet, memory = len(trials), 0, {}
    gains = np.nan_to_num(trials.results[:, 0] * space.signs[space.targets[0]], nan=-np.inf)
    is_behind = since > 0 and gains.argmax() < since
    fresh = replace(search, trials=trials.forgetting(since), prior_means={}) if is_behind else search
    choices = propose(replace(fresh, memory=memory))

    results = int(trials.has_result.sum())
    scores = [pick.candidate.score for pick in choices.picks if pick.candidate.score is not None]
    if not scores or max(scores) > _NEGLIGIBLE:
        quiet = 0
    elif results > memory.get("results", 0):  # Pending points alone can use up the expected gain.
        quiet += min(len(scores), _QUIET_PICKS // 2)
    if is_behind:
        picks = [replace(pick, reason=pick.reason | {"restart": True}) for pick in choices.picks]
        choices = replace(choices, picks=picks, posterior=None)
    return replace(choices, memory=choices.memory | {"restarted_at": since, "quiet_picks": quiet, "results": results})
