"""Takes answers in: whole or not at all, each on its id, and never over an earlier one without a trace."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from acquire.data.cells.marks import without_marks
from acquire.data.cells.spreadsheet_repair import restored_labels
from acquire.data.cells.text import fold
from acquire.data.files.label_studio import SECOND_ANNOTATOR
from acquire.data.pools.build import Source, make_part
from acquire.data.pools.labels import Answer, Place
from acquire.data.pools.pool import Part, Pool, Schema
from acquire.errors import InputError, counted, listed, nearest
from acquire.loops.core.reader import Told
from acquire.loops.core.sources import origin_of
from acquire.loops.core.telling import Telling
from acquire.loops.labelling.answering.read_labels import PERSON_COLUMN, position_of
from acquire.loops.labelling.answering.record_answers import Retold, record_answers, record_opinions
from acquire.loops.labelling.quality.confirm import record_confirmations
from acquire.loops.labelling.relabel.names import as_named_now, former_names, split_cells
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.several.columns import without_targets
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.team.assignments import person_named
from acquire.loops.labelling.team.second_opinions import opinions_in
from acquire.notes import inform, note
from acquire.spaces.read_results import comma_of
from acquire.storage.records import ProposalRecord
from acquire.storage.store import Store

# A list as JSON, Python or NumPy writes it; or a set or a dict of texts.
_LIST = re.compile(r"""[\[{]\s*(["'].*|[-\d.,\s]*)[\]}]""", re.DOTALL)


def labelled_part(
    source: Source, schema: Schema, settings: LabellingSettings, in_use: Collection[str], first: Part | None = None
) -> Part:
    """Build a part of a pool with the answers that come with its rows, among which `a` and `A` are two classes."""
    table, columns = source.table, []
    for one in settings.each_target():
        cells, classes = source.target_cells(one.target), one.own_classes(in_use) if one.part_of else in_use
        columns.append(read_answers(cells, table.place, one, classes, comma_of(table), distinct=True))
    answers = list(map(settings.target_task.joined, zip(*columns, strict=True))) if settings.targets else columns[0]
    return make_part(without_targets(source, settings), schema, answers, first)


def read_answers(
    cells: Sequence[str],
    place: Place,
    settings: LabellingSettings,
    in_use: Iterable[str],
    decimal: str | None,
    *,
    distinct: bool,
) -> Sequence[Answer | None]:
    cells = without_marks(cells, settings.missing)
    if settings.part_of:
        place = partial(_with_column, place, settings.target)
    classes, closed = list(settings.classes or in_use), bool(settings.classes)
    # A row that comes with a class which has been split has no answer. To type such a class makes it anew.
    former = {old: now for old, now in former_names(settings, classes).items() if now or distinct}
    cells = as_named_now(cells, former, task := settings.target_task)
    if not task.is_multi_label:
        _refuse_lists(cells, place, classes)
    return task.read_answers(cells, place, classes, closed=closed, distinct=distinct, decimal=decimal)


def _with_column(place: Place, column: str, row: int) -> str:
    return f"{place(row)}, {column!r}"


def _refuse_lists(cells: Sequence[str], place: Place, classes: Collection[str]) -> None:
    """By now a list is text, whether it came from a dict, a file, a DataFrame or a labeller."""
    if cell := next((c for c in dict.fromkeys(cells) if _LIST.fullmatch(c) and c not in classes), None):
        count = len(re.findall(r"""\"[^"]*"|'[^']*'|[-\d.]+""", cell))
        raise InputError(
            f"{place(cells.index(cell))}: {cell[:60]} is a list of {counted(count, 'answer')}, not one class "
            "or one number. Keep one or, if that text is a class's name, give it in --classes. "
            "For several labels in a row, start a campaign with --task tags."
        )


def record_told(
    store: Store,
    stored: StoredLabelling,
    told: Told,
    source: str,
    by: object = None,
    *,
    overrule: bool = False,
    is_whole: bool = False,
) -> dict[str, int]:
    """Count the answers that were `new`, `corrected` or `unchanged`, and the cells that were `empty`.

    See `Retold` for `is_whole`.
    """
    settings, pool = stored.settings(store), stored.pool(store)
    rows = [position_of(pool, id, told.place(row)) for row, id in enumerate(told.ids)]
    telling = Telling(store, stored.id, told, source, overrule=overrule)
    if settings.relabelled and told.origin is not None and not overrule and not settings.targets:
        told = _without_split_classes(told, telling, settings, stored.classes_in_use(store))
    columns = [_told_answers(told, one, stored.classes_in_use(store, one)) for one in settings.each_target()]
    answers = list(map(settings.target_task.joined, zip(*columns, strict=True)))
    people, seconds = _people(store, stored, told, by), told.cells(SECOND_ANNOTATOR)
    lines: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for line in (line for line, answer in enumerate(answers) if answer is not None and not seconds[line]):
        if (first := answers[lines[people[line]].setdefault(rows[line], line)]) != answers[line]:
            raise InputError(
                f"{told.place(line)}: id {told.ids[line]!r} is answered twice, as {first!r} and {answers[line]!r}. "
                "Keep one."
            )
    counts = Counter({"new": 0, "corrected": 0, "unchanged": 0, "empty": sum(answer is None for answer in answers)})
    for person, line_of in lines.items():
        by_row = {row: answer for row, line in line_of.items() if (answer := answers[line]) is not None}
        retold = Retold(telling, line_of, may_settle=not any(seconds), is_whole=is_whole)
        counts.update(record_answers(store, stored, by_row, source, person, retold))
        if origin_of(source).is_trusted:
            record_confirmations(store, stored, by_row, person)
    opinions = zip(told.ids, answers, seconds, strict=True)
    record_opinions(store, stored, [(id, answer, name) for id, answer, name in opinions if name], source)
    _finish(store, stored, told, telling, [second or person for second, person in zip(seconds, people, strict=True)])
    return dict(counts)


def _without_split_classes(told: Told, telling: Telling, settings: LabellingSettings, in_use: Sequence[str]) -> Told:
    """Empty the cells of a table that name a class which has been split, lest the class come back."""
    cells = told.cells(settings.target)
    split = split_cells(cells, settings, in_use)
    rows = [row for row, cell in enumerate(cells) if cell in split]
    if new := [
        f"{cells[row]!r} for id {told.ids[row]!r}" for row in rows if not telling.is_outdated(row, settings.target)
    ]:
        note(f"Left out {listed(new, 20)}: that class has been split. Give such a row one of the new classes.")
    return replace(told, columns=told.columns | {settings.target: ["" if cell in split else cell for cell in cells]})


def _told_answers(told: Told, settings: LabellingSettings, in_use: Sequence[str]) -> Sequence[Answer | None]:
    """Read one target's cells, and name any new classes."""
    cells, task = told.cells(settings.target), settings.target_task
    if told.origin is not None and task.has_classes:
        cells = restored_labels(cells, settings.classes or in_use, closed=bool(settings.classes))
    answers = read_answers(cells, told.place, settings, in_use, told.decimal, distinct=False)
    named = task.classes_in(answer for answer in answers if answer is not None)
    if not settings.classes and (new := named.keys() - in_use):
        whose = f" of {settings.target!r}" if settings.part_of else ""
        inform(f"New {task.class_noun[len(new) > 1]}{whose}: {listed(sorted(map(repr, new)))}.")
        if slips := [f"{a!r} for {b!r}" for a in sorted(new) if (b := nearest(a, in_use, cutoff=0.85))]:
            note(f"If {listed(slips, 5)} is a slip, tell the right label to correct it.")
    return answers


def _people(store: Store, stored: StoredLabelling, told: Told, by: object) -> list[str]:
    """Return who gave each row's answer, as this campaign spells them."""
    cells = told.cells(PERSON_COLUMN)
    typed = [(name or None) if by is None else by for name in cells]
    names = {name: person_named(store, stored.id, name) for name in dict.fromkeys(typed)}
    if by is not None and (others := {name for name in cells if name and fold(name) != fold(str(by))}):
        note(f"The answers count as {by}'s, though the column {PERSON_COLUMN!r} names {listed(sorted(others))}.")
    return [names[name] for name in typed]


def _finish(store: Store, stored: StoredLabelling, told: Told, telling: Telling, people: Sequence[str]) -> None:
    if not told.added:
        telling.finish(told.ids, ())
        return
    settings, pool = stored.settings(store), stored.pool(store)
    opinions = opinions_in(store.answer_log(stored.id, set(told.ids)), settings.target)
    given = [] if settings.simulate else pool.labels_at([position_of(pool, id, "") for id in told.ids])
    answered = {id for id, row in opinions.items() if row.answer is not None} | {*compress(told.ids, given)}
    annotators = told.cells(SECOND_ANNOTATOR)
    seconds = {
        line
        for line, (id, person) in enumerate(zip(told.ids, people, strict=True))
        if annotators[line] or (person in opinions[id].seconds and person != opinions[id].author)
    }
    telling.finish(told.ids, answered, people, seconds)


def answers_by_row(settings: LabellingSettings, pool: Pool, proposals: Iterable[ProposalRecord]) -> dict[int, Answer]:
    """Every answer that stands, in the pool's order, whatever order they arrived in."""
    known = [] if settings.simulate else np.flatnonzero(pool.is_labelled).tolist()
    answers = dict(zip(known, map(settings.read_label, pool.labels_at(known)), strict=True))
    answers |= {p.position: p.answer[settings.target] for p in proposals if p.answer and p.position is not None}
    return {row: answer for row, answer in sorted(answers.items()) if answer is not None}
