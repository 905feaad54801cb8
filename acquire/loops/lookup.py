"""Finds a campaign by its name, which may be left out while there is only one."""

from acquire.errors import InputError, listed, suggest
from acquire.storage.database import Database
from acquire.storage.records import CampaignRecord


def all_campaigns(database: Database) -> list[CampaignRecord]:
    if not database.exists():
        return []
    with database.read() as store:
        return store.campaigns()


def find_campaign(database: Database, name: str | None) -> CampaignRecord:
    by_name = {record.name: record for record in all_campaigns(database)}
    if not by_name:
        raise InputError(f"There is no campaign in {database.name}. Start one with `acquire run`, or check --db.")
    if name is None and len(by_name) > 1:
        raise InputError(f"{database.name} holds several campaigns: {listed(by_name)}. Say which with --name.")
    if name is not None and name not in by_name:
        raise InputError(f"{database.name} has no campaign named {name!r}. {suggest(name, by_name)}")
    return by_name[name] if name is not None else next(iter(by_name.values()))
