"""Names a metric, or a model, for what it is. The command line, the report and an export share these words."""

from collections.abc import Mapping
from typing import Any

from acquire.errors import counted
from acquire.evaluation.metrics import SHARES, shown_bound, sign_of

VERDICTS = {"go on": "Go on", "slowing": "Gains are slowing", "stop": "You can stop"}
"""What each verdict of a labelling campaign's advice says."""

_COUNTED = ("dataset_error", "suggestions")


def metric_name(metric: str, against: str | None) -> str:
    """Name a metric that was measured `against` a source that is not trusted as agreement with that source."""
    if against is None:
        return metric
    if metric == "error":
        return f"disagreement with the {against}"
    if "accuracy" in metric:
        return f"{metric.replace('accuracy', 'agreement').replace('_', ' ')} with the {against}"
    return f"{metric} against the {against}"


def metric_text(metric: str, value: float) -> str:
    """Write a metric's value: in percent if it is a share, and otherwise to four digits."""
    return f"{value:.1%}" if metric in SHARES else f"{value:.4g}"


def goal_phrases(status: Mapping[str, Any]) -> tuple[str, str | None]:
    """Word a status's goal, as in `accuracy at least 90.0%`, and the bound shown so far, if there is one yet."""
    goal = status["goal"]
    metric, side = goal["metric"], "at least" if sign_of(goal["metric"]) > 0 else "at most"
    name = metric_name(metric, (status["dataset_error" if metric == "error" else "quality"] or {}).get("against"))
    shown = None if goal["bound"] is None else f"{side} {metric_text(metric, shown_bound(metric, goal['bound']))}"
    return f"{name} {side} {metric_text(metric, goal['value'])}", shown


def counted_labels(status: Mapping[str, Any]) -> dict[str, str]:
    """Word the error of the data set and the accuracy of the suggestions, or why they are unknown, by status key."""
    phrases = {key: f"unknown, as {why}" for key, why in status["unsupported"].items() if key in _COUNTED}
    for key in _COUNTED:
        if found := status[key]:
            low, high = found["interval"]
            phrases[key] = f"{found['name']} {found['value']:.1%} ({low:.1%} to {high:.1%})"
            phrases[key] += f", with {found['confidence']:.0%} confidence, from {counted(found['rows'], 'random row')}"
    if (found := status["dataset_error"]) and found["model"]:
        model = model_name(found["model"] | {"current": True})
        phrases["dataset_error"] += (
            f"; answers count as right, and {found['unanswered']:,} rows have the label of {model}"
        )
    elif found:
        del phrases["dataset_error"]  # Every row has an answer.
    return phrases


def model_name(model: Mapping[str, Any]) -> str:
    """Name the model that a grade is of, and say if it is no longer the campaign's."""
    name = f"{model['surrogate'] or 'the model'}, fitted on {counted(model['labels'], 'label')}"
    return name if model["current"] else f"{name}, before the latest changes"
