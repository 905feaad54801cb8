"""Serves a campaign's files: batches, answers and the model to download, and filled batches to upload."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Response
from pydantic import Field

import acquire
from acquire.data.cells.text import cell_text
from acquire.data.files import label_studio
from acquire.errors import InputError, counted, listed
from acquire.loops.core.batch_files import file_stem
from acquire.loops.labelling.campaign import LabellingCampaign
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.tuning.campaign import TuningCampaign
from acquire.spaces.limits import shown
from acquire.web.api import Body, Json
from acquire.web.fit_worker import result_of
from acquire.web.pages import page
from acquire.web.state import Server, refuse_simulation
from acquire.web.uploads import TABLE_FORMATS, Content, messages_about

router = APIRouter(prefix="/campaigns/{id}", include_in_schema=False)

_BATCH_FORMATS = (*TABLE_FORMATS, label_studio.FORMAT)
# Proxies commonly take 4 KiB of headers.
_LONGEST_NOTES = 400


class Download(Body):
    what: Literal["batch", "pending", "answers", "all", "model", "report"]
    format: Literal["csv", "xlsx", "ris"] = "csv"
    batch: int | None = Field(None, le=10_000)
    by: str | None = None


class Budget(Body):
    budget: int


@router.get("/files")
def files_page(id: int, server: Server) -> Response:
    campaign = server.campaign(id)
    settings = campaign._stored.record().settings
    is_references = "type_of_reference" in settings.get("schema", {}).get("kinds", {})
    return page(
        "files.html",
        id=id,
        status=campaign.status(),
        batch=settings["batch"],
        formats=_BATCH_FORMATS,
        is_references=is_references,
    )


@router.post("/download")
def download(id: int, wanted: Download, server: Server) -> Response:
    """Give a file, with any notes about it in the header `acquire-notes`. A new batch is stored before it is sent."""
    campaign = server.campaign(id)
    if wanted.what == "batch":
        refuse_simulation(campaign)
    if wanted.what in ("pending", "answers") or (wanted.what == "all" and isinstance(campaign, TuningCampaign)):
        name, content, notes = _written(campaign, wanted)
    else:
        worker = server.asking if wanted.what == "batch" else server.reporting
        name, content, notes = result_of(worker.start(_written, campaign.name, wanted=wanted))
    headers = {
        "content-disposition": f"attachment; filename*=UTF-8''{quote(name)}",
        "acquire-notes": json.dumps(" ".join(notes)[:_LONGEST_NOTES]),
    }
    return Response(content, media_type="application/octet-stream", headers=headers)


@router.post("/upload")
def upload(id: int, name: str, content: Content, server: Server, by: str = "", overrule: bool = False) -> Json:
    """Store a filled batch, whole or not at all, and name each answer that it replaced."""
    campaign = server.campaign(id)
    refuse_simulation(campaign)
    key, before = server.uploads.add(name, content, _BATCH_FORMATS), _answers(campaign)
    try:
        with messages_about(path := server.uploads.path(key)) as notes:
            told = campaign.tell(path, overrule=overrule, **_signed(campaign, by))
    finally:
        server.uploads.remove(key)
    after = _answers(campaign)
    replaced = [
        f"id {id} had {old}, and now has {after.get(id, {}).get(name, 'none')}"
        for id, answer in before.items()
        for name, old in answer.items()
        if after.get(id, {}).get(name) != old
    ]
    if replaced:
        notes.insert(0, f"The file replaced {counted(len(replaced), 'saved answer')}: {listed(replaced, 20)}.")
    return {"told": told, "notes": notes}


@router.post("/budget")
def set_budget(id: int, body: Budget, server: Server) -> Json:
    campaign = server.campaign(id, "labelling", "tuning")
    return {"budget": acquire.resume(campaign.name, budget=body.budget, db=server.db).status()["budget"]}


def _written(campaign: Any, wanted: Download) -> tuple[str, bytes, list[str]]:
    """Return a file's name, its content, and notes. What needs a model runs in a process that fits them."""
    with tempfile.TemporaryDirectory() as folder:
        suffix = {"model": "", "report": ".html"}.get(wanted.what, f".{wanted.format}")
        path = Path(folder, f"{file_stem(campaign.name)}-{wanted.what}{suffix}")
        with messages_about(path) as notes:
            name, path = _write(campaign, wanted, path)
        return name, path.read_bytes(), notes


def _write(campaign: Any, wanted: Download, path: Path) -> tuple[str, Path]:
    if wanted.what in ("batch", "pending"):
        is_new = wanted.what == "batch"
        size = {"batch": wanted.batch} if is_new else {"pending": True}
        if not (batch := campaign.ask(**size, out=path, **_signed(campaign, wanted.by))):
            raise InputError("The budget is spent, or nothing is left to propose." if is_new else "Nothing is pending.")
        stem = file_stem("-".join(filter(None, [campaign.name, wanted.by])))
        return f"{stem}-batch-{max(proposal.round for proposal in batch)}{path.suffix}", path
    if wanted.what == "report":
        acquire.report(campaign, path)
    elif wanted.what == "model" and hasattr(campaign, "model"):
        campaign.model().save(path)
        path = Path(shutil.make_archive(str(path), "zip", path.parent, path.name))
    elif wanted.what == "answers":
        campaign.export(path)
    elif wanted.what == "all" and isinstance(campaign, LabellingCampaign | TuningCampaign):
        campaign.export(path, all=True)
    else:
        raise InputError("This kind of campaign has no such file.")
    return path.name, path


def _signed(campaign: Any, by: str | None) -> Json:
    """Only labelling keeps track of people."""
    return {"by": by} if by and isinstance(campaign, LabellingCampaign) else {}


def _answers(campaign: Any) -> dict[str, dict[str, str]]:
    """Give each row's answers as text, by id and then by target."""
    answers = {proposal.key: proposal.answer for proposal in campaign._stored.proposals() if proposal.answer}
    if isinstance(campaign, LabellingCampaign):
        settings = LabellingSettings.of(campaign._stored.record())
        answers = {id: settings.by_target(answer[settings.target]) for id, answer in answers.items()}
    return {id: {name: cell_text(value) for name, value in shown(answer).items()} for id, answer in answers.items()}
