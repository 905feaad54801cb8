"""Builds Plotly axes whose labels do not overprint, even on a phone."""

import html
import math
from collections.abc import Sequence
from typing import Any

from acquire.evaluation.metrics import SHARES

Json = dict[str, Any]

SHARE = {"tickformat": ".3~%"}
_PLAIN = {"automargin": True, "zeroline": False, "ticklabelstandoff": 5, "separatethousands": True}
_LONGEST_LABEL, _MOST_TICKS = 22, 5
_MANTISSAS = ((1, 2, 3, 4, 5, 6, 8), (1, 2, 5), (1, 3), (1,))


def safe(text: object) -> str:
    """Escape users' text, as Plotly reads some HTML in its own."""
    return html.escape(str(text), quote=False)


def axis(title: object = "", **options: Any) -> Json:
    return {"title": {"text": safe(title), "standoff": 8}, **_PLAIN, **options}


def metric_axis(metric: str, title: str | None = None) -> Json:
    return axis((title or metric).replace("_", " "), **(SHARE if metric in SHARES else {}))


def count_axis(title: str, most: int, **options: Any) -> Json:
    """Make an axis for whole numbers up to `most`, which has no ticks between them."""
    return axis(title, **({"dtick": 1} if most <= _MOST_TICKS else {}), **options)


def log_axis(title: object, values: Sequence[float]) -> Json:
    """Make a logarithmic axis with a few round ticks. Plotly's own are either bare digits, or too many."""
    low, high = min(values), max(values)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for mantissas in _MANTISSAS:
        ticks = [tick for power in powers for m in mantissas if low <= (tick := float(f"{m}e{power}")) <= high]
        if len(ticks) <= _MOST_TICKS:
            break
    if len(ticks) < 2:  # Over so short a range, a linear axis looks the same.
        return axis(title)
    ticks = ticks[:: math.ceil(len(ticks) / _MOST_TICKS)]
    return axis(title, type="log", tickvals=ticks, ticktext=[f"{tick:g}" for tick in ticks])


def named_axis(title: object, names: Sequence[object], **options: Any) -> Json:
    """Label an axis's positions 0, 1 and so on with names. As categories, names such as 01 and 1 would run together."""
    labels = [safe(label) for label in shortened([str(name) for name in names])]
    ticks = {"tickvals": list(range(len(names))), "ticktext": labels, "showgrid": False}
    return axis(title, **ticks, **options)


def shortened(names: Sequence[str]) -> list[str]:
    """Cut long names at their ends or, where that would make two alike, in their middles."""
    half = _LONGEST_LABEL // 2
    cut = [name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…" for name in names]
    return [
        short if short == name or cut.count(short) == 1 else f"{name[: half - 1]}…{name[-half:]}"
        for name, short in zip(names, cut, strict=True)
    ]


def view_of_curves(curves: Sequence[tuple[Sequence[float], Sequence[Sequence[float]]]]) -> Json:
    """Return the options of an axis that shows each curve's values and last interval, or none if it can show all.

    Early intervals can be so wide that beside them a curve looks flat. They are left to run off the chart.
    """
    kept = [value for values, intervals in curves for value in (*values, *(intervals[-1] if intervals else ()))]
    ends = [end for _, intervals in curves for interval in intervals for end in interval]
    room = (max(kept) - min(kept)) / 2
    low, high = min(kept) - room, max(kept) + room
    if not room or all(low - 2 * room <= end <= high + 2 * room for end in ends):
        return {}
    return {"range": [max(min(*kept, *ends), low) - room / 10, min(max(*kept, *ends), high) + room / 10]}
