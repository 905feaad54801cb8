"""Builds the reports of `compare` and `evaluate`."""

import math
from collections.abc import Iterator
from statistics import fmean

from acquire.errors import counted
from acquire.evaluation.metrics import SHARES, sign_of
from acquire.tasks import task_named
from acquire.web.charts import parts
from acquire.web.charts.axes import Json, axis, log_axis, metric_axis, view_of_curves
from acquire.web.charts.numbers import estimate, number
from acquire.web.charts.parts import Panel, Report, Summary, colour_of, figure
from acquire.web.wording import plain

_INTERVAL = "The interval holds with 95% confidence, for rows like the test rows."
_JUDGE = "Next, use it if the worse end of the interval is good enough, and else label more rows."


def comparison(found: Json) -> Report:
    traces, curves, rows, metric = [], [], [], found["metric"]
    highest = 1 if metric in SHARES else math.inf
    for place, result in enumerate(found["results"]):
        name, curve = result["strategy"], result["curve"]
        colour, labels = parts.GREY if name == "random" else colour_of(place), [point["labels"] for point in curve]
        means = [point["mean"] for point in curve]
        intervals = [[min(max(end, 0), highest) for end in point["interval"]] for point in curve if point["interval"]]
        traces += [parts.interval_band(labels, intervals, colour)] if intervals else []
        traces.append(parts.line(labels, means, colour, name))
        curves.append((means, intervals))
        last = estimate(means[-1], *intervals[-1], metric=metric) if intervals else number(means[-1], metric)
        saved = "" if result["labels_saved"] is None else f"{result['labels_saved']:.0%}"
        saved += ", may be chance" if result["labels_saved"] and not _saves_beyond_chance(result) else ""
        rows.append([name, f"{labels[-1]:,}", last, saved])
    chart = figure(traces, axis("labels"), metric_axis(metric) | view_of_curves(curves), height=440)
    caption = "Means, with 95% intervals." if found["seeds"] > 1 else ""
    panels = [
        Panel("figures", "At the end", caption, header=["strategy", "labels", metric, "labels saved"], rows=rows),
        Panel("curves", "Learning curves", caption, chart),
    ]
    return Report(_title("Strategies compared", found), _verdict_on_strategies(found), panels)


def _verdict_on_strategies(found: Json) -> Summary:
    metric, results = found["metric"], {result["strategy"]: result for result in found["results"]}
    del results["random"]
    seeds = counted(found["seeds"], "seed")
    standing = f"Each strategy ran with {seeds}, graded on {_test_rows(found)}."
    if found.get("model"):
        standing += f" The model graded is {found['model']}, fitted on {found['model_input']} of the picked rows."
    ranked = sorted(
        results.values(), key=lambda result: (not _saves_beyond_chance(result), -(result["labels_saved"] or 0))
    )
    answer = [_saving(result, metric) for result in ranked]
    if not ranked or not ranked[0]["labels_saved"]:
        certainty = [f"That rests on {seeds} on this data, and on this budget."]
        return Summary(standing, "What to use", answer, certainty, ["Next, label at random, or try other strategies."])
    name, step = ranked[0]["strategy"], "Next, compare them with more seeds or more test rows."
    if found["seeds"] == 1:
        doubt, step = "With one seed, any difference may be chance.", "Next, compare them with more seeds."
    elif _saves_beyond_chance(ranked[0]):
        doubt = f"With 95% confidence, {name} leads random over the whole curve. The share saved is an estimate."
        step = f"Next, start a campaign with the strategy {name}."
    else:
        doubt = f"With {seeds} and {counted(found['test_rows'], 'test row')}, no lead over random is shown."
    return Summary(standing, "What to use", answer, [doubt], [step])


def _saves_beyond_chance(result: Json) -> bool:
    """Whether a strategy saves labels beyond chance. A result that an earlier version saved does not say."""
    return bool(result["labels_saved"] and result.get("beyond_chance"))


def _saving(result: Json, metric: str) -> str:
    name, saved = result["strategy"], result["labels_saved"]
    if _saves_beyond_chance(result):
        return f"{name} matches random's last {metric} with {saved:.0%} fewer labels."
    if saved:
        return f"{name} reached random's last {metric} sooner, but the difference may be chance."
    return f"{name} saves no labels against random."


def _title(what: str, found: Json) -> str:
    """Name the data and the target. A result that an earlier version saved has neither."""
    return f"{what} on {found['data']}, for {found['target']}" if "data" in found else what


def _test_rows(found: Json) -> str:
    return counted(found["test_rows"], "test row") + (f" from {found['test_data']}" if found.get("test_data") else "")


