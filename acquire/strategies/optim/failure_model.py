"""Keeps the search away from parameters that make trials fail."""

import numpy as np
import torch
from torch import Tensor

from acquire.strategies.optim.base import Search
from acquire.strategies.optim.multi_output import features_of
from acquire.surrogates.gp._warps import Warp
from acquire.surrogates.gp.warped_gp import WarpedGP

# After a failure, this many trials stay close to the successes.
_CAREFUL_TRIALS = 10
# One trial in this many does not, as the failures may have been chance.
_RISK_ANYWAY = 20
# A careful trial goes at most this share of the way from the nearest success to the nearest failure.
_CAREFUL_STEP = 0.07
_WALL = 300.0


class FailureModel:
    """A GP of success gives each point a chance.

    That alone is not enough where results improve towards a failing region: beside a converged search,
    even a slim chance there promises the most. So after a failure, a wall holds the search back for a while.
    """

    def __init__(self, search: Search, ended: Tensor, succeeded: Tensor) -> None:
        domain, outcomes = search.domain, succeeded.double().numpy()
        warp = Warp.straight(outcomes)
        self._response = WarpedGP().fit_response(ended, outcomes, domain.layout, None, lambda _: [warp])
        self._even = float(warp(np.array(0.5)))
        self._lengths = self._response.kernel.lengths.repeat_interleave(
            torch.tensor(domain.layout.blocks).to(ended.device)
        )
        self._successes, self._failures = ended[succeeded] / self._lengths, ended[~succeeded] / self._lengths
        self._may_risk = bool(succeeded[-_CAREFUL_TRIALS:].all()) or len(succeeded) % _RISK_ANYWAY == 0

    def log_chance(self, x: Tensor, *, is_alone: bool) -> Tensor:
        """Give the log chance of success, `[points]`. Only a trial that `is_alone`, with none pending, takes risks."""
        mean, deviation = self._response.moments(x)
        # The noise is that of failures that strike anywhere, and are no reason to shun a place.
        spread = (deviation.square() + self._response.kernel.noise).sqrt()
        chance: Tensor = torch.special.log_ndtr((mean - self._even) / spread)
        if len(self._failures) < 2 or (is_alone and self._may_risk):
            return chance
        safe, unsafe = (torch.cdist(x / self._lengths, points).amin(1) for points in (self._successes, self._failures))
        return chance - _WALL * (safe / (safe + unsafe + 1e-12) - _CAREFUL_STEP).clamp(min=0)

    def weighed(self, score: Tensor, x: Tensor, *, is_alone: bool) -> Tensor:
        """Add the log chance of success. Scores below -10 are squeezed, or a tiny EI would outweigh any risk."""
        return score.clamp(min=-10) - (-10 - score).clamp(min=0).log1p() + self.log_chance(x, is_alone=is_alone)


def failure_model_of(search: Search) -> FailureModel | None:
    """Fit the failure model. None until some trials have failed and some have not."""
    trials = search.trials
    ended = np.isin(trials.states, ["done", "stopped", "failed"])
    succeeded = trials.states[ended] != "failed"
    if succeeded.all() or not succeeded.any():
        return None
    return FailureModel(search, features_of(search, trials.coordinates[ended]), torch.from_numpy(succeeded))
