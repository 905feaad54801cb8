"""`evaluate` for what is fitted already: a campaign's model, an exported one, or a file of predictions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from acquire.data.cells import fold
from acquire.data.intake import Rows
from acquire.data.labels import read_classes, read_numbers
from acquire.data.pool import Part
from acquire.data.reading import read_table
from acquire.data.results import comma_of
from acquire.data.table import Table
from acquire.errors import InputError, counted, listed
from acquire.evaluation.assessment import Exam, Observed
from acquire.evaluation.forecasts import ClassForecast, Floats, Forecast, ValueForecast, normalised
from acquire.loops.evaluating import assessed, summary
from acquire.loops.exams import Paper, groups_of
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.snapshot import Snapshot
from acquire.loops.stored import rows_of
from acquire.models.embedding.cache import Cache
from acquire.models.predictor import Predictor
from acquire.models.trained import Trained
from acquire.notes import held_notes, note
from acquire.storage.records import Json

_PREFIXES = ("p_", "prob_", "proba_", "probability_")


def evaluate_campaign(campaign: Any, paper: Paper, device: str | None, target: str | None) -> Json:
    if not hasattr(campaign, "review"):
        raise InputError(f"evaluate takes a labelling campaign, and {campaign.name!r} is none. See `acquire report`.")
    return evaluate_model(campaign.model(device=device), paper, Snapshot.of(campaign._stored), target)


def evaluate_model(predictor: Predictor, paper: Paper, snapshot: Snapshot | None, target: str | None) -> Json:
    """With no test rows, a campaign's own serve. It was calibrated on those, so its raw figures lead."""
    core, about = predictor._core, predictor.about
    if not isinstance(core, Trained):
        raise InputError("evaluate takes a labelling campaign's model. For tuning, see `acquire report`.")
    schema = replace(core.schema, target=target) if target and paper.test is not None else core.schema
    settings = LabellingSettings(schema=vars(schema), task=about["task"], folder=".")
    with held_notes():
        own = None if paper.test is not None else _own_rows(snapshot)
        read = paper.read(schema, Part({}, core.spellings), settings, core.classes or [], own)
    exam = read.exam(core.encoder, Cache.of_user(), core.model.device)
    temperature = None if own or core.calibration.temperature[0] == 1 else float(core.calibration.temperature[0])
    result = {"surrogate": about["surrogate"], **assessed(core.model, temperature, exam)}
    return summary(about["task"], exam, [result], about["labels"])


def _own_rows(snapshot: Snapshot | None) -> Part:
    if snapshot and snapshot.test:
        return snapshot.test.parts[0]
    rows = sorted(set(rows_of(snapshot.audited)) & set(snapshot.answers)) if snapshot else []
    if not snapshot or not (rows := [row for row in rows if row < len(snapshot.pool.parts[0])]):
        raise InputError("There are no randomly drawn rows to grade this model by. Give some with --test.")
    part, answers = snapshot.pool.parts[0].take(np.array(rows)), [str(snapshot.answers[row]) for row in rows]
    return replace(part, columns={**part.columns, snapshot.settings.target: pa.array(answers, pa.large_string())})


def evaluate_predictions(source: Rows, target: str, paper: Paper, id: str | None) -> Json:
    """The answers stand beside the predictions, or in the test file under the same ids or in the same order."""
    with held_notes():
        table = _table(source, [target, "id", "prediction", "std"])
        truths = table if paper.test is None else _aligned(_table(paper.test, [target, id or "id"]), table, id)
        cells = truths.text(truths.require(target, "the right answers; or give them with --test"))
        raw = _forecast(table, target, cells)
        answers: Sequence[Any] = (
            read_classes(cells, truths.place, raw.classes, closed=False, distinct=True)
            if isinstance(raw, ClassForecast)
            else read_numbers(cells, truths.place, decimal=comma_of(truths))
        )
        if None in answers:
            raise InputError(f"{truths.place(answers.index(None))} has no answer in {target!r}. Fill it in.")
        if isinstance(raw, ClassForecast) and (unknown := sorted(set(answers) - set(raw.classes))):
            note(f"{table.source} has no probability for {listed(unknown, 5)}, so those rows count as missed.")
        owner = truths if paper.by and truths.find(paper.by) else table
        groups = groups_of(owner.text(owner.require(paper.by, "--by")), paper.by) if paper.by else None
        strangers = None if paper.ood is None else _forecast(_table(paper.ood, ["id", "prediction"]), target, cells)
    if strangers is not None and type(strangers) is not type(raw):
        raise InputError("--ood must hold predictions of the same kind, for rows from elsewhere.")
    result = replace(Observed.of(raw, answers, None), strangers=strangers).summary(groups)
    costs = dict.fromkeys(("temperature", "fit_seconds", "predict_seconds", "latency_seconds", "parameters"))
    exam = Exam(
        np.zeros(0, np.float32), answers, strangers=None if strangers is None else np.zeros(len(strangers), np.float32)
    )
    task = "classify" if isinstance(raw, ClassForecast) else "regress"
    return summary(task, exam, [{"surrogate": table.source, **result, **costs}], None)


