"""Defines a report, and builds the parts of every chart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from acquire.web.charts.axes import SHARE, Json, axis, named_axis, safe

COLOURS = ("#2563eb", "#ea580c", "#059669", "#9333ea", "#db2777", "#0891b2", "#a16207", "#4b5563")
GREY, RED = "#9ca3af", "#dc2626"
_HEIGHT, _HEIGHT_OF_A_NAME = 320, 20


@dataclass(frozen=True)
class Panel:
    """A `figure`, or a table of `rows` under a `header`. `key` names it in Python.

    A figure that needs `least_width` pixels scrolls sideways on a narrower screen.
    """

    key: str
    title: str
    caption: str = ""
    figure: Json | None = None
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    has_logs: bool = False
    least_width: int = 0


@dataclass(frozen=True)
class Summary:
    """What a reader wants first. The `answer` to their `question`, its `certainty` and the `next_steps` are sentences.

    `standing` says how far the work has come, or what it was done on.
    """

    standing: str
    question: str
    answer: list[str]
    certainty: list[str]
    next_steps: list[str]


@dataclass(frozen=True)
class Report:
    """`problems` say what is left out, and why."""

    title: str
    summary: Summary
    panels: list[Panel] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def sentences(self) -> list[str]:
        summary = self.summary
        return [summary.standing, *summary.answer, *summary.certainty, *summary.next_steps, *self.problems]


def height_for(names: Sequence[object]) -> int:
    """Return the height at which these labels of a vertical axis stay apart."""
    return max(_HEIGHT, _HEIGHT_OF_A_NAME * len(names) + 70)


def figure(traces: Iterable[Json], x: Json, y: Json, **layout: Any) -> Json:
    data = list(traces)
    keys = [item for item in [*data, *layout.get("shapes", ())] if item.get("showlegend", "name" in item)]
    return {
        "data": data,
        "layout": {
            "xaxis": {"gridcolor": "#eef0f3"} | x,
            "yaxis": {"gridcolor": "#eef0f3"} | y,
            "height": _HEIGHT,
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1f2937"},
            "plot_bgcolor": "white",
            "showlegend": len(keys) > 1 or any(key not in data for key in keys),
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "dragmode": False,
            **layout,
        },
    }


def points(x: Iterable[Any], y: Iterable[Any], colour: Any = COLOURS[0], name: object = None, **options: Any) -> Json:
    named = {"showlegend": False} if name is None else {"name": safe(name)}
    marker = {"color": colour, "size": 7} | options.pop("marker", {})
    return {"type": "scatter", "mode": "markers", "x": list(x), "y": list(y), "marker": marker, **named, **options}


def line(x: Iterable[Any], y: Iterable[Any], colour: str = COLOURS[0], name: object = None, **style: Any) -> Json:
    trace = points(x, y, colour, name, marker={"size": 5}, line={"color": colour, "width": 2, **style})
    return trace | {"mode": "lines+markers" if len(trace["x"]) <= 30 and not style else "lines"}


def band(x: Sequence[Any], low: Sequence[float], high: Sequence[float], colour: str = COLOURS[0]) -> Json:
    fill = f"rgba({', '.join(str(part) for part in bytes.fromhex(colour[1:]))}, 0.15)"
    outline = line([*x, *reversed(x)], [*high, *reversed(low)], colour, width=0)
    return outline | {"fill": "toself", "fillcolor": fill, "hoverinfo": "skip"}


def interval_band(x: Sequence[Any], intervals: Sequence[Sequence[float]], colour: str = COLOURS[0]) -> Json:
    return band(x, [low for low, _ in intervals], [high for _, high in intervals], colour)


def diagonal(values: Sequence[float]) -> Json:
    ends = [min(values), max(values)]
    return line(ends, ends, GREY, dash="dot", width=1) | {"hoverinfo": "skip"}


def whiskers(low: Iterable[float], middle: Sequence[float], high: Iterable[float]) -> Json:
    above, below = ([abs(a - b) for a, b in zip(end, middle, strict=True)] for end in (high, low))
    return {"array": above, "arrayminus": below, "color": GREY, "thickness": 1, "width": 0}


def bars(names: Sequence[object], values: Sequence[float], x: Json) -> Json:
    trace = {"type": "bar", "orientation": "h", "x": list(values), "marker": {"color": COLOURS[0]}}
    trace |= {"hovertext": list(map(safe, names)), "hoverinfo": "text+x", "y": list(range(len(names)))}
    return figure([trace], x, named_axis("", names, autorange="reversed"), height=height_for(names))


def colour_of(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def spanning(along: str, start: float, end: float) -> Json:
    """Place a shape between two values of the axis x or y, across the whole of the other."""
    across = "x" if along == "y" else "y"
    return {f"{along}0": start, f"{along}1": end, f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}


def reliability(chart: str, series: Iterable[tuple[Sequence[Json], str, object]]) -> Json:
    """Draws a task's `reliability_chart`. Each series has its bins, a colour and a name."""
    trace, start, x, y = {
        "confidence": (_confidence_bins, 0.0, "confidence", "accuracy"),
        "chances": (_confidence_bins, 0.0, "chance given to a tag", "rows that have it"),
        "coverage": (_coverage_levels, 0.5, "interval", "answers inside it"),
    }[chart]
    return figure([diagonal([start, 1]), *(trace(*each) for each in series)], axis(x, **SHARE), axis(y, **SHARE))


def _coverage_levels(bins: Sequence[Json], colour: str, name: object) -> Json:
    return line((b["level"] for b in bins), (b["coverage"] for b in bins), colour, name)


def _confidence_bins(bins: Sequence[Json], colour: str, name: object) -> Json:
    most = max(b["rows"] for b in bins)
    marker = {"size": [5 + 13 * (b["rows"] / most) ** 0.5 for b in bins], "opacity": 0.8}
    texts = [f"{b['rows']:,} rows" for b in bins]
    return points(
        (b["confidence"] for b in bins), (b["accuracy"] for b in bins), colour, name, marker=marker, text=texts
    )
