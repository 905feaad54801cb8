"""Charts what the models make of a tuning campaign: slices, importance, and how well they predict."""

from collections.abc import Iterator
from itertools import compress, groupby

from acquire.errors import listed
from acquire.spaces.bounds import Bounds
from acquire.spaces.space import Space
from acquire.web.charts import parts
from acquire.web.charts.axes import SHARE, Json, axis, log_axis, named_axis, safe
from acquire.web.charts.numbers import as_set, number
from acquire.web.charts.parts import GREY, Panel, figure, points, spanning
from acquire.web.charts.tuning.goals import goal_lines

_MOST_POINTS, _MOST_BARS = 3000, 20
_RULED_OUT = {"type": "rect", "fillcolor": "#e5e7eb", "line": {"width": 0}, "layer": "below", "name": "ruled out"}
_AS_IN_THE_TRIAL = {"type": "line", "line": {"color": GREY, "dash": "dot", "width": 1}}


def slices(pieces: list[Json], space: Space) -> Iterator[Panel]:
    """Chart each result along each parameter. What the rules forbid is shaded, and has no prediction.

    A result's charts span the same values, so that a parameter that hardly matters looks flat.
    """
    for piece in pieces:
        name, target, parameter = piece["parameter"], piece["target"], space.parameters[piece["parameter"]]
        means = [
            m for other in pieces if other["target"] == target for m in compress(other["middle"], other["allowed"])
        ]
        result = axis(target, autorangeoptions={"include": [min(means), max(means)]})
        caption = f"The mean, with 90% intervals. The rest is as in trial {piece['around']} (dotted)"
        if piece["adjusted"]:
            caption += f", but for keeping the total by scaling {listed(piece['adjusted'], 6)}"
        caption += f". {name} is measured, not chosen." if parameter.context else "."
        chart = (_along_choices if parameter.type == "choice" else _along_numbers)(piece, space, result)
        key = f"slice {name}" if target == space.targets[0] else f"slice {name} for {target}"
        yield Panel(key, f"{target} along {name}", caption, chart)


def _along_numbers(piece: Json, space: Space, result: Json) -> Json:
    values, traces = piece["values"], []
    shapes = [_AS_IN_THE_TRIAL | spanning("x", piece["best"], piece["best"]), *goal_lines(space, piece["target"], "y")]
    for is_allowed, run in groupby(range(len(values)), key=piece["allowed"].__getitem__):
        places = list(run)
        if is_allowed:
            x, low, middle, high = ([piece[key][p] for p in places] for key in ("values", "low", "middle", "high"))
            curve = parts.line(x, middle) | {"text": [_adjusted(piece, place) for place in places]}
            if len(x) == 1:
                curve["error_y"] = parts.whiskers(low, middle, high)
            elif not space.parameters[piece["parameter"]].count:
                curve["mode"] = "lines"
            traces += [parts.band(x, low, high), curve]
        else:
            ends = values[max(places[0] - 1, 0)], values[min(places[-1] + 1, len(values) - 1)]
            shapes.append(_ruled_out(shapes) | spanning("x", *ends))
    x_axis = log_axis(piece["parameter"], values) if piece["log"] else axis(piece["parameter"])
    return figure(traces, x_axis, result, shapes=shapes)


def _along_choices(piece: Json, space: Space, result: Json) -> Json:
    """Give each value a row, so that long names do not overprint."""
    names = list(map(as_set, piece["values"]))
    places = [place for place, is_allowed in enumerate(piece["allowed"]) if is_allowed]
    low, middle, high = ([piece[key][place] for place in places] for key in ("low", "middle", "high"))
    trace = points(middle, places, error_x=parts.whiskers(low, middle, high), text=[safe(names[p]) for p in places])
    shapes = goal_lines(space, piece["target"], "x")
    for place, name in enumerate(names):
        if name == as_set(piece["best"]):
            shapes.append(_AS_IN_THE_TRIAL | spanning("y", place, place))
        if place not in places:
            shapes.append(_ruled_out(shapes) | spanning("y", place - 0.5, place + 0.5))
    y = named_axis("", names, range=[len(names) - 0.5, -0.5])
    return figure([trace], result, y, shapes=shapes, height=parts.height_for(names))


def _ruled_out(shapes: list[Json]) -> Json:
    return _RULED_OUT | {"showlegend": all(shape.get("name") != _RULED_OUT["name"] for shape in shapes)}


def _adjusted(piece: Json, place: int) -> str:
    return "<br>".join(safe(f"{name} {number(piece['points'][place][name])}") for name in piece["adjusted"])


def by_ax(found: Json, space: Space) -> Iterator[Panel]:
    for name, sizes in found.get("importance", {}).items():
        names = sorted(sizes, key=sizes.get, reverse=True)[:_MOST_BARS]
        chart = parts.bars(names, [sizes[key] for key in names], axis("share", **SHARE))
        caption = "The share of the variation that each has a part in, by Ax's model (total Sobol indices)."
        yield Panel(f"importance {name}", f"What matters for {name}", caption, chart)
    for name, table in found.get("cross_validation", {}).items():
        least, most = space.results.get(name, Bounds()).ends
        spans = list(zip(table["predicted"], table["predicted_95_ci"], strict=True))
        low, middle, high = ([min(max(m + side * reach, least), most) for m, reach in spans] for side in (-1, 0, 1))
        predicted = points(table["observed"], middle, error_y=parts.whiskers(low, middle, high))
        traces = [parts.diagonal(table["observed"]), predicted]
        caption = "Each result as Ax's model predicts it from the others, with the 95% interval."
        chart = figure(traces, axis("result"), axis("predicted"))
        yield Panel(f"cross_validation {name}", f"Cross-validation of {name}", caption, chart)


def predicted_and_actual(done: list[Json], space: Space) -> Iterator[Panel]:
    for name in space.signs:
        if told := [trial for trial in done if name in trial["reason"].get("interval", ())][-_MOST_POINTS:]:
            results, guesses = [t["answer"][name] for t in told], [t["reason"]["prediction"][name] for t in told]
            low, high = zip(*(trial["reason"]["interval"][name] for trial in told), strict=True)
            held = sum(a <= result <= b for a, result, b in zip(low, results, high, strict=True))
            traces = [parts.diagonal(results), points(results, guesses, error_y=parts.whiskers(low, guesses, high))]
            caption = f"What was expected before each trial ran. The 90% interval held {held:,} of {len(told):,}."
            least, most = min(*results, *guesses), max(*results, *guesses)
            view = axis("predicted", range=[least - (most - least) / 5, most + (most - least) / 5])
            chart = figure(traces, axis("result"), view)
            yield Panel(f"predicted {name}", f"Predicted and actual {name}", caption, chart)
