"""Serves the HTML pages and their static files."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse

from acquire.web.api import Json
from acquire.web.fit_worker import result_of
from acquire.web.home import card_of
from acquire.web.report import TEMPLATES, report_of, static_text
from acquire.web.security import LARGEST_UPLOAD, TOO_LARGE_AN_UPLOAD
from acquire.web.state import Server

router = APIRouter(include_in_schema=False)

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
_FOLDER = Path(__file__).with_name("static")
_STATIC = {"plotly.js", *(f.relative_to(_FOLDER).as_posix() for f in _FOLDER.rglob("*") if f.suffix in _MEDIA_TYPES)}
TEMPLATES.globals |= {"largest_upload": LARGEST_UPLOAD, "too_large": TOO_LARGE_AN_UPLOAD}


@router.get("/")
def index(server: Server) -> Response:
    cards = [card_of(id, campaign.status()) for id, campaign in server.campaigns().items()]
    database = server.database.name.rpartition("/")[2]
    return page("index.html", campaigns=cards, database=database, can_create=server.serves_all)


@router.get("/campaigns/{id}")
def live_report(id: int, server: Server) -> Response:
    return page("live.html", id=id, status=server.campaign(id).status())


@router.get("/campaigns/{id}/report")
def report_body(id: int, server: Server, shown: str = "", is_waiting: bool = False) -> Json:
    """Answer the page's polling, with `html` whenever there is a newer report than that of the version `shown`.

    A page that `is_waiting` gets its report though answers came in meanwhile, or a busy campaign would never have one.
    """
    campaign = server.campaign(id)
    if (version := campaign._stored.version()) == shown:
        return {}
    start = partial(server.reporting.start, report_of, campaign.name)
    job, is_current = server.job(("report", id), version, start, is_awaited=is_waiting)
    if not job.done():
        return {"is_busy": True}
    if job.exception():
        server.forget(("report", id))
    html = TEMPLATES.get_template("report.html").render(report=result_of(job))
    return {"html": html, "version": version if is_current else "", "is_busy": not is_current}


@router.get("/campaigns/{id}/label")
def labelling_page(id: int, server: Server) -> Response:
    campaign = server.campaign(id, "labelling")
    return page("label.html", id=id, status=campaign.status(), store=campaign._identity())


@router.get("/docs")
def api_page(request: Request) -> Response:
    """Render the OpenAPI document. Swagger's own page would need the internet."""
    operations = list(_operations(request.app.openapi()))
    return page("api.html", operations=operations, base=str(request.base_url).rstrip("/"))


@router.get("/static/{name:path}")
def static(name: str, request: Request) -> Response:
    """Serve a script or a stylesheet. Browsers check their copy each time, so two versions' modules never mix."""
    if name not in _STATIC:
        raise HTTPException(404, "There is no such file.")
    text = static_text(name)
    headers = {"cache-control": "private, no-cache", "etag": f'"{hash(text):x}"'}
    if request.headers.get("if-none-match") == headers["etag"]:
        return Response(status_code=304, headers=headers)
    return Response(text, media_type=_MEDIA_TYPES[Path(name).suffix], headers=headers)


def page(template: str, **values: Any) -> Response:
    return HTMLResponse(TEMPLATES.get_template(template).render(values))


def _operations(document: Json) -> Iterator[Json]:
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            name = body.get("anyOf", [body])[0].get("$ref", "").rpartition("/")[2]
            schema = document["components"]["schemas"].get(name, {})
            example = json.dumps(schema["examples"][0]) if schema else None
            yield {
                "method": method.upper(),
                "path": path,
                "summary": operation["description"],
                "schema": schema,
                "example": example,
            }
