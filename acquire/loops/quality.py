"""How good the model is, how sure that is, and whether to go on: from a stored grade, in plain Python.

A grade has the `labels` that its model learned from, and the `version` of the answers. It may have `test`, that set's
score; `audit`, the predictions for the audit rows; `churn`; and `look`, the last bound that a goal was held against.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from acquire.errors import InputError
from acquire.evaluation import bounds
from acquire.evaluation.metrics import Z_90, classification_metrics, regression_metrics
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.tally import AUDIT
from acquire.storage.records import Json, ProposalRecord

RISK = 0.05
# Past these, an interval says too little: its width for accuracy, and its ends' ratio for RMSE.
_WIDEST = {"accuracy": 0.2, "rmse": 1.5}
# Of the most that predictions could change, by chance: below the first they have settled, below the second slowed.
_SETTLED, _SLOWED = 0.02, 0.06


@dataclass(frozen=True)
class Score:
    """Of a model on `rows` randomly drawn rows. A regression has its errors' `kurtosis`."""

    metrics: dict[str, float]
    rows: int
    kurtosis: float | None = None

    @property
    def metric(self) -> str:
        return "accuracy" if "accuracy" in self.metrics else "rmse"

    def bounds(self, risk: float) -> tuple[float, float]:
        """Each is wrong with a chance of at most `risk`."""
        if self.kurtosis is not None:
            return bounds.rmse_bounds(self.metrics["rmse"], self.rows, self.kurtosis, risk)
        hits = round(self.metrics["accuracy"] * self.rows)
        return bounds.share_at_least(hits, self.rows, risk), bounds.share_at_most(hits, self.rows, risk)


def score_of(predictions: Sequence[Json], truth: Sequence[str | float]) -> Score:
    guesses = [prediction["prediction"] for prediction in predictions]
    if "interval" not in predictions[0]:
        return Score(classification_metrics(guesses, list(map(str, truth))), len(truth))
    values = list(map(float, truth))
    deviations = [(prediction["interval"][1] - prediction["prediction"]) / Z_90 for prediction in predictions]
    errors = [guess - value for guess, value in zip(guesses, values, strict=True)]
    return Score(regression_metrics(guesses, deviations, values), len(truth), bounds.tail_weight(errors))


def latest_score(grade: Json, proposals: Sequence[ProposalRecord], target: str) -> Score | None:
    """On the test rows, or else on every audit row that has an answer by now."""
    if "test" in grade:
        return Score(**grade["test"])
    predicted = grade.get(AUDIT, {})
    audited = [(predicted[p.key], p.answer[target]) for p in proposals if p.answer and p.key in predicted]
    return score_of(*zip(*audited, strict=True)) if audited else None


def quality(grade: Json, score: Score | None) -> Json | None:
    if score is None:
        return None
    low, high = score.bounds(RISK / 2)
    spread = high - low if score.metric == "accuracy" else high / (low or high or 1)
    return {
        "source": "test" if "test" in grade else AUDIT,
        "rows": score.rows,
        "metric": score.metric,
        "value": score.metrics[score.metric],
        "interval": [low, high],
        "confidence": 1 - RISK,
        "too_wide": spread > _WIDEST[score.metric],
    }


def read_goal(until: object, task: str) -> float | None:
    """From `0.9`, `90%`, `accuracy=0.9` or `rmse=5`. None lifts the goal."""
    if (text := str(until).strip().lower()) in ("", "none"):
        return None
    metric = "accuracy" if task == "classify" else "rmse"
    match = re.fullmatch(rf"(?:{metric} *(?:[<>]?=|[<>:]) *)?((?:\d+\.?\d*|\.\d+)(?:e-?\d\d?)?) *(%?)", text)
    goal = float(match[1]) / (100 if match[2] else 1) if match else 0.0
    if goal <= 0 or (goal >= 1 if metric == "accuracy" else "%" in text):
        example = "accuracy=0.9 or 90%" if metric == "accuracy" else "rmse=2.5"
        raise InputError(f"--until {until} is no goal that this task can be shown to reach. Write it like {example}.")
    return goal


def is_goal_met(settings: LabellingSettings, grade: Json | None) -> bool:
    if settings.until is None or (look := (grade or {}).get("look")) is None:
        return False
    return bool(look["bound"] >= settings.until if settings.task == "classify" else look["bound"] <= settings.until)


def goal(settings: LabellingSettings, grade: Json) -> Json | None:
    if settings.until is None:
        return None
    return {
        "metric": "accuracy" if settings.task == "classify" else "rmse",
        "value": settings.until,
        "bound": grade.get("look", {}).get("bound"),
        "met": is_goal_met(settings, grade),
    }


def advice(settings: LabellingSettings, grade: Json) -> Json:
    """A `verdict` (go on, slowing or stop), and its `evidence` as a phrase."""
    if is_goal_met(settings, grade):
        return {"verdict": "stop", "evidence": f"the goal is met, with {1 - RISK:.0%} confidence"}
    if (churn := grade.get("churn")) is None:
        return {"verdict": "go on", "evidence": "there are not yet two fits to compare"}
    span = f"from {churn['from']:,} to {churn['to']:,} labels"
    if settings.task == "classify":
        evidence = f"{churn['share']:.1%} of the pool's predictions changed {span}"
    else:
        evidence = f"the pool's predictions moved by {churn['share']:.1%} of their spread {span}"
    # A model that gives every row one class changes nothing, and has learned nothing.
    change = 1.0 if churn["beyond_chance"] is None else churn["beyond_chance"]
    verdict = "stop" if change < _SETTLED else "slowing" if change < _SLOWED else "go on"
    if verdict == "stop" and settings.until is not None:
        return {"verdict": "slowing", "evidence": f"{evidence}, but the goal is not yet shown; raise --audit to tell"}
    return {"verdict": verdict, "evidence": evidence}
