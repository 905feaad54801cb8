"""Builds a bandit's report."""

import math
from collections import Counter
from collections.abc import Iterator
from statistics import fmean, stdev

from acquire.errors import counted
from acquire.web.charts import parts
from acquire.web.charts.axes import SHARE, Json, axis, safe
from acquire.web.charts.numbers import as_told, estimate
from acquire.web.charts.parts import Panel, Report, Summary, figure

_STRETCHES, _SHORTEST_STRETCH, _MOST_ACTIONS = 30, 10, 7


def report(status: Json, history: Json) -> Report:
    choices = [choice for round in history["rounds"] for choice in round["proposals"]]
    size = max(math.ceil(len(choices) / _STRETCHES), _SHORTEST_STRETCH)
    stretches = {
        min(start + size, len(choices)): choices[start : start + size] for start in range(0, len(choices), size)
    }
    panels = [*_rewards(stretches, size), *_shares(status, stretches, size)]
    rows = [
        [a["action"], f"{a['chosen']:,}", as_told(a["mean_reward"]) if a["mean_reward"] is not None else ""]
        for a in status["actions"]
    ]
    caption = (
        "With contexts, each action met different ones, so the means do not rank them." if status["columns"] else ""
    )
    panels.append(Panel("actions", "Actions", caption, header=["action", "chosen", "mean reward"], rows=rows))
    return Report(status["name"], _summary(status, choices), panels)


def _mean_and_margin(choices: list[Json]) -> tuple[float, float] | None:
    rewards = [choice["answer"]["reward"] for choice in choices if choice["answer"]]
    return (fmean(rewards), 1.96 * stdev(rewards) / len(rewards) ** 0.5) if len(rewards) > 1 else None


def _summary(status: Json, choices: list[Json]) -> Summary:
    standing = f"Of {counted(len(choices), 'choice')} so far, {status['done']:,} had a reward."
    quarter = len(choices) // 4
    first, last = _mean_and_margin(choices[:quarter]), _mean_and_margin(choices[-quarter:])
    if quarter < _SHORTEST_STRETCH or not first or not last:
        answer, certainty = ["No action stands out yet."], ["That is too few to tell whether it is learning."]
    else:
        ((arm, count),) = Counter(choice["reason"]["arm"] for choice in choices[-quarter:]).most_common(1)
        action = status["actions"][arm]["action"]
        answer = [f"It now chooses {action} most: in {count:,} of the last {quarter:,} choices."]
        answer += ["The best action may differ from one context to the next."] if status["columns"] else []
        then, now = (estimate(mean, mean - margin, mean + margin) for mean, margin in (first, last))
        certainty = [f"The mean reward was {then} in the first quarter, and {now} in the last, with 95% intervals."]
    if status["state"] == "done":
        step = "The simulation is finished." if status["answers_from"] == "simulation" else "The budget is spent."
    else:
        step = f"Next, {'tell the rewards that have come in, and ' if status['pending'] else ''}go on choosing."
    return Summary(standing, "What it chooses", answer, certainty, [step])


def _rewards(stretches: dict[int, list[Json]], size: int) -> Iterator[Panel]:
    if means := {end: found for end, choices in stretches.items() if (found := _mean_and_margin(choices))}:
        low, middle, high = ([mean + side * margin for mean, margin in means.values()] for side in (-1, 0, 1))
        chart = figure([parts.band(list(means), low, high), parts.line(means, middle)], axis("choices"), axis("reward"))
        yield Panel("reward", "Reward", f"The mean of each {size:,} choices, with its 95% interval.", chart)


def _shares(status: Json, stretches: dict[int, list[Json]], size: int) -> Iterator[Panel]:
    if not stretches:
        return
    actions = [action["action"] for action in status["actions"]]
    common = sorted(range(len(actions)), key=lambda arm: -status["actions"][arm]["chosen"])[:_MOST_ACTIONS]
    counts = [
        Counter(c["reason"]["arm"] if c["reason"]["arm"] in common else -1 for c in some) for some in stretches.values()
    ]
    shown = [*common, -1] if len(actions) > len(common) else common
    traces = [
        {
            "type": "bar",
            "name": safe(actions[arm] if arm >= 0 else "others"),
            "x": [size * (stretch + 0.5) for stretch in range(len(counts))],
            "y": [count[arm] / count.total() for count in counts],
            "marker": {"color": parts.colour_of(place)},
        }
        for place, arm in enumerate(shown)
    ]
    chart = figure(traces, axis("choices"), axis("share", **SHARE), barmode="stack", bargap=0.05)
    yield Panel("action_shares", "Action shares", f"Within each {size:,} choices.", chart)
