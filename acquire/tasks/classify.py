"""Classification: an answer is the name of one class."""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from statistics import fmean
from typing import Any

from acquire.errors import counted, listed
from acquire.evaluation.confidence_bounds import share_at_least, share_at_most
from acquire.evaluation.metrics import classification_metrics, kappa
from acquire.notes import inform, note
from acquire.tasks.base import Json, Score, Task

_WIDEST_INTERVAL = 0.2
_LEAST_EFFECTIVE_ROWS, _LEAST_OF_A_CLASS = 10, 3


class Classification(Task):
    title = "classification"
    has_classes = True
    takes_prior_knowledge = True
    strategy = "coverage"
    why_strategy = "coverage, as classes are learned from uncertain rows that stand for many"
    metric = "accuracy"
    compared_metrics = ("accuracy", "balanced_accuracy")
    evaluated_metrics = ("accuracy", "nll", "brier", "ece")
    goal_example = "accuracy=0.9 or 90%"
    churn_phrase = "{:.1%} of the pool's predictions changed"
    uncertainty_name, uncertainty_unit = "doubt", "in nats"
    reliability_chart, error_chart = "confidence", "confusion"

    def read_answers(
        self, cells: Sequence[str], place: Any, classes: Iterable[str], *, closed: bool, distinct: bool, **_: Any
    ) -> list[str | None]:
        from acquire.data.pools.labels import read_classes

        return read_classes(cells, place, classes, closed=closed, distinct=distinct)

    def read_label(self, cell: str) -> str:
        return cell

    def gist(self, cell: str) -> str:
        from acquire.data.pools.labels import gist

        return gist(cell)

    def note_doubtful_inference(self, labels: Sequence[str]) -> None:
        from acquire.data.cells.marks import likely_mark, missing_hint
        from acquire.data.cells.numbers import numbers
        from acquire.data.cells.text import text_column

        if mark := likely_mark(labels):
            note(f"{mark!r} is taken for a class.{missing_hint(mark).removesuffix('.')}, under a new --name.")
        elif several := next((label for label in labels if "|" in label), None):
            note(f"{several!r} is taken for one class. If it is several tags, start with --task tags.")
        elif not labels:
            inform("No answers are known, so they are taken to be classes. For quantities, start with --task regress.")
        elif (numbers(text_column(labels)) % 1 > 0).any():
            note("Not all answers are numbers, so each is a class. If they are quantities, start with --task regress.")

    def classes_in(self, answers: Iterable[str]) -> Counter[str]:
        return Counter(answers)

    def score(self, predictions: Sequence[Json], answers: Sequence[str]) -> Score:
        metrics = classification_metrics([p["prediction"] for p in predictions], answers)
        return Score(metrics, len(answers), classes=dict(Counter(answers)))

    def unsupported(self, score: Score, classes: Collection[str]) -> dict[str, str]:
        """Balanced accuracy weighs all classes alike, so it needs rows of each, and may not hang on one or two."""
        if not (counts := score.classes):
            return {}
        if missing := sorted(set(classes) - counts.keys()):
            return {"balanced_accuracy": f"no graded row is of class {listed(map(repr, missing), 3)}"}
        effective_rows = len(counts) ** 2 / sum(1 / count for count in counts.values())
        rarest = min(sorted(counts), key=counts.__getitem__)
        if effective_rows < _LEAST_EFFECTIVE_ROWS and counts[rarest] < _LEAST_OF_A_CLASS:
            return {"balanced_accuracy": f"class {rarest!r} has only {counted(counts[rarest], 'graded row')}"}
        return {}

    def bounds(self, score: Score, risk: float) -> tuple[float, float]:
        hits = round(score.metrics["accuracy"] * score.rows)
        return share_at_least(hits, score.rows, risk), share_at_most(hits, score.rows, risk)

    def is_too_wide(self, low: float, high: float) -> bool:
        return high - low > _WIDEST_INTERVAL

    def can_show(self, goal: float, rows: int, risk: float) -> bool:
        return share_at_least(rows, rows, risk) >= goal

    def churn(self, old: Sequence[str], new: Sequence[str]) -> tuple[float, float | None]:
        agreement = kappa(old, new)
        return fmean(map(operator.ne, old, new)), None if agreement is None else 1 - agreement

    def conflict_test(self, answers: Sequence[str]) -> Callable[[str, str], bool]:
        return operator.ne

    def agreement(self, first: Sequence[str], second: Sequence[str]) -> Json:
        return {"share": fmean(map(operator.eq, first, second)), "kappa": kappa(first, second)}

    def agreement_phrase(self, agreement: Json) -> str:
        beyond_chance = "" if agreement["kappa"] is None else f" (kappa {agreement['kappa']:.2f})"
        return f"{agreement['share']:.0%} agree{beyond_chance}"


TASK = Classification()
