"""Serves the changes to a campaign that the labelling page offers. None can name a command or a file."""

from typing import Literal

from fastapi import APIRouter

from acquire.data.cells.text import cell_text
from acquire.errors import InputError
from acquire.loops.labelling.options import Changes
from acquire.loops.labelling.page import classes, holds, questions, skips
from acquire.loops.labelling.reopen import reopen
from acquire.notes import held_notes
from acquire.web.api import Body, Json
from acquire.web.state import Server

router = APIRouter(prefix="/label")


class Settings(Body):
    budget: int | None = None
    instructions: str | None = None
    until: Literal["none"] | None = None


class Rename(Body):
    target: str
    old: str
    new: str


class NewClass(Body):
    target: str
    name: str
    description: str = ""


class Unskip(Body):
    by: str
    may_raise_by: int = 0


@router.post("/settings")
def settings(id: int, body: Settings, server: Server) -> Json:
    """Change the budget or the instructions, or lift the goal."""
    reopen(server.campaign(id, "labelling")._stored, Changes(**dict(body)))
    return {}


@router.post("/add")
def add(id: int, body: NewClass, server: Server) -> Json:
    """Add a class to a fixed list."""
    classes.add_class(server.campaign(id, "labelling")._stored, body.target, body.name, body.description)
    return {}


@router.post("/rename")
def rename(id: int, body: Rename, server: Server) -> Json:
    """Rename a class in every answer. If the new name is another class's, the two are merged."""
    campaign, new = server.campaign(id, "labelling"), cell_text(body.new)
    stored = campaign._stored
    if not new or body.target not in (question["name"] for question in questions.questions_of(stored)):
        raise InputError("Choose a class, and type its new name.")
    with stored.database.write() as store:
        is_done = questions.rename_unused(store, stored, body.target, body.old, new)
    if not is_done:
        with held_notes(drop=True):
            campaign.relabel([body.old], [new], target=body.target)
    return {}


@router.post("/unskip")
def unskip(id: int, body: Unskip, server: Server) -> Json:
    """Give a person back the rows that they skipped."""
    skips.bring_back(server.campaign(id, "labelling")._stored, body.by, body.may_raise_by)
    return {}


@router.post("/release")
def release(id: int, server: Server) -> Json:
    """Take back the rows that were handed out in a file."""
    holds.release_from_files(server.campaign(id, "labelling")._stored)
    return {}
