"""Serves the table of experiments: its page, its rows with any edits, and more trials."""

from collections import Counter, defaultdict
from contextlib import nullcontext
from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field

from acquire.errors import InputError
from acquire.loops.core.budget import budget_left
from acquire.loops.core.status import status
from acquire.loops.tuning.campaign import TuningCampaign
from acquire.loops.tuning.results.answers import TrialReader
from acquire.loops.tuning.results.wild_results import noting_wild_results
from acquire.loops.tuning.wording import sentence
from acquire.notes import gathered_notes
from acquire.storage.backend import retried
from acquire.storage.records import Json
from acquire.storage.store import Store
from acquire.web.api import Body
from acquire.web.experiments.bandit_sheet import BanditSheet
from acquire.web.experiments.edits import Edit, Editor
from acquire.web.experiments.sheet import Sheet
from acquire.web.experiments.tuning_sheet import TuningSheet
from acquire.web.fit_worker import result_of
from acquire.web.pages import page
from acquire.web.state import Server, refuse_simulation
from acquire.web.wording import plain

router = APIRouter(prefix="/campaigns/{id}", include_in_schema=False)


class Visit(Body):
    identity: str
    edits: dict[str, Edit] = Field({})
    most: int = Field(200, ge=1)
    """How many pending rows to send, and how many others."""
    keep: list[str] = Field([])
    """Rows to send in any case, as they are on screen."""


class Propose(Body):
    batch: int | None = None
    given: dict[str, str] = Field({})


@router.get("/results")
def table_page(id: int, server: Server) -> Response:
    campaign = server.campaign(id, "tuning", "bandit")
    return page("results.html", id=id, status=campaign.status(), identity=_identity(campaign))


@router.post("/trials")
def trials(id: int, visit: Visit, server: Server) -> Json:
    """Store the edits, if there are any, and return the table with the `outcomes` of those."""
    campaign, outcomes = server.campaign(id, "tuning", "bandit"), dict[str, Json]()
    if visit.identity != _identity(campaign):
        raise InputError("The server now has another campaign at this address. Reload the page.")
    with gathered_notes() as notes:
        if visit.edits:
            refuse_simulation(campaign)
            outcomes = _save(campaign, visit.edits)
    table = _table(campaign, visit.most, {*visit.keep, *visit.edits})
    return table | {"outcomes": list(outcomes.items()), "notes": list(map(plain, notes))}


@router.post("/propose")
def propose(id: int, body: Propose, server: Server) -> Json:
    campaign = server.campaign(id, "tuning")
    refuse_simulation(campaign)
    return dict(result_of(server.asking.start(_propose, campaign.name, batch=body.batch, given=body.given)))


def _propose(campaign: Any, batch: int | None, given: dict[str, str]) -> Json:
    """Runs in the process that fits models."""
    with gathered_notes() as notes:
        proposed = campaign.ask(batch, given=given)
    return {"ids": [trial.id for trial in proposed], "notes": list(map(plain, notes))}


@retried
def _identity(campaign: Any) -> str:
    """Tell a campaign from one with its id in another database, but not from itself under another name."""
    with campaign._database.read() as store:
        return f"{campaign._id} {store.created(campaign._id).isoformat()}"


def _sheet(campaign: Any, store: Store, reader: TrialReader | None = None) -> Sheet[Any]:
    if isinstance(campaign, TuningCampaign):
        return TuningSheet(campaign._stored, store, reader)
    return BanditSheet(campaign._stored, store)


@retried
def _save(campaign: Any, edits: dict[str, Edit]) -> dict[str, Json]:
    is_tuning = isinstance(campaign, TuningCampaign)
    reader = TrialReader(campaign._stored) if is_tuning else None  # Before the transaction, as it opens its own.
    noting = noting_wild_results(campaign._stored) if is_tuning else nullcontext()
    with noting, campaign._database.write() as store:
        editor = Editor(_sheet(campaign, store, reader), store, campaign._id)
        return {id: editor.outcome_of(id, edit) for id, edit in edits.items()}


@retried
def _table(campaign: Any, most: int, keep: set[str]) -> Json:
    """Pending rows come first, in the order of a batch's file, and then the others with the latest round first."""
    with campaign._database.read() as store:
        sheet, standing = _sheet(campaign, store), status(store, campaign._id)
        pending = [record for record in sheet.records.values() if record.state == "pending"]
        others = sorted((r for r in sheet.records.values() if r.state != "pending"), key=lambda r: -(r.round or 0))
        records = [r for group in (pending, others) for place, r in enumerate(group) if place < most or r.key in keep]
        log = defaultdict[str, list[Json]](list)
        for entry in store.answer_log(campaign._id, [record.key for record in records]):
            log[entry.key] += [entry.answer] if entry.answer else []
    best, advice = {trial["id"] for trial in standing.get("best", [])}, standing.get("advice")
    left = budget_left(standing["budget"], list(sheet.records.values()))
    rows = [
        {
            "id": record.key,
            "state": "running" if record.holder else record.state,
            "cells": sheet.cells(record),
            "captions": sheet.captions(record, log[record.key]),
            "is_locked": sheet.is_locked(record),
            "is_best": record.key in best,
            "remark": sheet.remark(record),
        }
        for record in records
    ]
    return {
        "noun": sheet.noun,
        "columns": [vars(c) | {"key": c.key, "is_editable": c.is_editable} for c in sheet.columns()],
        "rows": rows,
        "left_out": len(sheet.records) - len(rows),
        "counts": Counter(record.state for record in sheet.records.values()),
        "budget_left": left,
        "is_used_up": standing.get("open") == 0 and not standing.get("queued"),
        "advice": plain(sentence(advice)) if standing["kind"] == "tuning" and advice and advice["verdict"] else "",
    }
