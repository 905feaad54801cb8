"""The tables that leave a campaign: batches to label, and the answers so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from acquire.data import label_studio
from acquire.data.cells import cell_text, fold
from acquire.data.labels import gist
from acquire.data.matching import shares_unlike
from acquire.data.pool import Pool
from acquire.data.reading import PathLike, format_of
from acquire.data.table import Table
from acquire.data.writing import Cell, Columns, has_number_cells, writable_path, write_table, write_whole
from acquire.errors import InputError
from acquire.loops.answers import PERSON_COLUMN, table_of_answers
from acquire.loops.paths import batch_paths, keep_aside, untold_answers
from acquire.loops.stored import StoredCampaign
from acquire.notes import held_notes
from acquire.storage.backend import retried


def row_columns(pool: Pool, rows: Sequence[int], *, typed: bool) -> dict[str, Sequence[Cell]]:
    """`id`, then the rows' own columns."""
    schema, ids = pool.schema, pool.ids(rows)
    columns: dict[str, Sequence[Cell]] = {"id": ids}
    if schema.id_column and fold(schema.id_column) != "id":
        columns[schema.id_column] = ids
    for name, cells in pool.cells(rows, typed=typed).items():
        columns[f"{name} (original)" if fold(name) == "id" or name == schema.target else name] = cells
    return columns


@retried
def output_path(stored: StoredCampaign, out: PathLike, other_formats: Sequence[str] = ()) -> Path:
    """Refuse a path that cannot be written, the campaign's own files, and a batch that awaits `tell`."""
    path = writable_path(out, other_formats)
    if not path.exists():
        return path
    with stored.database.read() as store:
        settings = stored.settings(store)
        held = {assignment.key for assignment in store.assignments(stored.id) if assignment.is_open}
    pending = {proposal.key for proposal in stored.pending()} | held
    if path.resolve() == stored.database.path or str(path.resolve()) == settings.source:
        raise InputError(f"{path} is this campaign's pool or database. Name another file with --out.")
    batch = _Batch.read(path, settings.target) if pending else None
    if (
        batch
        and (untold := [id for id, cell in batch.answers() if id in pending])
        and not (held and _is_stored(stored, path))
    ):
        raise untold_answers(path, len(untold))
    return path


@retried
def write_batch(
    stored: StoredCampaign, path: Path, ids: Sequence[str], person: str, extra: Columns | None = None
) -> None:
    """`extra` columns stand before the target's."""
    with stored.database.read() as store:
        pool = stored.pool(store)
    columns = row_columns(pool, _positions(pool, ids), typed=has_number_cells(path))
    columns |= {name: cells for name, cells in (extra or {}).items() if name not in columns}
    if person and PERSON_COLUMN not in columns:
        columns[PERSON_COLUMN] = [person] * len(ids)
    write_keeping_work(stored, path, columns | {pool.schema.target: [None] * len(ids)})


@retried
def write_batch_unnamed(stored: StoredCampaign, round: int, ids: Sequence[str], person: str) -> Path:
    """Under a name of our own, in this folder. A file that is there is never touched: it may be half filled in."""
    with stored.database.read() as store:
        name, pool = store.campaign(stored.id).name, stored.pool(store)

    def holds_these_rows(path: Path) -> bool:
        batch = _Batch.read(path, pool.schema.target)
        if batch is None or not set(ids) <= set(batch.ids):
            return False
        return not shares_unlike(pool, _positions(pool, ids), batch.table, [*map(batch.ids.index, ids)]).any()

    path = next(
        path
        for path in batch_paths(f"{name}-{person}" if person else name, round)
        if not path.exists() or holds_these_rows(path)
    )
    if not path.exists():
        write_batch(stored, path, ids, person)
    return path


def write_keeping_work(stored: StoredCampaign, path: Path, columns: Columns) -> None:
    """A file that is there is renamed first, unless all that it can tell is stored."""
    if path.exists() and path.stat().st_size and not _is_stored(stored, path):
        keep_aside(path)
    if format_of(path) == label_studio.FORMAT:
        write_whole(path, label_studio.tasks_of(columns, list(columns)[-1]))
    else:
        write_table(path, columns)


@dataclass(frozen=True)
class _Batch:
    table: Table
    ids: list[str]
    cells: list[str]

    @classmethod
    def read(cls, path: Path, target: str) -> Self | None:
        """None for a file that is no table of ids and answers."""
        try:
            with held_notes(drop=True):
                table = table_of_answers(path, target)
        except InputError:
            return None
        ids, cells = table.find("id"), table.find(target)
        return cls(table, table.text(ids), table.text(cells)) if ids and cells else None

    def answers(self) -> list[tuple[str, str]]:
        return [(id, cell) for id, cell in zip(self.ids, self.cells, strict=True) if cell]


@retried
def _is_stored(stored: StoredCampaign, path: Path) -> bool:
    with stored.database.read() as store:
        pool, log = stored.pool(store), store.answer_log(stored.id)
    target = pool.schema.target
    if (batch := _Batch.read(path, target)) is None:
        return False
    known = np.flatnonzero(pool.is_labelled).tolist()
    told = [(entry.key, cell_text(entry.answer[target])) for entry in log if entry.answer]
    held = {(id, gist(cell)) for id, cell in [*told, *zip(pool.ids(known), pool.labels_at(known), strict=True)]}
    return all((id, gist(cell)) in held for id, cell in batch.answers())


def _positions(pool: Pool, ids: Sequence[str]) -> list[int]:
    return [row for row in map(pool.position, ids) if row is not None]
