"""The protocols of strategies: one for each kind of campaign, and the optional abilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from acquire.encoders.features import Features
from acquire.errors import InputError
from acquire.surrogates import Draws, Likelihood

if TYPE_CHECKING:
    from acquire.strategies.optim.base import Choices, Search

RowNumbers = NDArray[np.int64]


def _no_rows() -> RowNumbers:
    return np.zeros(0, dtype=np.int64)


@dataclass(frozen=True, kw_only=True)
class Request:
    """Choose `size` of `open_rows`. `taken_rows` are answered, pending or skipped; `pending_rows` are among them.

    `draws` and `likelihood` are None only for a strategy whose `needs_model` is False. The model was fitted on
    `answers`, `[labels]`: standardised values, or numbers into `classes`. `audit_rows` join this batch, but will teach
    the model nothing. `targets` are the rows whose predictions matter, if they are not the pool's. `sought` is the
    class that the campaign is to find, if any. `predictive` are functions like draws, whose equal mixture is the
    prediction, and `learned` maps inputs to the model's own features; either is None if the surrogate has none.

    In a campaign with suggestions, `given_suggestions(function, rows)` applies a function of outputs to the predictions
    that also take each row's own suggestion into account.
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
    sought: str | None = None
    given_suggestions: Callable[[Callable[[Tensor], Tensor], RowNumbers], Tensor] | None = None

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


@runtime_checkable
class Strategy(Protocol):
    """Chooses rows of a pool, for labelling. In tuning, it chooses among a sample of the space."""

    def select(self, request: Request) -> Batch: ...


@runtime_checkable
class SearchStrategy(Protocol):
    """Chooses points of a space, for tuning."""

    def propose(self, search: "Search") -> "Choices": ...


@runtime_checkable
class BanditStrategy(Protocol):
    """Gives each action a probability, for a bandit."""

    def chances(self, rewards: Tensor) -> Tensor:
        """Turn draws of the mean rewards, `[draws, contexts, actions]`, into probabilities, `[contexts, actions]`."""


@runtime_checkable
class ChecksModel(Protocol):
    """Optional: a strategy that suits only some tasks or surrogates."""

    def check(self, task: str, draws: int) -> None:
        """Raise `InputError` to refuse the task, or a surrogate with so few draws."""


@runtime_checkable
class MayNeedNoModel(Protocol):
    """Optional: a strategy that can choose without a fitted surrogate."""

    @property
    def needs_model(self) -> bool: ...


@runtime_checkable
class MaySearchPool(Protocol):
    """Optional: a strategy that looks for certain rows, and not for a good model. No row is kept from it."""

    @property
    def is_search(self) -> bool: ...


def is_search(strategy: object) -> bool:
    """Say whether this strategy looks for certain rows."""
    return isinstance(strategy, MaySearchPool) and strategy.is_search


def needs_model(strategy: object) -> bool:
    """Say whether a surrogate must be fitted for this strategy."""
    return strategy.needs_model if isinstance(strategy, MayNeedNoModel) else True


def require_draws(strategy: str, draws: int) -> None:
    """Refuse a surrogate that has only one draw."""
    if draws < 2:
        raise InputError(
            f"{strategy} measures how draws disagree, and this surrogate has only one. "
            "Set members or draws to 2 or more, or use another --strategy or --surrogate."
        )
