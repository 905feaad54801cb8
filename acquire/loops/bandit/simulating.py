"""Plays a bandit against a table that has each action's reward for each context."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from acquire.data.cells import cell_text
from acquire.data.labels import read_numbers
from acquire.data.results import comma_of
from acquire.errors import InputError
from acquire.loops.bandit.contexts import Context, context_table, read_contexts
from acquire.loops.bandit.rewards import record_rewards
from acquire.loops.bandit.settings import Action, BanditSettings
from acquire.seeds import derive_seed
from acquire.storage.backend import retried
from acquire.storage.records import ProposalRecord
from acquire.storage.store import Store

if TYPE_CHECKING:
    from acquire.loops.bandit.campaign import BanditCampaign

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
    def stored(cls, store: Store, campaign: int) -> Self:
        return cls(**json.loads(store.content(store.parts(campaign, ROLE)[0].id)["json"]))


@retried
def simulate(campaign: "BanditCampaign", report: Callable[[], object]) -> None:
    """Rows are drawn at random. A batch and its rewards are stored together."""
    with campaign._database.read() as store:
        if not BanditSettings.of(store.campaign(campaign._id)).simulate:
            raise InputError(f"{campaign.name!r} is no simulation. Use choose and tell.")
        table = RewardTable.stored(store, campaign._id)

    def settle(first: int, rows: list[int], store: Store, chosen: list[ProposalRecord]) -> list[ProposalRecord]:
        if chosen[0].key != str(first):  # Another process has played these steps.
            return []
        rewards = [table.rewards[row][choice.reason["arm"]] for row, choice in zip(rows, chosen, strict=True)]
        regrets = [{"regret": max(table.rewards[row]) - reward} for row, reward in zip(rows, rewards, strict=True)]
        store.add_proposals(
            campaign._id, [replace(c, reason=c.reason | r) for c, r in zip(chosen, regrets, strict=True)]
        )
        record_rewards(store, campaign._id, ([c.key for c in chosen], rewards, [""] * len(rows), str), "simulation")
        return chosen

    while True:
        record, earlier = campaign._stored()
        if (size := min(BanditSettings.of(record).batch, (record.budget or 0) - len(earlier))) <= 0:
            return
        rows = [derive_seed(record.seed, "row", len(earlier) + step) % len(table.contexts) for step in range(size)]
        campaign._choose([table.contexts[row] for row in rows], partial(settle, len(earlier), rows))
        report()
