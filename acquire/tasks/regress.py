"""Regression: an answer is one number."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from statistics import fmean, pstdev
from typing import Any

from acquire.evaluation.confidence_bounds import rmse_bounds, tail_weight
from acquire.evaluation.metrics import Z_90, regression_metrics
from acquire.notes import note
from acquire.tasks.base import Json, Score, Task

_WIDEST_RATIO_OF_BOUNDS = 1.5
_LEAST_ROWS_FOR_A_GOAL, _LEAST_ROWS_FOR_COVERAGE = 30, 10
# Two values conflict if they differ by more than this many standard deviations of all the answers.
_TOLERANCE = 0.25


class Regression(Task):
    title = "regression"
    has_classes = False
    strategy = "lcmd"
    why_strategy = "lcmd, as values are learned from rows far from those labelled"
    metric = "rmse"
    compared_metrics = ("rmse", "mae")
    evaluated_metrics = ("rmse", "log_likelihood", "coverage_90")
    goal_example = "rmse=2.5"
    churn_phrase = "the pool's predictions moved by {:.1%} of their spread"
    uncertainty_name, uncertainty_unit = "std", "as deviations"
    reliability_chart, error_chart = "coverage", "scatter"

    def read_answers(
        self, cells: Sequence[str], place: Any, classes: Iterable[str], *, decimal: str | None, **_: Any
    ) -> list[float | None]:
        from acquire.data.pools.labels import read_numbers

        return read_numbers(cells, place, decimal=decimal, are_answers=True)

    def read_label(self, cell: str) -> float:
        return float(cell)

    def gist(self, cell: str) -> str:
        from acquire.data.pools.labels import gist

        return gist(cell)

    def note_doubtful_inference(self, labels: Sequence[str]) -> None:
        if labels and all(float(label).is_integer() for label in labels):
            note("The answers are whole numbers, taken as quantities. If they are classes, start with --task classify.")

    def without_wild_answers(self, answers: Sequence[float], features: Any) -> list[float]:
        from acquire.data.cells.wild_values import without_wild_values

        return without_wild_values(answers, features)

    def wild_answer_notes(self, target: str, by_id: Mapping[str, float], treatment: str) -> Mapping[Any, str]:
        from acquire.data.cells.wild_values import wild_value_notes

        return wild_value_notes(target, by_id, treatment)

    def classes_in(self, answers: Iterable[float]) -> Counter[str]:
        return Counter()

    def score(self, predictions: Sequence[Json], answers: Sequence[float]) -> Score:
        means = [p["prediction"] for p in predictions]
        deviations = [(p["interval"][1] - p["prediction"]) / Z_90 for p in predictions]
        errors = [mean - answer for mean, answer in zip(means, answers, strict=True)]
        return Score(regression_metrics(means, deviations, answers), len(answers), tail_weight(errors))

    def unsupported(self, score: Score, classes: Collection[str]) -> dict[str, str]:
        if score.rows >= _LEAST_ROWS_FOR_COVERAGE:
            return {}
        return {"coverage_90": f"it takes {_LEAST_ROWS_FOR_COVERAGE} graded rows to tell a share of nine in ten"}

    def bounds(self, score: Score, risk: float) -> tuple[float, float]:
        assert score.kurtosis is not None
        return rmse_bounds(score.metrics["rmse"], score.rows, score.kurtosis, risk)

    def is_too_wide(self, low: float, high: float) -> bool:
        return high / (low or high or 1) > _WIDEST_RATIO_OF_BOUNDS

    def can_show(self, goal: float, rows: int, risk: float) -> bool:
        return rows >= _LEAST_ROWS_FOR_A_GOAL

    def churn(self, old: Sequence[float], new: Sequence[float]) -> tuple[float, float | None]:
        share = _rms_difference(old, new) / (pstdev(new) or 1)
        return share, share

    def conflict_test(self, answers: Sequence[float]) -> Callable[[float, float], bool]:
        tolerance = _TOLERANCE * pstdev(answers) if answers else 0.0
        return lambda a, b: abs(a - b) > tolerance

    def agreement(self, first: Sequence[float], second: Sequence[float]) -> Json:
        return {"rms_difference": _rms_difference(first, second)}

    def agreement_phrase(self, agreement: Json) -> str:
        return f"they differ by {agreement['rms_difference']:.4g} (RMS)"


def _rms_difference(first: Sequence[float], second: Sequence[float]) -> float:
    return math.sqrt(fmean((a - b) ** 2 for a, b in zip(first, second, strict=True)))


TASK = Regression()
