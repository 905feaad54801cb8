"""Creates a labelling campaign. Everything is checked before anything is stored."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import cast

import numpy as np

from acquire.data.cells import text_column
from acquire.data.columns import describe
from acquire.data.encoding import note_unseen_categories, review_columns
from acquire.data.features import InputLayout
from acquire.data.intake import Source, default_target, infer_schema, make_part
from acquire.data.labels import Task, infer_task
from acquire.data.numbers import is_blank, numbers
from acquire.data.pool import Part, Pool, Schema
from acquire.errors import InputError, counted, listed, nearest
from acquire.loops.answers import answers_in
from acquire.loops.changes import whole_number
from acquire.loops.labelling_settings import KIND, TASK_NAMES, LabellingSettings
from acquire.loops.methods import method_of
from acquire.loops.options import Changes, Fixed
from acquire.loops.stored import PackedPart, pool_schema, test_schema
from acquire.models.embedding.choice import choose_encoders
from acquire.notes import held_notes, inform, note
from acquire.storage.backend import retried
from acquire.storage.database import Database

_BUDGET_WITHOUT_PEOPLE = 200
_AUDIT_WITHOUT_TEST = 0.1
_LEAST_TO_SPLIT, _MOST_HELD_OUT = 20, 5000


@dataclass(frozen=True)
class Draft:
    """A campaign that is ready to be stored. `parts` has the `pool`, and perhaps `test` rows and `targets`."""

    settings: LabellingSettings
    parts: dict[str, Part]
    seed: int
    budget: int | None

    @property
    def schema(self) -> Schema:
        return pool_schema(self.settings)

    @property
    def pool(self) -> Pool:
        return Pool(self.schema, [self.parts["pool"]])

    @retried
    def save(self, database: Database, name: str) -> int | None:
        """The new campaign's id, or None if another process took the name meanwhile."""
        packed = {role: PackedPart.of(part, self.schema) for role, part in self.parts.items()}
        with database.write() as store:
            if any(record.name == name for record in store.campaigns()):
                return None
            campaign = store.add_campaign(name, KIND, self.seed, self.budget, self.settings.to_json())
            for role, part in packed.items():
                part.save(store, campaign, role)
        return campaign


def create_campaign(
    database: Database, name: str, source: Source, beside: Mapping[str, Source], fixed: Fixed, changes: Changes
) -> int | None:
    """As `Draft.save`."""
    draft = draft_campaign(source, beside, fixed, changes)
    check_labels(draft.pool, draft.settings, source.table.source)
    if (campaign := draft.save(database, name)) is not None:
        inform(f"Created campaign {name!r} in {database.name}: {_summary(draft.pool, draft.settings, draft.budget)}")
        if fixed.task is None and draft.settings.classes is None and "test" not in beside:
            _doubt_about_task(draft.pool, draft.settings)
    return campaign


def draft_campaign(source: Source, beside: Mapping[str, Source], fixed: Fixed, changes: Changes) -> Draft:
    seed, budget = whole_number("--seed", fixed.seed or 0, least=0), changes.checked_budget()
    target, subfolders = fixed.target or default_target(source), changes.class_names()
    if source.path and source.path.is_dir() and not fixed.simulate and all(source.target_cells(target)):
        note(f"Every image of {source.path} is in a subfolder, so those are not taken as labels. --simulate would.")
        blank = {target: text_column([""] * len(source.table))}
        source, subfolders = replace(source, table=replace(source.table, columns={**source.table.columns, **blank})), []
    _require_target(source, target, fixed, changes)
    schema = infer_schema(source, target, fixed.id, fixed.ignore or [], fixed.types or {})
    schema = replace(schema, encoders=choose_encoders(schema.kinds.values(), fixed.encoder))
    settings = LabellingSettings(
        schema=asdict(schema),
        task=_task(source, beside.get("test"), schema.target, fixed, changes),
        folder=os.getcwd(),
        source=str(source.path.resolve()) if source.path else None,
        ignore=sorted(source.table.require(column, "--ignore") for column in fixed.ignore or []),
        simulate=bool(fixed.simulate),
        subfolders=subfolders,
        audit=0.0 if "test" in beside else _AUDIT_WITHOUT_TEST,
    )
    settings = changes.applied_to(settings)
    check_goal(settings, has_test="test" in beside)
    pool = Pool(schema, [make_part(source, schema, answers_in(source, settings, []))])
    _check_features(pool, source.table.source)
    parts = {role: part_beside(role, rows, pool, settings, pool.distinct_labels) for role, rows in beside.items()}
    check_models(pool, settings, changes, is_new=True)
    if budget is None and settings.answers_from != "people":
        budget = _BUDGET_WITHOUT_PEOPLE
    return Draft(settings, {"pool": pool.parts[0], **parts}, seed, budget)


