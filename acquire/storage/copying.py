"""Copies one campaign, with all its history, into another database."""

from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Table, insert, select

from acquire.storage.store import Store
from acquire.storage.tables import (
    added_cells,
    answers,
    assignments,
    campaigns,
    chunks,
    parts,
    proposals,
    rounds,
    told_files,
)

Rows = dict[str, list[dict[str, Any]]]


def rows_of_campaign(store: Store, campaign: int) -> Rows:
    """Return a campaign's rows by table, each table after those that it refers to."""

    def rows(table: Table, condition: ColumnElement[bool]) -> list[dict[str, Any]]:
        query = select(table).where(condition).order_by(*table.primary_key)
        return [dict(row) for row in store.connection.execute(query).mappings()]

    def ids(table: Table) -> Any:
        return select(table.c.id).where(table.c.campaign_id == campaign)

    return {
        "campaigns": rows(campaigns, campaigns.c.id == campaign),
        **{table.name: rows(table, table.c.campaign_id == campaign) for table in (parts, rounds, proposals)},
        **{table.name: rows(table, table.c.campaign_id == campaign) for table in (added_cells, told_files)},
        "chunks": rows(chunks, chunks.c.part_id.in_(ids(parts))),
        **{table.name: rows(table, table.c.proposal_id.in_(ids(proposals))) for table in (answers, assignments)},
    }


def insert_campaign(store: Store, rows: Rows, name: str) -> None:
    """Insert a campaign's rows under new ids in the same order. Leases are released, so the copy can take them up."""
    new_ids: dict[str, dict[int, int]] = {}
    named = {"name": name, **store.unused_campaign_id()}

    def moved(table: str) -> Iterator[Mapping[str, Any]]:
        for row in rows[table]:
            parents = {column: ids[row[column]] for column, ids in new_ids.items() if column in row}
            own = named if table == "campaigns" else {"holder": ""} if row.get("holder") else {}
            yield {column: value for column, value in row.items() if column != "id"} | parents | own

    for table in (campaigns.metadata.tables[table] for table in rows if rows[table]):
        if table in (campaigns, parts, proposals):
            query = insert(table).returning(table.c.id, sort_by_parameter_order=True)
            given = store.connection.scalars(query, list(moved(table.name)))
            new_ids[f"{table.name[:-1]}_id"] = dict(zip((row["id"] for row in rows[table.name]), given, strict=True))
        else:
            store.connection.execute(insert(table), list(moved(table.name)))
