"""One model's forecasts for an exam, summed up: calibration, uncertainty, strange rows, shift and subgroups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from acquire.data.features import Features
from acquire.evaluation.forecasts import Floats, Forecast, Json, Rows, cross_calibrated
from acquire.evaluation.shift import INTENSITIES, changed_rows, with_label_shift
from acquire.surrogates.layers import Image

_ROWS_TO_SHIFT = 1000


@dataclass(frozen=True)
class Exam:
    """Rows with their `answers`, perhaps each in a group, and `strangers` from another distribution."""

    x: Features
    answers: Sequence[str | float]
    groups: Sequence[str] | None = None
    strangers: Features | None = None
    image: Image | None = None


@dataclass(frozen=True)
class Observed:
    """`given` is `calibrated` or `raw`, as a user would get it. `changed` are forecasts for the rows of `sample`."""

    truth: Rows
    raw: Forecast
    calibrated: Forecast
    given: Any
    strangers: Forecast | None = None
    sample: Rows = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    changed: Mapping[tuple[str, int], Forecast] = field(default_factory=dict)

    @classmethod
    def of(cls, raw: Forecast, answers: Sequence[str | float], temperature: float | None) -> Self:
        """With no `temperature`, users get the raw forecast, and the test rows show what calibration would give."""
        truth = raw.truth(answers)
        calibrated = cross_calibrated(raw, truth) if temperature is None else raw.tempered(temperature)
        return cls(truth, raw, calibrated, raw if temperature is None else calibrated)

    def under_shift(self, forecast: Callable[[Features], Forecast], exam: Exam) -> Self:
        sample = np.sort(np.random.default_rng(0).permutation(len(self.truth))[:_ROWS_TO_SHIFT])
        changed = {(kind, level): forecast(x) for kind, level, x in changed_rows(exam.x[sample], exam.image, 0)}
        strangers = None if exam.strangers is None else forecast(exam.strangers)
        return replace(self, sample=sample, changed=changed, strangers=strangers)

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
        theirs = {} if self.strangers is None else self.strangers.doubts()
        detected = {name: detection(given.doubts()[name], doubts) for name, doubts in theirs.items()}
        return {
            "rows": len(rows),
            **given.scores(truth),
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


def detection(usual: Floats, strange: Floats) -> Json:
    """How well higher doubts single out the strange rows, which count as the positives."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    is_strange, doubts = np.arange(len(usual) + len(strange)) >= len(usual), np.append(usual, strange)
    return {
        "auroc": float(roc_auc_score(is_strange, doubts)),
        "aupr": float(average_precision_score(is_strange, doubts)),
    }
