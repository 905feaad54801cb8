"""Deletes one campaign, with all its history."""

from sqlalchemy import delete, select

from acquire.storage.store import Store
from acquire.storage.tables import campaigns, metadata, parts, proposals


def delete_campaign(store: Store, campaign: int) -> None:
    """Delete the campaign's rows from every table, those that refer to others first."""
    if store.connection.dialect.name == "sqlite":
        # Otherwise the deleted rows stay readable in the file's free pages.
        store.connection.exec_driver_sql("PRAGMA secure_delete = ON")
        store.connection.exec_driver_sql(f"PRAGMA user_version = {store.highest_campaign_id()}")
    owned = {
        "campaign_id": [campaign],
        "part_id": select(parts.c.id).where(parts.c.campaign_id == campaign),
        "proposal_id": select(proposals.c.id).where(proposals.c.campaign_id == campaign),
    }
    for table in reversed(metadata.sorted_tables):
        for column, ids in owned.items():
            if column in table.c:
                store.connection.execute(delete(table).where(table.c[column].in_(ids)))
    store.connection.execute(delete(campaigns).where(campaigns.c.id == campaign))
