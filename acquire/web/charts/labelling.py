"""Builds a labelling campaign's report."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from acquire.errors import counted
from acquire.evaluation.naming import metric_name
from acquire.evaluation.tag_metrics import tag_counts
from acquire.tasks import task_named
from acquire.web.charts import parts, screening
from acquire.web.charts.axes import Json, axis, count_axis, metric_axis, named_axis, safe, shortened, view_of_curves
from acquire.web.charts.labelling_summary import summary
from acquire.web.charts.numbers import as_told, number
from acquire.web.charts.parts import Panel, Report, figure, points

_FEW_CLASSES, _MOST_CLASSES, _MOST_POINTS = 4, 20, 2000
# In pixels: a column of the confusion matrix, a letter of a label, and what an axis takes besides its labels.
_COLUMN, _LETTER, _AXIS = 22, 7, 50


def report(status: Json, history: Json, found: Json) -> Report:
    panels = [] if status["targets"] else _of_target(status, history, found)
    for name, own in (status["targets"] or {}).items():
        rounds = [round | round["targets"][name] for round in history["rounds"]]
        some = _of_target(status | own, history | {"rounds": rounds}, found.get("targets", {}).get(name, {}))
        panels += [replace(panel, key=f"{name}_{panel.key}", title=f"{name}: {panel.title}") for panel in some]
    return Report(status["name"], summary(status), panels)


def _of_target(status: Json, history: Json, found: Json) -> list[Panel]:
    return [
        *screening.curve(status, history),
        *screening.finds(status, found),
        *_curve(status, history),
        *_graded(status, found.get("graded")),
        *_balance(status),
        *_pool(status, found),
    ]


def _curve(status: Json, history: Json) -> Iterator[Panel]:
    metric = task_named(status["task"]).metric
    if graded := [round for round in history["rounds"] if round["metrics"]]:
        bounded, values = [r for r in graded if r["interval"]], [round["metrics"][metric] for round in graded]
        intervals = [round["interval"] for round in bounded]
        traces = [
            parts.interval_band([round["graded_on"] for round in bounded], intervals),
            parts.line((round["graded_on"] for round in graded), values),
        ]
        if len(bounded) == len(graded) == 1:
            traces[1]["error_y"] = parts.whiskers(intervals[0][:1], values, intervals[0][1:])
        view = view_of_curves([(values, intervals)])
        y = metric_axis(metric, metric_name(metric, history["against"])) | view
        caption = f"On held-out rows, with the 95% interval{', which at first runs off the chart' if view else ''}."
        yield Panel("learning_curve", "Learning curve", caption, figure(traces, axis("labels trained on"), y))


def _graded(status: Json, graded: Json | None) -> Iterator[Panel]:
    if graded is None:
        return
    rows, task = counted(graded["rows"], "held-out row"), task_named(status["task"])
    if against := (status["quality"] or {}).get("against"):
        rows += f", against the {against}'s answers"
    chart = parts.reliability(task.reliability_chart, [(graded["reliability"], parts.COLOURS[0], None)])
    yield Panel("reliability", "Reliability", f"On {rows}. Below the diagonal, the model is too sure.", chart)
    errors = {"scatter": _scatter, "confusion": _confusion, "tags": _by_tag}[task.error_chart]
    yield errors(graded["answers"], graded["predictions"], rows)


def _scatter(answers: list[Any], predictions: list[Any], rows: str) -> Panel:
    x, y = answers[:_MOST_POINTS], predictions[:_MOST_POINTS]
    chart = figure([parts.diagonal(x), points(x, y, opacity=0.6)], axis("answer"), axis("predicted"))
    return Panel("errors", "Predicted against answered", f"On {rows}.", chart)


def _confusion(answers: list[Any], predictions: list[Any], rows: str) -> Panel:
    pairs = Counter(zip(answers, predictions, strict=True))
    mistakes = Counter(dict.fromkeys([*answers, *predictions], 0))
    for pair, count in pairs.items():
        if pair[0] != pair[1]:
            mistakes.update(dict.fromkeys(pair, count))
    names = sorted(name for name, _ in mistakes.most_common(_MOST_CLASSES))
    counts = [[pairs[answer, guess] for guess in names] for answer in names]
    cells = {
        "type": "heatmap",
        "z": counts,
        "text": [[count or "" for count in row] for row in counts],
        "texttemplate": "%{text}",
        "hovertext": [[safe(f"{answer} taken as {guess}") for guess in names] for answer in names],
        "hoverinfo": "text+z",
        "colorscale": [[0, "#f8fafc"], [0.001, "#dbeafe"], [1, parts.COLOURS[0]]],
        "showscale": False,
    }
    rows_named, columns_named, caption = names, names, f"On {rows}"
    caption += f", for the {_MOST_CLASSES} classes that are confused most." if len(mistakes) > _MOST_CLASSES else "."
    if any(len(name) * _LETTER > max(_COLUMN, 200 / len(names)) for name in names):
        columns_named = list(ascii_uppercase[: len(names)])
        rows_named = [f"{name} · {letter}" for name, letter in zip(shortened(names), columns_named, strict=True)]
        caption += " A column has the letter of its class's row."
    x = named_axis("predicted", columns_named, tickangle=0)
    y = named_axis("answer", names, autorange="reversed") | {"ticktext": list(map(safe, rows_named))}
    width = _COLUMN * len(names) + _LETTER * max(map(len, rows_named)) + _AXIS
    chart = figure([cells], x, y, height=parts.height_for(names))
    return Panel("confusion", "Confusion", caption, chart, least_width=width if len(names) > _FEW_CLASSES else 0)


def _by_tag(answers: list[Any], predictions: list[Any], rows: str) -> Panel:
    counts = sorted(tag_counts(predictions, answers).items(), key=lambda item: -sum(item[1][1:]))
    which = f", for the {_MOST_CLASSES} tags with the most errors" if len(counts) > _MOST_CLASSES else ""
    cells = [[tag, *map(str, count)] for tag, count in counts[:_MOST_CLASSES]]
    header = ["tag", "found", "missed", "added wrongly"]
    return Panel("errors", "Errors by tag", f"On {rows}{which}.", header=header, rows=cells)


def _balance(status: Json) -> Iterator[Panel]:
    if any((status["classes"] or {}).values()):
        ranked, half = Counter[str](status["classes"]).most_common(), _MOST_CLASSES // 2
        is_cut = len(ranked) > _MOST_CLASSES
        names, counts = zip(*(ranked[:half] + ranked[-half:] if is_cut else ranked), strict=True)
        caption = f"The {half} commonest and the {half} rarest of {len(ranked):,}." if is_cut else "Answers so far."
        chart = parts.bars(names, counts, count_axis("answers", max(counts)))
        yield Panel("class_balance", "Class balance", caption, chart)


def _pool(status: Json, found: Json) -> Iterator[Panel]:
    if not found:
        return
    doubt = task_named(status["task"]).uncertainty_name
    place, first = found["map"], found["map"]["picked"]
    x, y = place["places"]
    texts = [safe(f"{id}: {number(p)}") for id, p in zip(place["ids"], place["predictions"], strict=True)]
    scale = [[0, "#cbd5e1"], [0.5, "#fbbf24"], [1, "#dc2626"]]
    shading = {
        "size": 5,
        "colorscale": scale,
        "colorbar": {"title": {"text": doubt}, "thickness": 10, "exponentformat": "e"},
    }
    cross, doubts = {"symbol": "x-thin-open", "size": 5}, place["doubts"][first:]
    traces = [
        points(x[first:], y[first:], doubts, "not asked for", marker=shading, text=texts[first:], hoverinfo="text"),
        points(x[:first], y[:first], "#111827", "picked", marker=cross, text=texts[:first], hoverinfo="text"),
    ]
    hidden = axis(showticklabels=False, showgrid=False)
    caption = "A sample, along the two main directions of the model's features."
    yield Panel("map", "Map of the pool", caption, figure(traces, hidden, hidden))
    if rows := [[r["id"], r["row"], number(r["prediction"]), f"{r['doubt']:.3g}"] for r in found["least_sure"]]:
        caption = f"Among {counted(found['scored'], 'row')} not yet asked for."
        yield Panel("least_sure", "Least sure", caption, header=["id", "row", "predicted", doubt], rows=rows)
    if rows := [[r["id"], r["row"], as_told(r["answer"]), number(r["prediction"])] for r in found["suspects"]]:
        caption = "A model fitted on the other labels contradicts these. Many are just hard rows."
        yield Panel("suspects", "Perhaps mislabelled", caption, header=["id", "row", "answer", "predicted"], rows=rows)
