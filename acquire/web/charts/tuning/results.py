"""Charts a tuning campaign's results as they were told: their progress, and their trade-offs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from acquire.spaces.space import Space
from acquire.web.charts import parts
from acquire.web.charts.axes import Json, count_axis, safe
from acquire.web.charts.numbers import settings_text
from acquire.web.charts.parts import GREY, RED, Panel, figure, points
from acquire.web.charts.tuning.goals import goal_lines, result_axis

_MOST_POINTS, _MOST_TRADE_OFFS, _SETTINGS_ON_HOVER = 3000, 10, 8
_ELIGIBLE = "result"
_MARKERS = {
    _ELIGIBLE: (GREY, "circle"),
    "breaks a rule": ("#111827", "square-open"),
    "lower fidelity": (GREY, "circle-open"),
    "misses a requirement": (RED, "x-thin-open"),
    "only a limit": (GREY, "triangle-down-open"),
}


def progress(done: list[Json], space: Space) -> Iterator[Panel]:
    """Chart each objective with its best so far, and each result that has only a requirement."""
    numbered: list[Json] = [trial | {"count": count} for count, trial in enumerate(done, 1)]
    for name in space.targets:
        if not (trials := [trial for trial in numbered if name in trial["answer"]]):
            continue
        some = trials[:: len(trials) // _MOST_POINTS + 1]
        traces = _by_kind(some, space, lambda trial: trial["count"], name)
        title, caption = f"{name} against its requirement", ""
        if name in space.signs:
            steps = _best_so_far(trials, space, name)
            traces.append(parts.line(steps, steps.values(), name="best so far", shape="hv"))
            title = f"{'Nearest' if name in space.match else 'Best'} {name} so far"
            caption = (
                "The line follows the grey dots: the other marks do not count as the best." if len(traces) > 2 else ""
            )
        y = result_axis(space, name, [trial["answer"][name] for trial in trials])
        chart = figure(traces, count_axis("trials done", len(done)), y, shapes=goal_lines(space, name, "y"))
        yield Panel(f"{'best_so_far' if name in space.signs else 'required'} {name}", title, caption, chart)


def trade_offs(status: Json, done: list[Json], space: Space) -> Iterator[Panel]:
    """Chart each objective against each other result. Pointing at a trial shows its settings."""
    pairs = [(a, b) for a, b in combinations(space.targets, 2) if a in space.signs]
    for a, b in pairs[:_MOST_TRADE_OFFS]:
        if not (trials := [trial for trial in done if trial["answer"].keys() >= {a, b}][-_MOST_POINTS:]):
            continue
        best = status["best"]
        x, y = ([trial["answer"][name] for trial in best] for name in (a, b))
        traces = _by_kind(trials, space, lambda trial, a=a: trial["answer"][a], b)
        legend = "Pareto set" if space.has_front else "best"
        traces.append(points(x, y, name=legend, marker={"size": 10}, text=list(map(_described, best))))
        axes = (result_axis(space, name, [trial["answer"][name] for trial in [*trials, *best]]) for name in (a, b))
        chart = figure(traces, *axes, shapes=[*goal_lines(space, a, "x"), *goal_lines(space, b, "y")])
        title = "Pareto front" if space.has_front and b in space.signs else "Trade-off"
        yield Panel(f"pareto {a} {b}", f"{title} of {a} and {b}", "Point at a trial for its settings.", chart)


def _kind(trial: Json, space: Space) -> str:
    """Say why a trial cannot be the best, if it cannot."""
    if not space.allows(trial["parameters"]):
        return "breaks a rule"
    if not trial["is_comparable"]:
        return "lower fidelity"
    if not all(need.holds(trial["answer"]) for need in space.requirements):
        return "misses a requirement"
    return _ELIGIBLE if space.accepts(trial["answer"]) else "only a limit"


def _by_kind(trials: Sequence[Json], space: Space, x_of: Callable[..., float], y_name: str) -> list[Json]:
    groups = defaultdict(list)
    for trial in trials:
        groups[_kind(trial, space)].append(trial)
    return [
        points(map(x_of, group), (trial["answer"][y_name] for trial in group), colour, kind, marker={"symbol": symbol})
        | {"text": list(map(_described, group))}
        for kind, (colour, symbol) in _MARKERS.items()
        if (group := groups[kind])
    ]


def _best_so_far(trials: Sequence[Json], space: Space, name: str) -> dict[int, float]:
    """Return the best result at each count of trials where it changed, and at the last."""
    steps, best = dict[int, float](), None
    for trial in trials:
        value = trial["answer"][name]
        if (best is None or space.gain(name, value) > space.gain(name, best)) and _kind(trial, space) == _ELIGIBLE:
            steps[trial["count"]] = best = value
    return steps if best is None else steps | {trials[-1]["count"]: best}


def _described(trial: Json) -> str:
    settings = [settings_text({name: value}) for name, value in list(trial["parameters"].items())[:_SETTINGS_ON_HOVER]]
    return "<br>".join(map(safe, [f"trial {trial['id']}", *settings]))