def _table(source: Any, expected: list[str]) -> Table:
    if not len(table := read_table(source, expected)):
        raise InputError(f"{table.source} has a header and no rows. Add the rows.")
    return table


def _aligned(test: Table, predictions: Table, id_column: str | None) -> Table:
    """`acquire predict` names its ids `id`, whatever their column was."""
    ours, theirs = predictions.find("id"), test.find("id")
    if id_column:
        ours, theirs = predictions.find(id_column) or ours, test.require(id_column, "--id")
    if ours and theirs:
        predicted, rows = _rows_by_id(predictions, ours), _rows_by_id(test, theirs)
        if (stray := next((id for id in predicted if id not in rows), None)) is not None:
            raise InputError(f"{test.source} has no row with id {stray!r}, which {predictions.source} predicts.")
        if missing := len(rows) - len(predicted):
            note(
                f"{predictions.source} has no prediction for {counted(missing, 'test row')}; only the rest are graded."
            )
        return test.take([rows[id] for id in predicted])
    if ours or theirs:
        note(f"Only one of {test.source} and {predictions.source} has ids, so rows were paired in order. See --id.")
    if len(test) != len(predictions):
        raise InputError(f"{test.source} and {predictions.source} differ in length. Give both an id column.")
    return test


def _rows_by_id(table: Table, column: str) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, id in enumerate(table.text(column)):
        if rows.setdefault(id, row) != row:
            raise InputError(f"{table.place(row)}: the id {id!r} stands twice. Keep one, or name other ids with --id.")
    return rows


def _forecast(table: Table, target: str, answers: list[str]) -> Forecast:
    def values(column: str) -> Floats:
        found = read_numbers(table.text(column), table.place, ". Correct it.", comma_of(table))
        if None in found:
            raise InputError(f"{table.place(found.index(None))} has no number in {column!r}. Fill it in.")
        return np.array(found, dtype=np.float64)

    epistemic = values(column) if (column := table.find("epistemic")) else None
    if (mean := table.find("prediction") or table.find("mean")) and (deviation := table.find("std")):
        if ((spread := values(deviation)) <= 0).any():
            raise InputError(f"{table.place(int(spread.argmin()))}: std must be above 0. Correct it.")
        return ValueForecast(values(mean), spread, None if epistemic is None else (epistemic / spread).clip(0, 1) ** 2)
    known = set(map(fold, answers))
    columns = {name: name[len(p) :] for name in table.columns for p in _PREFIXES if name.lower().startswith(p)}
    columns = columns or {name: name for name in table.columns if fold(name) in known and fold(name) != fold(target)}
    if len(columns) < 2:
        raise InputError(
            f"{table.source} has {listed(table.columns)}. It needs a probability for each class, as p_CLASS, "
            "or else prediction and std."
        )
    chances = np.stack([values(name) for name in columns], 1)
    if (is_wrong := (np.abs(chances.sum(1) - 1) > 0.02) | (chances.min(1) < 0)).any():
        raise InputError(
            f"{table.place(int(is_wrong.argmax()))}: {listed(columns)} are no probabilities that sum to 1. "
            "Give one for every class, as p_CLASS."
        )
    return ClassForecast(list(columns.values()), normalised(np.log(chances.clip(1e-300))), epistemic)
