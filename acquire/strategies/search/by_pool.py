"""Lets a user's own strategy, which chooses rows of a pool, choose among a sample of a space's points."""

import time
from typing import Any

import numpy as np

from acquire.errors import AcquireError, InputError
from acquire.strategies.contract import Request
from acquire.strategies.search.belief import Belief
from acquire.strategies.search.contract import Choices, Pick, Search
from acquire.strategies.search.greedy import Started, described
from acquire.surrogates import Gaussian

_SAMPLE = 4096


class ByPool(Started):
    """Its draws are of the first objective, as a warped gain."""

    strategy: Any

    def choose(self, search: Search) -> Choices:
        if len(search.domain.space.signs) > 1:
            raise InputError("A strategy of your own can tune one objective only. Choose another with --strategy.")
        started, random = time.perf_counter(), np.random.default_rng(search.seed)
        belief = Belief.of(search, search.memory.get("kernels", {}))
        fit_seconds = time.perf_counter() - started
        sample = search.region.sample(_SAMPLE, random)
        if not len(sample):
            return Choices([])
        points = np.concatenate([sample, search.trials.coordinates])
        request = Request(
            features=search.domain.features(points).astype(np.float32),
            open_rows=np.arange(len(sample)),
            taken_rows=np.arange(len(sample), len(points)),
            size=min(search.size, len(sample)),
            seed=search.seed,
            device=search.device,
            draws=lambda x: belief.outputs(x.cpu().to(belief.tried))[:, :, 0].float().to(x.device),
            likelihood=Gaussian(),
        )
        rows = list(self.strategy.select(request).rows)
        if len(set(rows)) != request.size or not np.isin(rows, request.open_rows).all():
            raise AcquireError(f"The strategy must choose {request.size} distinct open rows.")
        picks = [Pick(candidate) for row in rows if (candidate := search.region.nearest(sample[row], random))]
        return described(Choices(picks, fit_seconds=fit_seconds), belief)
