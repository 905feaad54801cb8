"""What a strategy is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acquire.data.features import Features
from acquire.surrogates import Draws, Likelihood

RowNumbers = NDArray[np.int64]


@dataclass(frozen=True, kw_only=True)
class Request:
    """Choose `size` of `open_rows`. `taken_rows` are answered, pending or skipped.

    `draws` and `likelihood` are None only for a strategy whose `needs_model` is False.
    """

    features: Features
    open_rows: RowNumbers
    taken_rows: RowNumbers
    size: int
    seed: int
    device: torch.device
    draws: Draws | None = None
    likelihood: Likelihood | None = None

    def inputs(self, rows: RowNumbers) -> Tensor:
        """The rows' features on the device, `[rows, features]`."""
        return torch.from_numpy(self.features[rows]).to(self.device)


@dataclass(frozen=True)
class Batch:
    """The chosen rows, best first, and their scores if the strategy has any."""

    rows: Sequence[int]
    scores: Sequence[float] | None = None


class Strategy(Protocol):
    def select(self, request: Request) -> Batch: ...
