"""Lets a user's own strategy, which chooses rows of a pool, choose among a sample of a space's points."""

import time
from typing import Any

import numpy as np
import torch

from acquire.errors import AcquireError, InputError
from acquire.strategies.base import Request
from acquire.strategies.optim.base import Choices, Pick, Search
from acquire.strategies.optim.goal_posterior import for_goals
from acquire.strategies.optim.greedy import Started, described
from acquire.strategies.optim.multi_output import MultiOutputPosterior, gain_signs
from acquire.surrogates import Gaussian

_SAMPLE = 4096


class PoolAdapter(Started):
    """Runs a pool strategy on a sample of the space. Its draws are of the first objective, as a warped gain."""

    strategy: Any

    def choose(self, search: Search) -> Choices:
        if search.domain.space.has_front:
            raise InputError("A strategy of your own can tune one objective only. Choose another with --strategy.")
        started, random = time.perf_counter(), np.random.default_rng(search.seed)
        posterior = MultiOutputPosterior.of(search, search.memory.get("kernels", {}))
        fit_seconds = time.perf_counter() - started
        sample = search.region.sample(_SAMPLE, random)
        if not len(sample):
            return Choices([])
        points = np.concatenate([sample, search.trials.coordinates])
        gains = search.trials.results[:, 0] * gain_signs(search.domain.space)[0]
        answers = torch.from_numpy(posterior.responses[0].warp(gains[np.isfinite(gains)]))
        if (goals := for_goals(search, posterior)) is not posterior:
            answers = goals.moments(goals.tried)[0][:, 0].cpu()
        request = Request(
            features=search.domain.features(points).astype(np.float32),
            open_rows=np.arange(len(sample)),
            taken_rows=np.arange(len(sample), len(points)),
            size=min(search.size, len(sample)),
            seed=search.seed,
            device=search.device,
            draws=lambda x: goals.outputs(x.cpu().to(posterior.tried))[:, :, 0].float().to(x.device),
            likelihood=Gaussian(),
            pending_rows=len(sample) + np.flatnonzero(search.trials.states == "pending"),
            answers=answers.float(),
        )
        rows = list(self.strategy.select(request).rows)
        if len(set(rows)) != request.size or not np.isin(rows, request.open_rows).all():
            raise AcquireError(f"The strategy must choose {request.size} distinct open rows.")
        picks = [Pick(candidate) for row in rows if (candidate := search.region.nearest(sample[row], random))]
        return described(Choices(picks, fit_seconds=fit_seconds), posterior)
