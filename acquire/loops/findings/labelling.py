"""A labelling campaign's model at work: on the random rows, and across the pool."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from acquire.data.cells import cell_text
from acquire.evaluation.forecasts import ClassForecast
from acquire.loops.devices import explaining_memory, find_device
from acquire.loops.fitting import Fitter, random_rows
from acquire.loops.reviewing import suspects
from acquire.loops.snapshot import Snapshot
from acquire.loops.stored import rows_of
from acquire.storage.records import Json
from acquire.strategies.scoring import map_rows
from acquire.surrogates.contract import learned_features
from acquire.surrogates.projecting import principal_axes

_ROWS_TO_SCORE, _ROWS_ON_MAP, _PICKED_ON_MAP, _LISTED = 20_000, 2000, 1000, 10
_CELLS_SHOWN, _LONGEST_PREVIEW = 8, 160


@torch.inference_mode(False)
@explaining_memory()
def findings(snapshot: Snapshot, fitter: Fitter, device_name: str | None) -> Json:
    if not snapshot.is_ready:
        return {}
    device = find_device(device_name or snapshot.settings.device, is_small=snapshot.is_small)
    encoded, model, random = fitter.encoded(snapshot, device), fitter.fit(snapshot, device), np.random.default_rng(0)
    features, open_rows = encoded.features, snapshot.open_and_taken()[0]
    scored = random.choice(open_rows, min(len(open_rows), _ROWS_TO_SCORE), replace=False)
    picked = np.array(rows_of(p for p in snapshot.proposals if p.round)[-_PICKED_ON_MAP:], dtype=np.int64)
    rows = np.concatenate([picked, scored])
    forecast: Any = model.forecast(features[rows])
    is_class = isinstance(forecast, ClassForecast)
    doubts = 1 - forecast.confidence if is_class else forecast.spread
    predictions = [forecast.classes[number] for number in forecast.likeliest] if is_class else forecast.mean.tolist()

    shown = rows[: len(picked) + _ROWS_ON_MAP]
    learned = map_rows(learned_features(model.posterior), features, shown, device)
    places = (
        torch.nn.functional.pad(learned @ principal_axes(None, learned, 2), (0, 1))[:, :2]
        if len(shown)
        else torch.zeros(0, 2)
    )
    least_sure = len(picked) + np.argsort(-doubts[len(picked) :])[:_LISTED]
    # A GP, as five fits of any surrogate could take minutes.
    by_gp = replace(snapshot, settings=replace(snapshot.settings, surrogate="gp"))
    doubted = suspects(by_gp, fitter, _LISTED, device_name)
    positions = [snapshot.pool.position(case["id"]) or 0 for case in doubted]
    return {
        "map": {
            "ids": snapshot.pool.ids(shown.tolist()),
            "places": places.T.double().round(decimals=3).tolist(),
            "doubts": [float(f"{doubt:.3g}") for doubt in doubts[: len(shown)]],
            "predictions": predictions[: len(shown)],
            "picked": len(picked),
        },
        "scored": len(scored),
        "least_sure": [
            {**row, "prediction": predictions[place], "doubt": float(doubts[place])}
            for place, row in zip(least_sure, _previews(snapshot, rows[least_sure].tolist()), strict=True)
        ],
        "suspects": [case | row for case, row in zip(doubted, _previews(snapshot, positions), strict=True)],
        "graded": _graded(model.forecast, *random_rows(snapshot, encoded, snapshot.training)),
    }


def _graded(forecaster: Any, features: Any, answers: list[Any]) -> Json | None:
    if not answers:
        return None
    forecast = forecaster(features)
    found = {"rows": len(answers), "reliability": forecast.scores(forecast.truth(answers))["reliability"]}
    if isinstance(forecast, ClassForecast):
        return found | {"answers": answers, "predictions": [forecast.classes[n] for n in forecast.likeliest]}
    return found | {"answers": answers[:_ROWS_ON_MAP], "predictions": forecast.mean[:_ROWS_ON_MAP].tolist()}


def _previews(snapshot: Snapshot, rows: list[int]) -> list[Json]:
    kinds, columns = snapshot.pool.schema.kinds, snapshot.pool.cells(rows, typed=False)
    names = sorted(columns, key=lambda name: kinds.get(name) != "text")[:_CELLS_SHOWN]

    def cell(name: str, row: int) -> str:
        value = columns[name][row]
        text = f"{value:.4g}" if isinstance(value, float) else cell_text(value)
        return text if kinds.get(name) in ("text", "image") else f"{name}={text}"

    previews = (", ".join(cell(name, row) for name in names) for row in range(len(rows)))
    cut = (text[:_LONGEST_PREVIEW] + "…" * (len(text) > _LONGEST_PREVIEW) for text in previews)
    return [{"id": id, "row": text} for id, text in zip(snapshot.pool.ids(rows), cut, strict=True)]
