"""Takes answers in: whole or not at all, each on its id, and never over an earlier one without a trace."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, cast

import numpy as np
import pandas as pd

from acquire.data import label_studio
from acquire.data.cells import cell_text, fold
from acquire.data.excel import restored_ids, restored_labels
from acquire.data.intake import Source
from acquire.data.labels import Answer, Place, read_classes, read_numbers
from acquire.data.matching import shares_unlike
from acquire.data.pool import Pool
from acquire.data.reading import existing_file, format_of, read_table
from acquire.data.results import comma_of
from acquire.data.table import Table
from acquire.errors import InputError, listed, nearest
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.people import person_named
from acquire.loops.recording import record_answers
from acquire.loops.stored import StoredCampaign
from acquire.notes import inform, note
from acquire.storage.records import ProposalRecord
from acquire.storage.store import Store

Answers = Mapping[Any, Any] | pd.DataFrame | pd.Series | str | PathLike[str]

PERSON_COLUMN = "labelled by"


@dataclass(frozen=True)
class Told:
    """Ids and target cells as typed; an empty cell is no answer. `people` has a name or '' for each, if any has one."""

    ids: Sequence[str]
    cells: Sequence[str]
    place: Place
    people: Sequence[str] = ()
    decimal: str | None = None
    is_table: bool = False


def read_told(answers: Answers, pool: Pool, asked: Collection[str]) -> Told:
    """`asked` are the ids that were handed out."""
    schema = pool.schema
    if isinstance(answers, Mapping | pd.Series):
        ids = [cell_text(id) for id, _ in answers.items()]
        cells = [_target_cell(id, value, schema.target) for id, value in answers.items()]
        return Told(ids, cells, lambda row: f"The answer for id {ids[row]!r}")
    if not isinstance(answers, pd.DataFrame | str | PathLike):
        raise InputError(f"tell takes {{id: answer}}, a DataFrame or a file, not a {type(answers).__name__}.")
    table = table_of_answers(answers, schema.target)
    # The pool's own id column comes first, as a pool with --id may have an unrelated one named id.
    id_column = (schema.id_column and table.find(schema.id_column)) or table.require("id", "the rows' ids")
    ids = restored_ids(
        table.text(id_column),
        table.place,
        lambda id: pool.position(id) is not None,
        lambda: pool.ids(range(len(pool))),
        asked,
    )
    cells = table.text(table.require(schema.target, "the answers"))
    told = Told(ids, cells, table.place, decimal=comma_of(table), is_table=True)
    if (column := table.find(PERSON_COLUMN)) and column not in schema.kinds:
        told = replace(told, people=table.text(column))
    answered = [row for row, cell in enumerate(told.cells) if cell]
    positions = [_position(pool, told.ids[row], table.place(row)) for row in answered]
    if (foreign := shares_unlike(pool, positions, table, answered) > 0.5).any():
        row = answered[foreign.argmax()]
        raise InputError(
            f"{table.place(row)} is not the pool's row with id {told.ids[row]!r}: most of its values differ. Is the "
            "file another campaign's, or was one column sorted alone? If the ids are right, delete the other columns."
        )
    return told


def table_of_answers(source: pd.DataFrame | str | PathLike[str], target: str) -> Table:
    if not isinstance(source, pd.DataFrame) and format_of(path := existing_file(source)) == label_studio.FORMAT:
        return label_studio.read_tasks(path, target, PERSON_COLUMN)
    return read_table(source, ["id", target])


def answers_in(source: Source, settings: LabellingSettings, in_use: Iterable[str]) -> Sequence[Answer | None]:
    """Those that come with rows, among which `a` and `A` are two classes."""
    table, cells = source.table, source.target_cells(settings.target)
    return _read_answers(cells, table.place, settings, in_use, comma_of(table), distinct=True)


def _read_answers(
    cells: Sequence[str],
    place: Place,
    settings: LabellingSettings,
    in_use: Iterable[str],
    decimal: str | None,
    *,
    distinct: bool,
) -> Sequence[Answer | None]:
    if settings.task == "regress":
        return read_numbers(cells, place, decimal=decimal)
    return read_classes(cells, place, settings.classes or in_use, closed=bool(settings.classes), distinct=distinct)


def record_told(store: Store, stored: StoredCampaign, told: Told, source: str, by: object = None) -> dict[str, int]:
    """Count the answers that were `new`, `corrected` or `unchanged`, and the cells that were `empty`."""
    settings, pool = stored.settings(store), stored.pool(store)
    in_use = stored.classes_in_use(store)
    rows = [_position(pool, id, told.place(row)) for row, id in enumerate(told.ids)]
    cells = told.cells
    if told.is_table and settings.task == "classify":
        cells = restored_labels(cells, settings.classes or in_use, closed=bool(settings.classes))
    answers = _read_answers(cells, told.place, settings, in_use, told.decimal, distinct=False)
    typed = [name or None for name in told.people] if told.people and by is None else [by] * len(rows)
    names = {name: person_named(store, stored.id, name) for name in dict.fromkeys(typed)}
    by_person: defaultdict[str, dict[int, Answer]] = defaultdict(dict)
    for line, (row, answer, name) in enumerate(zip(rows, answers, typed, strict=True)):
        if answer is not None and (first := by_person[names[name]].setdefault(row, answer)) != answer:
            raise InputError(
                f"{told.place(line)}: id {told.ids[line]!r} is answered twice, as {first!r} and {answer!r}. Keep one."
            )
    if settings.task == "classify" and not settings.classes and (new := set(answers) - {None, *in_use}):
        inform(f"New {'class' if len(new) == 1 else 'classes'}: {listed(sorted(map(repr, new)))}.")
        if slips := [f"{a!r} for {b!r}" for a in sorted(map(str, new)) if (b := nearest(a, in_use, cutoff=0.85))]:
            note(f"If {listed(slips, 5)} is a slip, tell the right label to correct it.")
    counts = Counter({"new": 0, "corrected": 0, "unchanged": 0, "empty": sum(answer is None for answer in answers)})
    for person, by_row in by_person.items():
        counts.update(record_answers(store, stored, by_row, source, person))
    return dict(counts)


def answers_by_row(settings: LabellingSettings, pool: Pool, proposals: Iterable[ProposalRecord]) -> dict[int, Answer]:
    """Every answer that stands, in the pool's order, whatever order they arrived in."""
    known = [] if settings.simulate else np.flatnonzero(pool.is_labelled).tolist()
    answers = dict(zip(known, map(settings.read_label, pool.labels_at(known)), strict=True))
    answers |= {p.position: p.answer[settings.target] for p in proposals if p.answer and p.position is not None}
    return dict(sorted(answers.items()))


def _target_cell(id: object, value: object, target: str) -> str:
    if isinstance(value, Mapping):
        matches = [key for key in value if key == target] or [key for key in value if fold(str(key)) == fold(target)]
        if not matches:
            raise InputError(
                f"The answer for id {id!r} has no {target!r}. Give {{{target!r}: ...}}, or the bare value."
            )
        value = value[matches[0]]
    if getattr(value, "shape", None) in ((), (1,)) and not isinstance(value, np.generic):
        value = cast(Any, value).item()  # An array or a tensor of one value.
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        raise InputError(f"The answer for id {id!r} is a {type(value).__name__}. Give one class or one number.")
    return cell_text(value)


def _position(pool: Pool, id: str, place: str) -> int:
    position = pool.position(id)
    if position is None:
        fault = f"unknown id {id!r}" if id else "the id is empty"
        raise InputError(
            f"{place}: {fault}. Use the ids as `acquire ask` wrote them, and check --name. "
            "If a spreadsheet has rounded long ids, get the batch again with --pending --out batch.xlsx."
        )
    return position
