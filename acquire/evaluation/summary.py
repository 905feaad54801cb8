"""Sums up a model's forecasts on a test set: calibration, uncertainty, out-of-distribution rows, shift, subgroups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from acquire.encoders.features import Features
from acquire.encoders.words import WithWords, take
from acquire.evaluation.forecasts import Floats, Forecast, Json, Rows, cross_calibrated
from acquire.evaluation.shift import INTENSITIES, changed_rows, with_label_shift
from acquire.surrogates._nn.layers import Image

_ROWS_TO_SHIFT = 1000


@dataclass(frozen=True)
class TestSet:
    """Rows with their `answers`, perhaps each in a group, and `ood` from another distribution."""

    x: Features
    answers: Sequence[str | float]
    groups: Sequence[str] | None = None
    ood: Features | None = None
    image: Image | None = None


@dataclass(frozen=True)
class Observed:
    """A model's forecasts on a test set.

    `given` is `calibrated` or `raw`, as a user would get it. `changed` are forecasts for the rows of `sample`.
    """

    truth: Rows
    raw: Forecast
    calibrated: Forecast
    given: Any
    ood: Forecast | None = None
    sample: Rows = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    changed: Mapping[tuple[str, int], Forecast] = field(default_factory=dict)

    @classmethod
    def of(cls, raw: Forecast, answers: Sequence[str | float], temperature: float | None) -> Self:
        """Calibrate a forecast.

        With no `temperature`, users get the raw forecast, and the test rows show what calibration would give.
        """
        truth = raw.truth(answers)
        calibrated = cross_calibrated(raw, truth) if temperature is None else raw.tempered(temperature)
        return cls(truth, raw, calibrated, raw if temperature is None else calibrated)

    def under_shift(self, forecast: Callable[[Features], Forecast], test_set: TestSet) -> Self:
        sample = np.sort(np.random.default_rng(0).permutation(len(self.truth))[:_ROWS_TO_SHIFT])
        rows, changed = take((test_set.x, sample)), {}
        for kind, level, x in changed_rows(test_set.x[sample], test_set.image, 0):
            changed[kind, level] = forecast(replace(rows, dense=x) if isinstance(rows, WithWords) else x)
        ood = None if test_set.ood is None else forecast(test_set.ood)
        return replace(self, sample=sample, changed=changed, ood=ood)

    def summary(self, groups: Sequence[str] | None) -> Json:
        whole = self._summary(np.arange(len(self.truth)))
        if groups is None:
            return whole
        return whole | {
            "groups": {g: self._summary(np.flatnonzero(np.array(groups) == g)) for g in sorted(set(groups))}
        }

    def _summary(self, rows: Rows) -> Json:
        given, truth = self.given.take(rows), self.truth[rows]
        parts = given.split()
        theirs = {} if self.ood is None else self.ood.doubts()
        detected = {name: detection(given.doubts()[name], doubts) for name, doubts in theirs.items()}
        return {
            "rows": len(rows),
            **given.scores(truth),
            "interval": given.interval(truth),
            **{f"ood_{key}": detected.get("entropy", {}).get(key) for key in ("auroc", "aupr")},
            "uncalibrated": self.raw.take(rows).scores(truth),
            "calibrated": self.calibrated.take(rows).scores(truth),
            "uncertainty": parts and {"epistemic": float(parts[0].mean()), "aleatoric": float(parts[1].mean())},
            "ood": detected or None,
            "shift": self._shift(rows),
        }

    def _shift(self, rows: Rows) -> list[Json]:
        def entry(kind: str, intensity: int, forecast: Any, before: Rows) -> Json:
            scores = {key: value for key, value in forecast.scores(self.truth[before]).items() if key != "reliability"}
            return {
                "kind": kind,
                "intensity": intensity,
                **scores,
                "stability": forecast.agreement(self.given.take(before)),
            }

        inside = np.isin(self.sample, rows)
        changed = self.changed.items() if inside.any() else ()
        found = [entry(*key, forecast.take(inside), self.sample[inside]) for key, forecast in changed]
        resamples = {level: rows[with_label_shift(self.truth[rows], level, 0)] for level in INTENSITIES}
        return found + [entry("labels", level, self.given.take(some), some) for level, some in resamples.items()]


def detection(usual: Floats, unusual: Floats) -> Json:
    """Measure how well higher uncertainty singles out the out-of-distribution rows, which count as the positives."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    is_unusual, doubts = np.arange(len(usual) + len(unusual)) >= len(usual), np.append(usual, unusual)
    return {
        "auroc": float(roc_auc_score(is_unusual, doubts)),
        "aupr": float(average_precision_score(is_unusual, doubts)),
    }
