"""Serves a row's pictures and whole text."""

from fastapi import APIRouter, HTTPException, Response

from acquire.data.pools.pool import Pool
from acquire.loops.labelling.page.content import contents_of, picture_of
from acquire.loops.labelling.stored import StoredLabelling
from acquire.storage.backend import retried
from acquire.web.api import Json
from acquire.web.state import Server

router = APIRouter()


@router.get("/picture")
def picture(id: int, row: str, column: str, server: Server, zoomed: bool = False) -> Response:
    """Serve a picture by its row's id, never by a path."""
    if (found := picture_of(_pool(server.campaign(id, "labelling")._stored), row, column, is_zoomed=zoomed)) is None:
        raise HTTPException(404, "The pool has no such picture.")
    return Response(found[0], media_type=found[1], headers={"cache-control": "private, max-age=600"})


@router.get("/cells")
def cells(id: int, row: str, server: Server) -> Json:
    """Serve all of a row that the queue gave only the start of."""
    if not (found := contents_of(_pool(server.campaign(id, "labelling")._stored), [row], is_whole=True)):
        raise HTTPException(404, "The pool has no such row.")
    return found[row]


@retried
def _pool(stored: StoredLabelling) -> Pool:
    with stored.database.read() as store:
        return stored.pool(store)
