"""Creates a labelling campaign. Everything is checked before anything is stored."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np

from acquire.data.cells.marks import likely_mark, missing_hint, without_marks
from acquire.data.cells.numbers import is_blank, numbers
from acquire.data.cells.text import cell_text, text_column
from acquire.data.pools.build import Source, default_target, infer_schema, make_part
from acquire.data.pools.column_types import describe
from acquire.data.pools.labels import infer_task
from acquire.data.pools.pool import Part, Pool, Schema
from acquire.encoders.features import InputLayout
from acquire.encoders.select import choose_encoders
from acquire.encoders.tabular import note_unseen_categories, review_columns
from acquire.errors import InputError, counted, listed, nearest
from acquire.loops.core.create import create_campaign
from acquire.loops.core.options import whole_number
from acquire.loops.labelling.answering.answers import labelled_part
from acquire.loops.labelling.groups import cut_between_groups, group_numbers, refuse_shared_groups, shuffled_by_group
from acquire.loops.labelling.options import Changes, Fixed
from acquire.loops.labelling.quality.goals import draws_by_weight, goal_of
from acquire.loops.labelling.screening.options import checked_search
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.several.columns import as_one_column, implied_task, with_spelt_targets, without_targets
from acquire.loops.labelling.stored import PackedPart, pool_schema, test_schema
from acquire.loops.labelling.suggestions.column import check_columns, check_suggested, set_apart, without_suggestions
from acquire.notes import held_notes, inform, note
from acquire.registry import method_of
from acquire.storage.database import Database
from acquire.storage.store import Store
from acquire.tasks import task_named

_MOST_CLASSES_IN_A_SEARCH = 20
_BUDGET_WITHOUT_PEOPLE = 200
AUDIT_WITHOUT_TEST = 0.1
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

    def save(self, database: Database, name: str) -> int | None:
        """Store the campaign. Returns its id, or None if another process took the name meanwhile."""
        packed = {role: PackedPart.of(part, self.schema) for role, part in self.parts.items()}

        def save_parts(store: Store, campaign: int) -> None:
            for role, part in packed.items():
                part.save(store, campaign, role)

        return create_campaign(database, name, self.settings, self.seed, self.budget, save_parts)


def create(
    database: Database, name: str, source: Source, extra_rows: Mapping[str, Source], fixed: Fixed, changes: Changes
) -> int | None:
    """Check and store a campaign, and say what was made. Returns what `Draft.save` does."""
    draft = draft_campaign(source, extra_rows, fixed, changes)
    check_labels(draft.pool, draft.settings, source.table.source)
    if (campaign := draft.save(database, name)) is not None:
        inform(f"Created campaign {name!r} in {database.name}: {_summary(draft.pool, draft.settings, draft.budget)}")
        for one, task in zip(draft.settings.each_target(), fixed.tasks, strict=True):
            if task is None and one.classes is None and not fixed.suggestions and "test" not in extra_rows:
                answers = map(one.read_label, draft.pool.distinct_labels)
                one.target_task.note_doubtful_inference([cell_text(a) for a in answers if a is not None])
    return campaign


def draft_campaign(source: Source, extra_rows: Mapping[str, Source], fixed: Fixed, changes: Changes) -> Draft:
    seed, budget = whole_number("--seed", fixed.seed or 0, least=0), changes.checked_budget()
    if is_several := len(fixed.targets) > 1:
        fixed = with_spelt_targets(source, fixed)
    names = fixed.targets or [default_target(source)]
    target, subfolders = names[0], [] if is_several else changes.class_names()
    check_columns(source, target, fixed)
    source = set_apart(source, target, fixed.suggestions, fixed.suggestion_confidence)
    if source.path and source.path.is_dir() and not fixed.simulate and all(source.target_cells(target)):
        note(f"Every image of {source.path} is in a subfolder, so those are not taken as labels. --simulate would.")
        blank = {target: text_column([""] * len(source.table))}
        source, subfolders = source.with_columns({**source.table.columns, **blank}), []
    tasks = {}
    for name, one in zip(names, fixed.each_target(), strict=True):
        own = changes.for_target(name, names)
        _require_target(source, name, one, own)
        source, *others = (_without_marks(rows, name, changes.marks([])) for rows in (source, *extra_rows.values()))
        extra_rows = dict(zip(extra_rows, others, strict=True))
        implied = implied_task(source, name) if is_several else None
        tasks[name] = _task(source, extra_rows.get("test"), name, one.task or implied, fixed, own)
    group = _group_column(source, target, fixed)
    ignore, whole = [*(fixed.ignore or []), *filter(None, [group])], ", ".join(names)
    schema = infer_schema(as_one_column(source, names, whole), whole, fixed.id, ignore, fixed.types or {})
    schema = replace(schema, encoders=choose_encoders(schema.kinds.values(), fixed.encoder))
    schema = _with_encodings(schema, changes.device)
    settings = LabellingSettings(
        schema=asdict(schema),
        task=",".join(tasks.values()),
        targets={name: {"task": task} for name, task in tasks.items() if is_several},
        is_task_open=fixed.task is None and not is_several and not any(source.target_cells(target)),
        folder=os.getcwd(),
        source=str(source.path.resolve()) if source.path else None,
        ignore=sorted(source.table.require(column, "--ignore") for column in fixed.ignore or []),
        group=group,
        simulate=bool(fixed.simulate),
        subfolders=subfolders,
        sheet=fixed.sheet,
        suggestions=fixed.suggestions,
        suggestion_confidence=fixed.suggestion_confidence,
        audit=0.0 if "test" in extra_rows or cell_text(changes.find) else AUDIT_WITHOUT_TEST,
    )
    settings = changes.applied_to(settings)
    check_goal(settings, has_test="test" in extra_rows)
    pool = Pool(schema, [labelled_part(source, schema, settings, [])])
    settings = checked_search(settings, pool.distinct_labels, is_new=True)
    _check_features(pool, source.table.source)
    check_suggested(settings, pool)
    parts = {role: extra_part(role, rows, pool, settings, pool.distinct_labels) for role, rows in extra_rows.items()}
    check_models(pool, settings, changes)
    goal = goal_of(settings)
    if budget is None and settings.answers_from != "people" and (goal is None or goal.needs_audit):
        budget = _BUDGET_WITHOUT_PEOPLE
    return Draft(settings, {"pool": pool.parts[0], **parts}, seed, budget)


def _group_column(source: Source, target: str, fixed: Fixed) -> str | None:
    if fixed.group is None:
        return None
    table = source.table
    if source.array is not None:
        raise InputError(f"{table.source} has no named columns. Leave out --group.")
    group = table.require(fixed.group, "--group")
    if group in map(table.find, [target, fixed.id or "id", *(fixed.types or ())]):
        raise InputError(f"--group {group} is the target, the id or a feature. Name a column such as the customer's.")
    return group


def _with_encodings(schema: Schema, device: str | None) -> Schema:
    """Load the encoders, and record how they encode. Only a pool that has some needs torch."""
    if not schema.encoders:
        return schema
    from acquire.devices import falling_back, find_device
    from acquire.encoders.encoder import new_encodings

    load = falling_back(lambda: new_encodings(schema.encoders, find_device(str(device or "auto"))))
    return replace(schema, encodings=load())


def with_held_out_rows(draft: Draft) -> Draft:
    part, labelled = draft.parts["pool"], np.flatnonzero(draft.pool.is_labelled)
    if len(labelled) < _LEAST_TO_SPLIT:
        raise InputError(
            f"There are {len(labelled)} labelled rows, and holding some out takes {_LEAST_TO_SPLIT}. Add more."
        )
    groups = group_numbers(draft.pool, draft.settings.group)
    order = shuffled_by_group(groups, labelled, draft.seed)
    held, kept = map(np.sort, cut_between_groups(groups, order, [min(len(order) // 4, _MOST_HELD_OUT)]))
    if not len(kept):
        raise InputError(f"--group {draft.settings.group} has too few groups to hold some out. Give --test.")
    inform(f"With no --test, {len(held):,} random rows of the pool are held out to grade by.")
    return replace(draft, parts=draft.parts | {"pool": part.take(kept), "test": part.take(held)})


def check_goal(settings: LabellingSettings, *, has_test: bool) -> None:
    if settings.group and settings.has_suggestions and settings.audit and not draws_by_weight(settings):
        raise InputError(
            "Suggestions are graded on random rows, and with --group the audit takes one row of a group. "
            "Add --audit 0 or --until error=RATE, or leave out one of the two."
        )
    if (goal := goal_of(settings)) and goal.needs_audit and not settings.audit and not has_test:
        raise InputError("--until needs randomly drawn rows to judge by. Raise --audit above 0, or give --test.")


def check_models(pool: Pool, settings: LabellingSettings, changes: Changes) -> None:
    """That a surrogate that was asked for suits the rows. Only then is torch needed."""
    if changes.set or changes.surrogate is not None:
        for one in settings.each_target():
            _check_surrogate(pool, method_of(one, "surrogate", changes.method_objects()).instance)


def _check_surrogate(pool: Pool, surrogate: object) -> None:
    """Let the surrogate refuse the rows. Texts and images are not encoded for this, as that may take minutes."""
    import torch

    from acquire.encoders.embedding_cache import Cache
    from acquire.encoders.encoder import Encoder, picture_shape
    from acquire.surrogates.base import ChecksFeatures, ChecksLayout

    if isinstance(surrogate, ChecksLayout):
        surrogate.check_layout(InputLayout(picture_shape(pool.schema)))
    if isinstance(surrogate, ChecksFeatures) and not pool.schema.embedded:
        with held_notes(drop=True):
            _, features = Encoder.fit(pool, Cache.of_user(only_if_named=True), torch.device("cpu"))
        surrogate.check_features(torch.from_numpy(features[pool.evenly(32)]))


def extra_part(role: str, source: Source, pool: Pool, settings: LabellingSettings, classes: list[str]) -> Part:
    """The `test` rows, which need answers, or the `targets`, which need none."""
    source = without_suggestions(source, settings)
    schema, table = test_schema(pool.schema), source.table
    if role == "targets":
        with held_notes(drop=True):
            return make_part(without_targets(source, settings), schema, [None] * len(table), pool.parts[0])
    if source.array is None and pool.schema.shape is None:
        for name in settings.target_names:
            table.require(name, "the test rows' answers")
    if settings.group:
        table.require(settings.group, "--group")
    part = labelled_part(source, schema, settings, classes, pool.parts[0])
    answered = np.flatnonzero(Pool(schema, [part]).is_labelled)
    if not len(answered):
        raise InputError(f"{table.source} has no answers to grade by. Fill in its {schema.target!r} (in an .npz, y).")
    if len(answered) < len(part):
        note(f"{table.source}: left out {counted(len(part) - len(answered), 'test row')} with no answer.")
    part = part.take(answered)
    for one in (one for one in settings.each_target() if one.target_task.has_classes):
        named, known = one.own_classes(Pool(schema, [part]).distinct_labels), one.own_classes(classes)
        if named and known and set(named).isdisjoint(known):
            note(f"{table.source} has none of the pool's classes ({listed(known, 5)}). Are they spelt the same way?")
    if settings.group:
        refuse_shared_groups(pool, Pool(schema, [part]), settings.group, table.source)
    if pool.parts[0].columns:  # An exported model has no rows.
        note_unseen_categories(pool, Pool(schema, [part]), table.source, "those rows count as none of the others")
    return part


def _without_marks(source: Source, target: str, missing: list[str]) -> Source:
    cells, column = source.target_cells(target), source.target_column(target)
    if column is None or (left := without_marks(cells, missing)) is cells:
        return source
    return source.with_columns({**source.table.columns, column: text_column(left)})


def _require_target(source: Source, target: str, fixed: Fixed, changes: Changes) -> None:
    """A table may lack the target's column only if the caller has said what the answers will be."""
    table = source.table
    if "," in target and not source.target_column(target):
        raise InputError(
            f"--target {target!r} is no column. For several targets, give each its own --target "
            "or, if that is one name, add a column of that name."
        )
    if source.array is not None or source.kinds or source.target_column(target):
        return
    as_numbers = numbers(text_column(table.columns))
    if np.isfinite(as_numbers).mean() > 0.5 and "0" not in table.columns:  # pandas numbers columns from 0.
        raise InputError(f"{table.source} starts with numbers, {listed(table.columns, 3)}. Add a row of column names.")
    typo = nearest(target, table.columns, cutoff=0.8)
    is_described = fixed.task or fixed.suggestions or changes.classes is not None or changes.find is not None
    has_lone_column = not fixed.target and len(table.columns) == 1
    if (is_described or has_lone_column) and not fixed.simulate and not typo:
        note(f"{table.source} has no column {target!r}, so no row has an answer yet.")
        return
    close = nearest(target, table.columns) if fixed.target else None
    raise InputError(
        f"{table.source} has no column {target!r}. {f'Did you mean {close!r}? ' if close else ''}"
        f"Its columns are {listed(table.columns, 20)}. Name the one for answers with --target. "
        "To start with no such column, add an empty one, or give --classes or --task."
    )


