"""The reports of `compare` and `evaluate`."""

import math
from collections.abc import Iterator
from statistics import fmean

from acquire.errors import counted
from acquire.web.charts import parts
from acquire.web.charts.parts import Json, Panel, Report, axis, colour_of, figure, number


def comparison(found: Json) -> Report:
    traces, metric = [], found["metric"]
    highest = 1 if metric in parts.SHARES else math.inf
    sentences = [
        f"Each strategy ran with {counted(found['seeds'], 'seed')}, graded on {counted(found['test_rows'], 'row')}."
    ]
    for place, result in enumerate(found["results"]):
        name, curve = result["strategy"], result["curve"]
        colour, labels = parts.GREY if name == "random" else colour_of(place), [point["labels"] for point in curve]
        if found["seeds"] > 1:
            intervals = [[min(max(end, 0), highest) for end in point["interval"]] for point in curve]
            traces.append(parts.interval_band(labels, intervals, colour))
        traces.append(parts.line(labels, (point["mean"] for point in curve), colour, name))
        if result["labels_to_match"] is not None:
            sentences.append(f"{name} matches random's last {metric} with {result['labels_saved']:.0%} fewer labels.")
        elif name != "random":
            sentences.append(f"{name} ends short of random.")
    chart = figure(traces, axis("labels"), parts.metric_axis(metric), height=440)
    return Report(
        "Strategies compared", sentences, [Panel("curves", "Learning curves", "Means, with 95% intervals.", chart)]
    )


def evaluation(found: Json) -> Report:
    results, of_values = [result for result in found["results"] if "error" not in result], found["task"] == "regress"
    quality, score, calibration = ("rmse", "log_likelihood", "coverage_90") if of_values else ("accuracy", "nll", "ece")
    best = max(results, key=lambda result: result[score] * (1 if of_values else -1))
    sentences = [
        f"On {counted(found['test_rows'], 'test row')}, {best['surrogate']} predicts best by {score}, "
        f"at {quality} {number(best[quality], quality)} and {calibration} {number(best[calibration], calibration)}.",
        "Each was fitted once, so small differences may be chance.",
        *(f"{result['surrogate']} failed: {result['error']}" for result in found["results"] if "error" in result),
    ]
    traces = [parts.reliability(r["reliability"], colour_of(place), r["surrogate"]) for place, r in enumerate(results)]
    chart = parts.reliability_figure(traces, of_values=of_values)
    keys = [quality, score, calibration, *(key for key in ("ood_auroc", "fit_seconds", "parameters") if best[key])]
    panels = [
        Panel(
            "figures",
            "Figures",
            header=["surrogate", *keys],
            rows=[[r["surrogate"], *(number(r[k], k) for k in keys)] for r in results],
        ),
        Panel("reliability", "Reliability", "Below the diagonal, a model is too sure.", chart),
        *_cost(results, score),
        *(panel for metric in (quality, calibration) for panel in _shifts(results, metric)),
    ]
    groups = [(r["surrogate"], name, group) for r in results for name, group in r.get("groups", {}).items()]
    if rows := [[owner, name, g["rows"], *(number(g[k], k) for k in keys[:3])] for owner, name, g in groups]:
        panels.append(Panel("groups", "By subgroup", header=["surrogate", "group", "rows", *keys[:3]], rows=rows))
    return Report("Surrogates evaluated", sentences, panels)


def _cost(results: list[Json], score: str) -> Iterator[Panel]:
    for cost, title in (("fit_seconds", "seconds to fit"), ("latency_seconds", "seconds to predict one row")):
        if len(results) > 1 and all(result[cost] for result in results):
            traces = [
                parts.points(
                    [r[cost]],
                    [r[score]],
                    colour_of(place),
                    text=[parts.safe(r["surrogate"])],
                    textposition="top center",
                )
                | {"mode": "markers+text", "cliponaxis": False}
                for place, r in enumerate(results)
            ]
            chart = figure(traces, axis(title, **parts.LOG), parts.metric_axis(score))
            caption = f"{'Lower' if score == 'nll' else 'Higher'} and further left is better."
            yield Panel(f"cost {cost}", f"Quality against {title}", caption, chart)


def _shifts(results: list[Json], metric: str) -> Iterator[Panel]:
    for title, is_of_labels in (("changed rows", False), ("label shift", True)):
        traces = []
        for place, result in enumerate(results):
            if entries := [entry for entry in result["shift"] if (entry["kind"] == "labels") == is_of_labels]:
                means = [fmean(e[metric] for e in entries if e["intensity"] == level) for level in range(1, 6)]
                traces.append(parts.line(range(6), [result[metric], *means], colour_of(place), result["surrogate"]))
        if traces:
            chart = figure(traces, axis("intensity", dtick=1), parts.metric_axis(metric))
            yield Panel(
                f"{metric} under {title}", f"{metric} under {title}", "Intensity 0 is the test rows as given.", chart
            )
