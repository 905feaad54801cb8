"""Stores what comes with answers: the cells that people add beside them, and what each told file said."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields

from sqlalchemy import func, insert, select

from acquire.storage.store import KEYS_IN_A_QUERY, Store
from acquire.storage.tables import added_cells, told_files

Cells = dict[str, dict[str, str]]
"""Text by id, and then by column."""

_EXPORT = "/export"
"""The `name` under which exports are recorded, each with its checksum as its `layout`. No told file has this name."""


@dataclass(frozen=True)
class AddedCell:
    """A cell in the column `name`, beside the row or trial `key`. An empty `value` takes an earlier one back."""

    key: str
    name: str
    value: str
    source: str
    person: str | None = None


@dataclass(frozen=True)
class ToldFile:
    """`name` is the file's, or '' for a DataFrame. `layout` is equal for files with the same ids and columns."""

    name: str
    layout: str
    cells: Cells


def add_cells(store: Store, campaign: int, cells: Sequence[AddedCell]) -> None:
    if cells:
        store.connection.execute(insert(added_cells), [{"campaign_id": campaign, **vars(cell)} for cell in cells])


def cell_log(store: Store, campaign: int, keys: Collection[str] | None = None) -> list[AddedCell]:
    """Return the added cells in the order stored. With many `keys`, those of other rows come too."""
    query = select(*(added_cells.c[field.name] for field in fields(AddedCell)))
    query = query.where(added_cells.c.campaign_id == campaign).order_by(added_cells.c.id)
    if keys is not None and len(keys) <= KEYS_IN_A_QUERY:
        query = query.where(added_cells.c.key.in_(list(keys)))
    return [AddedCell(*row) for row in store.connection.execute(query)]


def standing_cells(log: Iterable[AddedCell]) -> Cells:
    """Return the latest value of each cell that has one."""
    cells: Cells = {}
    for (key, name), value in {(cell.key, cell.name): cell.value for cell in log}.items():
        if value:
            cells.setdefault(key, {})[name] = value
    return cells


def added_names(store: Store, campaign: int) -> list[str]:
    """Return the names of the added columns, in the order of their first use."""
    query = select(added_cells.c.name).where(added_cells.c.campaign_id == campaign).group_by(added_cells.c.name)
    return list(store.connection.scalars(query.order_by(func.min(added_cells.c.id))))


def add_told_file(store: Store, campaign: int, file: ToldFile) -> None:
    store.connection.execute(insert(told_files).values(campaign_id=campaign, **vars(file)))


def told_files_like(store: Store, campaign: int, file: ToldFile) -> list[ToldFile]:
    """Return the files that were told under this one's name or with its layout, the latest first."""
    query = select(told_files.c.name, told_files.c.layout, told_files.c.cells).order_by(told_files.c.id.desc())
    is_alike = (told_files.c.name == file.name) | (told_files.c.layout == file.layout)
    rows = store.connection.execute(query.where(told_files.c.campaign_id == campaign, is_alike))
    return [ToldFile(*row) for row in rows]


def last_told(store: Store, campaign: int, name: str) -> Cells:
    """Return what the file of this name said when it was last told."""
    query = select(told_files.c.cells).where(told_files.c.campaign_id == campaign, told_files.c.name == name)
    return store.connection.scalar(query.order_by(told_files.c.id.desc()).limit(1)) or {}


def add_export(store: Store, campaign: int, checksum: str) -> None:
    if not was_exported(store, campaign, checksum):
        add_told_file(store, campaign, ToldFile(_EXPORT, checksum, {}))


def was_exported(store: Store, campaign: int, checksum: str) -> bool:
    which = told_files.c.campaign_id == campaign, told_files.c.name == _EXPORT, told_files.c.layout == checksum
    return store.connection.scalar(select(told_files.c.id).where(*which).limit(1)) is not None
