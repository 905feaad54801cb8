"""The JSON API: the same ask and tell, for a labelling tool or a lab robot."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from acquire.errors import InputError
from acquire.notes import gathered_notes
from acquire.web.backstage import call, result_of
from acquire.web.house import AtHouse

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


class Tell(Signed):
    model_config = ConfigDict(json_schema_extra={"examples": [{"answers": {"7": "cat"}}]})

    answers: dict[str, Cell | dict[str, Cell]]
    """By id: a label, a result or a reward; or several results, by name."""


class Ids(Signed):
    model_config = ConfigDict(json_schema_extra={"examples": [{"ids": ["7"]}]})

    ids: list[str]
    """Of rows, trials or choices."""


class Choose(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"contexts": [{"age": 30}]}]})

    contexts: list[dict[str, Cell]] = Field([{}], max_length=_MOST_AT_ONCE)
    """One object for each choice. Default: one choice, with no context."""


@router.get("")
def campaigns(house: AtHouse) -> Json:
    """The status of each campaign."""
    return {"campaigns": [house.campaign(id).status() for id in house.ids()]}


@router.get("/{name:path}/status")
def status(name: str, house: AtHouse) -> Json:
    """Where a campaign stands, as `acquire status --json`."""
    return dict(house.campaign(name).status())


@router.get("/{name:path}/history")
def history(name: str, house: AtHouse) -> Json:
    """Each round and proposal, as `acquire history --json`."""
    return dict(house.campaign(name).history())


@router.get("/{name:path}/best")
def best(name: str, house: AtHouse) -> Json:
    """A tuning campaign's best trial or Pareto set, as `acquire best --json`."""
    return dict(result_of(house.reporting.start(call, house.campaign(name, "tuning").name, method="best")))


@router.post("/{name:path}/ask")
def ask(name: str, house: AtHouse, body: Ask | None = None) -> Json:
    """The next `proposals`: rows to label, or trials to run. They are stored before they are sent."""
    campaign, body = house.campaign(name), body or Ask.model_validate({})
    options = {"batch": body.batch, "pending": body.pending, **_for_people(campaign, by=body.by, hold=body.hold)}
    proposals = (
        campaign.ask(**options) if body.pending else result_of(house.asking.start(call, name, method="ask", **options))
    )
    return {"proposals": [asdict(proposal) for proposal in proposals]}


@router.post("/{name:path}/choose")
def choose(name: str, house: AtHouse, body: Choose) -> Json:
    """A bandit's `proposals`: an action for each context."""
    chosen = house.asking.start(call, house.campaign(name, "bandit").name, method="choose", contexts=body.contexts)
    return {"proposals": [asdict(choice) for choice in result_of(chosen)]}


@router.post("/{name:path}/tell")
def tell(name: str, house: AtHouse, body: Tell) -> Json:
    """Store answers: all of them, or none. Telling the same again changes nothing, so a request is safe to repeat."""
    campaign = house.campaign(name)
    with gathered_notes() as notes:
        told = campaign.tell(body.answers, **_for_people(campaign, by=body.by))
    return {"told": told, "notes": notes}


@router.post("/{name:path}/skip")
def skip(name: str, house: AtHouse, body: Ids) -> Json:
    """Set pending ones aside. Gives the status."""
    (campaign := house.campaign(name)).skip(body.ids, **_for_people(campaign, by=body.by))
    return dict(campaign.status())


@router.post("/{name:path}/undo")
def undo(name: str, house: AtHouse, body: Ids) -> Json:
    """Make answered or skipped ones pending again. Gives the status."""
    (campaign := house.campaign(name)).undo(body.ids, **_for_people(campaign, by=body.by))
    return dict(campaign.status())


def _for_people(campaign: Any, **values: str | None) -> Json:
    given = {key: value for key, value in values.items() if value is not None}
    if given and not hasattr(campaign, "review"):
        raise InputError(f"{next(iter(given))} is for labelling. Leave it out.")
    return given
