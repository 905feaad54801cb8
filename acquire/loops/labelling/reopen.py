"""Opens an existing campaign again: what is fixed must agree, and the rest may change."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np

from acquire.data.cells.locale import reading
from acquire.data.cells.marks import without_marks
from acquire.data.cells.text import cell_text, fold
from acquire.data.pools.build import Rows, Source, read_source
from acquire.data.pools.labels import Answer
from acquire.data.pools.match_rows import match_rows
from acquire.data.pools.pool import Part, Pool
from acquire.encoders.select import encoder_name
from acquire.errors import InputError, listed
from acquire.loops.core import leases
from acquire.loops.core.options import refuse_other_values
from acquire.loops.labelling.answering.answers import answers_by_row, labelled_part
from acquire.loops.labelling.create import check_goal, check_models, extra_part
from acquire.loops.labelling.options import Changes, Fixed
from acquire.loops.labelling.relabel.names import refuse_split_classes
from acquire.loops.labelling.screening.options import checked_search
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.stored import PackedPart, StoredLabelling, pool_schema
from acquire.loops.labelling.suggestions.column import has_same_suggestions, set_apart
from acquire.notes import held_notes
from acquire.storage.backend import retried
from acquire.storage.records import CampaignRecord, PartRecord
from acquire.storage.store import Store


@retried
def reopen(
    stored: StoredLabelling,
    changes: Changes,
    fixed: Fixed | None = None,
    rows: Rows | None = None,
    extra_rows: Mapping[str, Rows] | None = None,
) -> None:
    """`extra_rows` may have `test` rows and `targets`. Each can be added once."""
    with stored.database.read() as store:
        record, pool, in_use = store.campaign(stored.id), stored.pool(store), stored.classes_in_use(store)
        has_test = bool(store.parts(stored.id, "test")) or "test" in (extra_rows or {})
        # Every `tell` and `ask` comes through here, and only files given again need these.
        kept = {role: stored.extra_rows(store, role) for role in extra_rows or {}}
        renamed = store.parts(stored.id, "pool")[0].details.get("relabelled", {})
        proposals = [] if rows is None else store.proposals(stored.id)
    before = LabellingSettings.of(record)
    _refuse_other_values(record, before, fixed or Fixed())
    settings, budget = changes.applied_to(before), changes.checked_budget()
    settings = checked_search(settings, in_use, is_new=settings.find != before.find)
    for one in settings.each_target():
        _refuse_lost_classes(record.name, one, one.own_classes(in_use), changes)
    check_goal(settings, has_test=has_test)
    check_models(pool, settings, changes)

    again: dict[str, Part] = {}
    new: dict[str, PackedPart] = {}
    if rows is not None:
        # The notes were given when the campaign was created.
        with held_notes(drop=True), reading(sheet=(fixed and fixed.sheet) or settings.sheet):
            source = read_source(rows, settings.columns, settings.subfolders)
            source = set_apart(source, settings.target, settings.suggestions, settings.suggestion_confidence)
            answers = answers_by_row(settings, pool, proposals)
            again["pool"] = _same_pool(record.name, source, pool, settings, answers, renamed)
    for role, given in (extra_rows or {}).items():
        with held_notes(drop=kept[role] is not None):
            source, old = read_source(given, settings.columns), kept[role]
            if role == "test":
                refuse_split_classes(source, settings, in_use)
            part = extra_part(role, source, pool, settings, old.distinct_labels if old else in_use)
        if old is None:
            new[role] = PackedPart.of(part, pool.schema)
        elif _holds(old, part, {}, {}):
            again[role] = part
        else:
            raise InputError(
                f"Campaign {record.name!r} has other {role.removesuffix('s')} rows than {source.table.source}. "
                f"Leave out --{role}, or start a new campaign with another --name."
            )
    images = [name for name, kind in pool.schema.kinds.items() if kind == "image"]
    referred = {role: part for role, part in again.items() if part.file or images}

    if settings == before and budget in (None, record.budget) and not new and not referred:
        return
    with stored.database.write() as store:
        store.update_campaign(stored.id, settings=settings.to_json(), **({} if budget is None else {"budget": budget}))
        for role, packed in new.items():
            if not store.parts(stored.id, role):
                packed.save(store, stored.id, role)
        if "test" in new or settings.until != before.until:  # The answers so far are to be graded again.
            grade = store.campaign(stored.id).grade
            store.update_campaign(stored.id, grade=grade and grade | {"version": None})
        for role, part in referred.items():
            _follow_moved_files(store, store.parts(stored.id, role), part, images)
        if settings.labeller and not before.labeller:
            leases.release_pending(store, stored.id)


def _refuse_lost_classes(name: str, settings: LabellingSettings, in_use: Sequence[str], changes: Changes) -> None:
    if settings.classes and (dropped := set(in_use) - set(settings.classes)):
        raise InputError(f"--classes leaves out {listed(sorted(dropped))}, which {name!r} has used. Keep them.")
    if changes.missing is not None and not all(left := without_marks(in_use, settings.missing)):
        raise InputError(
            f"--missing names {in_use[left.index('')]!r}, which is a class of {name!r} by now. "
            "Start a new campaign with another --name."
        )


def _refuse_other_values(record: CampaignRecord, settings: LabellingSettings, fixed: Fixed) -> None:
    def joined(columns: Sequence[str] | None) -> str | None:
        return None if columns is None else ",".join(sorted(columns, key=fold))

    given_and_kept: dict[str, tuple[object, object]] = {
        "--target": (fixed.target, settings.target),
        "--id": (fixed.id, settings.schema["id_column"] or ""),
        "--group": (fixed.group, settings.group or ""),
        "--ignore": (joined(fixed.ignore), joined(settings.ignore)),
        "--encoder": (
            fixed.encoder and encoder_name(fixed.encoder),
            next(iter(pool_schema(settings).encoders.values()), ""),
        ),
        "--suggestions": (fixed.suggestions, settings.suggestions or ""),
        "--suggestion-confidence": (fixed.suggestion_confidence, settings.suggestion_confidence or ""),
        "--seed": (fixed.seed, record.seed),
        "--simulate": (fixed.simulate, settings.simulate),
    }
    tasks = zip(settings.each_target(), fixed.tasks, strict=False)
    given_and_kept["--task"] = (
        ",".join(task or one.task for one, task in tasks) if any(fixed.tasks) else None,
        settings.task,
    )
    kinds = {fold(column): kind for column, kind in settings.schema["kinds"].items()}
    for column, kind in (fixed.types or {}).items():
        given_and_kept[f"--{'text' if kind == 'text' else 'types'} for {column!r}"] = kind, kinds.get(fold(column), "")
    refuse_other_values(record.name, given_and_kept)


def _same_pool(
    name: str,
    source: Source,
    pool: Pool,
    settings: LabellingSettings,
    answers: Mapping[int, Answer],
    renamed: Mapping[str, str],
) -> Part:
    other_pool = InputError(
        f"Campaign {name!r} was created on another pool than {source.table.source} now holds. Use `acquire add` "
        "for new rows or labels, `acquire resume` to carry on as it is, or another --name for a new campaign."
    )
    try:
        part = labelled_part(source, pool.schema, settings, pool.distinct_labels, pool.parts[0])
    except InputError as error:
        raise other_pool from error
    if not _holds(pool, part, answers, renamed):
        raise other_pool
    return part


def _holds(pool: Pool, part: Part, answers: Mapping[int, Answer], renamed: Mapping[str, str]) -> bool:
    """Whether `part` is the pool's first file or all its rows, with no label that would be news.

    With ids, the order of the rows is free. `renamed` has what `relabel` has made of the first file's labels.
    """
    first = pool.parts[0]
    if part.file and first.file:
        return part.file.sha256 == first.file.sha256
    if len(part) not in (len(first), len(pool)):
        return False
    positions, changed = match_rows(pool, part)
    in_order = np.sort(positions) if pool.schema.id_column else positions
    if changed.any() or not np.array_equal(in_order, np.arange(len(part))):
        return False
    if not has_same_suggestions(pool, part, positions):
        return False
    cells = part.columns[pool.schema.target].to_pylist()
    labels = zip(positions.tolist(), cells, pool.labels_at(positions), strict=True)
    return all(
        label in ("", given, cell_text(answers.get(row))) or renamed.get(label) == given for row, label, given in labels
    )


def _follow_moved_files(store: Store, records: Sequence[PartRecord], given: Part, images: Sequence[str]) -> None:
    """`given` holds the rows of the first of `records`, and perhaps of later ones from the same folder."""
    first = records[0].details
    for record in records:
        details, spellings = record.details, record.details["spellings"]
        moved = {name: given.spellings[name] for name in images if spellings[name] == first["spellings"][name]}
        is_same_file = given.file and details["file"] and details["file"]["sha256"] == given.file.sha256
        file = asdict(given.file) if given.file and is_same_file else details["file"]
        store.update_part(record.id, details | {"spellings": spellings | moved, "file": file})
