"""Defines the exported functions that draw and serve. Each imports what it needs only when it is called."""

import os
from collections.abc import Sequence
from typing import Any

from acquire.errors import InputError
from acquire.web.charts.axes import safe


def report(source: Any, out: str | os.PathLike[str], *, device: str | None = None) -> list[str]:
    """Write a report as one HTML file that needs no network, and return its opening sentences.

    Args:
        source: A campaign, or what `compare` or `evaluate` returned.
        out: The `.html` file to write.
        device: Where to fit the model, this time only.
    """
    from acquire.data.files.write import write_whole
    from acquire.web.report import page_path, report_of, standalone_page

    path, found = page_path(out), report_of(source, device)
    write_whole(path, standalone_page(found).encode(errors="replace"))
    return found.sentences


def figures(source: Any, *, device: str | None = None) -> dict[str, Any]:
    """Return the report's charts as Plotly figures, by name.

    Args:
        source: A campaign, or what `compare` or `evaluate` returned.
        device: Where to fit the model, this time only.
    """
    from plotly.graph_objects import Figure

    from acquire.web.report import report_of

    panels = report_of(source, device).panels
    titled = {"margin_t": 80, "title_y": 0.97}
    return {p.key: Figure(p.figure).update_layout(title_text=safe(p.title), **titled) for p in panels if p.figure}


def serve(db: str | None, name: str | None, host: str, port: int, token: str | None, hosts: Sequence[str]) -> None:
    try:
        from acquire.web.server import run_server
    except ImportError as error:
        raise InputError(f"serve needs the extra [web] ({error}). Install it.") from None
    run_server(db, name, host, port, token, hosts)
