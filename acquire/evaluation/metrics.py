"""Grades predictions against known answers, in plain Python so that `status` can do it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import NormalDist, fmean

Z_90 = NormalDist().inv_cdf(0.95)
SHARES = (
    "accuracy",
    "recall",
    "balanced_accuracy",
    "coverage_90",
    "stability",
    "error",
    "f1",
    "macro_f1",
    "exact_match",
)
"""The metrics that are shown as percentages."""
_LOSSES = ("rmse", "mae", "nll", "brier", "ece", "error")


def sign_of(metric: str) -> int:
    """Return 1 if higher is better, and -1 if lower is."""
    return -1 if metric in _LOSSES else 1


def classification_metrics(predicted: Sequence[str], truth: Sequence[str]) -> dict[str, float]:
    """Return the plain and balanced accuracy. A class that the model has never seen counts as missed."""
    hits = defaultdict(list)
    for guess, answer in zip(predicted, truth, strict=True):
        hits[answer].append(bool(guess == answer))
    return {
        "accuracy": sum(map(sum, hits.values())) / len(truth),
        "balanced_accuracy": fmean(map(fmean, hits.values())),
    }


def regression_metrics(mean: Sequence[float], deviation: Sequence[float], truth: Sequence[float]) -> dict[str, float]:
    """Return the RMSE, the MAE and the 90% intervals' coverage. All inputs are in the target's units."""
    errors = [abs(guess - answer) for guess, answer in zip(mean, truth, strict=True)]
    return {
        "rmse": math.sqrt(fmean(error**2 for error in errors)),
        "mae": fmean(errors),
        "coverage_90": fmean(error <= Z_90 * spread for error, spread in zip(errors, deviation, strict=True)),
    }


def kappa(first: Sequence[object], second: Sequence[object]) -> float | None:
    """Return agreement beyond chance, with the chance from both together (Scott 1955), or None for a single class."""
    pooled = Counter([*first, *second])
    chance = sum((count / pooled.total()) ** 2 for count in pooled.values())
    same = fmean(a == b for a, b in zip(first, second, strict=True))
    return (same - chance) / (1 - chance) if len(pooled) > 1 else None


def shown_bound(metric: str, bound: float) -> float:
    """Round a share's confidence bound to a tenth of a percent, towards the worse, so that it claims no more."""
    sign = sign_of(metric)
    return math.floor(1000 * sign * bound + 1e-9) * sign / 1000 if metric in SHARES else bound
