"""Averages learning curves over seeds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import norm, t

from acquire.evaluation.forecasts import Floats

Curve = list[dict[str, Any]]
"""For each number of `labels`, the `mean` over seeds and its 95% `interval`, which is None for one seed."""


def mean_curve(runs: Sequence[Mapping[int, float]], limits: tuple[float, float] = (-math.inf, math.inf)) -> Curve:
    """Average the runs at each number of labels where every run has a value. Intervals are cut to the `limits`."""
    curve = []
    for labels in sorted(set.intersection(*map(set, runs))):
        values = np.array([run[labels] for run in runs])
        mean = float(values.mean())
        reach = _half_width(values) if len(values) > 1 else None
        interval = None if reach is None else [max(mean - reach, limits[0]), min(mean + reach, limits[1])]
        curve.append({"labels": labels, "mean": mean, "interval": interval})
    return curve


def labels_saved(curve: Curve, baseline: Curve, sign: int) -> dict[str, float | None]:
    """Return `labels_to_match` the baseline's last value for good, and the share saved; None if it never does.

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


def leads_beyond_chance(
    runs: Sequence[Mapping[int, float]], baselines: Sequence[Mapping[int, float]], sign: int, test_rows: int | None
) -> bool:
    """Whether the 95% interval of the runs' mean lead, over the whole curve and paired by seed, lies above zero.

    Every seed is graded on the same rows, so for a share, `test_rows` adds their chance. Two models can differ only on
    rows that one of them gets wrong, which bounds that variance.
    """
    steps = sorted(set.intersection(*map(set, [*runs, *baselines])))
    if len(runs) < 2 or not steps:
        return False
    ours, theirs = (np.array([[run[step] for step in steps] for run in side]) for side in (runs, baselines))
    leads = sign * (ours - theirs).mean(axis=1)
    of_rows = norm.ppf(0.975) * (min(2 - ours.mean() - theirs.mean(), 1) / test_rows) ** 0.5 if test_rows else 0
    return bool(leads.mean() > math.hypot(_half_width(leads), of_rows))


def _half_width(values: Floats) -> float:
    """Return half the width of the 95% t interval of the values' mean."""
    return float(t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / len(values) ** 0.5)
