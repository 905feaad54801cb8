"""The tables that leave a campaign: batches to label, and the answers so far."""

import re
from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path

from acquire.data.cells import fold
from acquire.data.pool import Pool
from acquire.data.reading import PathLike, read_table
from acquire.data.writing import Cell, has_number_cells, writable_path, write_table
from acquire.errors import InputError, counted
from acquire.loops.stored import StoredCampaign
from acquire.notes import held_notes


def row_columns(pool: Pool, rows: Sequence[int], *, typed: bool) -> dict[str, Sequence[Cell]]:
    """`id`, then the rows' own columns."""
    schema, ids = pool.schema, pool.ids(rows)
    columns: dict[str, Sequence[Cell]] = {"id": ids}
    if schema.id_column and fold(schema.id_column) != "id":
        columns[schema.id_column] = ids
    for name, cells in pool.cells(rows, typed=typed).items():
        columns[f"{name} (original)" if fold(name) == "id" or name == schema.target else name] = cells
    return columns


def output_path(stored: StoredCampaign, out: PathLike) -> Path:
    """Refuse a path that cannot be written, or whose file holds work that is stored nowhere else."""
    path = writable_path(out)
    if not path.exists() or not path.stat().st_size:
        return path
    with stored.database.read() as store:
        settings = stored.settings(store)
        pending = {proposal.key for proposal in store.proposals(stored.id) if proposal.state == "pending"}
    if path.resolve() == stored.database.path or str(path.resolve()) == settings.source:
        raise InputError(f"{path} is this campaign's pool or database. Name another file with --out.")
    try:
        cells = _cells_in(path, settings.target) if pending else {}
    except InputError as error:
        raise InputError(f"{path} exists and may hold answers, so it is not written over. {error}") from None
    if untold := [id for id, cell in cells.items() if cell and id in pending]:
        raise InputError(
            f"{path} holds {counted(len(untold), 'answer')} that acquire has not been told. "
            "Hand it in with `acquire tell` first, or name another file with --out."
        )
    return path


def write_batch(stored: StoredCampaign, path: Path, ids: Sequence[str]) -> None:
    with stored.database.read() as store:
        pool = stored.pool(store)
    rows = [row for row in map(pool.position, ids) if row is not None]
    write_table(path, row_columns(pool, rows, typed=has_number_cells(path)) | {pool.schema.target: [None] * len(rows)})


def write_batch_unnamed(stored: StoredCampaign, round: int, ids: Sequence[str]) -> Path:
    """Under a name of our own, in this folder. A file that is there is never touched: it may be half filled in."""
    with stored.database.read() as store:
        name, target = store.campaign(stored.id).name, stored.settings(store).target
    stem = re.sub(r"^\W+|[^\w.-]+", "_", name)[:60] + f"-batch-{round}"
    paths = (Path(f"{stem}.csv" if attempt == 1 else f"{stem}-{attempt}.csv") for attempt in count(1))
    path = next(path for path in paths if not path.exists() or _lists_rows(path, target, ids))
    if not path.exists():
        write_batch(stored, path, ids)
    return path


def _lists_rows(path: Path, target: str, ids: Collection[str]) -> bool:
    """Whether the file is a batch that has all these rows."""
    try:
        return set(ids) <= set(_cells_in(path, target))
    except InputError:
        return False


def _cells_in(path: Path, target: str) -> dict[str, str]:
    """The target cell of each id; empty for a table that is no batch."""
    with held_notes(drop=True):
        table = read_table(path, ["id", target])
    ids, cells = table.find("id"), table.find(target)
    return dict(zip(table.text(ids), table.text(cells), strict=True)) if ids and cells else {}
