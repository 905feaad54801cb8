"""The server's pages."""

import json
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse

from acquire.data.parameters import value_text
from acquire.web.api import Json
from acquire.web.backstage import result_of
from acquire.web.charts.parts import number
from acquire.web.house import AtHouse
from acquire.web.reporting import TEMPLATES, report_of, static_text

router = APIRouter(include_in_schema=False)

_STATIC = {"style.css": "text/css"} | dict.fromkeys(
    ["plotly.js", "charts.js", "live.js", "label.js", "outbox.js", "choices.js", "results.js"], "text/javascript"
)
_MOST_IN_A_FORM = 200


@router.get("/")
def index(house: AtHouse) -> Response:
    campaigns = [(id, house.campaign(id).status()) for id in house.ids()]
    return _page("index.html", campaigns=campaigns, number=number, database=house.database.name.rpartition("/")[2])


@router.get("/campaigns/{id}")
def live_report(id: int, house: AtHouse) -> Response:
    return _page("live.html", id=id, status=house.campaign(id).status())


@router.get("/campaigns/{id}/report")
def report_body(id: int, house: AtHouse, shown: str = "") -> Json:
    """The page asks again and again. It gets `html` whenever there is a newer report than the one `shown`."""
    campaign = house.campaign(id)
    version = json.dumps(campaign.status(), sort_keys=True)
    job, is_current = house.job(("report", id), version, lambda: house.reporting.start(report_of, campaign.name))
    if not job.done():
        return {"is_busy": True}
    if job.exception():
        house.forget(("report", id))
    report, stamp = result_of(job), f"{hash(version):x}"
    return (
        {}
        if shown == stamp and is_current
        else {"html": TEMPLATES.get_template("report.html").render(report=report), "stamp": stamp}
    )


@router.get("/campaigns/{id}/label")
def labelling_page(id: int, house: AtHouse) -> Response:
    campaign = house.campaign(id, "labelling")
    return _page("label.html", id=id, status=campaign.status(), store=campaign._identity())


@router.get("/campaigns/{id}/results")
def results_form(id: int, house: AtHouse) -> Response:
    campaign = house.campaign(id, "tuning", "bandit")
    status, pending = campaign.status(), campaign.ask(pending=True)
    rows = [(p.id, p.parameters if hasattr(p, "parameters") else {"action": p.action, **p.context}) for p in pending]
    shown = [
        (key, {name: value_text(value) for name, value in values.items()}) for key, values in rows[:_MOST_IN_A_FORM]
    ]
    stored = {t.key: t.results for t in campaign._stored.snapshot().trials} if status["kind"] == "tuning" else {}
    targets = status.get("targets", ["reward"])
    return _page("results.html", id=id, status=status, rows=shown, targets=targets, stored=stored)


@router.get("/docs")
def api_page(request: Request) -> Response:
    """From the OpenAPI document. Swagger's own page would need the internet."""
    return _page(
        "api.html", operations=list(_operations(request.app.openapi())), base=str(request.base_url).rstrip("/")
    )


@router.get("/static/{name}")
def static(name: str) -> Response:
    if name not in _STATIC:
        raise HTTPException(404, "There is no such file.")
    return Response(static_text(name), media_type=_STATIC[name], headers={"cache-control": "private, max-age=600"})


def _page(template: str, **values: Any) -> Response:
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
