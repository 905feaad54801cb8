"""Draws what a result must meet, or should match, on any chart that has it as an axis."""

import math
from collections.abc import Sequence

from acquire.spaces.space import Space
from acquire.web.charts.axes import Json, axis, log_axis, safe
from acquire.web.charts.parts import COLOURS, RED, spanning

_WIDE_RANGE = 300


def goal_lines(space: Space, name: str, along: str) -> list[Json]:
    """Return a labelled Plotly shape for each limit on the result, which is plotted `along` x or y."""
    return [
        {"type": "line", "line": {"color": colour, "dash": "dash", "width": 1.5}, **spanning(along, limit, limit)}
        | {"name": safe(text), "showlegend": is_first}
        for limit, text, colour, is_first in _limits(space, name)
    ]


def result_axis(space: Space, name: str, values: Sequence[float]) -> Json:
    values = [*values, *(limit for limit, *_ in _limits(space, name))]
    is_wide = min(values) > 0 and max(values) > _WIDE_RANGE * min(values)
    return log_axis(name, values) if is_wide else axis(name)


def _limits(space: Space, name: str) -> list[tuple[float, str, str, bool]]:
    """List each limit with its text, its colour, and whether it is the first with that text."""
    limits = [(n.bound / n.weights[name], f"required: {n.text}", RED) for n in space.requirements if name in n.weights]
    if window := space.match.get(name):
        limits += [(end, f"aim: {name} {window}", COLOURS[2]) for end in sorted({*window.ends}) if math.isfinite(end)]
    texts = [text for _, text, _ in limits]
    return [(*limit, texts.index(limit[1]) == place) for place, limit in enumerate(limits)]
