"""Adds rows to a pool. Those that it has already stay as they are."""

from dataclasses import replace

import numpy as np

from acquire.data.cells import text_column
from acquire.data.encoding import note_unseen_categories
from acquire.data.intake import Rows, Source, make_part, read_source
from acquire.data.matching import NEW, match_rows
from acquire.data.pool import Pool
from acquire.errors import AcquireError, InputError, counted, listed
from acquire.loops.answers import answers_by_row, answers_in
from acquire.loops.recording import record_answers
from acquire.loops.stored import PackedPart, StoredCampaign
from acquire.notes import inform, note
from acquire.storage.backend import retried


@retried
def add_rows(stored: StoredCampaign, rows: Rows) -> dict[str, int]:
    with stored.database.read() as store:
        settings, pool = stored.settings(store), stored.pool(store)
        in_use = stored.classes_in_use(store)
    schema = pool.schema
    source = _with_own_ids(read_source(rows, settings.columns, settings.subfolders), pool)
    table = source.table
    part = make_part(source, schema, answers_in(source, settings, in_use), pool.parts[0])
    answers = [settings.read_label(cell) if cell else None for cell in part.columns[schema.target].to_pylist()]
    positions, changed = match_rows(pool, part)
    if changed.any():
        row = int(changed.argmax())
        raise InputError(
            f"{table.place(row)}: id {pool.ids([positions[row]])[0]!r} is in the pool already, with other values. "
            "Give the row a new id, or leave it out."
        )
    new = np.flatnonzero(positions == NEW)
    joining = part.take(new)
    packed = PackedPart.of(joining, schema)
    note_unseen_categories(pool, Pool(schema, [joining]), table.source, "the model learns it from now on")

    # A row that the pool has may have been labelled in the file since.
    pairs = zip(positions.tolist(), answers, strict=True)
    offered = {} if settings.simulate else {row: answer for row, answer in pairs if row != NEW and answer is not None}
    with stored.database.write() as store:
        if stored.pool(store) is not pool:
            raise AcquireError("Another process added rows at the same time, so these were not added. Try again.")
        standing = answers_by_row(settings, pool, store.proposals(stored.id))
        fresh = {row: answer for row, answer in offered.items() if row not in standing}
        disputed = pool.ids([row for row, answer in offered.items() if standing.get(row, answer) != answer])
        record_answers(store, stored, fresh, "add")
        if len(new):
            packed.save(store, stored.id, "pool")
    if len(new) and schema.id_column is None:
        inform(f"The new rows have the ids {len(pool)} to {len(pool) + len(new) - 1}.")
    if disputed:
        note(
            f"{table.source} gives another answer for {counted(len(disputed), 'row')} (id {listed(disputed, 5)}). "
            "The stored ones stand; `acquire tell` corrects them."
        )
    return {"added": len(new), "already_there": len(part) - len(new), "answers": len(fresh)}


def _with_own_ids(source: Source, pool: Pool) -> Source:
    """The images of another folder have its name before their paths, which the pool's own may share."""
    if "image" not in source.kinds.values() or str(source.folder) in pool.parts[0].spellings.values():
        return source
    ids = text_column(f"{source.folder.name}/{id}" for id in source.table.text("id"))
    return replace(source, table=replace(source.table, columns={**source.table.columns, "id": ids}))
