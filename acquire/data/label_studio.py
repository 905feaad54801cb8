"""Label Studio's JSON: tasks to import there, and its export, in full or as JSON-MIN."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acquire.data.cells import cell_text, fold, text_column
from acquire.data.reading import decode, file_bytes
from acquire.data.table import Table
from acquire.data.writing import Columns, to_rows
from acquire.errors import InputError, listed
from acquire.notes import note

FORMAT = ".json"
# JSON-MIN writes Label Studio's own number over `id`.
_OUR_ID = "acquire_id"
_VALUES = ("choices", "taxonomy", "number", "rating", "text")
_BOOKKEEPING = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time")


def tasks_of(columns: Columns, target: str) -> bytes:
    def data(row: Mapping[str, Any]) -> dict[str, Any]:
        return {_OUR_ID: row["id"]} | {name: "" if c is None else c for name, c in row.items() if name != target}

    return json.dumps([{"data": data(row)} for row in to_rows(columns)], indent=1).encode()


def read_tasks(path: Path, target: str, person_column: str) -> Table:
    """With `id`, the target, and the person that the batch was written for."""
    try:
        tasks = json.loads(decode(file_bytes(path)), parse_int=str, parse_float=str)
        tasks = [tasks] if isinstance(tasks, dict) else tasks
        results = (r for task in tasks for a in _annotations(task) for r in a.get("result") or ())
        is_named = any(_is_of(result, target) for result in results)
        rows = [_row(f"{path}, task {n}", task, target, person_column, is_named) for n, task in enumerate(tasks, 1)]
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
        raise InputError(f"{path} is no list of Label Studio tasks. Export them there as JSON or JSON-MIN.") from None
    firsts: dict[str, str] = {}
    for place, (id, answer, person) in enumerate(rows):  # JSON-MIN has an entry for each annotation.
        if answer and firsts.setdefault(id, answer) != answer:
            note(f"{path}, task {place + 1}: id {id!r} has the answers {firsts[id]}, {answer}; took the first.")
            rows[place] = id, firsts[id], person
    columns = {
        name: text_column(row[place] for row in rows) for place, name in enumerate(("id", target, person_column))
    }
    return Table(str(path), columns, range(1, len(rows) + 1), "task")


def _row(place: str, task: Mapping[str, Any], target: str, person_column: str, is_named: bool) -> tuple[str, str, str]:
    """Unless a control `is_named` after the target, an annotation's only result is the answer."""
    is_full = isinstance(task.get("data"), dict)
    data = task["data"] if is_full else task
    if (id := data.get(_OUR_ID, data.get("id") if is_full or "annotator" not in task else None)) is None:
        raise InputError(f"{place} has no {_OUR_ID}. Make the tasks with `acquire ask --out tasks.json`.")
    if not is_full:
        if (
            not (names := [name for name in task if fold(name) == fold(target)])
            and task.keys() >= {"annotator"}
            and task.get("annotation_id")
        ):
            others = listed(name for name in task if name not in _BOOKKEEPING)
            note(f"{place} has no {target!r}, only {others}. Give the control that name, or export the full JSON.")
        return id, _one(place, task[names[0]]) if names else "", data.get(person_column, "")
    given = sorted(_annotations(task), key=lambda a: not a.get("ground_truth"))
    answers = [found for a in given if (found := _answer(place, a, target, is_named))]
    if len(set(answers)) > 1:
        note(f"{place} has the answers {listed(dict.fromkeys(answers))}; took {answers[0]!r}.")
    return id, answers[0] if answers else "", data.get(person_column, "")


def _annotations(task: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    given = isinstance(task.get("data"), dict) and (task.get("annotations") or task.get("completions"))
    return [annotation for annotation in given or () if not annotation.get("was_cancelled")]


def _is_of(result: Mapping[str, Any], target: str) -> bool:
    return fold(result.get("from_name", "")) == fold(target)


def _answer(place: str, annotation: Mapping[str, Any], target: str, is_named: bool) -> str:
    results = [result for result in annotation.get("result") or () if not is_named or _is_of(result, target)]
    if len(results) > 1:
        raise InputError(f"{place} has {len(results)} results. Name the control that holds the answer {target!r}.")
    return _one(place, results[0]["value"]) if results else ""


def _one(place: str, value: Any) -> str:
    if isinstance(value, dict):
        if (kind := next((kind for kind in _VALUES if kind in value), None)) is None:
            raise InputError(f"{place} is answered by {listed(value)}. acquire takes {listed(_VALUES)}.")
        return _one(place, [path[-1] for path in value[kind]] if kind == "taxonomy" else value[kind])
    if isinstance(value, list) and len(value) > 1:
        raise InputError(f"{place} has {len(value)} answers. Keep one.")
    return _one(place, value[0] if value else None) if isinstance(value, list) else cell_text(value)
