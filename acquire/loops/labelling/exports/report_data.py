"""A labelling campaign's model at work: on the random rows, and across the pool."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from acquire.data.cells.text import cell_text
from acquire.devices import falling_back
from acquire.encoders.words import take
from acquire.loops.labelling.choosing.fit import device_for, random_rows
from acquire.loops.labelling.propose import LabellingRounds
from acquire.loops.labelling.quality.regrade import current_grade
from acquire.loops.labelling.quality.reviews import checked
from acquire.loops.labelling.quality.suspect_labels import suspects
from acquire.loops.labelling.several.grades import TARGETS
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.status import status
from acquire.loops.labelling.stored import rows_of
from acquire.storage.records import Json
from acquire.strategies.selection.chunks import map_rows
from acquire.surrogates.base import learned_features
from acquire.surrogates.gp._pca import principal_axes

_ROWS_TO_SCORE, _ROWS_ON_MAP, _PICKED_ON_MAP, _LISTED = 20_000, 2000, 1000, 10
_FEW_TEXTS = 300
_CELLS_SHOWN, _LONGEST_PREVIEW, _MOST_FINDS = 8, 160, 20


@torch.inference_mode(False)
@falling_back
def findings(rounds: LabellingRounds, device_name: str | None) -> Json:
    """The data for the charts, by target if there are several, and the `status` that grades the same models."""
    snapshot, stored = rounds.snapshot(), rounds.stored
    each = {one.settings.target: _of_target(rounds, one, device_name) for one in snapshot.each_target if one.is_ready}
    if not each:
        return {}
    with stored.database.read() as store:
        graded = {"status": status(store, stored.id, {name: found.pop("grade") for name, found in each.items()})}
    return graded | ({TARGETS: each} if snapshot.settings.targets else each[snapshot.settings.target])


def _of_target(rounds: LabellingRounds, snapshot: Snapshot, device_name: str | None) -> Json:
    fitter, stored = rounds.fitter, rounds.stored
    device = device_for(snapshot, device_name)
    encoded, model, random = fitter.encoded(snapshot, device), fitter.fit(snapshot, device), np.random.default_rng(0)
    grade = current_grade(rounds, snapshot, model)
    with stored.database.read() as store:
        done = checked(store, stored.id)
    features, open_rows = encoded.features, snapshot.open_and_taken()[0]
    scored = random.choice(open_rows, min(len(open_rows), _ROWS_TO_SCORE), replace=False)
    picked = np.array(rows_of(p for p in snapshot.proposals if p.round)[-_PICKED_ON_MAP:], dtype=np.int64)
    rows = np.concatenate([picked, scored])
    forecast = model.forecast(take((features, rows)))
    doubts, predictions = forecast.uncertainty, forecast.predictions.tolist()

    shown = rows[: len(picked) + _ROWS_ON_MAP]
    learned = map_rows(learned_features(model.posterior), features, shown, device)
    places = (
        torch.nn.functional.pad(learned @ principal_axes(None, learned, 2), (0, 1))[:, :2]
        if len(shown)
        else torch.zeros(0, 2)
    )
    least_sure = len(picked) + np.argsort(-doubts[len(picked) :])[:_LISTED]
    doubted = suspects(_with_quick_surrogate(snapshot), fitter, _LISTED, device_name, done)
    positions = [snapshot.pool.position(case["id"]) or 0 for case in doubted]
    by_same_rows = replace(snapshot, proposals=[]) if snapshot.test else snapshot
    return {
        "grade": grade,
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
        "finds": _finds(snapshot),
        "graded": _graded(model.forecast, *random_rows(by_same_rows, encoded, snapshot.training)),
    }


def _with_quick_surrogate(snapshot: Snapshot) -> Snapshot:
    """Swap in a quick surrogate, as five fits could take minutes. With few labelled texts, keep the campaign's own."""
    if "text" in snapshot.pool.schema.kinds.values() and len(snapshot.training) <= _FEW_TEXTS:
        return snapshot
    settings = snapshot.settings
    return replace(snapshot, settings=replace(settings, surrogate=settings.target_task.quick_surrogate))


def _finds(snapshot: Snapshot) -> list[Json]:
    """List the rows that a search has found, the latest first."""
    sought = snapshot.settings.find
    found = [p for p in snapshot.proposals if sought and p.answer and p.answer[snapshot.settings.target] == sought]
    return _previews(snapshot, rows_of(found[::-1][:_MOST_FINDS])) if found else []


def _graded(forecaster: Any, features: Any, answers: list[Any]) -> Json | None:
    if not answers:
        return None
    forecast = forecaster(features)
    reliability, predictions = forecast.scores(forecast.truth(answers))["reliability"], forecast.predictions.tolist()
    return {"rows": len(answers), "reliability": reliability, "answers": answers, "predictions": predictions}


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
