"""Expected improvement over a space."""

from collections.abc import Callable
from typing import ClassVar, Literal

from pydantic import ConfigDict, Field
from torch import Tensor

from acquire.spaces.axes import UnorderedAxis
from acquire.strategies.improvement import log_improvement
from acquire.strategies.optim.base import Choices, Search
from acquire.strategies.optim.greedy import Greedy
from acquire.strategies.optim.multi_output import MultiOutputPosterior
from acquire.strategies.optim.restarts import with_restarts
from acquire.strategies.space.ucb import Ucb

# A bold first pick takes its whole batch to its shared settings. Chosen on seeds 100 to 123 of benchmarks/lab/rules.py.
_CAUTION_IF_SHARED = 0.8 / 1.5


class Ei(Greedy):
    """Log expected improvement; of the hypervolume, with several objectives."""

    model_config = ConfigDict(populate_by_name=True)
    is_log_gain: ClassVar[bool] = True

    form: Literal["closed", "sampled"] = "closed"
    """How the GP computes EI: closed, or sampled (noisy EI over draws, which other surrogates always use)."""
    deviation_scale: float = Field(1.5, gt=0, le=100, alias="boldness")
    """Multiplies the GP's deviation in the closed form: more explores more."""
    restarts: bool = True
    """Once nothing is left to gain near the best trial, search afresh for a better optimum."""

    def propose(self, search: Search) -> Choices:
        return with_restarts(super().propose, search) if self.restarts else super().propose(search)

    def choose(self, search: Search) -> Choices:
        domain = search.domain
        has_categories = any(axis.count > 2 for axis in domain.axes.values() if isinstance(axis, UnorderedAxis))
        is_batch = search.size > 1 or "pending" in search.trials.states
        if is_batch and search.is_table and not has_categories and len(domain.space.targets) == 1:
            return _TableBatch(**self.model_dump()).choose(search)
        return super().choose(search)

    def score(self, posterior: MultiOutputPosterior, seed: int) -> Callable[[Tensor], Tensor]:
        scale = self.deviation_scale * (_CAUTION_IF_SHARED if posterior.space.shared else 1)
        sampled = self.form == "sampled" or not posterior.is_exact
        return log_improvement(posterior, sampled=sampled, deviation_scale=scale)


class _TableBatch(Ei):
    """Fills a batch from a table of numbers: one pick by EI, and the rest by the mean plus a deviation.

    Once a pick is pending, the only improvement left lies in remote corners, where EI would spend the whole batch.
    """

    is_local: ClassVar[bool] = False
    is_log_gain: ClassVar[bool] = False

    def choose(self, search: Search) -> Choices:
        return Greedy.choose(self, search)

    def score(self, posterior: MultiOutputPosterior, seed: int) -> Callable[[Tensor], Tensor]:
        return Ucb(deviations=1).score(posterior, seed) if len(posterior.pending) else super().score(posterior, seed)
