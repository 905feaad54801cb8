"""Finds a campaign by its name, which may be left out while there is only one."""

from os import PathLike
from pathlib import Path

from acquire.errors import InputError, listed, suggest
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.records import CampaignRecord

_LONGEST_NAME = 200


@retried
def all_campaigns(database: Database) -> list[CampaignRecord]:
    if not database.exists():
        return []
    with database.read() as store:
        return store.campaigns()


def find_campaign(database: Database, name: str | None) -> CampaignRecord:
    by_name = {record.name: record for record in all_campaigns(database)}
    if not by_name:
        raise InputError(
            f"There is no campaign in {database.name}. Start one with `acquire run` or `tune`, or check --db."
        )
    if name is None and len(by_name) > 1:
        raise InputError(f"{database.name} holds several campaigns: {listed(by_name)}. Say which with --name.")
    if name is not None and name not in by_name:
        raise InputError(f"{database.name} has no campaign named {name!r}. {suggest(name, by_name)}")
    return by_name[name] if name is not None else next(iter(by_name.values()))


def campaign_named(database: Database, name: str, kind: str) -> CampaignRecord | None:
    record = {record.name: record for record in all_campaigns(database)}.get(name)
    if record and record.kind != kind:
        raise InputError(f"Campaign {name!r} is for {record.kind}, not {kind}. Start a new one with another --name.")
    return record


def campaign_name(name: str | None, source: object, default: str) -> str:
    """The name given, or else the stem of a `source` that is a file."""
    if name is None:
        if not isinstance(source, str | PathLike):
            return default
        path = Path(source)
        if path.is_dir():
            return path.resolve().name or default
        return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    if not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise InputError(f"--name {name[:40]!r} will not do. Give 1 to {_LONGEST_NAME} printable characters.")
    return name
