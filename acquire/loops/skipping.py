"""Sets proposals aside, and makes them pending again."""

from collections.abc import Sequence

from acquire.errors import InputError
from acquire.loops.tally import budget_left
from acquire.storage.records import AnswerRecord, ProposalRecord, State
from acquire.storage.store import Store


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
        # A trial that was told or imported can be taken back. A pool's row would keep the label that it came with.
        if id not in proposals or (proposals[id].round is None and proposals[id].parameters is None):
            raise InputError(f"Id {id!r} was never asked for, so it cannot be {action}. Check the id.")
    return list(proposals.values())


def _move(
    store: Store, campaign: int, proposals: Sequence[ProposalRecord], state: State, source: str, person: str | None
) -> None:
    store.add_answers(
        campaign, [AnswerRecord(p.key, state, None, source, person=person) for p in proposals if p.state != state]
    )
