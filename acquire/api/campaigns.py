"""Defines `bandit`, and the functions for stored campaigns. Each imports what it needs only when it is called."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from acquire.data.cells.locale import reading
from acquire.errors import InputError

if TYPE_CHECKING:
    import os

    from acquire.adapters import StrategyChoice, SurrogateChoice
    from acquire.data.files.read import PathLike
    from acquire.loops.bandit.campaign import BanditCampaign
    from acquire.loops.core.campaign import Campaign
    from acquire.loops.core.options import Marks, Names
    from acquire.loops.labelling.campaign import LabellingCampaign
    from acquire.loops.labelling.class_file import Classes
    from acquire.loops.tuning.campaign import TuningCampaign
    from acquire.loops.tuning.options import Objective
    from acquire.storage.database import Location

AnyCampaign = TypeVar("AnyCampaign", bound="Campaign[Any]")


def bandit(
    actions: str | Iterable[object] | None = None,
    *,
    simulate: object = None,
    ignore: Names | None = None,
    types: str | Mapping[str, str] | None = None,
    sheet: str | None = None,
    window: int | None = None,
    discount: float | str | None = None,
    refit: int | None = None,
    strategy: StrategyChoice | None = None,
    surrogate: SurrogateChoice | None = None,
    set: Mapping[str, object] | None = None,
    batch: int | None = None,
    budget: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    name: str | None = None,
    db: Location = None,
) -> BanditCampaign:
    """Create a bandit, or carry on the one of this name.

    The keywords mirror the flags of `acquire bandit`. One that is left out keeps its stored value, or its default.

    Args:
        actions: What can be chosen. More may be added later.
        simulate: A DataFrame or file of contexts, with a column of rewards for each action, for `run` to play.
        ignore: Columns to show, but not to learn from.
        types: By column, how to read it: `number`, `category`, `date`, `image` or `smiles`. Default: inferred.
        sheet: The sheet to read, if the file is a workbook.
        window: Learn only from this many of the latest rewards. Default: from all.
        discount: A factor by which each new reward lowers the weight of the older ones.
        refit: Rewards between fits. Default: a tenth of those so far, up to 50.
        strategy: What chooses each batch: a name from `methods()`, `module:attribute` or an object. Default: `auto`.
        surrogate: The model, given in the same ways, or as a scikit-learn estimator. Default: `auto`.
        set: Settings of the surrogate and the strategy, by the names that `methods()` lists.
        batch: Choices in each round of a simulation.
        budget: Steps to simulate. Default: 1,000.
        seed: The seed of all random choices. Default: 0.
        device: `auto` (the default), `cpu`, `cuda`, `cuda:N` or `mps`.
        name: The campaign's name. Default: `bandit`, or a simulated file's stem.
        db: A SQLite file, a `postgresql://` URL or `:memory:`. Default: `$ACQUIRE_DB`, or else `acquire.db`.
    """
    from acquire.loops.bandit.open import BanditChanges, open_bandit
    from acquire.storage.database import Database

    if isinstance(simulate, bool):
        raise InputError("simulate takes the table of contexts and rewards, as a DataFrame or a path.")
    changes = BanditChanges(
        actions=actions, ignore=ignore, window=window, discount=discount, refit=refit, strategy=strategy,
        surrogate=surrogate, set=set, batch=batch, budget=budget, device=device, types=types,
    )  # fmt: skip
    with reading(sheet=sheet):
        return open_bandit(Database(db), name, changes, simulate, seed)


def resume(
    name: str | None = None,
    *,
    classes: Classes | None = None,
    instructions: PathLike | None = None,
    missing: Marks | None = None,
    strategy: StrategyChoice | None = None,
    surrogate: SurrogateChoice | None = None,
    set: Mapping[str, object] | None = None,
    batch: int | None = None,
    budget: int | None = None,
    suggester: str | None = None,
    suggester_prompt: PathLike | None = None,
    max_calls: int | None = None,
    labeller: str | None = None,
    audit: float | str | None = None,
    until: float | str | None = None,
    find: str | int | None = None,
    overlap: float | str | None = None,
    command: str | Sequence[object] | None = None,
    objective: Objective | None = None,
    workers: int | None = None,
    timeout: float | str | None = None,
    time: float | str | None = None,
    metrics: str | os.PathLike[str] | None = None,
    early_stop: bool | None = None,
    replicates: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    db: Location = None,
) -> LabellingCampaign | TuningCampaign | BanditCampaign:
    """Open a stored campaign of any kind, and store any change to its settings.

    A keyword that is left out keeps its stored value. One that this kind of campaign lacks is refused.

    Args:
        name: The campaign. Not needed while the database holds only one.
        classes: The only labels to accept: names, a dict from name to description, or a file.
        instructions: What people are told before they label: a text, or a `pathlib.Path` to one.
        missing: A mark, or several, that means no answer yet, such as `PENDING`.
        strategy: What chooses each batch: a name from `methods()`, `module:attribute` or an object.
        surrogate: The model, given in the same ways, or as a scikit-learn estimator.
        set: Settings of the surrogate and the strategy, by the names that `methods()` lists.
        batch: Rows or trials in each round.
        budget: The most answers to ask for in all.
        suggester: A command, or `llm:MODEL`, that suggests a label for each row.
        suggester_prompt: The LLM's prompt, as a text or a file.
        max_calls: The most rows to ask the suggester about.
        labeller: A command that reads rows and prints their labels, as JSON Lines.
        audit: The share of each batch that is drawn at random to grade the model.
        until: A goal that ends the campaign once it is proven, such as `accuracy=0.9`, `recall=0.95` or `error=0.02`.
        find: The class to screen for. Rows that are likely to have it are asked for first.
        overlap: The share of each person's batch that someone else answers too.
        command: The command that runs a trial and prints its results, as a list of words with `{parameter}` in them.
        objective: A function, or its `module:function`, that takes the parameters as keywords and returns the results.
        workers: Trials to run at once.
        timeout: Fail a trial after this long, in seconds or as in `15m`.
        time: Start no trial once the campaign has run this long in all, in seconds or as in `2h`.
        metrics: A JSON or CSV file that each trial writes its results to. Its name may hold `{id}`.
        early_stop: Stop trials whose progress reports show that they will not win.
        replicates: Trials of each point.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        cluster: The address of a Dask scheduler, or `local`, to do the work. It is not stored.
        db: A SQLite file, a `postgresql://` URL or `:memory:`. Default: `$ACQUIRE_DB`, or else `acquire.db`.
    """
    from acquire.loops.core.kind import open_module
    from acquire.loops.core.lookup import find_campaign
    from acquire.storage.database import Database

    database = Database(db)
    record = find_campaign(database, name)
    given = {
        "budget": budget, "batch": batch, "device": device, "strategy": strategy, "surrogate": surrogate, "set": set,
        "labeller": labeller, "classes": classes, "audit": audit, "until": until,
        "find": find, "overlap": overlap, "instructions": instructions,
        "suggester": suggester, "suggester_prompt": suggester_prompt, "max_calls": max_calls,
        "command": command, "objective": objective, "workers": workers, "timeout": timeout,
        "time": time, "metrics": metrics,
        "early_stop": early_stop, "replicates": replicates, "missing": missing,
    }  # fmt: skip
    campaign = on_cluster(cluster, open_module(record.kind).resume(database, record, given))
    return cast("LabellingCampaign | TuningCampaign | BanditCampaign", campaign)


def campaigns(db: Location = None) -> list[dict[str, Any]]:
    """Return the status of each campaign in a database.

    Args:
        db: A SQLite file, a `postgresql://` URL or `:memory:`. Default: `$ACQUIRE_DB`, or else `acquire.db`.
    """
    from acquire.loops.core.status import statuses
    from acquire.storage.database import Database

    return statuses(Database(db))


def methods() -> dict[str, Any]:
    """List the built-in `surrogates` and `strategies`, each with its `name`, `summary` and `settings`."""
    from acquire.registry import catalogue

    return catalogue()


def copy(name: str | None = None, *, to: Location, new_name: str | None = None, db: Location = None) -> dict[str, Any]:
    """Copy a campaign, with its whole history, and return the copy's status.

    Args:
        name: The campaign. Not needed while the database holds only one.
        to: The database to copy into: a SQLite file or a `postgresql://` URL.
        new_name: The copy's name. Default: the same.
        db: The database to copy from. Default: `$ACQUIRE_DB`, or else `acquire.db`.
    """
    from acquire.loops.core.copy import copy_campaign
    from acquire.storage.database import Database

    if not to:
        raise InputError("copy needs a database to copy to. Add --to FILE, or a URL.")
    return copy_campaign(Database(db), name, to, new_name)


def rename(old: str, new: str, *, db: Location = None) -> dict[str, Any]:
    """Rename a campaign, and return its status.

    Args:
        old: Its present name.
        new: Its new name.
        db: A SQLite file, a `postgresql://` URL or `:memory:`. Default: `$ACQUIRE_DB`, or else `acquire.db`.
    """
    from acquire.loops.core import manage
    from acquire.storage.database import Database

    return manage.rename(Database(db), old, new)


def delete(name: str, *, yes: bool = False, db: Location = None) -> dict[str, Any]:
    """Delete a campaign with all its answers, and return counts of what was deleted.

    Args:
        name: The campaign.
        yes: Confirms it. Without this, an `InputError` says what would be deleted.
        db: A SQLite file, a `postgresql://` URL or `:memory:`. Default: `$ACQUIRE_DB`, or else `acquire.db`.
    """
    from acquire.loops.core import manage
    from acquire.storage.database import Database

    return manage.delete(Database(db), name, is_confirmed=yes is True)


def on_cluster(cluster: str | None, campaign: AnyCampaign) -> AnyCampaign:
    """Give the campaign a cluster to work on. The address is not stored, as it seldom outlives a day."""
    campaign._cluster = cluster
    return campaign
