"""Writes tasks for Label Studio to import, and reads its export: in full, as JSON-MIN or as CSV."""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from acquire.data.cells.text import cell_text, fold, text_column
from acquire.data.files.read import decode, file_bytes
from acquire.data.files.table import Table
from acquire.data.files.write import Columns, to_rows
from acquire.errors import InputError, listed
from acquire.notes import inform, note

FORMAT, ORIGIN = ".json", "Label Studio"
OUR_ID = "acquire_id"
"""Label Studio's flat exports write the task's own number over `id`."""
SECOND_ANNOTATOR = " second annotator"
"""The column that says whose second opinion a row is. No user's column starts with a space."""

_VALUES = ("choices", "taxonomy", "number", "rating", "text")
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")

Record = dict[str, str]
"""One annotation as JSON-MIN has it: the task's data, a cell for each control, and the bookkeeping."""


def tasks_of(columns: Columns, targets: Collection[str], images: Collection[str]) -> bytes:
    """Make a task of each row, as JSON. The paths in the columns `images` become URLs of Label Studio's file server."""
    root = _document_root()

    def data(row: Mapping[str, Any]) -> dict[str, Any]:
        cells = {name: "" if cell is None else cell for name, cell in row.items() if name not in targets}
        return {OUR_ID: row["id"]} | cells | {name: _image_url(Path(cells[name]), root) for name in images}

    tasks = [{"data": data(row)} for row in to_rows(columns)]
    if images and tasks:
        inform(
            "Label Studio shows these pictures if it runs with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and "
            f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root}, and their folder is a local storage there."
        )
    return json.dumps(tasks, indent=1).encode()


def read_tasks(path: Path, targets: Sequence[str], if_empty: str = "") -> Table:
    """Read a JSON export, as `from_flat_export` does. Targets after the first are read like any other control."""
    target = targets[0]
    try:
        tasks = json.loads(decode(file_bytes(path)), parse_int=str, parse_float=str)
        tasks = [tasks] if isinstance(tasks, dict) else tasks
        results = (r for task in tasks for a in _annotations(task) for r in a.get("result") or ())
        is_named = len(targets) > 1 or any(fold(result.get("from_name", "")) == fold(target) for result in results)
        records = [
            (number, record)
            for number, task in enumerate(tasks, 1)
            for record in _records(f"{path}, task {number}", task, target, is_named)
        ]
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
        raise InputError(f"{path} is no list of Label Studio tasks. Export them there as JSON or JSON-MIN.") from None
    return _table(Table(str(path), {}, [], "task"), records, target, if_empty)


def from_flat_export(table: Table, targets: Sequence[str], if_empty: str = "") -> Table:
    """Return a table with our `id`, and a row for each annotator of each task. Other rows are `SECOND_ANNOTATOR`s'.

    The earliest annotator's answer comes first. That is the one rule that all of the export formats can follow.
    `if_empty` is the answer of an annotation that was submitted with nothing in it.
    """
    # A control that nobody has used has no column.
    answers = {table.require(name, "the answers"): name for name in list(filter(table.find, targets)) or targets}
    ids = table.require(OUR_ID, "the rows' ids")
    rows = to_rows({name: table.text(name) for name in table.columns})
    records = []
    for position, row in enumerate(rows):
        record = {name: cell_text(cell) for name, cell in row.items() if name not in (*answers, ids)}
        for column, target in answers.items():
            record[target] = _value(table.place(position), _parsed(cell_text(row[column])))
        records.append((table.lines[position], record | {OUR_ID: cell_text(row[ids])}))
    return _table(table, records, targets[0], if_empty)


def _table(source: Table, records: Sequence[tuple[int, Record]], target: str, if_empty: str) -> Table:
    empty = [record for _, record in records if record.get("annotation_id") and not record.get(target)]
    # If none has an answer, the control more likely has another name.
    if if_empty and empty and any(record.get(target) for _, record in records):
        ids = listed((record[OUR_ID] for record in empty), 5)
        note(f"{source.source}: id {ids} was submitted with nothing ticked, which is taken as {if_empty!r}.")
        for record in empty:
            record[target] = if_empty
    by_task: dict[str, dict[str | int, tuple[int, Record]]] = {}
    for line, record in sorted(records, key=lambda entry: _age(entry[1])):
        # An annotator's later annotation replaces their earlier one.
        annotator = record.get("annotator") or len(by_task.get(record[OUR_ID], ()))
        annotations = by_task.setdefault(record[OUR_ID], {})
        earlier = annotations.get(annotator, (0, {}))[1]
        if earlier.get(target) and record.get(target) not in (None, "", earlier[target]):
            note(f"{source.source}: id {record[OUR_ID]!r} was {earlier[target]!r}, which its annotator then changed.")
        annotations[annotator] = line, earlier | {name: cell for name, cell in record.items() if cell}
    lines, rows = [], []
    for id, annotations in by_task.items():
        ordered = sorted(annotations.items(), key=lambda entry: not entry[1][1].get(target))
        for place, (annotator, (line, record)) in enumerate(ordered):
            second = {SECOND_ANNOTATOR: f"annotator {annotator}"} if place else {}
            rows.append({"id": id} | {n: c for n, c in record.items() if n not in (OUR_ID, *_BOOKKEEPING)} | second)
            lines.append(line)
    if left_out := [name for name in _BOOKKEEPING if any(record.get(name) for _, record in records)]:
        note(f"{source.source}: left out Label Studio's own {listed(left_out)}. The rows go by {OUR_ID}.")
    names = dict.fromkeys(["id", *(name for row in rows for name in row), target])
    columns = {name: text_column(row.get(name) for row in rows) for name in names}
    return Table(source.source, columns, lines, source.unit, source.decimal)


