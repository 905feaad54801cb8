"""What a strategy is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acquire.data.features import Features
from acquire.surrogates import Draws, Likelihood

RowNumbers = NDArray[np.int64]


def _no_rows() -> RowNumbers:
    return np.zeros(0, dtype=np.int64)


@dataclass(frozen=True, kw_only=True)
class Request:
    """Choose `size` of `open_rows`. `taken_rows` are answered, pending or skipped; `pending_rows` are among them.

    `draws` and `likelihood` are None only for a strategy whose `needs_model` is False. The model was fitted on
    `answers`, `[labels]`: standardised values, or numbers into `classes`. `audit_rows` join this batch, but will teach
    the model nothing. `targets` are the rows whose predictions matter, if they are not the pool's.
    """

    features: Features
    open_rows: RowNumbers
    taken_rows: RowNumbers
    size: int
    seed: int
    device: torch.device
    draws: Draws | None = None
    likelihood: Likelihood | None = None
    pending_rows: RowNumbers = field(default_factory=_no_rows)
    audit_rows: RowNumbers = field(default_factory=_no_rows)
    answers: Tensor | None = None
    classes: Sequence[str] = ()
    targets: Features | None = None
    predictive: Draws | None = None
    learned: Callable[[Tensor], Tensor] | None = None
    is_image: bool = False

    @property
    def model(self) -> tuple[Draws, Likelihood]:
        assert self.draws is not None and self.likelihood is not None
        return self.draws, self.likelihood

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
