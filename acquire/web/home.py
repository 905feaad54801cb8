"""Words each campaign's card on the home page, from its status."""

from dataclasses import dataclass

from acquire.evaluation.metrics import shown_bound
from acquire.evaluation.naming import metric_text
from acquire.spaces.limits import sign_of, with_limits
from acquire.storage.records import Json

_STATES = {
    "waiting": "waiting for answers",
    "running": "answered by a program",
    "done": "finished",
    "exhausted": "nothing left to ask",
}
_COUNTS = {"pending": "pending", "stopped": "stopped early", "failed": "failed", "known": "known before"}
_ENTER_RESULTS = ("results", "Enter results")


@dataclass(frozen=True)
class Card:
    """`work` has the page on which people answer and its link's text, or is None if they do not."""

    id: int
    name: str
    standing: str
    progress: str
    figures: list[str]
    work: tuple[str, str] | None


def card_of(id: int, status: Json) -> Card:
    if status["kind"] == "labelling":
        kind, work = ("Screening", ("label", "Screen")) if status["find"] else ("Labelling", ("label", "Label"))
        if targets := status["targets"]:
            figures = [f"{name}: {text}" for name, own in targets.items() for text in _labelling_figures(own)]
        else:
            figures = _labelling_figures(status)
    elif status["kind"] == "tuning":
        kind, work, figures = "Tuning", _ENTER_RESULTS, _tuning_figures(status)
    else:
        kind, work, figures = "Bandit", _ENTER_RESULTS, _bandit_figures(status)
    state = "a simulation" if status["answers_from"] == "simulation" else _STATES[status["state"]]
    done = f"{status['done']:,}" + (f" of {status['budget']:,}" if status["budget"] else "")
    counts = [f"{done} done", *(f"{status[key]:,} {words}" for key, words in _COUNTS.items() if status.get(key))]
    is_for_people = status["answers_from"] == "people"
    return Card(id, status["name"], f"{kind} · {state}", ", ".join(counts), figures, work if is_for_people else None)


def _labelling_figures(status: Json) -> list[str]:
    if recall := status["recall"]:
        low = shown_bound("recall", recall["interval"][0])
        judge = ", by the labeller's answers" if recall["against"] else ""
        basis = f"with {recall['confidence']:.0%} confidence{judge}"
        return [f"{recall['found']:,} found; recall at least {low:.1%}, {basis}"]
    if not (quality := status["quality"]) or quality["value"] is None:
        return []
    metric, ends = quality["metric"], quality["interval"]
    interval = (
        f" ({metric_text(metric, ends[0])} to {metric_text(metric, ends[1])})" if ends and None not in ends else ""
    )
    stale = ", of an earlier model" if status["needs_grading"] else ""
    basis = f"on {quality['rows']:,} {quality['source']} rows{stale}"
    return [f"{quality['name'].replace('_', ' ')} {metric_text(metric, quality['value'])}{interval} {basis}"]


def _tuning_figures(status: Json) -> list[str]:
    """A result is shown as it was told, whatever its name. Some are only limits, such as <5."""
    figures = []
    for name, value in status["metrics"].items():
        told = [with_limits(trial["answer"])[name] for trial in status["best"] if trial["answer"].get(name) == value]
        figures.append(f"best {name}: {sign_of(told[0]) if told else ''}{value:.8g}")
    return figures


def _bandit_figures(status: Json) -> list[str]:
    return [f"mean reward: {status['metrics']['mean_reward']:.4g}"] if status["metrics"] else []