def _age(record: Record) -> tuple[str, str]:
    """Return a key that sorts annotations oldest first. JSON-MIN and CSV list the newest first."""
    return record.get("created_at", ""), record.get("annotation_id", "").zfill(20)


def _records(place: str, task: Mapping[str, Any], target: str, is_named: bool) -> list[Record]:
    """Return a record for each of a task's annotations, or one for a task that has none.

    Unless a control `is_named` after the target, an annotation's only result is the answer.
    """
    is_full = isinstance(task.get("data"), dict)
    data = task["data"] if is_full else task
    if (id := data.get(OUR_ID, data.get("id") if is_full or "annotator" not in task else None)) is None:
        raise InputError(f"{place} has no {OUR_ID}. Make the tasks with `acquire ask --out tasks.json`.")
    record = {name: _remark(cell) for name, cell in data.items() if fold(name) != fold(target)} | {
        OUR_ID: cell_text(id)
    }
    if not is_full:
        names = [name for name in task if fold(name) == fold(target)]
        if not names and "annotator" in task and task.get("annotation_id"):
            others = listed(name for name in task if name not in _BOOKKEEPING)
            note(f"{place} has no {target!r}, only {others}. Give the control that name, or export the full JSON.")
        return [record | {target: _value(place, task[names[0]]) if names else ""}]
    annotations = _annotations(task)
    records = [record | _annotation(place, annotation, target, is_named) for annotation in annotations]
    if len({record.get(target) for record in records}) > 1:
        for marked in (r for r, a in zip(records, annotations, strict=True) if a.get("ground_truth")):
            note(
                f"{place} marks {marked.get(target)!r} as the ground truth. The earliest annotator's answer stands "
                "all the same, as other exports lack that mark. `acquire review` lists the rows to settle."
            )
    return records or [record]


def _annotations(task: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    given = isinstance(task.get("data"), dict) and (task.get("annotations") or task.get("completions"))
    return [annotation for annotation in given or () if not annotation.get("was_cancelled")]


def _annotation(place: str, annotation: Mapping[str, Any], target: str, is_named: bool) -> Record:
    results = annotation.get("result") or []
    answers = [result for result in results if not is_named or fold(result.get("from_name", "")) == fold(target)]
    if len(answers) > 1:
        raise InputError(f"{place} has {len(answers)} results. Name the control that holds the answer {target!r}.")
    others: dict[str, list[object]] = {}
    for result in (result for result in results if result not in answers):
        others.setdefault(result.get("from_name", "result"), []).append(result.get("value", result))
    by = annotation.get("completed_by")
    return {name: _remark(values) for name, values in others.items()} | {
        target: _value(place, answers[0]["value"]) if answers else "",
        "annotator": cell_text(by.get("id", by.get("email")) if isinstance(by, dict) else by),
        "annotation_id": cell_text(annotation.get("id")),
        **{name: cell_text(annotation.get(name)) for name in ("created_at", "updated_at", "lead_time")},
    }


def _value(place: str, value: Any) -> str:
    """Return a control's value as a cell. Several values make a list."""
    if isinstance(value, dict):
        if (kind := next((kind for kind in _VALUES if kind in value), None)) is None:
            raise InputError(f"{place} is answered by {listed(value)}. acquire takes {listed(_VALUES)}.")
        return _value(place, [path[-1] for path in value[kind]] if kind == "taxonomy" else value[kind])
    if isinstance(value, list) and len(value) < 2:
        return _value(place, value[0] if value else None)
    return cell_text(value)


def _remark(value: Any) -> str:
    """Return the value of any other control, such as a comment or a box, as a cell."""
    try:
        return _value("", value)
    except (InputError, TypeError, LookupError):
        return cell_text(value)


def _parsed(cell: str) -> object:
    """Parse a cell of a CSV export, where any value but a single choice or text is JSON."""
    try:
        return json.loads(cell, parse_int=str, parse_float=str) if cell.startswith(("{", "[")) else cell
    except (ValueError, RecursionError):
        return cell


def _document_root() -> Path:
    names = ("LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT", "LOCAL_FILES_DOCUMENT_ROOT")
    return Path(next(filter(None, map(os.environ.get, names)), os.sep)).resolve()


def _image_url(path: Path, root: Path) -> str:
    if not path.is_relative_to(root):
        note(f"Label Studio cannot show pictures outside its document root, {root}.")
        root = Path(path.anchor)
    return f"/data/local-files/?d={quote(path.relative_to(root).as_posix())}"
