"""The exported functions that open campaigns. Each imports what it needs only when it is called."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from acquire.errors import InputError

if TYPE_CHECKING:
    from acquire.data.intake import Rows
    from acquire.loops.bandit.campaign import BanditCampaign
    from acquire.loops.campaign import Campaign
    from acquire.loops.labelling import LabellingCampaign
    from acquire.loops.options import Names
    from acquire.loops.tuning.campaign import TuningCampaign
    from acquire.loops.tuning.opening import SpaceSource
    from acquire.loops.tuning.options import Objective
    from acquire.storage.database import Location
    from acquire.strategies import Strategy
    from acquire.surrogates import Surrogate

AnyCampaign = TypeVar("AnyCampaign", bound="Campaign")


def label(
    pool: Rows | None = None,
    target: str | None = None,
    *,
    id: str | None = None,
    ignore: Names | None = None,
    types: str | Mapping[str, str] | None = None,
    text: Names | None = None,
    encoder: str | None = None,
    task: str | None = None,
    classes: Names | None = None,
    strategy: str | Strategy | None = None,
    surrogate: str | Surrogate | None = None,
    set: Mapping[str, object] | None = None,
    batch: int | None = None,
    budget: int | None = None,
    simulate: bool | None = None,
    labeller: str | None = None,
    test: Rows | None = None,
    targets: Rows | None = None,
    audit: float | str | None = None,
    until: float | str | None = None,
    overlap: float | str | None = None,
    seed: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    name: str | None = None,
    db: Location = None,
) -> LabellingCampaign:
    """Create a labelling campaign, or carry on the one of this name. Nothing is asked yet.

    `pool`, `test` and `targets` are each a path, a DataFrame, an array, or `{"x": array, "y": labels}`. The
    keywords mirror the flags of `acquire run`; one left out takes its stored value, or its default.
    """
    from acquire.loops.opening import open_campaign
    from acquire.loops.options import Changes, Fixed

    fixed = Fixed.given(target, id, ignore, text, types, task=task, simulate=simulate, seed=seed, encoder=encoder)
    changes = Changes(
        budget=budget, batch=batch, device=device, strategy=strategy, surrogate=surrogate,
        set=set, labeller=labeller, classes=classes, audit=audit, until=until, overlap=overlap,
    )  # fmt: skip
    beside = {role: rows for role, rows in (("test", test), ("targets", targets)) if rows is not None}
    return _on(cluster, open_campaign(db, name, pool, beside, fixed, changes))


def tune(
    space: SpaceSource,
    *,
    minimize: str | Iterable[str] | None = None,
    maximize: str | Iterable[str] | None = None,
    require: str | Iterable[str] | None = None,
    id: str | None = None,
    ignore: Names | None = None,
    types: str | Mapping[str, str] | None = None,
    descriptors: Mapping[str, object] | None = None,
    simulate: bool | None = None,
    command: str | Sequence[object] | None = None,
    objective: Objective | None = None,
    workers: int | None = None,
    timeout: float | str | None = None,
    early_stop: bool | None = None,
    replicates: int | None = None,
    strategy: str | Strategy | None = None,
    surrogate: str | Surrogate | None = None,
    set: Mapping[str, object] | None = None,
    batch: int | None = None,
    budget: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    name: str | None = None,
    db: Location = None,
) -> TuningCampaign:
    """Create a tuning campaign, or carry on the one of this name. Nothing is asked or run yet.

    `space` is a dict or a YAML file of parameters, or a DataFrame or file of candidate rows. The
    keywords mirror the flags of `acquire tune`; one left out takes its stored value, or its default.
    """
    from acquire.data.cells import cell_text
    from acquire.loops.options import column_types, name_list
    from acquire.loops.tuning.campaign import TuningCampaign
    from acquire.loops.tuning.opening import open_tuning
    from acquire.loops.tuning.options import Setup, TuningChanges
    from acquire.storage.database import Database

    goals = {"minimize": minimize, "maximize": maximize, "require": require}
    setup = Setup(
        goals={key: name_list([texts] if isinstance(texts, str) else texts) for key, texts in goals.items() if texts},
        descriptors=descriptors or {},
        id=cell_text(id) or None,
        ignore=None if ignore is None else name_list(ignore),
        types=None if types is None else column_types(types),
        simulate=simulate,
        seed=seed,
    )
    changes = TuningChanges(
        budget=budget, batch=batch, device=device, strategy=strategy, surrogate=surrogate, set=set, command=command,
        objective=objective, workers=workers, timeout=timeout, early_stop=early_stop, replicates=replicates,
    )  # fmt: skip
    return _on(cluster, TuningCampaign(open_tuning(Database(db), name, space, setup, changes), changes))


def bandit(
    actions: str | Iterable[object] | None = None,
    *,
    simulate: object = None,
    ignore: Names | None = None,
    window: int | None = None,
    discount: float | str | None = None,
    refit: int | None = None,
    strategy: str | None = None,
    surrogate: str | Surrogate | None = None,
    set: Mapping[str, object] | None = None,
    batch: int | None = None,
    budget: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    name: str | None = None,
    db: Location = None,
) -> BanditCampaign:
    """Create a bandit, or carry on the one of this name. The keywords mirror the flags of `acquire bandit`.

    `simulate` is a DataFrame or file of contexts, with a column of rewards for each action.
    """
    from acquire.loops.bandit.opening import BanditChanges, open_bandit
    from acquire.storage.database import Database

    if isinstance(simulate, bool):
        raise InputError("simulate takes the table of contexts and rewards, as a DataFrame or a path.")
    changes = BanditChanges(
        actions=actions, ignore=ignore, window=window, discount=discount, refit=refit, strategy=strategy,
        surrogate=surrogate, set=set, batch=batch, budget=budget, device=device,
    )  # fmt: skip
    return open_bandit(Database(db), name, changes, simulate, seed)


def resume(
    name: str | None = None,
    *,
    classes: Names | None = None,
    strategy: str | Strategy | None = None,
    surrogate: str | Surrogate | None = None,
    set: Mapping[str, object] | None = None,
    batch: int | None = None,
    budget: int | None = None,
    labeller: str | None = None,
    audit: float | str | None = None,
    until: float | str | None = None,
    overlap: float | str | None = None,
    command: str | Sequence[object] | None = None,
    objective: Objective | None = None,
    workers: int | None = None,
    timeout: float | str | None = None,
    early_stop: bool | None = None,
    replicates: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    db: Location = None,
) -> Any:
    """Open a stored campaign, and store any change to it. `name` may be left out while there is only one."""
    from acquire.loops.lookup import find_campaign
    from acquire.storage.database import Database

    database = Database(db)
    record = find_campaign(database, name)
    shared = {
        "budget": budget,
        "batch": batch,
        "device": device,
        "strategy": strategy,
        "surrogate": surrogate,
        "set": set,
    }
    by_kind: dict[str, dict[str, Any]] = {
        "labelling": {"labeller": labeller, "classes": classes, "audit": audit, "until": until, "overlap": overlap},
        "tuning": {
            "command": command, "objective": objective, "workers": workers, "timeout": timeout,
            "early_stop": early_stop, "replicates": replicates,
        },
    }  # fmt: skip
    given: dict[str, Any] = by_kind.pop(record.kind, {}) | shared
    if stray := next((key for values in by_kind.values() for key, value in values.items() if value is not None), None):
        raise InputError(f"--{stray.replace('_', '-')} does not go with {record.name!r}, a {record.kind} campaign.")
    if record.kind == "labelling":
        from acquire.loops.opening import resume_campaign
        from acquire.loops.options import Changes

        return _on(cluster, resume_campaign(database, record, Changes(**given)))
    if record.kind == "bandit":
        from acquire.loops.bandit.opening import BanditChanges, open_bandit

        return open_bandit(database, record.name, BanditChanges(**given))
    from acquire.loops.tuning.campaign import TuningCampaign
    from acquire.loops.tuning.opening import carry_on
    from acquire.loops.tuning.options import TuningChanges
    from acquire.loops.tuning.stored import StoredTuning

    stored, changes = StoredTuning(database, record.id), TuningChanges(**given)
    carry_on(stored, changes)
    return _on(cluster, TuningCampaign(stored, changes))


def campaigns(db: Location = None) -> list[dict[str, Any]]:
    """The status of each campaign in the database."""
    from acquire.loops.reports import statuses
    from acquire.storage.database import Database

    return statuses(Database(db))


def methods() -> dict[str, Any]:
    """The built-in `surrogates` and `strategies`, each with its `name`, `summary` and `settings`."""
    from acquire.loops.methods import catalogue

    return catalogue()


def copy(name: str | None = None, *, to: Location, new_name: str | None = None, db: Location = None) -> dict[str, Any]:
    """Copy a campaign, with its whole history, into the database `to`. Returns the copy's status."""
    from acquire.loops.copying import copy_campaign
    from acquire.storage.database import Database

    if not to:
        raise InputError("copy needs a database to copy to. Add --to FILE, or a URL.")
    return copy_campaign(Database(db), name, to, new_name)


def _on(cluster: str | None, campaign: AnyCampaign) -> AnyCampaign:
    """A cluster's address is not stored, as it seldom outlives a day."""
    campaign._cluster = cluster
    return campaign
