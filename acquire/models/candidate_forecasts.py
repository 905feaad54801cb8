"""What each candidate of a blend said of a row before its answer was known, and how good that turned out to be.

A round stores, for each row and candidate, the likeliest classes in order, or a mean and a deviation.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from acquire.encoders.features import Features
from acquire.evaluation.metrics import Z_90
from acquire.models.fitted import Model
from acquire.settings import Json
from acquire.surrogates._blend.weights import RANKS_THAT_COUNT

_MOST_DEVIATIONS = 10


def candidate_forecasts(model: Model, features: Features, rows: Sequence[int]) -> list[Json]:
    """Forecast each row with each candidate that was fitted."""
    if not len(rows):
        return []
    found: list[Json] = [{} for _ in rows]
    for name, part in model.parts.items():
        if classes := part.target.classes:
            order = part.pooled(features, np.array(rows)).argsort(dim=1, descending=True, stable=True)
            told = [[classes[number] for number in ranked] for ranked in order[:, :RANKS_THAT_COUNT].tolist()]
        else:
            predicted = part.predict(features, np.array(rows))
            told = [[p["prediction"], (p["interval"][1] - p["prediction"]) / Z_90] for p in predicted]
        for entry, forecast in zip(found, told, strict=True):
            entry[name] = forecast
    return found


def merits_of(answered: Sequence[tuple[Json, Any]], *, has_classes: bool) -> dict[str, list[float]]:
    """Judge each candidate on pairs of a row's forecasts and its answer. A merit is NaN where it made no forecast."""
    merit = _inverse_rank if has_classes else _log_density
    names = dict.fromkeys(name for forecasts, _ in answered for name in forecasts)
    return {
        name: [merit(forecasts[name], answer) if name in forecasts else math.nan for forecasts, answer in answered]
        for name in names
    }


def _inverse_rank(likeliest: list[Any], answer: Any) -> float:
    return 1 / (likeliest.index(answer) + 1) if answer in likeliest else 0.0


def _log_density(forecast: list[Any], answer: Any) -> float:
    mean, deviation = forecast[0], max(forecast[1], 1e-150)
    return float(-(min(abs(answer - mean) / deviation, _MOST_DEVIATIONS) ** 2) / 2 - math.log(deviation))
