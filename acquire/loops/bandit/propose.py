"""A bandit round's steps in the loop."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from acquire.loops.bandit.contexts import Context, first_columns
from acquire.loops.bandit.round import Learner, Odds
from acquire.loops.bandit.settings import BanditSettings
from acquire.loops.bandit.sources import RewardTable
from acquire.loops.core.budget import last_round
from acquire.loops.core.propose import Ask, Outcome, Rounds
from acquire.loops.core.stored import StoredCampaign
from acquire.registry import Role
from acquire.seeds import derive_seed
from acquire.storage.backend import retried
from acquire.storage.records import CampaignRecord, ProposalRecord, RoundRecord
from acquire.storage.store import Store

Snapshot = tuple[CampaignRecord, list[ProposalRecord]]


@dataclass(frozen=True, kw_only=True)
class BanditOutcome(Outcome):
    """The `odds` of each action in each of the `contexts`. The round and its batch are filled in when it is stored."""

    settings: BanditSettings
    contexts: Sequence[Context]
    odds: Odds
    seconds: float


class BanditRounds(Rounds[Snapshot, BanditOutcome]):
    def __init__(self, stored: StoredCampaign, method_objects: Mapping[Role, object]) -> None:
        self.stored, self._learner = stored, Learner(method_objects)

    @retried
    def snapshot(self) -> Snapshot:
        with self.stored.database.read() as store:
            return store.campaign(self.stored.id), store.proposals(self.stored.id)

    def play(self, snapshot: Snapshot, ask: Ask) -> BanditOutcome | None:
        if not ask.contexts:
            return None
        started, (record, earlier) = time.perf_counter(), snapshot
        settings = BanditSettings.of(record)
        if settings.columns is None:
            settings = replace(settings, columns=first_columns(ask.contexts, settings))
        seeds = record.seed, derive_seed(record.seed, len(earlier))
        odds = self._learner.odds(settings, earlier, ask.contexts, seeds)
        return BanditOutcome(settings=settings, contexts=ask.contexts, odds=odds, seconds=time.perf_counter() - started)

    def finalise(self, store: Store, snapshot: Snapshot, outcome: BanditOutcome) -> BanditOutcome | None:
        """Sample the actions. That takes the round's number, which is only known once we are the only writer."""
        earlier, odds = store.proposals(self.stored.id), outcome.odds
        number, marks = last_round(earlier) + 1, odds.chances.cumsum(1)
        uniform = np.random.default_rng(derive_seed(snapshot[0].seed, "action", number)).random((len(marks), 1))
        batch = []
        for row, arm in enumerate((marks <= uniform * marks[:, -1:]).sum(1).tolist()):
            reason = {"arm": arm, "probabilities": odds.chances[row].tolist()}
            reason |= {} if odds.expected is None else {"expected": odds.expected[row].tolist()}
            parameters = {"action": outcome.settings.actions[arm], "context": outcome.contexts[row]}
            batch.append(ProposalRecord(str(len(earlier) + row), number, None, parameters, reason=reason))
        seconds = odds.fit_seconds, outcome.seconds - odds.fit_seconds
        return replace(
            outcome, round=RoundRecord(number, odds.strategy, odds.surrogate, odds.device, *seconds, {}), batch=batch
        )

    def save_extras(self, store: Store, snapshot: Snapshot, outcome: BanditOutcome, ask: Ask) -> None:
        """The first contexts fix the columns."""
        if snapshot[0].settings["columns"] is None:
            settings = store.campaign(self.stored.id).settings | {"columns": outcome.settings.columns}
            store.update_campaign(self.stored.id, settings=settings)


class SimulatedRounds(BanditRounds):
    """Draws each round's contexts from the table of rewards."""

    def __init__(self, stored: StoredCampaign, method_objects: Mapping[Role, object]) -> None:
        super().__init__(stored, method_objects)
        self._table = RewardTable.stored(stored)

    def play(self, snapshot: Snapshot, ask: Ask) -> BanditOutcome | None:
        record, earlier = snapshot
        steps = range(len(earlier), min(len(earlier) + BanditSettings.of(record).batch, record.budget or 0))
        contexts = [self._table.contexts[self._table.row_of(record.seed, step)] for step in steps]
        return super().play(snapshot, replace(ask, contexts=contexts))

    def finalise(self, store: Store, snapshot: Snapshot, outcome: BanditOutcome) -> BanditOutcome | None:
        """The outcome is stale if another process has played these steps."""
        is_stale = store.proposal_count(self.stored.id) != len(snapshot[1])
        return None if is_stale else super().finalise(store, snapshot, outcome)
