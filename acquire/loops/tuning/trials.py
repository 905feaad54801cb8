"""A campaign's trials as they stand."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from acquire.spaces.parameters import Point, is_number, point_key, value_key
from acquire.storage.records import Json, ProposalRecord
from acquire.storage.store import Store

# This many failures before the first success are put down to the script, not to the parameters.
FAILURES_AT_START = 5
PROJECTED = "projected"
"""In a stopped trial's reason: the result that it was heading for, which the model learns from."""
GIVEN_CONTEXTS = "given_contexts"
"""In a trial's reason: the names of the contexts that `ask` was given."""


@dataclass(frozen=True, kw_only=True)
class StoredTrial(ProposalRecord):
    """`parameters` are those proposed, and `point` those used. `remark` says why it failed or was stopped."""

    point: Point
    remark: str | None

    @property
    def results(self) -> Json:
        return self.answer or {}

    @property
    def chosen(self) -> Point:
        return chosen_point(self)

    def summary(self) -> Json:
        return {"id": self.key, "parameters": self.point, "answer": self.results}

    def progress(self) -> Json:
        """What `run` adds to the status that it reports when this trial has ended."""
        return {"trial": deepcopy(self.summary()) | {"state": self.state, "remark": self.remark}}


def chosen_point(proposal: ProposalRecord) -> Point:
    """Return the parameters that were proposed, without the contexts that `ask` added."""
    given = proposal.reason.get(GIVEN_CONTEXTS, ())
    return {name: value for name, value in (proposal.parameters or {}).items() if name not in given}


def stored_trials(store: Store, campaign: int) -> list[StoredTrial]:
    return store.proposals_as(campaign, _as_trials)


def _as_trials(store: Store, campaign: int, proposals: list[ProposalRecord]) -> list[StoredTrial]:
    annotated = store.annotated_answers(campaign, [proposal.key for proposal in proposals])
    used = {entry.key: entry.parameters for entry in annotated if entry.parameters is not None}
    remarks = {(entry.key, entry.state): entry.remark for entry in annotated if entry.remark}
    return [
        StoredTrial(**vars(p), point=used.get(p.key, p.parameters or {}), remark=remarks.get((p.key, p.state)))
        for p in proposals
    ]


def finished(trials: Sequence[StoredTrial]) -> dict[str, Json]:
    return {trial.key: trial.results for trial in trials if trial.state == "done"}


def replicates_owed(trials: Sequence[StoredTrial], replicates: int) -> list[StoredTrial]:
    """The last trial proposed, once for each of its replicates that its batch had no room for."""
    last = next((trial for trial in reversed(trials) if trial.round), None)
    if replicates == 1 or last is None or last.state == "skipped":
        return []
    key = point_key(last.chosen)
    return [last] * (replicates - sum(point_key(trial.chosen) == key for trial in trials))


def signature(point: Point) -> frozenset[object]:
    """Equal for points that differ only as a spreadsheet's rounding does."""
    return frozenset((n, float(f"{v:.12g}") if is_number(v) else value_key(v)) for n, v in point.items())


def next_number(keys: Sequence[str], prefix: str = "") -> int:
    """One more than any that follows `prefix` in a key."""
    numbers = (key.removeprefix(prefix) for key in keys if key.startswith(prefix))
    return max((int(number) for number in numbers if number.isdecimal() and len(number) < 15), default=-1) + 1
