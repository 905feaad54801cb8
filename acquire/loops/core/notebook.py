"""Shows batches and campaigns in a notebook."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any, TypeVar

import pandas as pd

from acquire.errors import listed
from acquire.storage.records import Json

Proposed = TypeVar("Proposed")

_SHOWN = (
    "kind", "state", "done", "pending", "failed", "skipped", "known", "open", "budget", "rounds", "classes",
    "metrics", "quality", "recall", "goal", "advice",
)  # fmt: skip


class Batch(list[Proposed]):
    """The list of proposals that `ask` and `choose` return."""

    def to_frame(self) -> pd.DataFrame:
        """Give a row for each proposal: `id`, `round`, its own values, and its reason in columns named `reason.KEY`.

        Add a column of answers to it, and `tell` takes it back.
        """
        return pd.DataFrame([_flat(proposal) for proposal in self] or {"id": [], "round": []})

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(index=False, max_rows=60, max_cols=40)


def status_html(status: Json) -> str:
    """Lay out the main keys of a status as a table."""
    rows = (
        f'<tr><th>{key}</th><td style="text-align: left">{escape(_text(status[key]))}</td></tr>'
        for key in _SHOWN
        if status.get(key) or key == "done"
    )
    return f"<table><caption><b>{escape(status['name'])}</b></caption>{''.join(rows)}</table>"


def _flat(proposal: Any) -> Json:
    fields = dict(vars(proposal))
    reason = fields.pop("reason")
    flat = {name: value for name, value in fields.items() if not isinstance(value, Mapping)}
    for values in (value for value in fields.values() if isinstance(value, Mapping)):
        # A user's column keeps its name, so that the frame can be told back. Only `id` must be ours.
        flat |= {"id (original)" if name == "id" else name: cell for name, cell in values.items()}
    return flat | dict(_cells("reason", reason))


def _cells(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and "interval" in name.split("."):
        value = dict(zip(("low", "high"), value, strict=True))
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _cells(f"{name}.{key}", inner)
    else:
        yield name, "|".join(map(str, value)) if isinstance(value, list) else value


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        told = ((key, inner) for key, inner in value.items() if inner not in (None, []))
        return listed(f"{key}: {_text(inner)}" for key, inner in told)
    if isinstance(value, list):
        return f"[{listed(map(_text, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
