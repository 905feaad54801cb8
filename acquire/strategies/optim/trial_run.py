"""Tries another library's model or acquisition function on made-up results, before any real trial is paid for."""

import warnings

import numpy as np
import torch

from acquire.errors import InputError
from acquire.spaces.domain import Domain
from acquire.spaces.space import Space
from acquire.strategies.base import ChecksModel
from acquire.strategies.optim.base import Search, Trials
from acquire.strategies.optim.discrete import DiscreteRegion
from acquire.strategies.optim.greedy import Started
from acquire.strategies.space.ucb import Ucb
from acquire.surrogates.base import Adapter, ChecksTask, Surrogate, draw_count

_TRIALS, _CANDIDATES = 6, 8


@torch.inference_mode(False)
@torch.no_grad()
def trial_run(space: Space, surrogate: Surrogate, strategy: object, names: str) -> None:
    """Choose two points, so that one is pending. Raise `InputError`, with the methods' `names`, if that fails."""
    if isinstance(surrogate, ChecksTask):
        surrogate.check_task("regress")
    if isinstance(strategy, ChecksModel):
        strategy.check("regress", draw_count(surrogate))
    chooser = strategy if isinstance(strategy, Adapter) and isinstance(strategy, Started) else Ucb()
    domain = Domain(space)
    rows = np.resize(domain.sample(_TRIALS + _CANDIDATES, 0), (_TRIALS + _CANDIDATES, len(domain.axes)))
    tried, untried = rows[:_TRIALS], rows[_TRIALS:]
    results = np.random.default_rng(0).normal(size=(_TRIALS, len(space.targets)))
    search = Search(
        domain=domain,
        region=DiscreteRegion(domain, untried, np.ones(_CANDIDATES, dtype=bool), tried, 0),
        trials=Trials([domain.point(row) for row in tried], tried, results, np.full(_TRIALS, "done")),
        size=2,
        seed=0,
        device=torch.device("cpu"),
        surrogate=surrogate,
        memory={},
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            chooser.choose(search)
    except InputError:
        raise
    except Exception as error:  # Another library may raise anything.
        raise InputError(
            f"{names} failed a trial run on this space ({type(error).__name__}: {str(error)[:300]}). "
            "Change their settings, or choose others."
        ) from None
