"""Builds status and history from stored figures alone: no rows are read, and nothing heavy is imported."""

from collections import Counter
from collections.abc import Callable, Sequence

from acquire.loops.core.budget import last_round
from acquire.loops.core.kind import status_module
from acquire.loops.core.lookup import all_campaigns, find_campaign
from acquire.loops.core.settings import CampaignSettings
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.records import CampaignRecord, Json, ProposalRecord, RoundRecord
from acquire.storage.store import Store
from acquire.storage.told import cell_log, standing_cells

_POINTS_IN_A_CURVE = 30


def status(store: Store, campaign: int) -> Json:
    return status_module(store.campaign(campaign).kind).status(store, campaign)


def history(store: Store, campaign: int) -> Json:
    record = store.campaign(campaign)
    found, log = status_module(record.kind).history(store, campaign), cell_log(store, campaign)
    added = standing_cells(log)
    for proposals in [*(round["proposals"] for round in found["rounds"]), found["unasked"]]:
        for proposal in proposals:
            proposal["added"] = added.get(proposal["id"], {})
    added_log = [{"id": cell.key, "column": cell.name, "value": cell.value, "by": cell.person} for cell in log]
    return {"name": record.name, "kind": record.kind, **found, "added": added, "added_log": added_log}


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


def shared_status(
    record: CampaignRecord,
    settings: CampaignSettings,
    proposals: Sequence[ProposalRecord],
    *,
    left: int | None,
    has_more: bool,
    is_awaited: bool = False,
) -> Json:
    """The keys that every kind's status has.

    `left` is the budget that is left, and `has_more` whether anything is left to propose. `is_awaited` says that an
    answer is outstanding though no proposal is pending, as a second opinion may be.
    """
    states, can_ask = Counter(proposal.state for proposal in proposals), has_more and left != 0
    is_automatic = settings.answers_from != "people"
    if not can_ask and not states["pending"] and not is_awaited:
        state = "done" if left == 0 else "exhausted"
    elif settings.simulate or (is_automatic and (can_ask or any(p.holder is not None for p in proposals))):
        state = "running"
    else:
        state = "waiting"
    return {
        "name": record.name,
        "kind": record.kind,
        "state": state,
        "budget": record.budget,
        **{name: states[name] for name in ("done", "pending", "failed", "skipped")},
        "rounds": last_round(proposals),
        "answers_from": settings.answers_from,
        "strategy": settings.strategy,
        "surrogate": settings.surrogate,
        "seed": record.seed,
    }


def round_summary(record: RoundRecord) -> Json:
    return {
        "round": record.number,
        "strategy": record.strategy,
        "surrogate": record.surrogate,
        "device": record.device,
        "seconds": {"fit": record.fit_seconds, "select": record.select_seconds},
    }


def thinned(curve: Sequence[float]) -> list[float]:
    """Keep few enough evenly spaced values for a line of text, the last among them."""
    step = len(curve) // (_POINTS_IN_A_CURVE + 1) + 1
    return list(curve[(len(curve) - 1) % step :: step])
