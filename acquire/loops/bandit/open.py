"""From actions and a name to a bandit, new or carried on."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from acquire.data.cells.numbers import share_in
from acquire.data.cells.text import cell_text
from acquire.data.pools.labels import MOST_CLASSES, gist
from acquire.errors import InputError, counted, listed
from acquire.loops.bandit.campaign import BanditCampaign
from acquire.loops.bandit.contexts import first_columns
from acquire.loops.bandit.settings import KIND, Action, BanditSettings
from acquire.loops.bandit.sources import RewardTable
from acquire.loops.core.create import create_campaign
from acquire.loops.core.lookup import all_campaigns, campaign_name, campaign_named
from acquire.loops.core.options import (
    Names,
    SharedChanges,
    Types,
    column_types,
    name_list,
    refuse_other_values,
    whole_number,
)
from acquire.loops.core.stored import StoredCampaign
from acquire.notes import held_notes, inform
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.records import CampaignRecord

_SIMULATED_STEPS, _SIMULATED_BATCH = 1000, 10


@dataclass(frozen=True, kw_only=True)
class BanditChanges(SharedChanges):
    actions: Iterable[Any] | str | None = None
    ignore: Names | None = None
    types: Types | None = None
    window: int | None = None
    discount: float | str | None = None
    refit: int | None = None

    def applied_to(self, settings: BanditSettings) -> BanditSettings:
        values = self.shared_values(settings, "regress")
        for name in ("window", "refit"):
            if (count := getattr(self, name)) is not None:
                values[name] = whole_number(f"--{name}", count, least=0) or None
        if self.discount is not None:
            values["discount"] = share_in("--discount", self.discount)
            if not values["discount"]:
                raise InputError("--discount 0 would forget every reward. Give a factor such as 0.99.")
        if self.ignore is not None:
            values["ignore"] = name_list(self.ignore)
        if self.types is not None:
            values["types"] = column_types(self.types)
            if settings.columns is not None and values["types"] != settings.types:
                raise InputError("--types cannot change once a bandit has seen contexts. Start a new one with --name.")
        if self.actions is not None:
            values["actions"] = _with_actions(settings, self.actions)
        if not settings.simulate and (self.budget is not None or self.batch is not None):
            raise InputError("A bandit's --budget and --batch are for --simulate. Leave them out.")
        return replace(settings, **values)


@retried
def open_bandit(
    database: Database, name: str | None, changes: BanditChanges, rewards: Any = None, seed: int | None = None
) -> BanditCampaign:
    """`rewards` is the table of a simulation. With no name, a database's only bandit is meant."""
    bandits = [record.name for record in all_campaigns(database) if record.kind == KIND]
    name = bandits[0] if name is None and rewards is None and len(bandits) == 1 else campaign_name(name, rewards, KIND)
    with held_notes():
        if campaign_named(database, name, KIND) is None:
            _create(database, name, changes, rewards, whole_number("--seed", seed or 0, least=0))
    record = campaign_named(database, name, KIND)
    assert record
    stored, before = StoredCampaign(database, record.id), BanditSettings.of(record)
    refuse_other_values(
        name, {"--seed": (seed, record.seed), "--simulate": (rewards is not None or None, before.simulate)}
    )
    if rewards is not None:
        with held_notes(drop=True):
            if RewardTable.read(rewards, before.actions) != RewardTable.stored(stored):
                raise InputError(f"{name!r} was created on another table of rewards. Start a new one with --name.")
    settings, budget = changes.applied_to(before), changes.checked_budget() or record.budget
    if (settings, budget) != (before, record.budget):
        with database.write() as store:
            columns = {"columns": store.campaign(record.id).settings["columns"]}
            store.update_campaign(record.id, settings=settings.to_json() | columns, budget=budget)
    return BanditCampaign(stored, changes.method_objects())


def resume(database: Database, record: CampaignRecord, given: Mapping[str, Any]) -> BanditCampaign:
    return open_bandit(database, record.name, BanditChanges.for_campaign(record, given))


def _create(database: Database, name: str, changes: BanditChanges, rewards: Any, seed: int) -> None:
    if changes.actions is None:
        raise InputError(f"There is no bandit named {name!r} in {database.name}. Start one with --actions A,B.")
    is_simulated = rewards is not None
    blank = BanditSettings(
        actions=[], folder=os.getcwd(), simulate=is_simulated, batch=changes.refit or _SIMULATED_BATCH
    )
    settings = changes.applied_to(blank)
    table = RewardTable.read(rewards, settings.actions) if is_simulated else None
    if table:
        settings = replace(settings, columns=first_columns(table.contexts, settings))
    budget = changes.checked_budget() or (_SIMULATED_STEPS if is_simulated else None)
    if create_campaign(database, name, settings, seed, budget, table.save if table else lambda *_: None) is not None:
        inform(f"Created bandit {name!r} in {database.name}, with {counted(len(settings.actions), 'action')}.")


def _with_actions(settings: BanditSettings, given: Iterable[Any] | str) -> list[Action]:
    """New ones go last, as stored choices name theirs by place."""
    named = list(filter(None, map(str.strip, given.split(",")))) if isinstance(given, str) else list(given)
    actions = [action.item() if hasattr(action, "item") else action for action in named]
    if any(not isinstance(a, str | int | float) or not cell_text(a) or a in (math.inf, -math.inf) for a in actions):
        raise InputError("Each action must be a name or a number.")
    by_gist, known = {gist(cell_text(a)): a for a in actions}, [gist(cell_text(a)) for a in settings.actions]
    if len(by_gist) < len(actions) or not 2 <= len(actions) <= MOST_CLASSES:
        raise InputError(f"--actions must name from 2 to {MOST_CLASSES:,} different ones, separated by commas.")
    if dropped := [action for action, key in zip(settings.actions, known, strict=True) if key not in by_gist]:
        raise InputError(f"--actions leaves out {listed(dropped)}. Keep them, or start a new bandit with --name.")
    if settings.simulate and known and len(actions) > len(known):
        raise InputError("A simulation's actions cannot change. Start a new one with --name.")
    return [*settings.actions, *(action for key, action in by_gist.items() if key not in known)]
