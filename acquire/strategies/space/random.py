"""Quasi-random search."""

from typing import ClassVar

from acquire.settings import Settings
from acquire.strategies.optim.base import Choices, Search
from acquire.strategies.optim.greedy import spread


class Random(Settings):
    """A scrambled Sobol sequence: the baseline."""

    needs_model: ClassVar[bool] = False

    def propose(self, search: Search) -> Choices:
        return Choices(spread(search, search.size, None, centre=False))
