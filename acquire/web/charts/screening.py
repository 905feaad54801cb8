"""Builds the part of a report that tells of a search."""

from collections.abc import Iterator
from itertools import accumulate

from acquire.web.charts import parts
from acquire.web.charts.axes import Json, axis, count_axis
from acquire.web.charts.parts import Panel, figure


def finds(status: Json, found: Json) -> Iterator[Panel]:
    if status["recall"] and (rows := [[row["id"], row["row"]] for row in found.get("finds", ())]):
        count = status["recall"]["found"]
        caption = f"The latest {len(rows):,} of {count:,}." if len(rows) < count else "The latest first."
        yield Panel("finds", "Found", caption, header=["id", "row"], rows=rows)


def curve(status: Json, history: Json) -> Iterator[Panel]:
    """The count found against the rows read, in the order asked. Answers that nobody asked for come first."""
    if (recall := status["recall"]) is None:
        return
    answers = [p["answer"] for round in history["rounds"] for p in round["proposals"] if p["answer"]]
    is_find = [answer[status["target"]] == recall["class"] for answer in answers]
    start, read = recall["read"] - len(answers), recall["read"]
    counts = list(accumulate(is_find, initial=recall["found"] - sum(is_find)))
    steps = sorted({0, len(answers), *(place for place, found in enumerate(is_find, 1) if found)})
    traces = [parts.line((start + s for s in steps), (counts[s] for s in steps), name="found", shape="hv")]
    if recall["unread"]:
        total, most = read + recall["unread"], recall["found"] / recall["interval"][0]
        band = parts.band([read, total], [recall["found"]] * 2, [most] * 2)
        traces += [band | {"name": "may be left", "showlegend": True}] if most <= 2 * recall["found"] else []
    x, y = (
        axis("rows read", range=[0, read + recall["unread"]]),
        count_axis("found", recall["found"], rangemode="tozero"),
    )
    caption = "A long flat stretch is the evidence that few are left. The axis ends at the size of the pool."
    yield Panel("recall_curve", "Found against read", caption, figure(traces, x, y))
