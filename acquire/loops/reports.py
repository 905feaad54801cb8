"""Status and history, from stored figures alone: no rows are read, and nothing heavy is imported."""

from types import ModuleType

from acquire.loops import labelling_reports
from acquire.loops.labelling_settings import KIND
from acquire.loops.lookup import all_campaigns
from acquire.storage.database import Database
from acquire.storage.records import Json
from acquire.storage.store import Store


def status(store: Store, campaign: int) -> Json:
    return dict(_reports_for(store, campaign).status(store, campaign))


def history(store: Store, campaign: int) -> Json:
    return dict(_reports_for(store, campaign).history(store, campaign))


def statuses(database: Database) -> list[Json]:
    if not (records := all_campaigns(database)):
        return []
    with database.read() as store:
        return [status(store, record.id) for record in records]


def _reports_for(store: Store, campaign: int) -> ModuleType:
    if store.campaign(campaign).kind == KIND:
        return labelling_reports
    from acquire.loops.tuning import reports  # Reading a space imports pydantic.

    return reports
