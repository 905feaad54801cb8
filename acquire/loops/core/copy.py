"""Copies a campaign between databases."""

from acquire.errors import InputError
from acquire.loops.core.lookup import campaign_name, find_campaign
from acquire.loops.core.status import statuses
from acquire.storage.backend import retried
from acquire.storage.copying import insert_campaign, rows_of_campaign
from acquire.storage.database import Database, Location
from acquire.storage.records import Json


@retried
def copy_campaign(source: Database, name: str | None, to: Location, new_name: str | None) -> Json:
    record = find_campaign(source, name)
    new_name = campaign_name(new_name, None, record.name)
    with source.read() as store:
        rows = rows_of_campaign(store, record.id)
    target = _target(to)
    with target.write() as store:
        if any(other.name == new_name for other in store.campaigns()):
            raise InputError(
                f"{target.name} has a campaign named {new_name!r} already. Give the copy another with --as."
            )
        insert_campaign(store, rows, new_name)
    return next(status for status in statuses(target) if status["name"] == new_name)


def _target(to: Location) -> Database:
    try:
        (target := Database(to)).exists()
    except InputError as error:
        raise InputError(str(error).replace("--db", "--to")) from None
    if not target.lasts:
        raise InputError("A copy in memory would be lost at once. Give --to a file, or a URL.")
    return target
