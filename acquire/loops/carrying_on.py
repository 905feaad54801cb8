"""Opens an existing campaign again: what is fixed must agree, and the rest may change."""

from dataclasses import asdict

import numpy as np

from acquire.data.arrays import ArrayFile
from acquire.data.cells import fold
from acquire.data.intake import Source, make_part
from acquire.data.matching import NEW, match_rows
from acquire.data.pool import Part, Pool
from acquire.errors import InputError, listed
from acquire.loops import leases
from acquire.loops.answers import read_answers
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
    source: Source | None = None,
    test: Source | None = None,
) -> None:
    with stored.database.read() as store:
        record, pool, stored_test = store.campaign(stored.id), stored.pool(store), stored.test(store)
        before = LabellingSettings.of(record)
        in_use = stored.classes_in_use(store) if before.task == "classify" else []
    _refuse_other_values(record, before, fixed or Fixed())
    settings, budget = changes.applied_to(before), changes.checked_budget()
    if settings.classes and (dropped := set(in_use) - set(settings.classes)):
        raise InputError(f"--classes leaves out {listed(sorted(dropped))}, which {record.name!r} has used. Keep them.")

    moved: dict[str, ArrayFile] = {}
    new_test = None
    with held_notes() as notes:
        if source is not None:
            cells = source.target_cells(settings.target)
            try:
                answers = read_answers(
                    cells, source.table.place, settings.task, settings.classes, in_use, distinct=True
                )
                part = make_part(source, pool.schema, answers, pool.parts[0])
            except InputError as error:
                raise _other_pool(record.name, source) from error
            if not _holds(pool, part):
                raise _other_pool(record.name, source)
            moved |= {part.file.sha256: part.file} if part.file else {}
        if test is not None and stored_test is not None:
            part = test_part(test, pool, settings, in_use)
            if not _holds(stored_test, part):
                raise InputError(
                    f"Campaign {record.name!r} is graded on other test rows than {test.table.source}. "
                    "Leave out --test, or start a new campaign with another --name."
                )
            moved |= {part.file.sha256: part.file} if part.file else {}
        notes.clear()  # They were given when the campaign was created.
    if test is not None and stored_test is None:
        new_test = PackedPart.of(test_part(test, pool, settings, in_use), pool.schema)

    if settings == before and budget in (None, record.budget) and new_test is None and not moved:
        return
    with stored.database.write() as store:
        store.update_campaign(stored.id, settings=settings.to_json(), **({} if budget is None else {"budget": budget}))
        if new_test is not None and not store.parts(stored.id, "test"):
            new_test.save(store, stored.id, "test")
        _follow_moved_files(store, stored.id, moved)
        if settings.labeller and not before.labeller:
            waiting = [proposal.key for proposal in store.proposals(stored.id) if proposal.state == "pending"]
            store.set_holder(stored.id, waiting, leases.RELEASED)


def _refuse_other_values(record: CampaignRecord, settings: LabellingSettings, fixed: Fixed) -> None:
    comparisons: list[tuple[str, object, object]] = [
        ("--target", fixed.target, settings.target),
        ("--id", fixed.id, settings.schema["id_column"]),
        (
            "--ignore",
            None if fixed.ignore is None else ",".join(sorted(fixed.ignore, key=fold)),
            ",".join(sorted(settings.ignore, key=fold)),
        ),
        ("--task", fixed.task, settings.task),
        ("--seed", fixed.seed, record.seed),
        ("--simulate", fixed.simulate, settings.simulate),
    ]
    for flag, given, kept in comparisons:
        if given is not None and fold(str(given)) != fold(str(kept)):
            was = (
                f"with {flag}"
                if kept is True
                else f"without {flag}"
                if kept is None or kept is False or kept == ""
                else f"with {flag} {kept}"
            )
            raise InputError(
                f"Campaign {record.name!r} was created {was}, which cannot change. "
                f"Leave out {flag}, or start a new campaign with another --name."
            )


def _other_pool(name: str, source: Source) -> InputError:
    return InputError(
        f"Campaign {name!r} was created on another pool than {source.table.source} now holds. Use `acquire add` "
        "for new rows or labels, `acquire resume` to carry on as it is, or another --name for a new campaign."
    )


def _holds(pool: Pool, part: Part) -> bool:
    """Whether `part` is the pool's first file, or all its rows. With ids, their order is free."""
    first = pool.parts[0]
    if part.file and first.file:
        return part.file.sha256 == first.file.sha256
    if len(part) not in (len(first), len(pool)):
        return False
    positions, changed = match_rows(pool, part)
    if changed.any() or (positions == NEW).any():
        return False
    in_place = np.array_equal(np.sort(positions) if pool.schema.id_column else positions, np.arange(len(part)))
    return in_place and bool(pool.labels_at(positions) == part.columns[pool.schema.target].to_pylist())


def _follow_moved_files(store: Store, campaign: int, moved: dict[str, ArrayFile]) -> None:
    for record in [*store.parts(campaign, "pool"), *store.parts(campaign, "test")]:
        if record.details["file"] and (file := moved.get(record.details["file"]["sha256"])):
            store.update_part(record.id, record.details | {"file": asdict(file)})
