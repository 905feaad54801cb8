"""Once a search has nothing left to gain, a new one starts from fresh points, to look for a better optimum.

The new search does not see the old results: they would draw it back to the same place. If it
overtakes them, it carries on with all the results.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from acquire.strategies.search.contract import Choices, Search
from acquire.strategies.search.regions import Listed

# An expected improvement, in standard deviations of the warped results.
_NEGLIGIBLE = math.log(1e-3)
_QUIET_PICKS = 6
_LEAST_TRIALS_OF_FIRST_SEARCH = 40


def with_restarts(propose: Callable[[Search], Choices], search: Search) -> Choices:
    """`propose` must score by log expected improvement."""
    space, trials, memory = search.domain.space, search.trials, search.memory
    # On a grid, the gain also vanishes when the best point's neighbours are all tried.
    if len(space.targets) > 1 or isinstance(search.region, Listed) or math.isfinite(search.domain.combinations):
        return propose(search)
    since, quiet = memory.get("restarted_at", 0), memory.get("quiet_picks", 0)
    if quiet >= _QUIET_PICKS and len(trials) >= _LEAST_TRIALS_OF_FIRST_SEARCH:
        since, quiet, memory = len(trials), 0, {}
    gains = np.nan_to_num(trials.results[:, 0] * space.signs[space.targets[0]], nan=-np.inf)
    is_behind = since > 0 and gains.argmax() < since
    choices = propose(replace(search, trials=trials.forgetting(since if is_behind else 0), memory=memory))

    results = int(trials.has_result.sum())
    scores = [pick.candidate.score for pick in choices.picks if pick.candidate.score is not None]
    if not scores or max(scores) > _NEGLIGIBLE:
        quiet = 0
    elif results > memory.get("results", 0):  # Pending points alone can use up the expected gain.
        quiet += min(len(scores), _QUIET_PICKS // 2)
    picks = (
        [replace(pick, reason=pick.reason | {"restart": True}) for pick in choices.picks]
        if is_behind
        else choices.picks
    )
    return replace(
        choices, picks=picks, memory=choices.memory | {"restarted_at": since, "quiet_picks": quiet, "results": results}
    )
