"""A tuning campaign's report."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from acquire.data.parameters import value_text
from acquire.data.space import Space
from acquire.errors import counted
from acquire.web.charts import parts
from acquire.web.charts.parts import GREY, Json, Panel, Report, axis, figure, number, points, safe

_MOST_POINTS, _MOST_BARS = 3000, 20
_WIDE_RANGE = 300


def report(status: Json, history: Json, found: Json, space: Space) -> Report:
    trials = [*history["unasked"], *(trial for round in history["rounds"] for trial in round["proposals"])]
    done = [trial for trial in trials if trial["state"] == "done" and trial["answer"].keys() >= {*space.signs}]
    panels = [*_progress(space, done), *_fronts(status, space, done), *_by_ax(found), *_foresight(space, done)]
    panels += [_slice(piece, found["around"]) for piece in found.get("slices", ())]
    if rows := [[f["id"], pairs(f["parameters"]), f["remark"] or "", f["log"]] for f in found["failures"]]:
        caption, header = (
            f"The last {len(rows)} of {status['failed']:,}.",
            ["id", "parameters", "why", "end of its log"],
        )
        panels.append(Panel("failures", "Failures", caption, header=header, rows=rows, has_logs=True))
    return Report(status["name"], list(_sentences(status, done)), panels)


def pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {number(v) if isinstance(v, float) else value_text(v)}" for name, v in values.items())  # type: ignore[arg-type]


def _sentences(status: Json, done: list[Json]) -> Iterator[str]:
    others = "".join(f", {status[key]:,} {key}" for key in ("failed", "stopped", "pending") if status[key])
    yield f"So far, {counted(len(done), 'trial')} {'is' if len(done) == 1 else 'are'} done{others}."
    if len(best := status["best"]) == 1:
        yield f"The best is trial {best[0]['id']}, with {pairs(status['metrics'])}, at {pairs(best[0]['parameters'])}."
    elif best:
        yield f"The Pareto set has {len(best):,} trials, which between them reach {pairs(status['metrics'])}."
    elif done:
        yield "None meets the requirements yet."
    ids = {trial["id"] for trial in best}
    since = next((count for count, trial in enumerate(reversed(done)) if trial["id"] in ids), len(done))
    is_stalled = since >= max(10, len(done) / 3)
    if best and len(done) < 10:
        yield "With so few results, better settings are likely."
    elif best and is_stalled:
        yield f"Nothing has improved in the last {since:,}, so there may be little left to gain in this space."
    elif best:
        yield "The results were still improving lately, so better settings may well exist."
    if status["pending"] and status["answers_from"] == "people":
        yield "Next, run the pending trials and enter their results."
    elif status["state"] == "exhausted" or (status["state"] == "done" and is_stalled):
        yield "Next, repeat the best trial if the results are noisy, and use it."
    else:
        yield "The budget is spent; raise it to go on." if status["state"] == "done" else "Next, run more trials."


def _result_axis(name: str, values: list[float]) -> Json:
    is_wide = min(values) > 0 and max(values) > _WIDE_RANGE * min(values)
    return axis(name, **(parts.LOG if is_wide else {}))


def _progress(space: Space, done: list[Json]) -> Iterator[Panel]:
    for name, sign in space.signs.items() if done else ():
        values, steps = [trial["answer"][name] for trial in done], dict[int, float]()
        best = None
        for count, (trial, value) in enumerate(zip(done, values, strict=True), 1):
            if space.accepts(trial["answer"]) and (best is None or sign * value > sign * best):
                steps[count] = best = value
        steps |= {} if best is None else {len(done): best}
        some = slice(None, None, len(done) // _MOST_POINTS + 1)
        texts = [safe(f"trial {trial['id']}") for trial in done[some]]
        traces = [
            points(range(1, len(done) + 1)[some], values[some], GREY, "result", text=texts),
            parts.line(steps, steps.values(), name="best so far", shape="hv"),
        ]
        chart = figure(traces, axis("finished trials", rangemode="tozero"), _result_axis(name, values))
        yield Panel(
            f"best_so_far {name}", f"Best {name} so far", f"{'Higher' if sign > 0 else 'Lower'} is better.", chart
        )


def _fronts(status: Json, space: Space, done: list[Json]) -> Iterator[Panel]:
    for a, b in combinations(space.signs, 2) if done else ():
        groups = (done[-_MOST_POINTS:], GREY, "trial"), (status["best"], parts.COLOURS[0], "Pareto set")
        traces = [
            points(*([t["answer"][n] for t in trials] for n in (a, b)), *style, text=[safe(t["id"]) for t in trials])
            for trials, *style in groups
        ]
        axes = (_result_axis(name, [trial["answer"][name] for trial in done]) for name in (a, b))
        caption = "No other trial is as good as these in every objective."
        yield Panel(f"pareto {a} {b}", "Pareto front", caption, figure(traces, *axes))


def _by_ax(found: Json) -> Iterator[Panel]:
    for name, sizes in found.get("importance", {}).items():
        names = sorted(sizes, key=sizes.get, reverse=True)[:_MOST_BARS]
        chart = parts.bars(names, [sizes[key] for key in names], axis("share", **parts.SHARE))
        yield Panel(f"importance {name}", f"What matters for {name}", "Total Sobol indices, from Ax's model.", chart)
    for name, table in found.get("cross_validation", {}).items():
        reach = {"array": table["predicted_95_ci"], "color": GREY, "thickness": 1, "width": 0}
        traces = [parts.diagonal(table["observed"]), points(table["observed"], table["predicted"], error_y=reach)]
        caption = "Each result as Ax's model predicts it from the others, with the 95% interval."
        yield Panel(
            f"cross_validation {name}",
            f"Cross-validation of {name}",
            caption,
            figure(traces, axis("result"), axis("predicted")),
        )


def _foresight(space: Space, done: list[Json]) -> Iterator[Panel]:
    for name in space.signs:
        if told := [trial for trial in done if name in trial["reason"].get("interval", ())][-_MOST_POINTS:]:
            results, guesses = [t["answer"][name] for t in told], [t["reason"]["prediction"][name] for t in told]
            low, high = zip(*(trial["reason"]["interval"][name] for trial in told), strict=True)
            held = sum(a <= result <= b for a, result, b in zip(low, results, high, strict=True))
            traces = [parts.diagonal(results), points(results, guesses, error_y=parts.whiskers(low, guesses, high))]
            caption = f"What was expected before each trial ran. The 90% interval held {held:,} of {len(told):,}."
            least, most = min(*results, *guesses), max(*results, *guesses)
            view = axis("predicted", range=[least - (most - least) / 5, most + (most - least) / 5])
            yield Panel(
                f"predicted {name}", f"Predicted and actual {name}", caption, figure(traces, axis("result"), view)
            )


def _slice(piece: Json, around: str) -> Panel:
    name, values, middle = piece["parameter"], piece["values"], piece["middle"]
    if isinstance(values[0], str):
        traces = [points(range(len(values)), middle, error_y=parts.whiskers(piece["low"], middle, piece["high"]))]
        x, best = parts.named_axis(name, values), values.index(piece["best"]) if piece["best"] in values else None
    else:
        traces = [parts.band(values, piece["low"], piece["high"]), parts.line(values, middle)]
        x, best = axis(name, **(parts.LOG if piece["log"] else {})), piece["best"]
    mark = {"type": "line", "x0": best, "x1": best, "yref": "paper", "y0": 0, "y1": 1}
    shapes = [mark | {"line": {"color": GREY, "dash": "dot", "width": 1}}] * (best is not None)
    caption = f"With the rest as in trial {around}, and the 90% band."
    return Panel(
        f"slice {name}",
        f"{piece['target']} along {name}",
        caption,
        figure(traces, x, axis(piece["target"]), shapes=shapes),
    )
