"""Grades of predictions against known answers. Plain Python, so that `status` can work them out."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import NormalDist, fmean

Z_90 = NormalDist().inv_cdf(0.95)


def classification_metrics(predicted: Sequence[str], truth: Sequence[str]) -> dict[str, float]:
    """A class that the model has never seen counts as missed."""
    hits = defaultdict(list)
    for guess, answer in zip(predicted, truth, strict=True):
        hits[answer].append(bool(guess == answer))
    return {
        "accuracy": sum(map(sum, hits.values())) / len(truth),
        "balanced_accuracy": fmean(map(fmean, hits.values())),
    }


def regression_metrics(mean: Sequence[float], deviation: Sequence[float], truth: Sequence[float]) -> dict[str, float]:
    """All in the target's units."""
    errors = [abs(guess - answer) for guess, answer in zip(mean, truth, strict=True)]
    return {
        "rmse": math.sqrt(fmean(error**2 for error in errors)),
        "mae": fmean(errors),
        "coverage_90": fmean(error <= Z_90 * spread for error, spread in zip(errors, deviation, strict=True)),
    }


def kappa(first: Sequence[object], second: Sequence[object]) -> float | None:
    """Agreement beyond chance, with the chance from both together (Scott 1955). None if there is just one class."""
    pooled = Counter([*first, *second])
    chance = sum((count / pooled.total()) ** 2 for count in pooled.values())
    same = fmean(a == b for a, b in zip(first, second, strict=True))
    return (same - chance) / (1 - chance) if len(pooled) > 1 else None
