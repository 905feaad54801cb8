"""A bandit's report."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean, stdev

from acquire.errors import counted
from acquire.web.charts import parts
from acquire.web.charts.parts import Json, Panel, Report, axis, figure, number

_STRETCHES, _SHORTEST_STRETCH, _MOST_ACTIONS = 30, 10, 7


def report(status: Json, history: Json) -> Report:
    choices = [choice for round in history["rounds"] for choice in round["proposals"]]
    size = max(-(-len(choices) // _STRETCHES), _SHORTEST_STRETCH)
    stretches = {
        min(start + size, len(choices)): choices[start : start + size] for start in range(0, len(choices), size)
    }
    panels = [*_rewards(stretches, size), *_shares(status, stretches, size)]
    rows = [
        [a["action"], f"{a['chosen']:,}", number(a["mean_reward"]) if a["mean_reward"] is not None else ""]
        for a in status["actions"]
    ]
    caption = "With contexts, each action met different ones, so the means do not rank them."
    panels.append(Panel("actions", "Actions", caption, header=["action", "chosen", "mean reward"], rows=rows))
    return Report(status["name"], list(_sentences(status, choices)), panels)


def _mean_and_reach(choices: list[Json]) -> tuple[float, float] | None:
    rewards = [choice["answer"]["reward"] for choice in choices if choice["answer"]]
    return (fmean(rewards), 1.96 * stdev(rewards) / len(rewards) ** 0.5) if len(rewards) > 1 else None


def _sentences(status: Json, choices: list[Json]) -> Iterator[str]:
    yield f"Of {counted(len(choices), 'choice')} so far, {status['done']:,} had a reward."
    quarter = len(choices) // 4
    first, last = _mean_and_reach(choices[:quarter]), _mean_and_reach(choices[-quarter:])
    if quarter < _SHORTEST_STRETCH or not first or not last:
        yield "That is too few to tell whether it is learning."
    else:
        then, now = (f"{number(mean)} ± {reach:.2g}" for mean, reach in (first, last))
        yield f"The mean reward was {then} in the first quarter, and {now} in the last (95% intervals)."
    if status["state"] == "done":
        yield "The simulation is finished."
    else:
        yield (
            "Next, tell the rewards that have come in, and go on choosing."
            if status["pending"]
            else "Next, go on choosing."
        )


def _rewards(stretches: dict[int, list[Json]], size: int) -> Iterator[Panel]:
    if means := {end: found for end, choices in stretches.items() if (found := _mean_and_reach(choices))}:
        low, middle, high = ([mean + side * reach for mean, reach in means.values()] for side in (-1, 0, 1))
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
    traces = [
        {
            "type": "bar",
            "name": parts.safe(actions[arm] if arm >= 0 else "others"),
            "x": [size * (stretch + 0.5) for stretch in range(len(counts))],
            "y": [count[arm] / count.total() for count in counts],
            "marker": {"color": parts.colour_of(place)},
        }
        for place, arm in enumerate([*common, *[-1] * (len(actions) > len(common))])
    ]
    chart = figure(traces, axis("choices"), axis("share", **parts.SHARE), barmode="stack", bargap=0.05)
    yield Panel("action_shares", "Action shares", f"Within each {size:,} choices.", chart)
