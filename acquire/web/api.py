"""Serves the JSON API: the same ask and tell, for a labelling tool or a lab robot."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from acquire.errors import InputError
from acquire.loops.core import manage
from acquire.notes import gathered_notes
from acquire.web.fit_worker import call, result_of
from acquire.web.state import Server

router = APIRouter(prefix="/api/campaigns")

Json = dict[str, Any]
Cell = str | int | float | bool | None
_MOST_AT_ONCE = 10_000


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True)


class Signed(Body):
    by: str | None = None
    """Who is labelling."""


class Ask(Signed):
    model_config = ConfigDict(json_schema_extra={"examples": [{"batch": 5}]})

    batch: int | None = Field(None, le=_MOST_AT_ONCE)
    """How many. Default: the campaign's batch."""
    pending: bool = False
    """The outstanding ones again, and no new ones."""
    hold: str | None = None
    """After this long, as in 2h, the rows go to whoever asks next."""
    given: dict[str, Cell] | None = None
    """In tuning: the contexts' values in the new trials, by name."""


class Tell(Signed):
    model_config = ConfigDict(json_schema_extra={"examples": [{"answers": {"7": "cat"}}]})

    answers: dict[str, Cell | list[Cell] | dict[str, Cell | list[Cell]]]
    """By id: a label, a list of tags, a result or a reward; or several of them, by name."""


class Ids(Signed):
    model_config = ConfigDict(json_schema_extra={"examples": [{"ids": ["7"]}]})

    ids: list[str]
    """Of rows, trials or choices."""


class Choose(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"contexts": [{"age": 30}]}]})

    contexts: list[dict[str, Cell]] = Field([{}], max_length=_MOST_AT_ONCE)
    """One object for each choice. Default: one choice, with no context."""


class Relabel(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"old": ["kitten"], "new": "cat"}]})

    old: str | list[str]
    """The classes that go."""
    new: str | list[str]
    """The class that they become; or several, to split them and ask for their rows again."""
    target: str | None = None
    """Whose classes they are, if several targets have them."""


class Rename(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"new": "pets-2"}]})

    new: str
    """The new name."""


class Delete(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"yes": False}]})

    yes: bool = False
    """Confirms it."""


@router.get("")
def campaigns(server: Server) -> Json:
    """The status of each campaign."""
    return {"campaigns": [campaign.status() for campaign in server.campaigns().values()]}


@router.get("/{name:path}/status")
def status(name: str, server: Server) -> Json:
    """Where a campaign stands, as `acquire status --json`."""
    return dict(server.campaign(name).status())


@router.get("/{name:path}/history")
def history(name: str, server: Server) -> Json:
    """Each round and proposal, as `acquire history --json`."""
    return dict(server.campaign(name).history())


@router.get("/{name:path}/best")
def best(name: str, server: Server) -> Json:
    """A tuning campaign's best trial or Pareto set, as `acquire best --json`."""
    return dict(result_of(server.reporting.start(call, server.campaign(name, "tuning").name, method="best")))


@router.post("/{name:path}/ask")
def ask(name: str, server: Server, body: Ask | None = None) -> Json:
    """The next `proposals`: rows to label, or trials to run. They are stored before they are sent."""
    campaign, body = server.campaign(name), body or Ask.model_validate({})
    options = {"batch": body.batch, "pending": body.pending, **_labelling_options(campaign, by=body.by, hold=body.hold)}
    if body.given:
        server.campaign(name, "tuning")
        options["given"] = body.given
    if body.pending:
        proposals = campaign.ask(**options)
    else:
        proposals = result_of(server.asking.start(call, name, method="ask", **options))
    return {"proposals": [asdict(proposal) for proposal in proposals]}


@router.post("/{name:path}/choose")
def choose(name: str, server: Server, body: Choose) -> Json:
    """A bandit's `proposals`: an action for each context."""
    chosen = server.asking.start(call, server.campaign(name, "bandit").name, method="choose", contexts=body.contexts)
    return {"proposals": [asdict(choice) for choice in result_of(chosen)]}


@router.post("/{name:path}/tell")
def tell(name: str, server: Server, body: Tell) -> Json:
    """Store answers: all of them, or none. Telling the same again changes nothing, so a request is safe to repeat."""
    campaign = server.campaign(name)
    with gathered_notes() as notes:
        told = campaign.tell(body.answers, **_labelling_options(campaign, by=body.by))
    return {"told": told, "notes": notes}


@router.post("/{name:path}/skip")
def skip(name: str, server: Server, body: Ids) -> Json:
    """Set pending ones aside. Gives the status."""
    campaign = server.campaign(name)
    campaign.skip(body.ids, **_labelling_options(campaign, by=body.by))
    return dict(campaign.status())


@router.post("/{name:path}/undo")
def undo(name: str, server: Server, body: Ids) -> Json:
    """Make answered or skipped ones pending again. Gives the status."""
    campaign = server.campaign(name)
    campaign.undo(body.ids, **_labelling_options(campaign, by=body.by))
    return dict(campaign.status())


@router.post("/{name:path}/relabel")
def relabel(name: str, server: Server, body: Relabel) -> Json:
    """Rename, merge or split classes. Gives the change as `relabelled`, and `notes`."""
    name = server.campaign(name, "labelling").name
    return dict(result_of(server.asking.start(_relabel, name, old=body.old, new=body.new, target=body.target)))


def _relabel(campaign: Any, old: object, new: object, target: str | None) -> Json:
    """Runs in the process that fits models, as a split orders its rows by their features."""
    with gathered_notes() as notes:
        return {"relabelled": campaign.relabel(old, new, target=target), "notes": notes}


@router.post("/{name:path}/rename")
def rename(name: str, server: Server, body: Rename) -> Json:
    """Rename a campaign. Gives the status."""
    return manage.rename(server.database, server.campaign(name).name, body.new)


@router.post("/{name:path}/delete")
def delete(name: str, server: Server, body: Delete | None = None) -> Json:
    """Delete a campaign, and count what went. Without `yes`, it is refused with a message that says what would go."""
    return {"deleted": manage.delete(server.database, server.campaign(name).name, is_confirmed=bool(body and body.yes))}


def _labelling_options(campaign: Any, **values: str | None) -> Json:
    given = {key: value for key, value in values.items() if value is not None}
    if given and not hasattr(campaign, "review"):
        raise InputError(f"{next(iter(given))} is for labelling. Leave it out.")
    return given
