"""What the labelling page calls: a person's queue, their answers, and the pool's pictures."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Response

from acquire.errors import AcquireError
from acquire.loops import queues
from acquire.web.api import Body, Json
from acquire.web.backstage import call, result_of
from acquire.web.house import AtHouse, House

router = APIRouter(prefix="/campaigns/{id}", include_in_schema=False)


class Move(Body):
    action: Literal["tell", "skip", "undo"]
    id: str
    answer: str | None = None


class Visit(Body):
    by: str
    guesses: bool = False
    move: Move | None = None


@router.post("/queue")
def queue(id: int, visit: Visit, house: AtHouse) -> Json:
    """Makes the move, if there is one. It never waits for a model."""
    campaign, move = house.campaign(id, "labelling"), visit.move
    if move and move.action == "tell":
        campaign.tell({move.id: move.answer}, by=visit.by)
    elif move:
        getattr(campaign, move.action)(move.id, by=visit.by)
    found = queues.queue_of(campaign._stored, visit.by, with_guesses=visit.guesses)
    if found["held"] <= queues.LOW_WATER * found["batch"]:
        found |= _refill(house, campaign.name, visit.by, found)
    return found


@router.get("/picture")
def picture(id: int, row: str, column: str, house: AtHouse) -> Response:
    """By a row's id, never by a path."""
    if (found := queues.picture_of(house.campaign(id, "labelling")._stored, row, column)) is None:
        raise HTTPException(404, "The pool has no such picture.")
    return Response(found[0], media_type=found[1], headers={"cache-control": "private, max-age=600"})


def _refill(house: House, name: str, person: str, found: Json) -> Json:
    """It tries once for each state of the campaign, so one that has nothing to give is left in peace."""
    key = name, person
    job, _ = house.job(key, found["version"], lambda: house.asking.start(call, name, method="_top_up", by=person))
    if not job.done():
        return {"is_choosing": True}
    try:
        if result_of(job):
            house.forget(key)  # Its rows came after this queue was read.
            return {"is_choosing": True}
    except AcquireError as error:
        return {"problem": str(error)}
    return {}
