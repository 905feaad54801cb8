"""Tells cheaply whether a campaign has changed."""

import hashlib
import json

from sqlalchemy import func, select

from acquire.storage.store import Store
from acquire.storage.tables import added_cells, parts, proposals


def campaign_version(store: Store, campaign: int) -> str:
    """Return a digest that changes with the settings, the rows, the proposals, the answers and the added cells.

    It leaves out the grade, which follows from those.
    """
    record = store.campaign(campaign)
    latest = [
        store.connection.scalar(select(func.max(column)).where(column.table.c.campaign_id == campaign))
        for column in (proposals.c.revision, parts.c.id, added_cells.c.id)
    ]
    facts = [record.name, record.budget, record.settings, store.answer_count(campaign), *latest]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]
