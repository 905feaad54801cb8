"""Hands the choice to Ax, with the stored trials attached. Ax is imported only when it has to choose."""

from typing import ClassVar

import numpy as np

from acquire.strategies.optim.base import Choices, Pick, Search
from acquire.strategies.optim.greedy import Started, spread


class Ax(Started):
    """Trials chosen by the Ax library, with its own default model."""

    needs_model: ClassVar[bool] = False

    def choose(self, search: Search) -> Choices:
        from acquire.ax_formats.snapshot import suggestions

        domain, trials, random = search.domain, search.trials, np.random.default_rng(search.seed)
        results = [
            {name: value for name, value in zip(domain.space.targets, row, strict=True) if np.isfinite(value)}
            for row in trials.results.tolist()
        ]
        # Ax may propose a failed point again, but not an abandoned one.
        states = [{"failed": "skipped", "stopped": "done"}.get(state, state) for state in trials.states.tolist()]
        attached = list(zip(trials.points, states, results, strict=True))
        # Ax looks for a minute, and then fails, if it is asked for more points than are left.
        has_choice = len(search.region.sample(search.size + 64, random)) > search.size
        points = (
            suggestions(domain.space, attached, search.size, search.seed % 2**31, search.device) if has_choice else []
        )
        # Ax knows nothing of a table's rows or of conditions, so each point becomes the nearest that is allowed.
        candidates = (search.region.nearest(coordinates, random) for coordinates in domain.coordinates(points))
        picks = [Pick(candidate) for candidate in candidates if candidate]
        return Choices(picks + spread(search, search.size - len(picks), None, centre=False))
