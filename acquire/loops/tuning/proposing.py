"""A round's transactions: read a snapshot, play it with no lock held, then claim the batch."""

import random
import time
from collections.abc import Mapping
from dataclasses import replace

from acquire.errors import InputError
from acquire.loops.methods import Role
from acquire.loops.tally import budget_left, last_round
from acquire.loops.tuning.rounds import Outcome, Rounds
from acquire.loops.tuning.stored import Snapshot, StoredTuning
from acquire.loops.tuning.trials import StoredTrial, stored_trials
from acquire.storage.backend import retried
from acquire.storage.records import Json, ProposalRecord

MOST_IN_A_BATCH = 1000


class Proposer:
    def __init__(self, stored: StoredTuning, supplied: Mapping[Role, object]) -> None:
        self._stored = stored
        self._rounds = Rounds(supplied)

    def propose(
        self, *, size: int | None = None, holder: str | None = None, device: str | None = None
    ) -> list[ProposalRecord]:
        """Store and return the next batch. Empty if the budget or the space is used up."""
        clashes = 0
        while True:
            started = time.perf_counter()
            snapshot, memory = self._snapshot()
            wanted, left = size or snapshot.settings.batch, budget_left(snapshot.record.budget, snapshot.trials)
            if wanted > MOST_IN_A_BATCH:
                raise InputError(f"--batch {wanted} is too many. Ask for at most {MOST_IN_A_BATCH:,} trials at once.")
            if left == 0:
                return []
            outcome = self._rounds.play(snapshot, min(wanted, left or wanted), device, memory)
            if self._claim(snapshot, outcome, holder):
                return outcome.batch
            # Processes that clash would all choose again at once, and clash again. This does not change what is chosen.
            clashes += 1
            time.sleep(random.SystemRandom().uniform(0, min(clashes, 4) * min(time.perf_counter() - started, 1)))

    @retried
    def _snapshot(self) -> tuple[Snapshot, Json]:
        with self._stored.database.read() as store:
            snapshot = self._stored.snapshot(store)
            number = last_round(snapshot.trials)
            memory = store.round(self._stored.id, number).details["memory"] if number else {}
        return snapshot, memory if memory.get("edition") == snapshot.settings.edition else {}

    @retried
    def _claim(self, snapshot: Snapshot, outcome: Outcome, holder: str | None) -> bool:
        """False if another process added a trial, or changed the space or the budget, meanwhile."""
        campaign, edition = self._stored.id, snapshot.settings.edition
        with self._stored.database.write() as store:
            record = store.campaign(campaign)
            if (record.budget, record.settings["edition"]) != (snapshot.record.budget, edition):
                return False
            trials = stored_trials(store, campaign)
            if trials != snapshot.trials and _counts(trials) != _counts(snapshot.trials):
                return False
            if outcome.round:
                store.add_round(campaign, outcome.round)
                store.add_proposals(campaign, [replace(proposal, holder=holder) for proposal in outcome.batch])
            if outcome.is_used_up:
                store.update_campaign(campaign, grade={"used_up_edition": edition})
        return True


def _counts(trials: list[StoredTrial]) -> tuple[int, int]:
    return len(trials), sum(trial.state == "skipped" for trial in trials)