def with_held_out_rows(draft: Draft) -> Draft:
    part, labelled = draft.parts["pool"], np.flatnonzero(draft.pool.is_labelled)
    if len(labelled) < _LEAST_TO_SPLIT:
        raise InputError(
            f"There are {len(labelled)} labelled rows, and holding some out takes {_LEAST_TO_SPLIT}. Add more."
        )
    order = np.random.default_rng(draft.seed).permutation(labelled)
    held, kept = map(np.sort, np.split(order, [min(len(order) // 4, _MOST_HELD_OUT)]))
    inform(f"With no --test, {len(held):,} random rows of the pool are held out to grade by.")
    return replace(draft, parts=draft.parts | {"pool": part.take(kept), "test": part.take(held)})


def check_goal(settings: LabellingSettings, *, has_test: bool) -> None:
    if settings.until is not None and not settings.audit and not has_test:
        raise InputError("--until needs randomly drawn rows to judge by. Raise --audit above 0, or give --test.")


def check_models(pool: Pool, settings: LabellingSettings, changes: Changes, *, is_new: bool) -> None:
    """That the encoders load, and that the surrogate suits the rows. Only then is torch needed."""
    if is_new and pool.schema.encoders:
        from acquire.loops.devices import find_device
        from acquire.models.encoder import check_encoders

        check_encoders(pool, find_device(settings.device))
    if changes.set or changes.surrogate:
        from acquire.models.encoder import picture_shape

        surrogate = method_of(settings, "surrogate", changes.supplied()).instance
        if hasattr(surrogate, "check_layout"):
            surrogate.check_layout(InputLayout(picture_shape(pool.schema)))


def part_beside(role: str, source: Source, pool: Pool, settings: LabellingSettings, classes: list[str]) -> Part:
    """The `test` rows, which need answers, or the `targets`, which need none."""
    schema, table = test_schema(pool.schema), source.table
    if role == "targets":
        with held_notes(drop=True):
            return make_part(source, schema, [None] * len(table), pool.parts[0])
    if source.array is None and pool.schema.shape is None:
        table.require(schema.target, "the test rows' answers")
    answers = answers_in(source, settings, classes)
    part = make_part(source, schema, answers, pool.parts[0])
    answered = np.flatnonzero(Pool(schema, [part]).is_labelled)
    if not len(answered):
        raise InputError(f"{table.source} has no answers to grade by. Fill in its {schema.target!r} (in an .npz, y).")
    if len(answered) < len(part):
        note(f"{table.source}: left out {counted(len(part) - len(answered), 'test row')} with no answer.")
    part = part.take(answered)
    if settings.task == "classify" and classes and set(classes).isdisjoint(answers):
        note(f"{table.source} has none of the pool's classes ({listed(classes, 5)}). Are they spelt the same way?")
    if pool.parts[0].columns:  # An exported model has no rows.
        note_unseen_categories(pool, Pool(schema, [part]), table.source, "those rows count as none of the others")
    return part


def _require_target(source: Source, target: str, fixed: Fixed, changes: Changes) -> None:
    """A table may lack the target's column only if the caller has said what the answers will be."""
    table = source.table
    if source.array is not None or source.kinds or source.target_column(target):
        return
    as_numbers = numbers(text_column(table.columns))
    if np.isfinite(as_numbers).mean() > 0.5 and "0" not in table.columns:  # pandas numbers columns from 0.
        raise InputError(f"{table.source} starts with numbers, {listed(table.columns, 3)}. Add a row of column names.")
    typo = nearest(target, table.columns, cutoff=0.8)
    if (
        (fixed.task or changes.classes or (not fixed.target and len(table.columns) == 1))
        and not fixed.simulate
        and not typo
    ):
        note(f"{table.source} has no column {target!r}, so no row has an answer yet.")
        return
    close = nearest(target, table.columns) if fixed.target else None
    raise InputError(
        f"{table.source} has no column {target!r}. {f'Did you mean {close!r}? ' if close else ''}"
        f"Its columns are {listed(table.columns, 20)}. Name the one for answers with --target. "
        "To start with no such column, add an empty one, or give --classes or --task."
    )


def _task(source: Source, test: Source | None, target: str, fixed: Fixed, changes: Changes) -> Task:
    if fixed.task is not None:
        if fixed.task not in ("classify", "regress"):
            raise InputError(f"--task {fixed.task} is unknown. Use classify or regress.")
        return cast(Task, fixed.task)
    if changes.classes is not None:
        return "classify"
    cells = source.target_cells(target)
    if test is not None and not any(cells):
        return infer_task(test.target_cells(target), test.table.place)
    return infer_task(cells, source.table.place)


def check_labels(pool: Pool, settings: LabellingSettings, source: str) -> None:
    empty = int((~pool.is_labelled).sum())
    if settings.simulate and empty == len(pool):
        raise InputError(f"{source} has no answers in {settings.target!r} for --simulate to reveal. Leave it out.")
    if settings.simulate and empty:
        note(f"{source}: {counted(empty, 'row')} with no answer to reveal will never be asked for.")
    if not settings.simulate and not empty:
        marks = [label for label in pool.distinct_labels if is_blank(text_column([label]))[0]]
        aside = f" ({marks[0]!r} is a label like any other)" if marks else ""
        raise InputError(
            f"{source} is fully labelled: every row has an answer in {settings.target!r}, so there is nothing to ask"
            f"{aside}. Add --simulate to replay those answers, or empty the cells that you want labelled."
        )


def _check_features(pool: Pool, source: str) -> None:
    if pool.schema.shape is not None:
        return
    if not review_columns(pool) and not pool.schema.embedded:
        raise InputError(f"{source} has no column to learn from, as its rows are all alike. Add one that varies.")


def _summary(pool: Pool, settings: LabellingSettings, budget: int | None) -> str:
    schema = pool.schema
    columns = describe(schema.kinds) if schema.shape is None else f"each an array of shape {schema.shape}"
    known = "" if settings.simulate else f"{int(pool.is_labelled.sum()):,} with a known answer, "
    return (
        f"{counted(len(pool), 'row')} ({columns}), {known}{'no budget' if budget is None else f'budget {budget:,}'}.\n"
        f"The task is {TASK_NAMES[settings.task]} of {settings.target!r}."
        + (
            f" {100 * settings.audit:g}% of the rows asked for are drawn at random, to grade the model."
            * bool(settings.audit)
        )
    )


def _doubt_about_task(pool: Pool, settings: LabellingSettings) -> None:
    """Say so where the task was inferred from little."""
    labels = pool.distinct_labels
    if settings.task == "classify" and not labels:
        inform("No answers are known, so they are taken to be classes. For quantities, start with --task regress.")
    elif settings.task == "classify" and (numbers(text_column(labels)) % 1 > 0).any():
        note("Not all answers are numbers, so each is a class. If they are quantities, start with --task regress.")
    elif settings.task == "regress" and labels and all(float(label).is_integer() for label in labels):
        note("The answers are whole numbers, taken as quantities. If they are classes, start with --task classify.")
