"""Turns forecasts into the columns of `predict`: the prediction, what to do about it, and what can be promised."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acquire.data.cells.numbers import share_in
from acquire.errors import InputError
from acquire.evaluation.conformal import conformal_bound
from acquire.evaluation.forecasts import Floats, Forecast, Rows
from acquire.models.costs import CostSource

_LEAST_ROWS_TO_CALIBRATE = 10


@dataclass(frozen=True, kw_only=True)
class DecisionOptions:
    """The options of `predict`, as they were given. `against` names the audit's source if it is not trusted."""

    costs: CostSource | None = None
    max_error: float | str | None = None
    confidence: float | str = 0.95
    coverage: float | str | None = None
    class_shares: str | Mapping[Any, float] | None = None
    against: str | None = None

    @property
    def flags(self) -> set[str]:
        """Those that were given."""
        return {f"--{name.replace('_', '-')}" for name, value in vars(self).items() if value is not None}

    @property
    def is_promise(self) -> bool:
        return self.max_error is not None or self.coverage is not None


@dataclass(frozen=True)
class Calibration:
    """What the audit rows show: a `temperature`, conformal `scores`, and for classes `confidence` and `is_wrong`.

    From the pool: the class `shares` that the model expects, and `cuts` of its confidence. Confidences are logs.
    They and the scores leave out the temperature: the same rows chose it, which would spoil the guarantees.
    An unusual row is never accepted, so its confidence is NaN.
    """

    temperature: Floats
    scores: Floats
    confidence: Floats = field(default_factory=lambda: np.zeros(0))
    is_wrong: Rows = field(default_factory=lambda: np.zeros(0, bool))
    shares: Floats = field(default_factory=lambda: np.zeros(0))
    cuts: Floats = field(default_factory=lambda: np.zeros(0))


def fitted_temperature(audit: Forecast, truth: Rows) -> Floats:
    return np.array([audit.best_temperature(truth) if len(truth) >= _LEAST_ROWS_TO_CALIBRATE else 1.0])


class Rules(ABC):
    """Applies the options to one task's forecasts. `upcoming` is a lazy first pass over the rows to predict."""

    def __init__(
        self, options: DecisionOptions, classes: Sequence[str], audit: Calibration | None, upcoming: Iterable[Any]
    ) -> None:
        _check(options.flags, audit)
        self.temperature = float(audit.temperature[0]) if audit else 1.0
        self.bound: float | None = None
        if audit and options.coverage is not None:
            self.bound = conformal_bound(audit.scores, open_share("--coverage", options.coverage))

    def adjusted(self, raw: Any) -> Any:
        """The forecast that users get."""
        return raw.tempered(self.temperature)

    @abstractmethod
    def columns(self, raw: Any, is_unusual: Rows) -> dict[str, Any]:
        """The columns for a block of rows. No promise covers a row that `is_unusual`."""


def _check(given: set[str], audit: Calibration | None) -> None:
    promises = sorted(given & {"--max-error", "--coverage"})
    if promises and audit is None:
        raise InputError(f"{promises[0]} needs randomly drawn rows, and a tuning campaign has none. Leave it out.")
    if promises and "--class-shares" in given:
        raise InputError(
            f"{promises[0]} holds for rows like the audit's, and --class-shares says they differ. Use one."
        )
    if given >= {"--max-error", "--costs"}:
        raise InputError("--max-error and --costs each decide what to do with a row. Use one of them.")


def open_share(flag: str, value: object) -> float:
    if not 0 < (share := share_in(flag, value)) < 1:
        raise InputError(f"{flag} {value} cannot be promised. Give a share between 0 and 1.")
    return share


def uncertainty_columns(forecast: Forecast) -> dict[str, Floats]:
    return dict(zip(("epistemic", "aleatoric"), forecast.split() or (), strict=False))
