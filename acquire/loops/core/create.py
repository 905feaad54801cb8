"""Stores a new campaign of any kind."""

from collections.abc import Callable

from acquire.loops.core.settings import CampaignSettings
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.store import Store


@retried
def create_campaign(
    database: Database,
    name: str,
    settings: CampaignSettings,
    seed: int,
    budget: int | None,
    save_inputs: Callable[[Store, int], None],
) -> int | None:
    """Store a campaign and its inputs in one transaction. Returns its id, or None if another process took the name."""
    with database.write() as store:
        if any(record.name == name for record in store.campaigns()):
            return None
        campaign = store.add_campaign(name, settings.kind, seed, budget, settings.to_json())
        save_inputs(store, campaign)
    return campaign
