"""Opens an existing campaign again: what is fixed must agree, and the rest may change."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np

from acquire.data.cells import cell_text, fold
from acquire.data.intake import Rows, Source, make_part, read_source
from acquire.data.labels import Answer
from acquire.data.matching import match_rows
from acquire.data.pool import Part, Pool
from acquire.errors import InputError, listed
from acquire.loops import leases
from acquire.loops.answers import answers_by_row, answers_in
from acquire.loops.changes import refuse_other_values
from acquire.loops.creation import check_goal, check_models, part_beside
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.options import Changes, Fixed
from acquire.loops.stored import PackedPart, StoredCampaign, pool_schema
from acquire.models.embedding.choice import encoder_name
from acquire.notes import held_notes
from acquire.storage.backend import retried
from acquire.storage.records import CampaignRecord, PartRecord
from acquire.storage.store import Store


@retried
def carry_on(
    stored: StoredCampaign,
    changes: Changes,
    fixed: Fixed | None = None,
    rows: Rows | None = None,
    beside: Mapping[str, Rows] | None = None,
) -> None:
    """`beside` may have `test` rows and `targets`. Each can be added once."""
    with stored.database.read() as store:
        record, pool, in_use = store.campaign(stored.id), stored.pool(store), stored.classes_in_use(store)
        has_test = bool(store.parts(stored.id, "test")) or "test" in (beside or {})
        # Every `tell` and `ask` comes through here, and only files given again need these.
        kept = {role: stored.beside(store, role) for role in beside or {}}
        proposals = [] if rows is None else store.proposals(stored.id)
    before = LabellingSettings.of(record)
    _refuse_other_values(record, before, fixed or Fixed())
    settings, budget = changes.applied_to(before), changes.checked_budget()
    if settings.classes and (dropped := set(in_use) - set(settings.classes)):
        raise InputError(f"--classes leaves out {listed(sorted(dropped))}, which {record.name!r} has used. Keep them.")
    check_goal(settings, has_test=has_test)
    check_models(pool, settings, changes, is_new=False)

    again: dict[str, Part] = {}
    new: dict[str, PackedPart] = {}
    if rows is not None:
        with held_notes(drop=True):  # They were given when the campaign was created.
            source = read_source(rows, settings.columns, settings.subfolders)
            again["pool"] = _same_pool(record.name, source, pool, settings, answers_by_row(settings, pool, proposals))
    for role, given in (beside or {}).items():
        with held_notes(drop=kept[role] is not None):
            source, old = read_source(given, settings.columns), kept[role]
            part = part_beside(role, source, pool, settings, old.distinct_labels if old else in_use)
        if old is None:
            new[role] = PackedPart.of(part, pool.schema)
        elif _holds(old, part, {}):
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


def _refuse_other_values(record: CampaignRecord, settings: LabellingSettings, fixed: Fixed) -> None:
    def joined(columns: Sequence[str] | None) -> str | None:
        return None if columns is None else ",".join(sorted(columns, key=fold))

    given_and_kept: dict[str, tuple[object, object]] = {
        "--target": (fixed.target, settings.target),
        "--id": (fixed.id, settings.schema["id_column"] or ""),
        "--ignore": (joined(fixed.ignore), joined(settings.ignore)),
        "--task": (fixed.task, settings.task),
        "--encoder": (
            fixed.encoder and encoder_name(fixed.encoder),
            next(iter(pool_schema(settings).encoders.values()), ""),
        ),
        "--seed": (fixed.seed, record.seed),
        "--simulate": (fixed.simulate, settings.simulate),
    }
    kinds = {fold(column): kind for column, kind in settings.schema["kinds"].items()}
    for column, kind in (fixed.types or {}).items():
        given_and_kept[f"--{'text' if kind == 'text' else 'types'} for {column!r}"] = kind, kinds.get(fold(column), "")
    refuse_other_values(record.name, given_and_kept)


def _same_pool(
    name: str, source: Source, pool: Pool, settings: LabellingSettings, answers: Mapping[int, Answer]
) -> Part:
    other_pool = InputError(
        f"Campaign {name!r} was created on another pool than {source.table.source} now holds. Use `acquire add` "
        "for new rows or labels, `acquire resume` to carry on as it is, or another --name for a new campaign."
    )
    try:
        part = make_part(source, pool.schema, answers_in(source, settings, pool.distinct_labels), pool.parts[0])
    except InputError as error:
        raise other_pool from error
    if not _holds(pool, part, answers):
        raise other_pool
    return part


def _holds(pool: Pool, part: Part, answers: Mapping[int, Answer]) -> bool:
    """Whether `part` is the pool's first file or all its rows, with no label that would be news.

    With ids, the order of the rows is free.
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
    cells = part.columns[pool.schema.target].to_pylist()
    labels = zip(positions.tolist(), cells, pool.labels_at(positions), strict=True)
    return all(label in ("", given) or label == cell_text(answers.get(row)) for row, label, given in labels)


def _follow_moved_files(store: Store, records: Sequence[PartRecord], given: Part, images: Sequence[str]) -> None:
    """`given` holds the rows of the first of `records`, and perhaps of later ones from the same folder."""
    first = records[0].details
    for record in records:
        details, spellings = record.details, record.details["spellings"]
        moved = {name: given.spellings[name] for name in images if spellings[name] == first["spellings"][name]}
        is_same_file = given.file and details["file"] and details["file"]["sha256"] == given.file.sha256
        file = asdict(given.file) if given.file and is_same_file else details["file"]
        store.update_part(record.id, details | {"spellings": spellings | moved, "file": file})
