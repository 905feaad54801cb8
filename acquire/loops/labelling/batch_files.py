"""The tables that leave a campaign: batches to label, and the answers so far."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from acquire.data.cells.text import cell_text
from acquire.data.files import label_studio
from acquire.data.files.read import format_of
from acquire.data.files.write import Columns, has_number_cells, write_table, write_whole
from acquire.data.pools.pool import Pool
from acquire.loops.core.added import with_added
from acquire.loops.core.batch_files import BatchFiles, FileState
from acquire.loops.core.reasons import KNOWN_PART
from acquire.loops.core.telling import has_unstored_cells
from acquire.loops.labelling.answering.read_labels import PERSON_COLUMN, LabelReader, row_columns, shown_as
from acquire.loops.labelling.relabel.asked_again import kept_tags
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.suggestions.stored import shown_columns
from acquire.storage.backend import retried


class LabellingFiles(BatchFiles):
    stored: StoredLabelling

    def __init__(self, stored: StoredLabelling) -> None:
        self.stored = stored

    @retried
    def columns(self, ids: Sequence[str], path: Path, person: str, extra: Columns | None = None) -> Columns:
        """The rows' own columns, their suggestions, any `extra` ones, who is to label them, and the targets."""
        with self.stored.database.read() as store:
            pool, suggested = self.stored.pool(store), shown_columns(store, self.stored, ids)
            names, proposals = self.stored.settings(store).target_names, store.proposals_by_key(self.stored.id, ids)
        columns = row_columns(pool, _positions(pool, ids), typed=has_number_cells(path)) | suggested
        columns = with_added(columns, self.stored.added_cells(ids), shown_as(pool, "unused"), typed=False)
        columns |= {name: cells for name, cells in (extra or {}).items() if name not in columns}
        if person and PERSON_COLUMN not in columns:
            columns[PERSON_COLUMN] = [person] * len(ids)
        known = {id: p.reason.get(KNOWN_PART, {}) for id, p in proposals.items() if p.state == "pending"}
        known |= {id: {names[0]: kept} for id, p in proposals.items() if (kept := kept_tags(p))}
        return columns | {name: [known.get(id, {}).get(name) for id in ids] for name in names}

    @retried
    def state_of(self, path: Path) -> FileState:
        with self.stored.database.read() as store:
            pool, log = self.stored.pool(store), store.answer_log(self.stored.id)
            held = {assignment.key for assignment in store.assignments(self.stored.id) if assignment.is_open}
            settings = self.stored.settings(store)
            filled_in = [(p.key, tags) for p in store.proposals(self.stored.id) if (tags := kept_tags(p))]
        file, rows = LabelReader(self.stored).read(path), np.flatnonzero(pool.is_labelled).tolist()
        gists, ids = {one.target: one.target_task.gist for one in settings.each_target()}, file.ids

        def spelt(answers: Iterable[tuple[str, object]]) -> set[tuple[str, str, str]]:
            values = ((id, *item) for id, answer in answers for item in settings.by_target(answer).items())
            return {(id, name, gists[name](cell_text(value))) for id, name, value in values}

        known = spelt(zip(pool.ids(rows), pool.labels_at(rows), strict=True))
        kept = known | spelt((entry.key, entry.answer[settings.target]) for entry in log if entry.answer)
        cells = ((id, name, cell) for name in gists for id, cell in zip(ids, file.cells(name), strict=True) if cell)
        answers = {(id, name, gists[name](cell)) for id, name, cell in cells} - spelt(filled_in)
        is_stored, pending = kept.issuperset(answers), {proposal.key for proposal in self.stored.pending()} | held
        answers -= known if settings.targets and not settings.simulate else set()  # The batch came with these.
        # A row stays held for a second opinion after its first answer is stored.
        awaited = 0 if held and is_stored else sum(id in pending for id, *_ in answers)
        return FileState(is_stored and not has_unstored_cells(file, self.stored.cell_log(ids)), awaited)

    @retried
    def holds(self, path: Path, ids: Sequence[str]) -> bool:
        told = (reader := LabelReader(self.stored)).read(path)
        return set(ids) <= set(told.ids) and not reader.shares_unlike(told, [*map(told.ids.index, ids)]).any()

    def write_table(self, path: Path, columns: Columns) -> None:
        if format_of(path) == label_studio.FORMAT:
            with self.stored.database.read() as store:
                images, targets = shown_as(self.stored.pool(store), "image"), self.stored.settings(store).target_names
            write_whole(path, label_studio.tasks_of(columns, targets, images))
        else:
            write_table(path, columns)


def _positions(pool: Pool, ids: Sequence[str]) -> list[int]:
    return [row for row in map(pool.position, ids) if row is not None]
