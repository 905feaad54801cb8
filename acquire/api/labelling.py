"""Defines `acquire.label`, which imports what it needs only when it is called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from acquire.api.campaigns import on_cluster

if TYPE_CHECKING:
    from acquire.adapters import StrategyChoice, SurrogateChoice
    from acquire.data.files.read import PathLike
    from acquire.data.pools.build import Rows
    from acquire.loops.core.options import Marks, Names
    from acquire.loops.labelling.campaign import LabellingCampaign
    from acquire.loops.labelling.class_file import Classes
    from acquire.storage.database import Location


def label(
    pool: Rows | None = None,
    target: str | Sequence[str] | None = None,
    *,
    id: str | None = None,
    ignore: Names | None = None,
    group: str | None = None,
    types: str | Mapping[str, str] | None = None,
    text: Names | None = None,
    missing: Marks | None = None,
    sheet: str | None = None,
    encoder: str | None = None,
    task: str | Sequence[str] | Mapping[str, str] | None = None,
    classes: Classes | None = None,
    instructions: PathLike | None = None,
    suggestions: str | None = None,
    suggestion_confidence: str | None = None,
    suggester: str | None = None,
    suggester_prompt: PathLike | None = None,
    max_calls: int | None = None,
    strategy: StrategyChoice | None = None,
    surrogate: SurrogateChoice | None = None,
    set: Mapping[str, object] | None = None,
    batch: int | None = None,
    budget: int | None = None,
    simulate: bool | None = None,
    labeller: str | None = None,
    test: Rows | None = None,
    targets: Rows | None = None,
    audit: float | str | None = None,
    until: float | str | None = None,
    find: str | int | None = None,
    overlap: float | str | None = None,
    seed: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    name: str | None = None,
    db: Location = None,
) -> LabellingCampaign:
    """Create a labelling campaign, or carry on the one of this name. Nothing is asked for yet.

    The keywords mirror the flags of `acquire run`. One that is left out keeps its stored value, or its default.

    Args:
        pool: The rows: a path, a DataFrame, an array, or `{"x": array, "y": labels}`. Default: a demo on digits.
        target: The column of answers, or a list of several. Default: `label`. With several, `task` and `classes` may be
            dicts by target.
        id: The column of ids. Default: `id`, or else the rows' positions.
        ignore: Columns to show, but not to learn from.
        group: The column of each row's customer, patient or the like. The model is then graded on unseen groups.
        types: By column, how to read it: `number`, `category`, `date`, `image` or `smiles`. Default: inferred.
        text: Columns of free text, to embed.
        missing: A mark, or several, that means no answer yet, such as `PENDING`.
        sheet: The sheet to read, if the file is a workbook.
        encoder: The model that embeds texts or images, by name or folder; or `tfidf`, or `pixels`.
        task: `classify`, `regress` or `tags`. Default: inferred from the known answers.
        classes: The only labels to accept: names, a dict from name to description, or a file.
        instructions: What people are told before they label: a text, or a `pathlib.Path` to one.
        suggestions: The column of another model's labels, which count as evidence and never as answers.
        suggestion_confidence: The column that says how sure each suggestion is. Higher is surer.
        suggester: A command, or `llm:MODEL`, that suggests a label for each row.
        suggester_prompt: The LLM's prompt, as a text or a file.
        max_calls: The most rows to ask the suggester about. Default: 1,000 for an LLM.
        strategy: What chooses each batch: a name from `methods()`, `module:attribute` or an object. Default: `auto`.
        surrogate: The model, given in the same ways, or as a scikit-learn estimator. Default: `auto`.
        set: Settings of the surrogate and the strategy, by the names that `methods()` lists.
        batch: Rows in each round. Default: 20.
        budget: The most answers to ask for in all. Default: 200 for a simulation or a labeller, and otherwise no limit.
        simulate: Hide the pool's answers, and reveal each when it is asked for.
        labeller: A command that reads rows and prints their labels, as JSON Lines.
        test: Labelled rows to grade the model on, in any form that a pool can have.
        targets: For the strategy `epig`: the rows whose predictions matter.
        audit: The share of each batch that is drawn at random to grade the model. Default: 0.1, or 0 with `test` or
            `find`.
        until: A goal that ends the campaign once it is proven, such as `accuracy=0.9`, `recall=0.95` or `error=0.02`.
        find: The class to screen for. Rows that are likely to have it are asked for first.
        overlap: The share of each person's batch that someone else answers too. Default: 0.
        seed: The seed of all random choices. Default: 0.
        device: `auto` (the default), `cpu`, `cuda`, `cuda:N` or `mps`.
        cluster: The address of a Dask scheduler, or `local`, to do the work. It is not stored.
        name: The campaign's name. Default: the file's stem, or else `pool`.
        db: A SQLite file, a `postgresql://` URL or `:memory:`. Default: `$ACQUIRE_DB`, or else `acquire.db`.
    """
    from acquire.loops.labelling.open import open_labelling
    from acquire.loops.labelling.options import Changes, Fixed

    fixed = Fixed.given(
        target, id, ignore, text, types, task=task, simulate=simulate, seed=seed, encoder=encoder, sheet=sheet,
        suggestions=suggestions, suggestion_confidence=suggestion_confidence, group=group,
    )  # fmt: skip
    changes = Changes(
        suggester=suggester, suggester_prompt=suggester_prompt, max_calls=max_calls,
        budget=budget, batch=batch, device=device, strategy=strategy, surrogate=surrogate,
        set=set, labeller=labeller, classes=classes, audit=audit, until=until,
        find=find, overlap=overlap, missing=missing, instructions=instructions,
    )  # fmt: skip
    extra_rows = {role: rows for role, rows in (("test", test), ("targets", targets)) if rows is not None}
    return on_cluster(cluster, open_labelling(db, name, pool, extra_rows, fixed, changes))
