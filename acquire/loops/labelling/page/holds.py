"""Gives a person rows while they work, and lets the rows go to others once they have been away."""

from datetime import timedelta
from typing import TYPE_CHECKING

from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.team import assignments
from acquire.loops.labelling.team.assignments import NOBODY, Asker
from acquire.storage.backend import retried
from acquire.storage.store import Store

if TYPE_CHECKING:
    from acquire.loops.labelling.campaign import LabellingCampaign

HOLD = 3600.0
LOW_WATER = 0.75
"""The next batch is fitted while this share of one is still to be answered."""

_RENEWED_AFTER = 60.0  # So that most visits write nothing.


@retried
def renew(stored: StoredLabelling, name: str) -> None:
    """Start the person's holds afresh, even those that have run out, if nobody has taken the rows since."""
    with stored.database.read() as store:
        if not _due(store, stored.id, person := assignments.person_named(store, stored.id, name)):
            return
    with stored.database.write() as store:
        Asker(person, HOLD).take(store, stored.id, _due(store, stored.id, person))


def top_up(campaign: "LabellingCampaign", by: str) -> int:
    """Give a person more rows if they are short of them, and return how many. This may fit a model."""
    adopted = _adopt(campaign._stored, by)
    return 0 if adopted is None else adopted or len(campaign.ask(by=by, hold=HOLD))


@retried
def release_from_files(stored: StoredLabelling) -> None:
    """Let the rows that were handed out with no name go to whoever asks next."""
    with stored.database.write() as store:
        assignments.release(store, stored.id, [], NOBODY)


def _due(store: Store, campaign: int, person: str) -> list[str]:
    """A longer hold, or one with no end, is left as it is."""
    soon, holds = store.now() + timedelta(seconds=HOLD - _RENEWED_AFTER), store.assignments(campaign)
    return [held.key for held in holds if held.person == person and held.is_open and held.until and held.until < soon]


@retried
def _adopt(stored: StoredLabelling, name: str) -> int | None:
    """Take up to a batch of the pending rows that were handed to nobody. None if the person has enough already."""
    with stored.database.write() as store:
        person, size = assignments.person_named(store, stored.id, name), stored.settings(store).batch
        if len(assignments.held_by(store, stored.id, person)) > LOW_WATER * size:
            return None
        assigned = {assignment.key for assignment in store.assignments(stored.id)}
        pending = (proposal for proposal in store.proposals(stored.id) if proposal.state == "pending")
        free = [proposal.key for proposal in pending if proposal.holder is None and proposal.key not in assigned][:size]
        Asker(person, HOLD).take(store, stored.id, free)
    return len(free)
