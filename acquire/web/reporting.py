"""From a campaign, a comparison or an evaluation to a report: as one HTML page, or as Plotly figures."""

import base64
import hashlib
import os
from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from acquire.errors import AcquireError, InputError
from acquire.web.charts import bandit, labelling, studies, tuning
from acquire.web.charts.parts import Json, Report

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
    status, history, problems = source.status(), source.history(), list[str]()

    def attempt(find: Callable[[], Json]) -> Json:
        """What is stored can be shown without a model."""
        try:
            found = find()
        except AcquireError as error:
            found = {"problems": [f"The model's figures are left out. {error}"]}
        problems.extend(found.pop("problems", ()))
        return found

    if device is not None:
        from acquire.loops.devices import find_device

        find_device(device)
    if status["kind"] == "labelling":
        report = labelling.report(status, history, attempt(lambda: source._findings(device)))
    elif status["kind"] == "tuning":
        from acquire.loops.findings.tuning import failures, findings

        snapshot = source._stored.snapshot()
        found = attempt(lambda: findings(snapshot, source._given.supplied(), device)) | {"failures": failures(snapshot)}
        report = tuning.report(status, history, found, snapshot.settings.space)
    else:
        report = bandit.report(status, history)
    report.sentences.extend(problems)
    return report


def page_path(out: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(out))
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"A report is an HTML file, and {path} is none. End its name with .html.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"The folder of {path} does not exist, or is read-only. Name another.")
    return path


def standalone_page(report: Report) -> str:
    """Its policy lets it run its own two scripts, and fetch nothing."""
    scripts = [static_text(name) for name in ("plotly.js", "charts.js")] * any(panel.figure for panel in report.panels)
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests) or "'none'"
    page = TEMPLATES.get_template("standalone.html")
    return page.render(report=report, scripts=scripts, allowed=allowed, style=static_text("style.css"))


@cache
def static_text(name: str) -> str:
    file = (
        files("plotly") / "package_data/plotly.min.js"
        if name == "plotly.js"
        else files("acquire.web") / "static" / name
    )
    return file.read_text(encoding="utf-8")
