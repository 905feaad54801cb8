"""Copies a campaign between databases."""

from acquire.errors import InputError
from acquire.loops.lookup import campaign_name, find_campaign
from acquire.loops.reports import statuses
from acquire.storage.backend import retried
from acquire.storage.copying import insert_campaign, rows_of_campaign
from acquire.storage.database import Database
from acquire.storage.records import Json


@retried
def copy_campaign(source: Database, name: str | None, target: Database, new_name: str | None) -> Json:
    record = find_campaign(source, name)
    new_name = campaign_name(new_name, None, record.name)
    with source.read() as store:
        rows = rows_of_campaign(store, record.id)
    with target.write() as store:
        if any(other.name == new_name for other in store.campaigns()):
            raise InputError(
                f"{target.name} has a campaign named {new_name!r} already. Give the copy another with --as."
            )
        insert_campaign(store, rows, new_name)
    return next(status for status in statuses(target) if status["name"] == new_name)
