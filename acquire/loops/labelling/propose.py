"""A labelling round's steps in the loop."""

from collections.abc import Sequence
from dataclasses import replace

from acquire.data.pools.pool import Pool
from acquire.loops.core.budget import budget_left, last_round
from acquire.loops.core.propose import Ask, Rounds
from acquire.loops.labelling.choosing.fit import Fitter
from acquire.loops.labelling.choosing.outcome import LabellingOutcome
from acquire.loops.labelling.round import play
from acquire.loops.labelling.screening.copies import set_copies_aside
from acquire.loops.labelling.several.grades import TARGETS, with_grades
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.stored import StoredLabelling
from acquire.loops.labelling.team.assignments import Asker
from acquire.notes import note
from acquire.storage.backend import retried
from acquire.storage.records import Json, ProposalRecord
from acquire.storage.store import Store

_KEPT_OF_A_GRADE = ("metrics", "interval", "labels", "version", "unsupported", "against")


class LabellingRounds(Rounds[Snapshot, LabellingOutcome]):
    """Each round also grades the answers so far."""

    stored: StoredLabelling

    def __init__(self, stored: StoredLabelling, fitter: Fitter) -> None:
        self.stored, self.fitter = stored, fitter
        self._searched_for_copies: Pool | None = None

    def propose(self, ask: Ask) -> LabellingOutcome | None:
        self._set_copies_aside()
        outcome = super().propose(ask)
        for message in outcome.notes if outcome else ():
            note(message)
        return outcome

    def snapshot(self) -> Snapshot:
        return Snapshot.of(self.stored)

    def play(self, snapshot: Snapshot, ask: Ask) -> LabellingOutcome | None:
        settings = snapshot.settings
        settings = replace(settings, batch=ask.size or settings.batch, device=ask.device or settings.device)
        outcome = play(replace(snapshot, settings=settings), self.fitter)
        return None if outcome == LabellingOutcome() else outcome

    def finalise(self, store: Store, snapshot: Snapshot, outcome: LabellingOutcome) -> LabellingOutcome | None:
        """The outcome is stale if its round's number, its rows or its share of the budget have been taken."""
        proposals = store.proposals(self.stored.id)
        if snapshot.whole and outcome.grade:  # One target's grade joins those of the others.
            before, new = store.campaign(self.stored.id).grade, {snapshot.settings.target: outcome.grade}
            outcome = replace(outcome, grade=with_grades(snapshot.whole.settings, before, new))
        if outcome.round is None:  # A grade alone would lack the predictions for a later round's audit rows.
            return outcome if last_round(proposals) < snapshot.next_round else None
        left = budget_left(store.campaign(self.stored.id).budget, proposals)
        is_free = (
            last_round(proposals) < outcome.round.number
            and (left is None or left >= len(outcome.batch))
            and {proposal.key for proposal in outcome.batch}.isdisjoint(proposal.key for proposal in proposals)
        )
        return outcome if is_free else None

    def save_extras(self, store: Store, snapshot: Snapshot, outcome: LabellingOutcome, ask: Ask) -> None:
        campaign, grade = self.stored.id, outcome.grade
        if ask.person or ask.hold:
            Asker(ask.person, ask.hold).take(store, campaign, [proposal.key for proposal in outcome.batch])
        store.set_reasons(campaign, outcome.joined)
        for tally in outcome.tallies:
            tally.save(store, campaign)
        if grade and grade["metrics"] and (settled := _settled_round(snapshot.proposals)):
            store.grade_round(campaign, settled, _kept(grade))

    @retried
    def _set_copies_aside(self) -> None:
        """In a search, do so once for the pool, and again when rows are added."""
        with self.stored.database.read() as store:
            pool = None if self.stored.settings(store).find is None else self.stored.pool(store)
        if pool is not None and pool is not self._searched_for_copies:
            set_copies_aside(self.stored, pool)
            self._searched_for_copies = pool


def _kept(grade: Json) -> Json:
    """What a round keeps of a grade."""
    each = {name: _kept(own) for name, own in grade.get(TARGETS, {}).items() if own["version"] == grade["version"]}
    return {key: grade.get(key) for key in _KEPT_OF_A_GRADE} | ({TARGETS: each} if each else {})


def _settled_round(proposals: Sequence[ProposalRecord]) -> int | None:
    """The round that the answers run up to: all are in for it and those before, and none for a later one."""
    last = last_round([proposal for proposal in proposals if proposal.state != "pending"])
    waiting = any(p.state == "pending" and p.round and p.round <= last for p in proposals)
    return last if last and not waiting else None
