"""Corrects probabilities for classes that have become more or less common (Saerens et al. 2002)."""

import numpy as np

from acquire.evaluation.forecasts import Floats

_MOST_ROUNDS = 500


def estimated_shares(probabilities: Floats, before: Floats) -> Floats:
    """Find the likeliest shares, `[classes]`, by EM. `probabilities`, `[rows, classes]`, assume those `before`."""
    ratios, shares = probabilities / before, before
    for _ in range(_MOST_ROUNDS):
        updated = shares * (ratios.T @ (1 / (ratios @ shares))) / len(ratios)
        if np.abs(updated - shares).max() < 1e-6:
            break
        shares = updated
    return np.asarray(updated)
