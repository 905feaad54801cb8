"""Defines `acquire.tune`, which imports what it needs only when it is called."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from acquire.api.campaigns import on_cluster

if TYPE_CHECKING:
    import os

    from acquire.adapters import StrategyChoice, SurrogateChoice
    from acquire.loops.core.options import Marks, Names
    from acquire.loops.tuning.campaign import TuningCampaign
    from acquire.loops.tuning.create import SpaceSource
    from acquire.loops.tuning.options import Objective
    from acquire.storage.database import Location


def tune(
    space: SpaceSource,
    *,
    minimize: str | Iterable[str] | None = None,
    maximize: str | Iterable[str] | None = None,
    require: str | Iterable[str] | None = None,
    results: Mapping[str, object] | None = None,
    match: Mapping[str, object] | None = None,
    weights: Mapping[str, object] | None = None,
    forbid: object = None,
    at_most: object = None,
    shared: Names | None = None,
    context: Names | Mapping[str, object] | None = None,
    given: Mapping[str, object] | None = None,
    id: str | None = None,
    ignore: Names | None = None,
    types: str | Mapping[str, str] | None = None,
    missing: Marks | None = None,
    sheet: str | None = None,
    descriptors: Mapping[str, object] | None = None,
    learn_from: object = None,
    simulate: bool | None = None,
    command: str | Sequence[object] | None = None,
    objective: Objective | None = None,
    workers: int | None = None,
    timeout: float | str | None = None,
    time: float | str | None = None,
    metrics: str | os.PathLike[str] | None = None,
    early_stop: bool | None = None,
    replicates: int | None = None,
    strategy: StrategyChoice | None = None,
    surrogate: SurrogateChoice | None = None,
    set: Mapping[str, object] | None = None,
    batch: int | None = None,
    budget: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    name: str | None = None,
    db: Location = None,
) -> TuningCampaign:
    """Create a tuning campaign, or carry on the one of this name. Nothing is asked for or run yet.

    The keywords mirror the flags of `acquire tune`. One that is left out keeps its stored value, or its default.

    Args:
        space: The parameters, as a dict or a YAML file; or candidate rows, as a DataFrame or a file.
        minimize: The results to lower.
        maximize: The results to raise.
        require: Limits that the best trial must meet, such as `latency <= 20`.
        results: By result, the bounds that it cannot leave, as in `{"yield": {"low": 0, "high": 100}}`.
        match: By result, a value to be near, or a `[low, high]` window to be inside.
        weights: By objective, its weight. The search then seeks one compromise, and not the Pareto set.
        forbid: Combinations never to try, as in a space file, or as `solvent=THF|MeCN and T>80`.
        at_most: How many of some parameters may differ from zero, as in a space file, or as `2 of a,b,c`.
        shared: Parameters that have one value for a whole batch.
        context: Parameters that are measured and not chosen: names, or a dict from name to possible values.
        given: The contexts' values for the next `ask` of the returned campaign. They are not stored.
        id: The column of ids. Default: `id`, or else the rows' positions.
        ignore: Columns to show, but not to learn from.
        types: By column, how to read it: `number`, `category`, `date` or `smiles`. Default: inferred.
        missing: A mark, or several, that means no answer yet, such as `PENDING`.
        sheet: The sheet to read, if the file is a workbook.
        descriptors: By choice, a file or DataFrame of numbers or SMILES that describe its values.
        learn_from: Trials on related problems: campaigns or their names, files, DataFrames or Optuna studies.
        simulate: Hide the table's results, and reveal each when it is asked for.
        command: The command that runs a trial and prints its results, as a list of words with `{parameter}` in them.
        objective: A function, or its `module:function`, that takes the parameters as keywords and returns the results.
        workers: Trials to run at once. Default: 1.
        timeout: Fail a trial after this long, in seconds or as in `15m`. Default: never.
        time: Start no trial once the campaign has run this long in all, in seconds or as in `2h`.
        metrics: A JSON or CSV file that each trial writes its results to. Its name may hold `{id}`.
        early_stop: Stop trials whose progress reports show that they will not win. Default: on.
        replicates: Trials of each point. Default: 1.
        strategy: What chooses each batch: a name from `methods()`, `module:attribute` or an object. Default: `auto`.
        surrogate: The model, given in the same ways, or as a scikit-learn estimator. Default: `auto`.
        set: Settings of the surrogate and the strategy, by the names that `methods()` lists.
        batch: Trials in each round. Default: 1.
        budget: The most trials to propose in all. Default: 50, or no limit with `time` or when results come by `tell`.
        seed: The seed of all random choices. Default: 0.
        device: `auto` (the default), `cpu`, `cuda`, `cuda:N` or `mps`.
        cluster: The address of a Dask scheduler, or `local`, to do the work. It is not stored.
        name: The campaign's name. Default: the file's stem, or else `space` or `table`.
        db: A SQLite file, a `postgresql://` URL or `:memory:`. Default: `$ACQUIRE_DB`, or else `acquire.db`.
    """
    from acquire.data.cells.text import cell_text
    from acquire.loops.core.options import column_types, name_list
    from acquire.loops.tuning.open import open_tuning
    from acquire.loops.tuning.options import Setup, TuningChanges, rules_in
    from acquire.storage.database import Database

    goals = {"minimize": minimize, "maximize": maximize, "require": require}
    setup = Setup(
        goals={key: name_list([texts] if isinstance(texts, str) else texts) for key, texts in goals.items() if texts},
        results=results or {},
        rules=rules_in(forbid=forbid, at_most=at_most, shared=shared, context=context, match=match, weights=weights),
        descriptors=descriptors or {},
        learn_from=learn_from,
        id=cell_text(id) or None,
        ignore=None if ignore is None else name_list(ignore),
        types=None if types is None else column_types(types, ("number", "category", "date", "smiles")),
        simulate=simulate,
        seed=seed,
        sheet=sheet,
    )
    changes = TuningChanges(
        budget=budget, batch=batch, device=device, strategy=strategy, surrogate=surrogate, set=set, command=command,
        objective=objective, workers=workers, timeout=timeout, early_stop=early_stop, replicates=replicates,
        time=time, metrics=metrics, missing=missing, given=given,
    )  # fmt: skip
    return on_cluster(cluster, open_tuning(Database(db), name, space, setup, changes))
