"""The functions that `acquire` exports. Each imports what it needs only when it is called."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from acquire.errors import InputError

if TYPE_CHECKING:
    from acquire.data.intake import Rows
    from acquire.loops.labelling import LabellingCampaign
    from acquire.loops.options import Names
    from acquire.storage.database import Location
    from acquire.strategies import Strategy
    from acquire.surrogates import Surrogate


def label(
    pool: Rows | None = None,
    target: str | None = None,
    *,
    id: str | None = None,
    ignore: Names | None = None,
    types: str | Mapping[str, str] | None = None,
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
    audit: float | None = None,
    seed: int | None = None,
    device: str | None = None,
    name: str | None = None,
    db: Location = None,
) -> LabellingCampaign:
    """Create a labelling campaign, or carry on the one of this name. Nothing is asked yet.

    `pool` and `test` are each a path, a DataFrame, an array, or `{"x": array, "y": labels}`. The
    keywords mirror the flags of `acquire run`; one left out takes its stored value, or its default.
    """
    from acquire.data.cells import cell_text
    from acquire.loops.opening import open_campaign
    from acquire.loops.options import Changes, Fixed, column_types, name_list

    if audit:
        raise InputError("--audit takes only 0 in this version. To grade the model, give labelled rows with --test.")
    if not isinstance(target, str | int | None):
        raise InputError('target names a column. Pass an array with its labels as {"x": array, "y": labels}.')
    fixed = Fixed(
        target=cell_text(target) or None,
        id=cell_text(id) or None,
        ignore=None if ignore is None else name_list(ignore),
        types=None if types is None else column_types(types),
        task=task,
        simulate=simulate,
        seed=seed,
    )
    changes = Changes(
        budget=budget, batch=batch, device=device, strategy=strategy, surrogate=surrogate,
        set=set, labeller=labeller, classes=classes,
    )  # fmt: skip
    return open_campaign(db, name, pool, test, fixed, changes)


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
    device: str | None = None,
    db: Location = None,
) -> LabellingCampaign:
    """Open a stored campaign, and store any change to it. `name` may be left out while there is only one."""
    from acquire.loops.opening import resume_campaign
    from acquire.loops.options import Changes

    changes = Changes(
        budget=budget, batch=batch, device=device, strategy=strategy, surrogate=surrogate,
        set=set, labeller=labeller, classes=classes,
    )  # fmt: skip
    return resume_campaign(db, name, changes)


def campaigns(db: Location = None) -> list[dict[str, Any]]:
    """The status of each campaign in the database."""
    from acquire.loops.reports import statuses
    from acquire.storage.database import Database

    return statuses(Database(db))


def methods() -> dict[str, Any]:
    """The built-in `surrogates` and `strategies`, each with its `name`, `summary` and `settings`."""
    from acquire.loops.methods import catalogue

    return catalogue()
