"""The exported functions that store nothing. Each imports what it needs only when it is called."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from acquire.api.campaigns import resume
from acquire.data.cells.locale import reading
from acquire.errors import InputError

if TYPE_CHECKING:
    from acquire.adapters import Estimator, StrategyChoice, SurrogateChoice
    from acquire.data.files.read import PathLike
    from acquire.data.pools.build import Rows
    from acquire.loops.core.options import Marks, Names
    from acquire.models.predictor import Predictor
    from acquire.storage.database import Location


def compare(
    pool: Rows,
    target: str | None = None,
    *,
    strategy: str | Iterable[StrategyChoice] = "auto",
    seeds: int = 5,
    metric: str | None = None,
    model: str | Estimator | None = None,
    test: Rows | None = None,
    id: str | None = None,
    ignore: Names | None = None,
    group: str | None = None,
    types: str | Mapping[str, str] | None = None,
    text: Names | None = None,
    missing: Marks | None = None,
    sheet: str | None = None,
    encoder: str | None = None,
    task: str | None = None,
    surrogate: SurrogateChoice | None = None,
    set: Mapping[str, object] | None = None,
    batch: int | None = None,
    budget: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
) -> dict[str, Any]:
    """Replay strategies on a labelled pool, to see how many labels each saves over random. Nothing is stored.

    Args:
        pool: Labelled rows, in any form that `label` takes.
        target: The column of answers. Default: `label`.
        strategy: The strategies to compare with `random`: names or objects.
        seeds: Replays of each strategy.
        metric: `accuracy` (the default) or `balanced_accuracy`; for values, `rmse` (the default) or `mae`.
        model: A scikit-learn estimator, or its `module:attribute`, to train on the chosen rows and grade in place of
            the surrogate.
        test: Labelled rows to grade on. Default: a quarter of the pool, up to 5,000 rows.
        id: The column of ids. Default: `id`, or else the rows' positions.
        ignore: Columns to show, but not to learn from.
        group: The column of each row's customer, patient or the like. The model is then graded on unseen groups.
        types: By column, how to read it: `number`, `category`, `date`, `image` or `smiles`. Default: inferred.
        text: Columns of free text, to embed.
        missing: A mark, or several, that means no answer yet, such as `PENDING`.
        sheet: The sheet to read, if the file is a workbook.
        encoder: The model that embeds texts or images, by name or folder; or `tfidf`, or `pixels`.
        task: `classify`, `regress` or `tags`. Default: inferred from the known answers.
        surrogate: The model: a name from `methods()`, `module:attribute` or an object. Default: `auto`.
        set: Settings of the surrogate and the strategy, by the names that `methods()` lists.
        batch: Rows in each round. Default: 20.
        budget: Labels in each replay. Default: 200.
        seed: The seed of all random choices. Default: 0.
        device: `auto` (the default), `cpu`, `cuda`, `cuda:N` or `mps`.
        cluster: The address of a Dask scheduler, or `local`, to do the work. It is not stored.

    Returns:
        What `acquire compare --json` prints.
    """
    from acquire.loops.core.options import name_list
    from acquire.loops.labelling.options import Changes, Fixed
    from acquire.studies import compare as comparing

    fixed = Fixed.given(
        target, id, ignore, text, types, task=task, simulate=True, seed=seed, encoder=encoder, group=group
    )
    changes = Changes(budget=budget, batch=batch, device=device, surrogate=surrogate, set=set, audit=0)
    strategies = name_list(strategy) if isinstance(strategy, str) else list(strategy)
    with reading(sheet=sheet, missing=missing):
        return comparing.compare(pool, test, strategies, seeds, metric, fixed, changes, cluster, model)


def evaluate(
    train: Rows | None = None,
    target: str | None = None,
    *,
    test: Rows | None = None,
    surrogate: SurrogateChoice | Iterable[SurrogateChoice] | None = None,
    ood: Rows | None = None,
    hold_out: Names | None = None,
    by: str | None = None,
    model: PathLike | Predictor | None = None,
    predictions: Rows | None = None,
    id: str | None = None,
    ignore: Names | None = None,
    group: str | None = None,
    types: str | Mapping[str, str] | None = None,
    text: Names | None = None,
    missing: Marks | None = None,
    sheet: str | None = None,
    encoder: str | None = None,
    task: str | None = None,
    set: Mapping[str, object] | None = None,
    seed: int | None = None,
    device: str | None = None,
    name: str | None = None,
    db: Location = None,
) -> dict[str, Any]:
    """Measure the accuracy, calibration, robustness and cost of models. Nothing is stored.

    Give one of `train`, `model`, `predictions` and `name`.

    Args:
        train: Labelled rows to fit the surrogates on, in any form that `label` takes.
        target: The column of answers. Default: `label`.
        test: Labelled rows to grade on. Default: some that are held out, or the campaign's audit or test rows.
        surrogate: The surrogates to fit: names or objects. Default: `auto`.
        ood: Out-of-distribution rows, about which a model should be unsure.
        hold_out: Classes to keep out of training, and to use as such rows.
        by: A column. The figures are also given for each of its values.
        model: A `Predictor`, or the folder of an exported one.
        predictions: Another model's predictions: `prediction`, with `std` or a `p_CLASS` for each class if they are
            known.
        id: The column of ids. Default: `id`, or else the rows' positions.
        ignore: Columns to show, but not to learn from.
        group: The column of each row's customer, patient or the like. The model is then graded on unseen groups.
        types: By column, how to read it: `number`, `category`, `date`, `image` or `smiles`. Default: inferred.
        text: Columns of free text, to embed.
        missing: A mark, or several, that means no answer yet, such as `PENDING`.
        sheet: The sheet to read, if the file is a workbook.
        encoder: The model that embeds texts or images, by name or folder; or `tfidf`, or `pixels`.
        task: `classify`, `regress` or `tags`. Default: inferred from the known answers.
        set: Settings of the surrogates, by the names that `methods()` lists.
        seed: The seed of all random choices. Default: 0.
        device: `auto` (the default), `cpu`, `cuda`, `cuda:N` or `mps`.
        name: The campaign whose model to grade.
        db: A SQLite file, a `postgresql://` URL or `:memory:`. Default: `$ACQUIRE_DB`, or else `acquire.db`.

    Returns:
        What `acquire evaluate --json` prints.
    """
    from acquire.loops.core.options import name_list
    from acquire.loops.labelling.options import Changes, Fixed
    from acquire.studies import evaluate as evaluating
    from acquire.studies import evaluate_fitted
    from acquire.studies.test_set import TestSetReader

    reader = TestSetReader(test, ood, name_list(hold_out or []), by)
    if sum(source is not None for source in (train, model, predictions, name)) > 1:
        raise InputError("evaluate takes one of TRAIN, --model, --predictions and --name. Leave out the others.")
    with reading(sheet=sheet, missing=missing):
        if train is not None:
            fixed = Fixed.given(
                target, id, ignore, text, types, task=task, simulate=True, seed=seed, encoder=encoder, group=group
            )
            chosen: Any = name_list(surrogate or "auto") if isinstance(surrogate, str | None) else surrogate
            chosen = list(chosen) if isinstance(chosen, list | tuple) else [chosen]
            return evaluating.evaluate_surrogates(
                train, reader, chosen, fixed, Changes(device=device, set=set, audit=0)
            )
        if set or hold_out or (surrogate is not None and model is None):
            raise InputError("--surrogate, --set and --hold-out are for fitting. Give TRAIN, a file of labelled rows.")
        if predictions is not None:
            from acquire.studies.evaluate_predictions import evaluate_predictions

            return evaluate_predictions(predictions, target or "label", reader, id, task)
        if model is not None:
            given: Any = (
                model if hasattr(model, "about") else load_model(str(model), surrogate=surrogate, device=device)
            )
            return evaluate_fitted.evaluate_model(given, reader, None, target)
        return evaluate_fitted.evaluate_campaign(resume(name, db=db), reader, device, target)


def load_model(
    folder: PathLike, *, surrogate: object = None, network: object = None, device: str | None = None
) -> Predictor:
    """Open an exported model. No code in its folder is run.

    Args:
        folder: What `export --model` or `Predictor.save` wrote.
        surrogate: Your own surrogate, if the model was fitted with one.
        network: Your own network, if the model was fitted with one.
        device: Where to predict. Default: `cpu`.
    """
    from acquire.models import save_load

    return save_load.load_model(folder, surrogate, network, device)


def doctor(db: Location = None) -> dict[str, Any]:
    """Check the installation, the database and each device. Nothing is changed.

    Args:
        db: A SQLite file, a `postgresql://` URL or `:memory:`. Default: `$ACQUIRE_DB`, or else `acquire.db`.

    Returns:
        What `acquire doctor --json` prints. Faults are listed under `problems`, and not raised. It holds no password or
        key.
    """
    from acquire.diagnosis.report import diagnose

    return diagnose(db)
