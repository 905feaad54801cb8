"""Serves the one route that the page polls: it stores a move, and returns the person's queue."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial
from typing import Any

from fastapi import APIRouter
from pydantic import Field

from acquire.errors import AcquireError
from acquire.loops.labelling.page import holds, moves, skips
from acquire.loops.labelling.page.questions import questions_of
from acquire.loops.labelling.page.queue import Queue, queue_of
from acquire.notes import logger
from acquire.web.api import Body, Json
from acquire.web.fit_worker import call, result_of
from acquire.web.labelling_api import wording
from acquire.web.state import Server, ServerState
from acquire.web.wording import plain

router = APIRouter()


class Move(Body):
    """See `moves.Move`."""

    action: moves.Action
    id: str
    answer: dict[str, float | str] | str | None = None
    version: int | None = None
    new_classes: list[str] = Field(default_factory=list)
    note: str = ""
    was: str = ""


class Visit(Body):
    by: str
    guesses: bool = False
    move: Move | None = None
    known: list[str] = Field(default_factory=list)
    """The rows whose cells the page has."""
    is_active: bool = True
    """Whether the person has been at the page lately. Only then are their holds renewed."""
    may_fit: bool = True
    """Whether a model may be fitted for them. After a failure, the page waits before it asks for that again."""
    review: str | None = None
    """Asks for doubted answers in place of new rows. Each new value starts a new search for them."""


@router.post("/queue")
def queue(id: int, visit: Visit, server: Server) -> Json:
    """Make the move, if there is one, and return the person's queue. It never waits for a model."""
    campaign = server.campaign(id, "labelling")
    stored = campaign._stored
    if visit.is_active:
        holds.renew(stored, visit.by)
    moved = moves.make_move(stored, visit.by, moves.Move(**dict(visit.move))) if visit.move else None
    read_queue = partial(queue_of, stored, visit.by, with_guesses=visit.guesses, known=set(visit.known))
    if visit.review is None:
        found = read_queue(suspects=None)
        work = _refill(server, campaign, visit, found)
    else:
        work = _find_suspects(server, campaign.name, visit)
        found = read_queue(suspects=work.pop("result", {}).get("suspects", []))
    is_over = not found.waiting and not work
    ending = wording.ending(found, is_review=visit.review is not None) if is_over else None
    return _reply(found, questions_of(stored)) | work | {"moved": moved, "ending": ending}


def _reply(found: Queue, questions: list[Json]) -> Json:
    status, first = found.status, questions[0]
    return {
        "person": found.person,
        "questions": questions,
        "items": found.items,
        "recent": found.recent,
        "held": found.waiting,
        "skipped": {"rows": len(found.skipped), "budget_short": skips.budget_short(found.skipped, found.room)},
        "undoable": [row["id"] for row in found.recent if row["can_undo"]],
        "classes": None if first["kind"] == "number" else [entry["name"] for entry in first["classes"]],
        "is_closed": first["is_closed"],
        "mine": status["people"].get(found.person, {}).get("answers", 0),
        "conflicts": (status["agreement"] or {}).get("conflicts", 0),
        "has_suggestions": found.has_suggestions,
        "goal": wording.goal(status),
        "version": _version(found),
        **{key: status[key] for key in ("done", "budget", "batch", "state", "instructions")},
    }


def _version(found: Queue) -> list[object]:
    """Changes with anything that could let more rows be asked for."""
    keys = "rounds", "budget", "rows", "done", "pending", "skipped", "goal", "overlap"
    return [*(found.status[key] for key in keys), found.holders.total()]


def _refill(server: ServerState, campaign: Any, visit: Visit, found: Queue) -> Json:
    """Start choosing more rows for a person, only once for each state of the campaign, in case there are none."""
    status, key = found.status, ("rows", campaign.name, found.person)
    if status["answers_from"] == "simulation" or found.waiting > holds.LOW_WATER * status["batch"]:
        return {}
    # The budget's last places stay free while the person has rows, so that they can still undo a skip.
    if found.waiting and found.room is not None and found.room <= sum(row["is_skipped"] for row in found.recent):
        return {}
    is_finished = status["state"] == "done" or (status["state"] == "exhausted" and not status["overlap"])
    if not (visit.is_active and visit.may_fit):
        return {} if is_finished else {"is_paused": True}
    start = partial(server.asking.start, holds.top_up, campaign.name, by=visit.by)
    if is_finished:  # The job only grades the last answers, so nobody waits for it.
        server.job(key, _version(found), start)
        return {}
    work = _work(server, key, _version(found), start)
    if work.pop("result", 0):
        server.forget(key)  # Its rows came after this queue was read.
        return {"is_choosing": True}
    return work


def _find_suspects(server: ServerState, name: str, visit: Visit) -> Json:
    if not visit.may_fit:
        return {"is_paused": True}
    key = "suspects", name, visit.by, visit.review
    return _work(server, key, None, lambda: server.asking.start(call, name, method="review"))


def _work(server: ServerState, key: Hashable, version: object, start: Callable[[], Future[Any]]) -> Json:
    """Return `is_choosing`, a `result` or a `problem`. A failure is not kept, as its cause may be mended."""
    job, is_current = server.job(key, version, start)
    if not job.done() or not is_current:
        return {"is_choosing": True}
    try:
        return {"result": result_of(job)}
    except Exception as error:  # The move is stored by now, so the reply must say so whatever went wrong.
        server.forget(key)
        if isinstance(error, AcquireError):
            return {"problem": plain(error)}
        logger.exception("A model could not be fitted.")
        return {"problem": "The server met a fault, which its log describes."}
