"""Works out what a round may not choose: the contexts that are given, and the shared settings of its first trial."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from acquire.loops.tuning.choosing.queue import QueuedTrial
from acquire.loops.tuning.stored import Snapshot
from acquire.loops.tuning.trials import GIVEN_CONTEXTS, StoredTrial
from acquire.spaces.domain import Domain
from acquire.spaces.parameters import Point, value_key
from acquire.spaces.rules.contexts import completed, typical
from acquire.spaces.space import Space
from acquire.storage.records import Json

ASSUMED = "assumed"
"""In a trial's reason: the values that its prediction took for the contexts that were not given."""

Chosen = tuple[Point, int | None, Json]
"""A proposal's point, its row in a table of candidates, and its reason."""
Waiting = TypeVar("Waiting", StoredTrial, QueuedTrial)


def take_compatible(space: Space, waiting: Iterable[Waiting], pinned: Point, most: int) -> tuple[list[Waiting], Point]:
    """Take up to `most` trials that fit into a batch with `pinned` values. Return them, and all that is then pinned.

    A trial waits for a later batch if it has other shared settings or contexts, or if a context could forbid it.
    """
    taken, pinned = list[Waiting](), dict(pinned)
    for trial in waiting:
        point = trial.chosen if isinstance(trial, StoredTrial) else trial.point
        agrees = all(value_key(point[name]) == value_key(value) for name, value in pinned.items() if name in point)
        if len(taken) < most and agrees and _is_safe(space, pinned | point):
            taken.append(trial)
            pinned |= {name: point[name] for name in space.shared if name in point}
    return taken, pinned


def with_contexts(snapshot: Snapshot, chosen: Iterable[Chosen]) -> list[Chosen]:
    """Add the given contexts to each proposal, and say in its reason which were given and which assumed."""
    space, assumed, proposals = snapshot.settings.space, assumed_contexts(snapshot), []
    for point, row, reason in chosen:
        given = {name: value for name, value in snapshot.pinned.items() if name in space.contexts and name not in point}
        added = {GIVEN_CONTEXTS: list(given), ASSUMED: {name: assumed[name] for name in assumed if name not in point}}
        whole = {name: (point | given)[name] for name in space.parameters if name in point or name in given}
        proposals.append((whole, row, reason | {key: value for key, value in added.items() if value}))
    return proposals


def assumed_contexts(snapshot: Snapshot) -> Point:
    """Give a value to each context that is not given, unless every row of a table has its own."""
    table, points = snapshot.candidates, [trial.point for trial in snapshot.trials]
    return {
        name: value
        for name, value in typical(snapshot.settings.space, points).items()
        if name not in snapshot.pinned and (table is None or None in table.conditions[name])
    }


def pinned_domain(snapshot: Snapshot) -> tuple[Domain, Sequence[Point]]:
    """Make the round's domain, and give the trials' points with all their contexts.

    A pending trial that lacks one counts as sharing this round's, so that the round does not repeat it.
    """
    space, trials, assumed = snapshot.settings.space, snapshot.trials, assumed_contexts(snapshot)
    now = {name: value for name, value in (assumed | snapshot.pinned).items() if name in space.contexts}
    points = completed(space, [trial.point for trial in trials])
    if now:
        points = [p | now | t.point if t.state == "pending" else p for t, p in zip(trials, points, strict=True)]
    return Domain(space, points).pinning(assumed | snapshot.pinned, unknown=assumed), points


def _is_safe(space: Space, point: Point) -> bool:
    """Return whether no rule can forbid the point, whatever the contexts that it lacks turn out to be."""
    return space.allows(point) and not any(
        all(
            condition.is_met(point[name]) if name in point else name in space.contexts
            for name, condition in rule.conditions.items()
        )
        for rule in space.forbid
    )
