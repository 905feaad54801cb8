"""Plays a bandit against a table that has each action's reward for each context."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from acquire.data.cells.text import cell_text
from acquire.data.pools.labels import read_numbers
from acquire.errors import InputError
from acquire.loops.bandit.answers import plan_rewards
from acquire.loops.bandit.contexts import Context, context_table, read_contexts
from acquire.loops.bandit.settings import Action
from acquire.loops.core.reader import Told
from acquire.loops.core.sources import BatchSource, Report
from acquire.loops.core.stored import StoredCampaign
from acquire.seeds import derive_seed
from acquire.spaces.read_results import comma_of
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord
from acquire.storage.store import Store

ROLE = "rewards"


@dataclass(frozen=True)
class RewardTable:
    """`rewards` is `[contexts, actions]`."""

    contexts: list[Context]
    rewards: list[list[float]]

    @classmethod
    def read(cls, source: Any, actions: Sequence[Action]) -> Self:
        table = context_table(source, list(map(cell_text, actions)))
        columns = [table.require(cell_text(action), "the rewards of that action") for action in actions]
        rewards: list[Any] = [read_numbers(table.text(c), table.place, ".", comma_of(table)) for c in columns]
        for column, values in zip(columns, rewards, strict=True):
            if None in values or not values:
                place = table.place(values.index(None)) if values else table.source
                raise InputError(f"{place} has no reward in {column!r}. A simulation needs every one.")
        others = replace(table, columns={name: cells for name, cells in table.columns.items() if name not in columns})
        return cls(read_contexts(others, None), np.array(rewards).T.tolist())

    def save(self, store: Store, campaign: int) -> None:
        store.add_part(campaign, ROLE, len(self.contexts), {}, {"json": json.dumps(vars(self)).encode()})

    @classmethod
    @retried
    def stored(cls, stored: StoredCampaign) -> Self:
        with stored.database.read() as store:
            return cls(**json.loads(store.content(store.parts(stored.id, ROLE)[0].id)["json"]))

    def row_of(self, seed: int, step: int) -> int:
        """The row that a simulation draws at this step."""
        return derive_seed(seed, "row", step) % len(self.contexts)


class Simulation(BatchSource):
    """Reveals the chosen action's reward, and keeps its regret."""

    is_paid_for = False

    def __init__(self, stored: StoredCampaign) -> None:
        self._stored, self._table, self._seed = stored, RewardTable.stored(stored), stored.record().seed

    @retried
    def answer(self, batch: Sequence[ProposalRecord], report: Report) -> None:
        rows = {choice.key: self._table.rewards[self._table.row_of(self._seed, int(choice.key))] for choice in batch}
        rewards = {choice.key: rows[choice.key][choice.reason["arm"]] for choice in batch}
        with self._stored.database.write() as store:
            told = Told(list(rewards), {}, str)
            plan = plan_rewards(store.proposals(self._stored.id), told, list(rewards.values()), "simulation")
            for key, reason in plan.reasons.items():
                reason["regret"] = max(rows[key]) - rewards[key]
            plan.save(store, self._stored.id)
        report({})
