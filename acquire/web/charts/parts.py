"""What every chart is made of. Plotly reads some HTML in its texts, so users' text goes through `safe`."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

COLOURS = ("#2563eb", "#ea580c", "#059669", "#9333ea", "#db2777", "#0891b2", "#a16207", "#4b5563")
GREY = "#9ca3af"
SHARE = {"tickformat": ".0%"}
LOG = {"type": "log", "exponentformat": "e", "minorloglabels": "complete"}
_LONGEST_LABEL = 28
SHARES = ("accuracy", "balanced_accuracy", "coverage_90")


@dataclass(frozen=True)
class Panel:
    """A `figure`, or a table of `rows` under a `header`, or only its `caption`. `key` names it in Python."""

    key: str
    title: str
    caption: str = ""
    figure: Json | None = None
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    has_logs: bool = False


@dataclass(frozen=True)
class Report:
    title: str
    sentences: list[str]
    panels: list[Panel] = field(default_factory=list)


def safe(text: object) -> str:
    return html.escape(str(text), quote=False)


def number(value: object, metric: str = "") -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.1%}" if metric in SHARES else f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def metric_axis(metric: str) -> Json:
    return axis(metric.replace("_", " "), **(SHARE if metric in SHARES else {}))


def axis(title: object = "", **options: Any) -> Json:
    return {"title": {"text": safe(title), "standoff": 8}, "automargin": True, "zeroline": False, **options}


def named_axis(title: object, names: Sequence[object], **options: Any) -> Json:
    """For positions 0, 1 and so on. As categories, names such as 01 and 1 would run together."""
    short = [text if len(text := str(name)) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…" for name in names]
    return axis(title, tickvals=list(range(len(names))), ticktext=list(map(safe, short)), showgrid=False, **options)


def figure(traces: Iterable[Json], x: Json, y: Json, **layout: Any) -> Json:
    data = list(traces)
    return {
        "data": data,
        "layout": {
            "xaxis": {"gridcolor": "#eef0f3"} | x,
            "yaxis": {"gridcolor": "#eef0f3"} | y,
            "height": 320,
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1f2937"},
            "plot_bgcolor": "white",
            "showlegend": sum("name" in trace for trace in data) > 1,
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
    return figure([trace], x, named_axis("", names, autorange="reversed"), height=max(320, 16 * len(names)))


def colour_of(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def reliability(bins: Sequence[Json], colour: str = COLOURS[0], name: object = None) -> Json:
    if "level" in bins[0]:
        return line((b["level"] for b in bins), (b["coverage"] for b in bins), colour, name)
    most = max(b["rows"] for b in bins)
    marker = {"size": [5 + 13 * (b["rows"] / most) ** 0.5 for b in bins], "opacity": 0.8}
    texts = [f"{b['rows']:,} rows" for b in bins]
    return points(
        (b["confidence"] for b in bins), (b["accuracy"] for b in bins), colour, name, marker=marker, text=texts
    )


def reliability_figure(traces: Sequence[Json], *, of_values: bool) -> Json:
    x, y = ("interval", "answers inside it") if of_values else ("confidence", "accuracy")
    return figure([diagonal([0.5 * of_values, 1]), *traces], axis(x, **SHARE), axis(y, **SHARE))