def _task(source: Source, test: Source | None, target: str, given: str | None, fixed: Fixed, changes: Changes) -> str:
    if given is not None:
        task_named(given)  # Refuses an unknown one.
        return given
    if changes.find is not None and len(set(source.target_cells(target))) <= _MOST_CLASSES_IN_A_SEARCH:
        return "classify"
    if changes.classes is not None or (fixed.suggestions and not any(source.target_cells(target))):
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
    if not settings.simulate and not empty and not any(map(settings.is_partial, pool.distinct_labels)):
        marks = [label for label in pool.distinct_labels if is_blank(text_column([label]))[0]]
        aside = f" ({marks[0]!r} is a label like any other)" if marks else ""
        mark = likely_mark(pool.distinct_labels) or next(iter(marks), None)
        hint = f" As for {mark!r}:{missing_hint(mark)}" if mark else " --missing VALUE names a mark for no answer yet."
        raise InputError(
            f"{source} is fully labelled: every row has an answer in {settings.target!r}, so there is nothing to ask"
            f"{aside}. Add --simulate to replay those answers, --suggestions {settings.target} to check them, "
            f"or empty the cells that you want labelled.{hint}"
        )


def _check_features(pool: Pool, source: str) -> None:
    if pool.schema.shape is not None:
        return
    if not review_columns(pool) and not pool.schema.embedded:
        raise InputError(f"{source} has no column to learn from, as its rows are all alike. Add one that varies.")


def _summary(pool: Pool, settings: LabellingSettings, budget: int | None) -> str:
    schema = pool.schema
    columns = describe(schema.kinds) if schema.shape is None else f"each an array of shape {schema.shape}"
    sought = f", to find the rows of class {settings.find!r}" if settings.find else ""
    known = "" if settings.simulate else f"{int(pool.is_labelled.sum()):,} with a known answer, "
    tasks = " and ".join(f"{one.target_task.title} of {one.target!r}" for one in settings.each_target())
    purpose = "count wrong labels" if draws_by_weight(settings) else "grade the model"
    audit = f" {100 * settings.audit:g}% of the rows asked for are drawn at random, to {purpose}."
    return (
        f"{counted(len(pool), 'row')} ({columns}), {known}{'no budget' if budget is None else f'budget {budget:,}'}.\n"
        f"The task is {tasks}{sought}.{audit if settings.audit else ''}"
    )
