"""A round's transactions: read a snapshot, play it with no lock held, then claim the batch."""

from collections.abc import Sequence
from dataclasses import replace

from acquire.errors import counted
from acquire.loops.fitting import Fitter
from acquire.loops.people import Asker
from acquire.loops.rounds import Outcome, play
from acquire.loops.snapshot import Snapshot
from acquire.loops.stored import StoredCampaign
from acquire.loops.tally import budget_left, last_round
from acquire.notes import note
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord, RoundRecord
from acquire.storage.store import Store

_KEPT_OF_A_GRADE = ("metrics", "interval", "labels", "version")


class Proposer:
    def __init__(self, stored: StoredCampaign, fitter: Fitter) -> None:
        self._stored, self.fitter = stored, fitter

    def propose(
        self,
        *,
        size: int | None = None,
        holder: str | None = None,
        device: str | None = None,
        asker: Asker | None = None,
    ) -> list[ProposalRecord]:
        """Store and return the next batch, and grade the answers so far. Empty if there is nothing to ask."""
        while True:
            snapshot = Snapshot.of(self._stored)
            settings = snapshot.settings
            settings = replace(settings, batch=size or settings.batch, device=device or settings.device)
            outcome = play(replace(snapshot, settings=settings), self.fitter)
            if outcome == Outcome() or self._claim(snapshot, outcome, holder, asker):
                if outcome.joined:
                    rows = counted(len(outcome.joined), "earlier pick")
                    note(f"To stay a fair sample, the larger audit takes over {rows}, which no longer train the model.")
                return outcome.batch

    @retried
    def _claim(self, snapshot: Snapshot, outcome: Outcome, holder: str | None, asker: Asker | None) -> bool:
        """False if another process got there first."""
        campaign = self._stored.id
        with self._stored.database.write() as store:
            if outcome.round is not None:
                if not self._still_free(store, outcome.round, outcome.batch):
                    return False
                store.add_round(campaign, outcome.round)
                store.add_proposals(campaign, [replace(proposal, holder=holder) for proposal in outcome.batch])
                if asker:
                    asker.take(store, campaign, [proposal.key for proposal in outcome.batch])
            store.set_reasons(campaign, outcome.joined)
            if (grade := outcome.grade) is not None:
                store.update_campaign(campaign, grade=grade)
                if grade["metrics"] and (settled := _settled_round(snapshot.proposals)):
                    store.grade_round(campaign, settled, {key: grade[key] for key in _KEPT_OF_A_GRADE})
        return True

    def _still_free(self, store: Store, round: RoundRecord, batch: Sequence[ProposalRecord]) -> bool:
        proposals = store.proposals(self._stored.id)
        left = budget_left(store.campaign(self._stored.id).budget, proposals)
        return (
            last_round(proposals) < round.number
            and (left is None or left >= len(batch))
            and {proposal.key for proposal in batch}.isdisjoint(proposal.key for proposal in proposals)
        )


def _settled_round(proposals: Sequence[ProposalRecord]) -> int | None:
    """The round that the answers run up to: all are in for it and those before, and none for a later one."""
    last = last_round([proposal for proposal in proposals if proposal.state != "pending"])
    waiting = any(p.state == "pending" and p.round and p.round <= last for p in proposals)
    return last if last and not waiting else None
