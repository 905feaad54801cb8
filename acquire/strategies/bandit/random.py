"""Uniform choice of actions."""

from typing import ClassVar

import torch
from torch import Tensor

from acquire.settings import Settings


class Random(Settings):
    """Any action, with equal chances."""

    needs_model: ClassVar[bool] = False

    def chances(self, rewards: Tensor) -> Tensor:
        return torch.full_like(rewards[0], 1 / rewards.shape[-1])
