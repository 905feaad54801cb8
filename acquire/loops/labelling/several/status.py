"""Turns the status and the history of a campaign with several targets into what users see."""

from collections.abc import Mapping

from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.several.grades import TARGETS
from acquire.storage.records import Json

_VERDICTS = ("go on", "slowing", "stop")


def with_targets(whole: Json, each: Mapping[str, Json]) -> Json:
    """Add each target's figures to the campaign's. Its advice is that of the target that needs labels most."""
    name = min(
        each, key=lambda name: (each[name]["advice"]["current"], _VERDICTS.index(each[name]["advice"]["verdict"]))
    )
    graded = {name: own["quality"] for name, own in each.items() if own["quality"]}
    return whole | {
        "metrics": {f"{name}_{quality['metric']}": quality["value"] for name, quality in graded.items()},
        "curve": [],
        "needs_grading": any(own["needs_grading"] for own in each.values()),
        "model_ready": all(own["model_ready"] for own in each.values()),
        "advice": each[name]["advice"] | {"evidence": f"for {name!r}, {each[name]['advice']['evidence']}"},
        "classes": None,
        TARGETS: dict(each),
    }


def history_by_target(history: Json, settings: LabellingSettings) -> Json:
    """Spell out every answer in a history as a value for each target."""

    def spelt(answer: Json) -> Json:
        return settings.by_target(answer.get(settings.target))

    for proposal in [*(p for round in history["rounds"] for p in round["proposals"]), *history["unasked"]]:
        proposal["earlier_answers"] = list(map(spelt, proposal["earlier_answers"]))
        for entry in [proposal, *proposal["log"]]:
            entry["answer"] = spelt(entry["answer"])
    for event in history["events"]:
        event |= {key: spelt(event[key]) for key in ("before", "answer")}
    # To answer a further target corrects nothing.
    history["events"] = [
        event
        for event in history["events"]
        if event["event"] != "correction" or not event["before"].items() <= event["answer"].items()
    ]
    return history
