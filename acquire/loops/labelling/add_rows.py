"""Adds rows to a pool. Those that it has already stay as they are."""

import numpy as np

from acquire.data.cells.text import text_column
from acquire.data.pools.build import Rows, Source, read_source
from acquire.data.pools.match_rows import NEW, match_rows
from acquire.data.pools.pool import Pool
from acquire.encoders.tabular import note_unseen_categories
from acquire.errors import AcquireError, InputError, counted, listed
from acquire.loops.labelling.answering.answers import answers_by_row, labelled_part
from acquire.loops.labelling.answering.record_answers import record_answers
from acquire.loops.labelling.stored import PackedPart, StoredLabelling
from acquire.loops.labelling.suggestions.column import set_apart
from acquire.notes import inform, note
from acquire.storage.backend import retried


@retried
def add_rows(stored: StoredLabelling, rows: Rows) -> dict[str, int]:
    with stored.database.read() as store:
        settings, pool = stored.settings(store), stored.pool(store)
        in_use = stored.classes_in_use(store)
    schema = pool.schema
    source = _with_own_ids(read_source(rows, settings.columns, settings.subfolders), pool)
    source = set_apart(source, settings.target, settings.suggestions, settings.suggestion_confidence)
    table = source.table
    part = labelled_part(source, schema, settings, in_use, pool.parts[0])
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
        fresh, disputed = {}, []
        for row, answer in offered.items():
            old, given = settings.by_target(standing.get(row)), settings.by_target(answer)
            if further := {target: value for target, value in given.items() if target not in old}:
                fresh[row] = settings.answer_of(further)
            if any(old.get(target, value) != value for target, value in given.items()):
                disputed += pool.ids([row])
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
    return source.with_columns({**source.table.columns, "id": ids})
