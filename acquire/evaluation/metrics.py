"""Grades of predictions against known answers."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Z_90 = NormalDist().inv_cdf(0.95)


def classification_metrics(predicted: Sequence[str], truth: Sequence[str]) -> dict[str, float]:
    """A class that the model has never seen counts as missed."""
    right = np.array(predicted, dtype=object) == np.array(truth, dtype=object)
    _, classes = np.unique(truth, return_inverse=True)
    recalls = np.bincount(classes, weights=right) / np.bincount(classes)
    return {"accuracy": float(right.mean()), "balanced_accuracy": float(recalls.mean())}


def regression_metrics(
    mean: NDArray[np.float64], deviation: NDArray[np.float64], truth: NDArray[np.float64]
) -> dict[str, float]:
    """All `[rows]`, in the target's units."""
    errors = np.abs(mean - truth)
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": float(errors.mean()),
        "coverage_90": float(np.mean(errors <= Z_90 * deviation)),
    }
