"""Opens an existing campaign again: what is fixed must agree, and the rest may change."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np

from acquire.data.arrays import ArrayFile
from acquire.data.cells import cell_text, fold
from acquire.data.intake import Rows, Source, make_part, read_source
from acquire.data.labels import Answer
from acquire.data.matching import match_rows
from acquire.data.pool import Part, Pool
from acquire.errors import InputError, listed
from acquire.loops import leases
from acquire.loops.answers import answers_by_row, answers_in
from acquire.loops.changes import refuse_other_values
from acquire.loops.creation import test_part
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.options import Changes, Fixed
from acquire.loops.stored import PackedPart, StoredCampaign
from acquire.notes import held_notes
from acquire.storage.records import CampaignRecord
from acquire.storage.store import Store


def carry_on(
    stored: StoredCampaign,
    changes: Changes,
    fixed: Fixed | None = None,
    rows: Rows | None = None,
    test_rows: Rows | None = None,
) -> None:
    with stored.database.read() as store:
        record, pool, in_use = store.campaign(stored.id), stored.pool(store), stored.classes_in_use(store)
        # Every `tell` and `ask` comes through here, and only files given again need these.
        test = None if test_rows is None else stored.test(store)
        proposals = [] if rows is None else store.proposals(stored.id)
    before = LabellingSettings.of(record)
    _refuse_other_values(record, before, fixed or Fixed())
    settings, budget = changes.applied_to(before), changes.checked_budget()
    if settings.classes and (dropped := set(in_use) - set(settings.classes)):
        raise InputError(f"--classes leaves out {listed(sorted(dropped))}, which {record.name!r} has used. Keep them.")

    expected = [settings.target, pool.schema.id_column or "id"]
    given_again: list[Part] = []
    new_test = None
    with held_notes(drop=True):  # They were given when the campaign was created.
        if rows is not None:
            answers = answers_by_row(settings, pool, proposals)
            given_again.append(_same_pool(record.name, read_source(rows, expected), pool, settings, answers))
        if test_rows is not None and test is not None:
            source = read_source(test_rows, expected)
            given_again.append(test_part(source, pool, settings, test.distinct_labels))
            if not _holds(test, given_again[-1], {}):
                raise InputError(
                    f"Campaign {record.name!r} is graded on other test rows than those of {source.table.source}. "
                    "Leave out --test, or start a new campaign with another --name."
                )
    if test_rows is not None and test is None:
        new_test = PackedPart.of(test_part(read_source(test_rows, expected), pool, settings, in_use), pool.schema)
    files = {part.file.sha256: part.file for part in given_again if part.file}

    if settings == before and budget in (None, record.budget) and new_test is None and not files:
        return
    with stored.database.write() as store:
        store.update_campaign(stored.id, settings=settings.to_json(), **({} if budget is None else {"budget": budget}))
        if new_test is not None and not store.parts(stored.id, "test"):
            new_test.save(store, stored.id, "test")
        _follow_moved_files(store, stored.id, files)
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
        "--seed": (fixed.seed, record.seed),
        "--simulate": (fixed.simulate, settings.simulate),
    }
    kinds = {fold(column): kind for column, kind in settings.schema["kinds"].items()}
    for column, kind in (fixed.types or {}).items():
        given_and_kept[f"--types for {column!r}"] = kind, kinds.get(fold(column), "")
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


def _follow_moved_files(store: Store, campaign: int, moved: dict[str, ArrayFile]) -> None:
    for record in [*store.parts(campaign, "pool"), *store.parts(campaign, "test")]:
        if record.details["file"] and (file := moved.get(record.details["file"]["sha256"])):
            store.update_part(record.id, record.details | {"file": asdict(file)})
