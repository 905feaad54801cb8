"""Gives a person back the rows that they have skipped."""

from collections.abc import Iterable

from acquire.errors import InputError
from acquire.loops.core.budget import budget_left
from acquire.loops.core.reasons import ASKED_AGAIN
from acquire.loops.labelling.page.holds import HOLD
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.team import assignments
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord
from acquire.storage.store import Store


def skipped_by(store: Store, campaign: int, person: str, proposals: Iterable[ProposalRecord]) -> list[ProposalRecord]:
    """Pick out the rows that were asked for, and that this person was the last to skip."""
    skipped = [p for p in proposals if p.state == "skipped" and (p.round is not None or ASKED_AGAIN in p.reason)]
    log = store.answer_log(campaign, [proposal.key for proposal in skipped])
    skippers = {entry.key: entry.person for entry in log if entry.state == "skipped"}
    return [proposal for proposal in skipped if skippers.get(proposal.key) == person]


def budget_short(skipped: Iterable[ProposalRecord], room: int | None) -> int:
    """Count the places that the budget lacks for these rows."""
    return 0 if room is None else max(sum(proposal.round is not None for proposal in skipped) - room, 0)


@retried
def bring_back(stored: StoredLabelling, name: str, may_raise_by: int) -> None:
    """Undo all of a person's skips. The budget is raised to fit them, but by no more than they agreed to."""
    with stored.database.write() as store:
        person, proposals = assignments.person_named(store, stored.id, name), store.proposals(stored.id)
        skipped, budget = skipped_by(store, stored.id, person, proposals), store.campaign(stored.id).budget
        if (short := budget_short(skipped, budget_left(budget, proposals))) > may_raise_by:
            raise InputError("The budget has less room for them by now. Cancel, and try again.")
        if budget is not None and short:
            store.update_campaign(stored.id, budget=budget + short)
        assignments.undo(store, stored.id, [proposal.key for proposal in skipped], person, HOLD)
