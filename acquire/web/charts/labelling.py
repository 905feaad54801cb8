"""A labelling campaign's report."""

from collections import Counter
from collections.abc import Iterator

from acquire.errors import counted
from acquire.web.charts import parts
from acquire.web.charts.parts import Json, Panel, Report, axis, figure, number, points, safe

_MOST_CLASSES = 20
_NEXT = {"go on": "Go on labelling", "slowing": "Gains are slowing", "stop": "You can stop"}


def report(status: Json, history: Json, found: Json) -> Report:
    panels = [*_curve(status, history), *_graded(status, found.get("graded")), *_balance(status), *_pool(status, found)]
    return Report(status["name"], list(_sentences(status)), panels)


def _sentences(status: Json) -> Iterator[str]:
    answers, pending = status["done"] + status["known"], status["pending"]
    waiting = f", and {pending:,} more {'is' if pending == 1 else 'are'} waiting for one" * bool(pending)
    yield f"Of {counted(status['rows'], 'row')}, {answers:,} {'has' if answers == 1 else 'have'} an answer{waiting}."
    if not status["model_ready"]:
        yield "There is no model yet, as that takes two different answers."
        yield "Next, label the waiting rows." if pending else "Next, ask for a batch and label it."
        return
    if quality := status["quality"]:
        name, rows = quality["metric"], counted(quality["rows"], f"{quality['source']} row")
        value, low, high = (number(float(value), name) for value in (quality["value"], *quality["interval"]))
        wide = " That is too wide to tell how good it is." * quality["too_wide"]
        name = name.replace("rmse", "RMSE")
        yield f"The model's {name} is {value} on {rows}; with 95% confidence, {low} to {high}.{wide}"
    else:
        yield "How good the model is cannot be told yet, as it has not been graded on randomly drawn rows."
    advice, is_over = status["advice"], status["state"] in ("done", "exhausted")
    if not is_over:
        yield f"{_NEXT[advice['verdict']]}: {advice['evidence']}."
    elif advice["verdict"] == "go on" and status["open"]:
        yield f"The budget is spent. More labels may well help, as {advice['evidence']}: raise it, or export the model."
    else:
        yield "The campaign is finished. Next, export the labels or the model."


def _curve(status: Json, history: Json) -> Iterator[Panel]:
    metric = "accuracy" if status["task"] == "classify" else "rmse"
    if graded := [round for round in history["rounds"] if round["metrics"]]:
        bounded = [round for round in graded if round["interval"]]
        traces = [
            parts.interval_band([round["graded_on"] for round in bounded], [round["interval"] for round in bounded]),
            parts.line((round["graded_on"] for round in graded), (round["metrics"][metric] for round in graded)),
        ]
        if len(bounded) == len(graded) == 1:
            traces[1]["error_y"] = parts.whiskers(graded[0]["interval"][:1], traces[1]["y"], graded[0]["interval"][1:])
        chart = figure(traces, axis("labels trained on"), parts.metric_axis(metric))
        yield Panel("learning_curve", "Learning curve", "On held-out rows, with the 95% interval.", chart)


def _graded(status: Json, graded: Json | None) -> Iterator[Panel]:
    if graded is None:
        return
    rows, of_values = counted(graded["rows"], "held-out row"), status["task"] == "regress"
    chart = parts.reliability_figure([parts.reliability(graded["reliability"])], of_values=of_values)
    yield Panel("reliability", "Reliability", f"On {rows}. Below the diagonal, the model is too sure.", chart)
    answers, predictions = graded["answers"], graded["predictions"]
    if of_values:
        chart = figure(
            [parts.diagonal(answers), points(answers, predictions, opacity=0.6)], axis("answer"), axis("predicted")
        )
        yield Panel("errors", "Predicted against answered", f"On {rows}.", chart)
        return
    pairs = Counter(zip(answers, predictions, strict=True))
    mistakes = Counter(dict.fromkeys([*answers, *predictions], 0))
    for pair, count in pairs.items():
        mistakes.update(dict.fromkeys(pair, count * (pair[0] != pair[1])))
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
    axes = parts.named_axis("predicted", names), parts.named_axis("answer", names, autorange="reversed")
    which = f", for the {_MOST_CLASSES} classes that are confused most" * (len(mistakes) > _MOST_CLASSES)
    yield Panel(
        "confusion", "Confusion", f"On {rows}{which}.", figure([cells], *axes, height=max(320, 24 * len(names)))
    )


def _balance(status: Json) -> Iterator[Panel]:
    if any((status["classes"] or {}).values()):
        ranked, half = Counter[str](status["classes"]).most_common(), _MOST_CLASSES // 2
        is_cut = len(ranked) > _MOST_CLASSES
        names, counts = zip(*(ranked[:half] + ranked[-half:] if is_cut else ranked), strict=True)
        caption = (
            f"The {half} commonest and the {half} rarest of {len(ranked):,} classes." if is_cut else "Answers so far."
        )
        yield Panel("class_balance", "Class balance", caption, parts.bars(names, counts, axis("answers")))


def _pool(status: Json, found: Json) -> Iterator[Panel]:
    if not found:
        return
    doubt = "doubt" if status["task"] == "classify" else "std"
    place, first = found["map"], found["map"]["picked"]
    (x, y), texts = (
        place["places"],
        [safe(f"{id}: {number(p)}") for id, p in zip(place["ids"], place["predictions"], strict=True)],
    )
    scale = [[0, "#cbd5e1"], [0.5, "#fbbf24"], [1, "#dc2626"]]
    shading = {"size": 5, "colorscale": scale, "colorbar": {"title": {"text": doubt}, "thickness": 10}}
    traces = [
        points(
            x[first:],
            y[first:],
            place["doubts"][first:],
            "not asked for",
            marker=shading,
            text=texts[first:],
            hoverinfo="text",
        ),
        points(
            x[:first],
            y[:first],
            "#111827",
            "picked",
            marker={"symbol": "x-thin-open", "size": 5},
            text=texts[:first],
            hoverinfo="text",
        ),
    ]
    hidden = axis(showticklabels=False, showgrid=False)
    caption = "A sample, along the two main directions of the model's features."
    yield Panel("map", "Map of the pool", caption, figure(traces, hidden, hidden))
    if rows := [[r["id"], r["row"], number(r["prediction"]), f"{r['doubt']:.3g}"] for r in found["least_sure"]]:
        caption = f"Among {counted(found['scored'], 'row')} not yet asked for."
        yield Panel("least_sure", "Least sure", caption, header=["id", "row", "predicted", doubt], rows=rows)
    if rows := [[r["id"], r["row"], number(r["answer"]), number(r["prediction"])] for r in found["suspects"]]:
        caption = "A GP fitted on the other labels contradicts these. Many are just hard rows."
        yield Panel("suspects", "Perhaps mislabelled", caption, header=["id", "row", "answer", "predicted"], rows=rows)
