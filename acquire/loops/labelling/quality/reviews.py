"""Remembers the rows that `review` listed, so that a person's next word on one counts as having checked it.

Each listed row is kept with its answer and the length of its log at that time. A longer log means it was checked.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from acquire.loops.core.sources import origin_of
from acquire.storage.records import AnswerRecord, Json
from acquire.storage.store import Store

_ROLE = "review"


def remember_listed(store: Store, campaign: int, answers: Mapping[str, Any]) -> None:
    """Store that the rows with these ids were listed, each with the answer that was in doubt."""
    done, logs = checked(store, campaign), _logs(store, campaign, answers)
    new = {id: {"answer": answer, "logged": len(logs[id])} for id, answer in answers.items() if id not in done}
    if parts := store.parts(campaign, _ROLE):
        store.update_part(parts[0].id, parts[0].details | new)
    elif new:
        store.add_part(campaign, _ROLE, 0, new, {})


def rename_listed(store: Store, campaign: int, renamed: Callable[[Any], Any]) -> None:
    """Follow a `relabel`."""
    for part in store.parts(campaign, _ROLE):
        store.update_part(part.id, {id: row | {"answer": renamed(row["answer"])} for id, row in part.details.items()})


def listed_rows(store: Store, campaign: int) -> Json:
    return next((part.details for part in store.parts(campaign, _ROLE)), {})


def checked(store: Store, campaign: int) -> dict[str, str]:
    """By id, whether a person has since `confirmed` or `corrected` a listed row."""
    listed = listed_rows(store, campaign)
    return {
        id: "confirmed" if listed[id]["answer"] in log[-1].answer.values() else "corrected"
        for id, log in _logs(store, campaign, listed).items()
        if len(log) > listed[id]["logged"] and log[-1].answer and origin_of(log[-1].source).is_trusted
    }


def review_counts(store: Store, campaign: int) -> dict[str, int]:
    return {"confirmed": 0, "corrected": 0} | Counter(checked(store, campaign).values())


def _logs(store: Store, campaign: int, rows: Mapping[str, Any]) -> defaultdict[str, list[AnswerRecord]]:
    logs = defaultdict(list)
    for entry in store.answer_log(campaign, list(rows)) if rows else ():
        if not entry.parameters:
            logs[entry.key].append(entry)
        elif entry.answer:  # A `relabel` checks nothing, and only renames the answer that stands.
            last = max(place for place, other in enumerate(logs[entry.key]) if other.state != "opinion")
            logs[entry.key][last] = entry
    return logs
