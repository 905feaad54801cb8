"""BALD over a space: trials that teach the model most."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor

from acquire.strategies.base import require_draws
from acquire.strategies.optim.greedy import Greedy
from acquire.strategies.optim.multi_output import MultiOutputPosterior


class Bald(Greedy):
    """The information that a trial would give about the results, good or bad."""

    is_local: ClassVar[bool] = False

    def check(self, task: str, draws: int) -> None:
        require_draws("bald", draws)

    def score(self, posterior: MultiOutputPosterior, seed: int) -> Callable[[Tensor], Tensor]:
        def log_information(x: Tensor) -> Tensor:
            information = torch.log1p(posterior.moments(x)[1].square() / posterior.noise(x)).sum(1) / 2
            return information.log() if posterior.is_exact else information.log() + posterior.crowding(x)

        return log_information
