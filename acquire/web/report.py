"""Reports on a campaign, a comparison or an evaluation, as one HTML page or as Plotly figures."""

import base64
import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from acquire.errors import AcquireError, InputError
from acquire.spaces.limits import shown
from acquire.web.charts import bandit, labelling, studies, tuning
from acquire.web.charts.axes import Json
from acquire.web.charts.numbers import as_told
from acquire.web.charts.parts import Panel, Report
from acquire.web.wording import plain

_MOST_ADDED_ROWS = 1000

TEMPLATES = Environment(
    loader=PackageLoader("acquire.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def report_of(source: Any, device: str | None = None) -> Report:
    if isinstance(source, Mapping) and "results" in source:
        return (studies.comparison if "seeds" in source else studies.evaluation)(dict(source))
    if not hasattr(source, "history"):
        raise InputError("A report is of a campaign, or of what compare or evaluate returned.")
    if device is not None:
        from acquire.devices import check_device

        check_device(device)
    status, problems = source.status(), list[str]()

    def attempt(find: Callable[[], Json]) -> Json:
        """Return the model's findings, or note why there are none. What is stored can be shown without a model."""
        try:
            found = find()
        except AcquireError as error:
            found = {"problems": [f"The model's figures are left out. {plain(error)}"]}
        problems.extend(found.pop("problems", ()))
        return found

    found = attempt(lambda: source._findings(device)) if status["kind"] == "labelling" else {}
    history = source.history()  # After the findings, which grade the latest model for the history too.
    if status["kind"] == "labelling":
        report = labelling.report(found.get("status", status), history, found)
    elif status["kind"] == "tuning":
        from acquire.loops.tuning.findings.report_data import findings, stored_facts

        status["advice"], snapshot = source.advise(device=device), source._stored.snapshot()
        found = attempt(lambda: findings(snapshot, source._method_objects, device))
        report = tuning.report(status, stored_facts(snapshot) | found, snapshot.settings.space)
    else:
        report = bandit.report(status, history)
    added = [_added_columns(history)] if history["added"] else []
    return replace(report, panels=[*report.panels, *added], problems=problems)


def _added_columns(history: Json) -> Panel:
    ids, added = list(history["added"])[-_MOST_ADDED_ROWS:], history["added"]
    names = list(dict.fromkeys(name for id in ids for name in added[id]))
    proposals = [*(proposal for round in history["rounds"] for proposal in round["proposals"]), *history["unasked"]]
    answers = {p["id"]: ", ".join(map(as_told, shown(p["answer"]).values())) or p["state"] for p in proposals}
    rest = f" These are the last {len(ids):,} rows of {len(added):,}." if len(ids) < len(added) else ""
    return Panel(
        "added",
        "Added columns",
        f"What was handed in beside the answers. No model learns from it.{rest}",
        header=["id", "answer", *names],
        rows=[[id, answers.get(id, ""), *(added[id].get(name, "") for name in names)] for id in ids],
    )


def page_path(out: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(out))
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"A report is an HTML file, and {path} is none. End its name with .html.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"The folder of {path} does not exist, or is read-only. Name another.")
    return path


def standalone_page(report: Report) -> str:
    """Render a report as one page, whose policy lets it run its own two scripts and fetch nothing."""
    has_charts = any(panel.figure for panel in report.panels)
    scripts = [static_text("plotly.js"), static_text("charts.js")] if has_charts else []
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests) or "'none'"
    page = TEMPLATES.get_template("standalone.html")
    style = static_text("style.css") + static_text("report.css")
    return page.render(report=report, scripts=scripts, allowed=allowed, style=style)


@cache
def static_text(name: str) -> str:
    if name == "plotly.js":
        return (files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8")
    return (files("acquire.web") / "static" / name).read_text(encoding="utf-8")