def evaluation(found: Json) -> Report:
    results, task = [result for result in found["results"] if "error" not in result], task_named(found["task"])
    quality, score, *_, calibration = task.evaluated_metrics
    if results[0][score] is None:
        return _plain_evaluation(found, quality)
    best = max(results, key=lambda result: result[score] * sign_of(score))
    figures = f"{quality} {_estimate(best, quality)} and {calibration} {number(best[calibration], calibration)}"
    name, has_rivals = best["surrogate"], len(results) > 1
    summary = Summary(
        f"Graded on {_test_rows(found)}"
        + (f", after learning from {counted(found['train_rows'], 'row')}." if found["train_rows"] else "."),
        "What to use" if has_rivals else "What you have",
        [f"{name} predicts best by {score}, at {figures}." if has_rivals else f"{name} has {figures}."],
        [_INTERVAL, "Each was fitted once, so small differences may be chance."] if has_rivals else [_INTERVAL],
        [f"Next, start a campaign with the surrogate {name}." if has_rivals else _JUDGE],
    )
    failures = [f"{r['surrogate']} failed: {plain(r['error'])}" for r in found["results"] if "error" in r]
    series = [(r["reliability"], colour_of(place), r["surrogate"]) for place, r in enumerate(results)]
    chart = parts.reliability(task.reliability_chart, series)
    keys = [quality, score, calibration, *(key for key in ("ood_auroc", "fit_seconds", "parameters") if best[key])]
    panels = [
        Panel(
            "figures",
            "Figures",
            header=["surrogate", *keys],
            rows=[[r["surrogate"], *("" if r[k] is None else number(r[k], k) for k in keys)] for r in results],
        ),
        Panel("reliability", "Reliability", "Below the diagonal, a model is too sure.", chart),
        *_cost(results, score),
        *(panel for metric in (quality, calibration) for panel in _shifts(results, metric)),
    ]
    groups = [(r["surrogate"], name, group) for r in results for name, group in r.get("groups", {}).items()]
    if rows := [[owner, name, g["rows"], *(number(g[k], k) for k in keys[:3])] for owner, name, g in groups]:
        panels.append(Panel("groups", "By subgroup", header=["surrogate", "group", "rows", *keys[:3]], rows=rows))
    return Report(
        _title("Surrogates evaluated" if has_rivals else "A model evaluated", found), summary, panels, failures
    )


def _estimate(result: Json, metric: str) -> str:
    """Give a metric with its 95% interval. An evaluation that an earlier version saved has none."""
    if "interval" not in result:
        return number(result[metric], metric)
    return estimate(result[metric], *result["interval"], metric=metric)


def _plain_evaluation(found: Json, metric: str) -> Report:
    """Report on predictions that do not say how sure they are."""
    (result,) = found["results"]
    answer = f"{result['surrogate']} has {metric} {_estimate(result, metric)}."
    summary = Summary(f"Graded on {_test_rows(found)}.", "What you have", [answer], [_INTERVAL], [_JUDGE])
    rows = [[name, group["rows"], _estimate(group, metric)] for name, group in result.get("groups", {}).items()]
    panels = [Panel("groups", "By subgroup", header=["group", "rows", metric], rows=rows)] if rows else []
    return Report(_title("Predictions evaluated", found), summary, panels)


def _cost(results: list[Json], score: str) -> Iterator[Panel]:
    for cost, title in (("fit_seconds", "seconds to fit"), ("latency_seconds", "seconds to predict one row")):
        if len(results) > 1 and all(result[cost] for result in results):
            traces = [
                parts.points([r[cost]], [r[score]], colour_of(place), r["surrogate"], marker={"size": 11})
                for place, r in enumerate(results)
            ]
            chart = figure(traces, log_axis(title, [result[cost] for result in results]), metric_axis(score))
            caption = f"{'Lower' if sign_of(score) < 0 else 'Higher'} and further left is better."
            yield Panel(f"cost {cost}", f"Quality against {title}", caption, chart)


def _shifts(results: list[Json], metric: str) -> Iterator[Panel]:
    for title, is_of_labels in (("changed rows", False), ("label shift", True)):
        traces = []
        for place, result in enumerate(results):
            if entries := [entry for entry in result["shift"] if (entry["kind"] == "labels") == is_of_labels]:
                means = [fmean(e[metric] for e in entries if e["intensity"] == level) for level in range(1, 6)]
                traces.append(parts.line(range(6), [result[metric], *means], colour_of(place), result["surrogate"]))
        if traces:
            chart = figure(traces, axis("intensity", dtick=1), metric_axis(metric))
            yield Panel(
                f"{metric} under {title}", f"{metric} under {title}", "Intensity 0 is the test rows as given.", chart
            )
