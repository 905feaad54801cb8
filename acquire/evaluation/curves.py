"""Learning curves over seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import t

Curve = list[dict[str, Any]]
"""For each number of `labels`, the `mean` over seeds and its 95% `interval`, which is None for one seed."""


def mean_curve(runs: Sequence[Mapping[int, float]]) -> Curve:
    """Where every run has a value."""
    curve = []
    for labels in sorted(set.intersection(*map(set, runs))):
        values = np.array([run[labels] for run in runs])
        mean, count = float(values.mean()), len(values)
        reach = float(t.ppf(0.975, count - 1) * values.std(ddof=1) / count**0.5) if count > 1 else None
        curve.append(
            {"labels": labels, "mean": mean, "interval": None if reach is None else [mean - reach, mean + reach]}
        )
    return curve


def labels_saved(curve: Curve, baseline: Curve, sign: int) -> dict[str, float | None]:
    """`labels_to_match` the baseline's last value for good, and the share that this saves. None if it never does.

    `sign` is 1 where higher is better, and otherwise -1.
    """
    leads = [sign * (point["mean"] - baseline[-1]["mean"]) for point in curve] if baseline else []
    if not leads or leads[-1] < 0 or curve is baseline:
        return {"labels_to_match": None, "labels_saved": None}
    behind = max((place for place, lead in enumerate(leads) if lead < 0), default=None)
    if behind is None:
        needed = float(curve[0]["labels"])
    else:
        needed = float(np.interp(0, leads[behind : behind + 2], [p["labels"] for p in curve[behind : behind + 2]]))
    return {"labels_to_match": needed, "labels_saved": 1 - needed / baseline[-1]["labels"]}
