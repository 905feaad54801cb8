"""Keeps each target's grade within the campaign's one, and finds its own answers. Plain Python, for `status`."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from acquire.loops.core.reasons import KNOWN_PART
from acquire.loops.core.sources import UNTRUSTED, Origin
from acquire.loops.labelling.settings import LabellingSettings
from acquire.storage.records import AnswerRecord, Json, ProposalRecord
from acquire.tasks import task_named

TARGETS = "targets"
"""In a grade, a reason, a round or a status: what each target has of its own, by name."""


def own_grade(grade: Json | None, target: str) -> Json:
    """Give a target's grade. A campaign's grade with no version is out of date for all of them."""
    if not grade or not (own := grade.get(TARGETS, {}).get(target)):
        return {}
    return dict(own if grade["version"] is not None else own | {"version": None})


def with_grades(settings: LabellingSettings, before: Json | None, new: Mapping[str, Json]) -> Json:
    """Put `new` grades of some targets into the campaign's. Its metrics are their main ones, named `TARGET_METRIC`."""
    grades = {name: grade for name in settings.targets if (grade := new.get(name) or own_grade(before, name))}
    version, metrics = max(grade["version"] for grade in new.values()), {}
    for name, grade in grades.items():
        if grade["metrics"] and grade["version"] == version:
            metric = task_named(settings.targets[name]["task"]).metric
            metrics[f"{name}_{metric}"] = grade["metrics"][metric]
    return {
        "version": version,
        "labels": max(grade["labels"] for grade in grades.values()),
        "metrics": metrics,
        "interval": None,
        "unsupported": {},
        "against": next(filter(None, (grade.get("against") for grade in grades.values())), None),
        TARGETS: grades,
    }


def own_proposals(proposals: Sequence[ProposalRecord], one: LabellingSettings) -> list[ProposalRecord]:
    """Give the proposals with this target's answers alone. One that is done may so have none."""
    answers = (_own_answer(proposal.answer, one) for proposal in proposals)
    pairs = zip(proposals, answers, strict=True)
    return [replace(proposal, answer=None if own is None else {one.target: own}) for proposal, own in pairs]


def own_untrusted(log: Sequence[AnswerRecord], one: LabellingSettings) -> dict[str, Origin]:
    """By id, the origin of each of this target's answers that is not trusted: whatever changed it last."""
    standing: dict[str, tuple[Any, str]] = {}
    for entry in (entry for entry in log if entry.state != "opinion"):
        answer, (before, source) = _own_answer(entry.answer, one), standing.get(entry.key, (None, ""))
        standing[entry.key] = answer, source if answer == before or entry.parameters else entry.source
    return {id: UNTRUSTED[source] for id, (own, source) in standing.items() if own is not None and source in UNTRUSTED}


def renamed_in_reasons(
    proposals: Sequence[ProposalRecord], one: LabellingSettings, names: Mapping[str, str]
) -> dict[str, Json]:
    """Follow a `relabel` of one target, in the answers that rows came with and in pending rows' predictions."""
    found, target, task = {}, one.target, one.target_task
    for proposal in proposals:
        reason = deepcopy(proposal.reason)
        if target in (known := reason.get(KNOWN_PART, {})):
            known[target] = task.relabelled(known[target], names)
        if proposal.state == "pending" and (own := reason.get(TARGETS, {}).get(target)):
            own["prediction"] = task.relabelled(own["prediction"], names)
            own.pop("likeliest", None)
        if reason != proposal.reason:
            found[proposal.key] = reason
    return found


def _own_answer(answer: Json | None, one: LabellingSettings) -> Any:
    return one.read_label(*answer.values()) if answer else None
