"""Trials that were added with no result. They follow the defaults, and precede any that a strategy chooses."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from acquire.loops.tuning.trials import StoredTrial, signature
from acquire.spaces.parameters import Point
from acquire.spaces.space import Space
from acquire.storage.store import Store

QUEUED = "queued"
"""The role of the parts that list them, and a key in the reason of a trial that was one of them."""
DEFAULT = "default"
"""In the reason of the trial that the parameters' defaults made."""


@dataclass(frozen=True)
class QueuedTrial:
    """`row` is its position in a table of candidates. The `added` cells become the trial's once it has an id."""

    point: Point
    row: int | None = None
    added: dict[str, str] = field(default_factory=dict)


def enqueue(store: Store, campaign: int, queued: Sequence[QueuedTrial]) -> None:
    if queued:
        store.add_part(campaign, QUEUED, len(queued), {"trials": [vars(trial) for trial in queued]}, {})


def queued_trials(store: Store, campaign: int, trials: Sequence[StoredTrial]) -> list[QueuedTrial]:
    """Return those that are still waiting, in order. One leaves the queue when any trial has its parameters."""
    queued = [QueuedTrial(**entry) for part in store.parts(campaign, QUEUED) for entry in part.details["trials"]]
    tried = tried_signatures(trials) if queued else set()
    return [trial for trial in queued if signature(trial.point) not in tried]


def tried_signatures(trials: Sequence[StoredTrial]) -> set[frozenset[object]]:
    return {signature(point) for trial in trials for point in (trial.point, trial.parameters or {}, trial.chosen)}


def runnable(queued: Sequence[QueuedTrial], space: Space) -> list[QueuedTrial]:
    """Return those that the space allows. It may have been edited since they were added."""
    return [trial for trial in queued if (space.holds if trial.row is None else space.allows)(trial.point)]
