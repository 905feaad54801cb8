"""Runs one round: read a snapshot, choose a batch with no lock held, then claim the batch in one transaction."""

import random
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from acquire.loops.core.stored import StoredCampaign
from acquire.storage.backend import retried
from acquire.storage.records import Json, ProposalRecord, RoundRecord
from acquire.storage.store import Store


@dataclass(frozen=True, kw_only=True)
class Ask:
    """What a caller wants of one round. A `size` or `device` of None is the campaign's own.

    The batch is leased to the process `holder`, or reserved for a `person`, for `hold` seconds or else for good.
    `contexts` are those that the proposals are for, where a kind takes any.
    """

    size: int | None = None
    device: str | None = None
    holder: str | None = None
    person: str = ""
    hold: float | None = None
    contexts: Sequence[Json] = ()


@dataclass(frozen=True)
class Outcome:
    """A round and its batch, if there was anything to propose, and the campaign's new `grade`, if it has one."""

    round: RoundRecord | None = None
    batch: list[ProposalRecord] = field(default_factory=list)
    grade: Json | None = None


AnySnapshot = TypeVar("AnySnapshot")
AnyOutcome = TypeVar("AnyOutcome", bound=Outcome)


class Rounds(ABC, Generic[AnySnapshot, AnyOutcome]):
    """Proposes batches. A kind supplies the steps, and `propose` puts them in order."""

    stored: StoredCampaign

    @abstractmethod
    def snapshot(self) -> AnySnapshot:
        """Read everything that a round depends on, in one transaction."""

    @abstractmethod
    def play(self, snapshot: AnySnapshot, ask: Ask) -> AnyOutcome | None:
        """Fit and choose, without the database. None if there is nothing to store."""

    @abstractmethod
    def finalise(self, store: Store, snapshot: AnySnapshot, outcome: AnyOutcome) -> AnyOutcome | None:
        """Give the outcome as it is to be stored, or None if what another process did meanwhile makes it stale."""

    def save_extras(self, store: Store, snapshot: AnySnapshot, outcome: AnyOutcome, ask: Ask) -> None:
        """Store whatever else the kind commits with a round."""

    def propose(self, ask: Ask) -> AnyOutcome | None:
        """Choose and store the next batch. If another process got there first, choose again."""
        clashes = 0
        while True:
            started, snapshot = time.perf_counter(), self.snapshot()
            if (outcome := self.play(snapshot, ask)) is None:
                return None
            if claimed := self.claim(snapshot, outcome, ask):
                return claimed
            # Processes that clash would all choose again at once, and clash again. This does not change what is chosen.
            clashes += 1
            time.sleep(random.SystemRandom().uniform(0, min(clashes, 4) * min(time.perf_counter() - started, 1)))

    @retried
    def claim(self, snapshot: AnySnapshot, played: AnyOutcome, ask: Ask) -> AnyOutcome | None:
        """Store an outcome in one transaction, unless it has become stale."""
        campaign = self.stored.id
        with self.stored.database.write() as store:
            if (outcome := self.finalise(store, snapshot, played)) is None:
                return None
            if outcome.round is not None:
                store.add_round(campaign, outcome.round)
                store.add_proposals(campaign, [replace(proposal, holder=ask.holder) for proposal in outcome.batch])
            if outcome.grade is not None:
                store.update_campaign(campaign, grade=outcome.grade)
            self.save_extras(store, snapshot, outcome, ask)
        return outcome
