"""From forecasts to the columns of `predict`: the prediction, what to do about it, and what can be promised."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import pyarrow as pa

from acquire.data.cells import cell_text
from acquire.data.costs import DEFER, ClassCosts, CostSource, ValueCosts, class_costs, value_costs
from acquire.data.labels import read_classes, read_numbers
from acquire.data.numbers import share_in
from acquire.errors import InputError, listed
from acquire.evaluation.forecasts import ClassForecast, Floats, Forecast, Rows, ValueForecast
from acquire.evaluation.guarantees import conformal_bound, least_confidence
from acquire.evaluation.metrics import Z_90
from acquire.models.trained import Calibration
from acquire.notes import inform, note

ESTIMATE = "estimate"


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """The options of `predict`, as they were given."""

    costs: CostSource | None = None
    max_error: float | str | None = None
    confidence: float | str = 0.95
    coverage: float | str | None = None
    class_shares: str | Mapping[Any, float] | None = None

    @property
    def estimates_shares(self) -> bool:
        return isinstance(self.class_shares, str) and self.class_shares.strip().lower() == ESTIMATE


@dataclass(frozen=True, kw_only=True)
class Rules:
    """`least` is the raw log confidence to accept, `bound` the conformal one, and `factors` correct class shares."""

    temperature: float = 1.0
    costs: ClassCosts | ValueCosts | None = None
    least: float | None = None
    bound: float | None = None
    factors: Floats | None = None

    @classmethod
    def of(cls, wishes: Wishes, classes: list[str] | None, audit: Calibration | None) -> Self:
        _check(wishes, classes, audit)
        rules = cls(temperature=float(audit.temperature[0]) if audit else 1.0)
        if wishes.costs is not None:
            rules = replace(rules, costs=class_costs(wishes.costs, classes) if classes else value_costs(wishes.costs))
        if audit and wishes.coverage is not None:
            rules = replace(rules, bound=conformal_bound(audit.scores, _open_share("--coverage", wishes.coverage)))
            if rules.bound == np.inf:
                raise InputError(
                    "Too many audit rows are of classes that the model lacks. Lower --coverage, or label on."
                )
        if audit and wishes.max_error is not None:
            rate, sure = _open_share("--max-error", wishes.max_error), _open_share("--confidence", wishes.confidence)
            rules = replace(rules, least=least_confidence(audit.confidence, audit.is_wrong, audit.cuts, rate, 1 - sure))
            if rules.least == np.inf:
                note(f"The audit rows show no error rate of {100 * rate:g}%, even for the surest, so all are deferred.")
            else:
                inform(
                    f"With {100 * sure:g}% confidence, at most {100 * rate:g}% of the accepted predictions are wrong."
                )
        if audit and classes and wishes.class_shares is not None and not wishes.estimates_shares:
            rules = replace(rules, factors=_stated_shares(wishes.class_shares, classes) / audit.shares)
        return rules

    def adjusted(self, raw: Any) -> Any:
        forecast = raw.tempered(self.temperature)
        return forecast if self.factors is None else forecast.shifted(self.factors)

    def columns(self, raw: Forecast) -> dict[str, Any]:
        if isinstance(raw, ClassForecast):
            return self._of_classes(raw, self.adjusted(raw))
        return self._of_values(raw, self.adjusted(raw))

    def _of_classes(self, raw: ClassForecast, forecast: ClassForecast) -> dict[str, Any]:
        names, likeliest = list(forecast.classes), forecast.likeliest
        columns = {"prediction": _named(names, likeliest), "confidence": forecast.confidence, **_split(forecast)}
        if isinstance(self.costs, ClassCosts):
            expected = forecast.probabilities @ self.costs.matrix
            columns |= {"action": _named(self.costs.actions, expected.argmin(1)), "expected_cost": expected.min(1)}
        if self.least is not None:
            accepted = raw.logs.max(1) >= self.least
            columns |= {
                "accepted": accepted,
                "action": _named([*names, DEFER], np.where(accepted, likeliest, len(names))),
            }
        if self.bound is not None:
            inside = (-raw.logs <= self.bound) | (np.arange(len(names)) == likeliest[:, None])
            distinct, which = np.unique(inside, axis=0, return_inverse=True)
            sets = ["|".join(name for name, is_in in zip(names, row, strict=True) if is_in) for row in distinct]
            columns |= {"set": _named(sets, which.ravel()), "set_size": inside.sum(1)}
        return columns | {f"p_{name}": chances for name, chances in zip(names, forecast.probabilities.T, strict=True)}

    def _of_values(self, raw: ValueForecast, forecast: ValueForecast) -> dict[str, Any]:
        ends, reach = (forecast, Z_90) if self.bound is None else (raw, self.bound)
        columns = {
            "prediction": forecast.at(0),
            "std": forecast.spread,
            "lower": ends.at(-reach),
            "upper": ends.at(reach),
        }
        columns |= _split(forecast)
        if isinstance(costs := self.costs, ValueCosts):
            both = costs.too_high + costs.too_low
            best = NormalDist().inv_cdf(costs.too_low / both)
            action, cost = forecast.at(best), both * forecast.spread * np.exp(-(best**2) / 2) / np.sqrt(2 * np.pi)
            if costs.defer is None:
                return columns | {"action": action, "expected_cost": cost}
            chosen = {"action": pa.array(action, mask=cost > costs.defer), "accepted": cost <= costs.defer}
            return columns | chosen | {"expected_cost": cost.clip(max=costs.defer)}
        return columns


def _check(wishes: Wishes, classes: list[str] | None, audit: Calibration | None) -> None:
    given = {f"--{name.replace('_', '-')}" for name, value in vars(wishes).items() if value is not None}
    promises = sorted(given & {"--max-error", "--coverage"})
    if not classes and (stray := given & {"--max-error", "--class-shares"}):
        raise InputError(f"{listed(sorted(stray))} is for classes, and this model predicts values. Try --coverage.")
    if promises and audit is None:
        raise InputError(f"{promises[0]} needs randomly drawn rows, and a tuning campaign has none. Leave it out.")
    if promises and "--class-shares" in given:
        raise InputError(
            f"{promises[0]} holds for rows like the audit's, and --class-shares says they differ. Use one."
        )
    if given >= {"--max-error", "--costs"}:
        raise InputError("--max-error and --costs each decide what to do with a row. Use one of them.")


def _open_share(flag: str, value: object) -> float:
    if not 0 < (share := share_in(flag, value)) < 1:
        raise InputError(f"{flag} {value} cannot be promised. Give a share between 0 and 1.")
    return share


def _stated_shares(given: str | Mapping[Any, float], classes: list[str]) -> Floats:
    pairs = [pair.rpartition("=")[::2] for pair in given.split(",")] if isinstance(given, str) else given.items()
    names = read_classes([cell_text(name) for name, _ in pairs], lambda _: "--class-shares", classes, closed=False)
    shares = dict(
        zip(names, read_numbers([cell_text(s) for _, s in pairs], lambda _: "--class-shares", "."), strict=True)
    )
    values = np.array([shares.get(name) for name in classes], dtype=np.float64)
    if len(shares) != len(classes) or not (values >= 0).all() or not values.sum():
        raise InputError(f"--class-shares takes {ESTIMATE}, or CLASS=SHARE for each of {listed(classes)}.")
    return np.asarray(values / values.sum())


def _named(names: list[str], numbers: Rows) -> pa.Array:
    return pa.array(names, pa.large_string()).take(numbers)


def _split(forecast: Forecast) -> dict[str, Floats]:
    return dict(zip(("epistemic", "aleatoric"), forecast.split() or (), strict=False))
