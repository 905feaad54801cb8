"""Implements `evaluate` for a file of someone else's predictions, with or without probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from acquire.data.cells.text import fold
from acquire.data.files.read import read_table
from acquire.data.files.table import Table
from acquire.data.pools.build import Rows
from acquire.data.pools.labels import infer_task, read_numbers
from acquire.errors import InputError, counted, listed
from acquire.evaluation.forecasts import RISK_OF_A_SIDE, Floats, Forecast
from acquire.evaluation.summary import Observed, TestSet
from acquire.models.targets.classify import ClassForecast, normalised
from acquire.models.targets.regress import ValueForecast
from acquire.notes import held_notes, note
from acquire.spaces.read_results import comma_of
from acquire.storage.records import Json
from acquire.studies.evaluate import subject, summary
from acquire.studies.test_set import TestSetReader, groups_of
from acquire.tasks import task_named
from acquire.tasks.base import Task

_PREFIXES = ("p_", "prob_", "proba_", "probability_")
_PLAIN_COLUMNS = ("prediction", "predicted", "pred", "y_pred", "suggestion", "mean")
_COSTS = ("temperature", "fit_seconds", "predict_seconds", "latency_seconds", "parameters")


def evaluate_predictions(source: Rows, target: str, reader: TestSetReader, id: str | None, task: str | None) -> Json:
    """Grade a file of predictions on those of its rows that have an answer.

    The answers stand beside the predictions, or in the test file under the same ids or in the same order.
    """
    with held_notes():
        table = whole = _table(source, [target, "id", "prediction", "std"])
        truths = table
        if reader.test is not None:
            truths, table = _aligned(_table(reader.test, [target, id or "id"]), table, id)
        column = truths.require(target, "the right answers; or give them with --test")
        names = subject(whole.source, None if reader.test is None else truths.source, column)
        if not (answered := [row for row, cell in enumerate(truths.text(column)) if cell]):
            raise InputError(f"{truths.source} has no answer in {target!r}. Fill some in, for rows drawn at random.")
        if len(answered) < len(whole):
            note(
                f"Only {len(answered):,} of {counted(len(whole), 'prediction')} have an answer. "
                "The figures stand for the others too only if those rows were drawn at random."
            )
        table, truths = table.take(answered), truths.take(answered)
        cells, owner = truths.text(column), truths if reader.by and truths.find(reader.by) else table
        groups = groups_of(owner.text(owner.require(reader.by, "--by")), reader.by) if reader.by else None
        plain = next(
            filter(None, map(table.find, [*_PLAIN_COLUMNS, *([target] if reader.test is not None else [])])), None
        )
        # The probabilities of tags do not sum to 1, so only the predicted sets are graded.
        is_bare = (task and task_named(task).is_multi_label) or not _has_forecast(table, target, cells)
        if plain and (plain != column or reader.test is not None) and is_bare:
            if reader.ood is not None:
                raise InputError("--ood needs to know how sure each prediction is. Give p_CLASS columns, or std.")
            return names | _plain_evaluation(table, plain, truths, column, groups, task)
        raw = _forecast(table, target, cells)
        answers = _answers(task_named(raw.task), truths, column, raw.classes)
        if unknown := sorted(task_named(raw.task).classes_in(answers).keys() - raw.classes):
            note(f"{table.source} has no probability for {listed(unknown, 5)}, so those rows count as missed.")
        ood = None if reader.ood is None else _forecast(_table(reader.ood, ["id", "prediction"]), target, cells)
    if ood is not None and ood.task != raw.task:
        raise InputError("--ood must hold predictions of the same kind, for rows from elsewhere.")
    result = replace(Observed.of(raw, answers, None), ood=ood).summary(groups)
    test_set = TestSet(np.zeros(0, np.float32), answers, ood=None if ood is None else ood.predictions)
    results = [{"surrogate": table.source, **result, **dict.fromkeys(_COSTS)}]
    return names | summary(raw.task, test_set, results, None)


def _answers(task: Task, table: Table, column: str, classes: Sequence[str]) -> Sequence[Any]:
    cells = table.text(column)
    return task.read_answers(cells, table.place, classes, closed=False, distinct=True, decimal=comma_of(table))


def _plain_evaluation(
    table: Table, predicted: str, truths: Table, answered: str, groups: Sequence[str] | None, task_name: str | None
) -> Json:
    """Grade bare labels or values. Every metric that needs probabilities is None."""
    task_name = task_name or infer_task(truths.text(answered), truths.place)
    task = task_named(task_name)
    answers = _answers(task, truths, answered, ())
    predictions = _answers(task, table, predicted, list(task.classes_in(answers)))
    if None in predictions and not task.has_classes:
        raise InputError(f"{table.place(predictions.index(None))} has no number in {predicted!r}. Fill it in.")
    if empty := predictions.count(None):
        note(f"{table.source} has no prediction for {counted(empty, 'answered row')}. Those count as missed.")

    def figures(rows: Sequence[int]) -> Json:
        bare = [{"prediction": predictions[row], "interval": [predictions[row]] * 2} for row in rows]
        score = task.score(bare, [answers[row] for row in rows])
        found = score.metrics | dict.fromkeys([*task.evaluated_metrics[1:], *task.unsupported(score, ())])
        unknown = dict.fromkeys(("ood_auroc", "ood_aupr", "ood", "uncalibrated", "calibrated", "uncertainty"))
        interval = list(task.bounds(score, RISK_OF_A_SIDE))
        return {"rows": len(rows), **found, "interval": interval, **unknown, "reliability": [], "shift": []}

    result = {"surrogate": table.source, **figures(range(len(answers))), **dict.fromkeys(_COSTS)}
    if groups is not None:
        members = np.array(groups)
        result["groups"] = {name: figures(np.flatnonzero(members == name).tolist()) for name in sorted(set(groups))}
    note(f"{table.source} does not say how sure it is, so {listed(task.evaluated_metrics[1:])} cannot be given.")
    return summary(task_name, TestSet(np.zeros(0, np.float32), answers), [result], None)


def _table(source: Any, expected: list[str]) -> Table:
    if not len(table := read_table(source, expected)):
        raise InputError(f"{table.source} has a header and no rows. Add the rows.")
    return table


def _aligned(test: Table, predictions: Table, id_column: str | None) -> tuple[Table, Table]:
    """Return the test rows and the predictions that they have, in one order.

    `acquire predict` names its ids `id`, whatever their column was.
    """
    ours, theirs = predictions.find("id"), test.find("id")
    if id_column:
        ours, theirs = predictions.find(id_column) or ours, test.require(id_column, "--id")
    if ours and theirs:
        predicted, rows = _rows_by_id(predictions, ours), _rows_by_id(test, theirs)
        # Either may be a part of the other. Ids that only each has mean that the files do not belong together.
        stray = next((id for id in predicted if id not in rows), None)
        if stray is not None and not rows.keys() <= predicted.keys():
            raise InputError(f"{test.source} has no row with id {stray!r}, which {predictions.source} predicts.")
        if missing := len(rows.keys() - predicted.keys()):
            note(
                f"{predictions.source} has no prediction for {counted(missing, 'test row')}; only the rest are graded."
            )
        shared = [id for id in predicted if id in rows]
        return test.take([rows[id] for id in shared]), predictions.take([predicted[id] for id in shared])
    if ours or theirs:
        note(f"Only one of {test.source} and {predictions.source} has ids, so rows were paired in order. See --id.")
    if len(test) != len(predictions):
        raise InputError(f"{test.source} and {predictions.source} differ in length. Give both an id column.")
    return test, predictions


def _rows_by_id(table: Table, column: str) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, id in enumerate(table.text(column)):
        if rows.setdefault(id, row) != row:
            raise InputError(f"{table.place(row)}: the id {id!r} stands twice. Keep one, or name other ids with --id.")
    return rows


def _probability_columns(table: Table, target: str, answers: list[str]) -> dict[str, str]:
    """Find the columns that hold probabilities, each with its class."""
    known = set(map(fold, answers))
    columns = {name: name[len(p) :] for name in table.columns for p in _PREFIXES if name.lower().startswith(p)}
    return columns or {name: name for name in table.columns if fold(name) in known and fold(name) != fold(target)}


def _has_forecast(table: Table, target: str, answers: list[str]) -> bool:
    return bool(table.find("std")) or len(_probability_columns(table, target, answers)) > 1


def _forecast(table: Table, target: str, answers: list[str]) -> Forecast:
    """Reads a file of predictions, whose columns tell the task."""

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
    if len(columns := _probability_columns(table, target, answers)) < 2:
        raise InputError(
            f"{table.source} has {listed(table.columns)}. It needs a column named prediction, perhaps with std, "
            "or else a probability for each class, as p_CLASS."
        )
    chances = np.stack([values(name) for name in columns], 1)
    if (is_wrong := (np.abs(chances.sum(1) - 1) > 0.02) | (chances.min(1) < 0)).any():
        raise InputError(
            f"{table.place(int(is_wrong.argmax()))}: {listed(columns)} are no probabilities that sum to 1. "
            "Give one for every class, as p_CLASS."
        )
    return ClassForecast(list(columns.values()), normalised(np.log(chances.clip(1e-300))), epistemic)
