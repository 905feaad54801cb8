"""Status and history, from stored figures alone: no rows are read, and nothing heavy is imported."""

from collections.abc import Callable
from types import ModuleType

from acquire.loops import labelling_reports
from acquire.loops.bandit import reports as bandit_reports
from acquire.loops.labelling_settings import KIND
from acquire.loops.lookup import all_campaigns, find_campaign
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.records import Json
from acquire.storage.store import Store


def status(store: Store, campaign: int) -> Json:
    return dict(_reports_for(store, campaign).status(store, campaign))


def history(store: Store, campaign: int) -> Json:
    return dict(_reports_for(store, campaign).history(store, campaign))


@retried
def statuses(database: Database) -> list[Json]:
    if not (records := all_campaigns(database)):
        return []
    with database.read() as store:
        return [status(store, record.id) for record in records]


@retried
def report_of(database: Database, name: str | None, report: Callable[[Store, int], Json]) -> Json:
    record = find_campaign(database, name)
    with database.read() as store:
        return report(store, record.id)


def _reports_for(store: Store, campaign: int) -> ModuleType:
    if (kind := store.campaign(campaign).kind) != "tuning":
        return labelling_reports if kind == KIND else bandit_reports
    from acquire.loops.tuning import reports  # Reading a space imports pydantic.

    return reports
