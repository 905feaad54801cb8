"""Serves the page that starts a campaign: upload a table, see how it is read, and create the campaign."""

from pathlib import Path

from fastapi import APIRouter, Depends, HTTPException, Response

import acquire
from acquire.errors import InputError
from acquire.loops.core.lookup import all_campaigns, campaign_name
from acquire.storage.database import Database
from acquire.web.api import Json
from acquire.web.fit_worker import result_of
from acquire.web.pages import page
from acquire.web.setup.choices import Choices
from acquire.web.setup.preview import preview, sheets_of
from acquire.web.setup.reading import Layout, conventions
from acquire.web.state import Server
from acquire.web.uploads import TABLE_FORMATS, Content, messages_about
from acquire.web.wording import for_setup


def _require_every_campaign(server: Server) -> None:
    if not server.serves_all:
        raise HTTPException(403, "This server was started for one campaign, so it cannot start another.")


router = APIRouter(prefix="/new", include_in_schema=False, dependencies=[Depends(_require_every_campaign)])


@router.get("")
def setup_page() -> Response:
    return page("setup.html", formats=TABLE_FORMATS)


@router.post("/upload")
def upload(name: str, content: Content, server: Server) -> Json:
    key = server.uploads.add(name, content)
    return {"upload": key, **sheets_of(server.uploads.path(key))}


@router.post("/preview")
def read_columns(choices: Choices, server: Server) -> Json:
    return preview(server.uploads.path(choices.upload), choices)


@router.post("/create")
def create(choices: Choices, server: Server) -> Json:
    path = server.uploads.path(choices.upload)
    created = result_of(server.asking.start_on_database(_create, path=path, choices=choices))
    server.uploads.remove(choices.upload)
    return dict(created)


def _create(db: str | None, path: Path, choices: Choices) -> Json:
    """Runs in the process that fits models, as texts need an encoder."""
    name = campaign_name(choices.name.strip() or None, path, "")
    if any(record.name == name for record in all_campaigns(Database(db))):  # The library would change that one.
        raise InputError(f"There is a campaign named {name!r} already. Give this one another name.")
    with conventions(choices), messages_about(path, for_setup) as notes:
        layout = Layout.of(path, choices)
        readings, keywords = layout.readings(), layout.keywords()
        keywords |= {"name": name, "db": db, "batch": choices.batch, "budget": choices.budget, "sheet": choices.sheet}
        if choices.job == "tune":
            id = acquire.tune(path, **keywords, **choices.tuning_goals())._id
        else:
            unanswered = [name for name in choices.target_names if not any(layout.source.target_cells(name))]
            keywords |= choices.labelling_goals(unanswered)
            if "text" in readings.values() and not choices.is_pretrained:
                keywords["encoder"] = "tfidf"
            id = acquire.label(path, instructions=choices.instructions or None, **keywords)._id
    return {"id": id, "notes": notes}
