"""Stores what a caller tells: answers, skips and undos."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from acquire.errors import InputError
from acquire.loops.core.budget import budget_left
from acquire.loops.core.reasons import ASKED_AGAIN, COPY_OF
from acquire.storage.records import AnswerRecord, Json, ProposalRecord, State
from acquire.storage.store import Store

_NEVER_GIVEN = {ASKED_AGAIN, COPY_OF}
"""Rows with these reasons have no label of their own, though no round asked for them."""


@dataclass
class Plan:
    """What one `tell` is to store. It is worked out whole before anything is written, so a refusal changes nothing.

    `proposals` are for answers that nobody asked for, and `reasons` replace those of existing proposals.
    """

    proposals: list[ProposalRecord] = field(default_factory=list)
    answers: list[AnswerRecord] = field(default_factory=list)
    reasons: dict[str, Json] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(("new", "corrected", "unchanged", "empty"), 0))

    def save(self, store: Store, campaign: int) -> dict[str, int]:
        """Store the plan, and return its counts."""
        store.add_proposals(campaign, self.proposals)
        store.add_answers(campaign, self.answers)
        store.set_reasons(campaign, self.reasons)
        return self.counts


def skip(store: Store, campaign: int, ids: Sequence[str], source: str, person: str | None = None) -> None:
    proposals = _asked_for(store, campaign, ids, "skipped")
    if answered := [proposal.key for proposal in proposals if proposal.state not in ("pending", "skipped")]:
        raise InputError(f"Id {answered[0]!r} has an answer, so it cannot be skipped. To change it, tell a new one.")
    _move(store, campaign, proposals, "skipped", source, person)


def undo(store: Store, campaign: int, ids: Sequence[str], person: str | None = None) -> None:
    proposals = _asked_for(store, campaign, ids, "undone")
    left = budget_left(store.campaign(campaign).budget, store.proposals(campaign))
    if left is not None and left < sum(p.state == "skipped" and p.round is not None for p in proposals):
        raise InputError("The skip cannot be undone, as its place in the budget went to another. Raise --budget.")
    _move(store, campaign, proposals, "pending", "undo", person)


def _asked_for(store: Store, campaign: int, ids: Sequence[str], action: str) -> list[ProposalRecord]:
    proposals = store.proposals_by_key(campaign, ids)
    for id in ids:
        if id not in proposals or _is_unasked_row(proposals[id]):
            raise InputError(f"Id {id!r} was never asked for, so it cannot be {action}. Check the id.")
    return list(proposals.values())


def _is_unasked_row(proposal: ProposalRecord) -> bool:
    """Return whether it is a pool's row that no round asked for. A told or imported trial can be taken back."""
    return proposal.round is None and proposal.parameters is None and _NEVER_GIVEN.isdisjoint(proposal.reason)


def _move(
    store: Store, campaign: int, proposals: Sequence[ProposalRecord], state: State, source: str, person: str | None
) -> None:
    store.add_answers(
        campaign, [AnswerRecord(p.key, state, None, source, person=person) for p in proposals if p.state != state]
    )
