"""Bins probabilities for a reliability chart. Classes and tags share it."""

import numpy as np

from acquire.evaluation.forecasts import Floats, Json, Rows


def reliability_scores(chances: Floats, came_true: Rows, bins: Rows, count: int) -> Json:
    """Return the expected calibration error, `ece`, and the `reliability` of each bin that is not empty.

    `bins` says which of `count` equal bins each of the `chances` lies in. All three arrays are `[events]`.
    """
    reliability = [
        {
            "low": number / count,
            "high": (number + 1) / count,
            "rows": int(np.count_nonzero(bins == number)),
            "confidence": float(chances[bins == number].mean()),
            "accuracy": float(came_true[bins == number].mean()),
        }
        for number in np.unique(bins).tolist()
    ]
    error = sum(b["rows"] * abs(b["confidence"] - b["accuracy"]) for b in reliability) / len(chances)
    return {"ece": error, "reliability": reliability}
