"""The exported functions that store nothing. Each imports what it needs only when it is called."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from acquire.errors import InputError
from acquire.loops.api import resume

if TYPE_CHECKING:
    from acquire.data.intake import Rows
    from acquire.data.reading import PathLike
    from acquire.loops.options import Names
    from acquire.models.predictor import Predictor
    from acquire.storage.database import Location
    from acquire.strategies import Strategy
    from acquire.surrogates import Surrogate


def compare(
    pool: Rows,
    target: str | None = None,
    *,
    strategy: str | Iterable[str | Strategy] = "auto",
    seeds: int = 5,
    metric: str | None = None,
    test: Rows | None = None,
    id: str | None = None,
    ignore: Names | None = None,
    types: str | Mapping[str, str] | None = None,
    text: Names | None = None,
    encoder: str | None = None,
    task: str | None = None,
    surrogate: str | Surrogate | None = None,
    set: Mapping[str, object] | None = None,
    batch: int | None = None,
    budget: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
) -> dict[str, Any]:
    """Replay strategies, and random, on a labelled pool. Returns what `acquire compare --json` prints."""
    from acquire.loops import comparing
    from acquire.loops.options import Changes, Fixed, name_list

    fixed = Fixed.given(target, id, ignore, text, types, task=task, simulate=True, seed=seed, encoder=encoder)
    changes = Changes(budget=budget, batch=batch, device=device, surrogate=surrogate, set=set, audit=0)
    strategies = name_list(strategy) if isinstance(strategy, str) else list(strategy)
    return comparing.compare(pool, test, strategies, seeds, metric, fixed, changes, cluster)


def evaluate(
    train: Rows | None = None,
    target: str | None = None,
    *,
    test: Rows | None = None,
    surrogate: str | Surrogate | Iterable[str | Surrogate] | None = None,
    ood: Rows | None = None,
    hold_out: Names | None = None,
    by: str | None = None,
    model: PathLike | Predictor | None = None,
    predictions: Rows | None = None,
    id: str | None = None,
    ignore: Names | None = None,
    types: str | Mapping[str, str] | None = None,
    text: Names | None = None,
    encoder: str | None = None,
    task: str | None = None,
    set: Mapping[str, object] | None = None,
    seed: int | None = None,
    device: str | None = None,
    name: str | None = None,
    db: Location = None,
) -> dict[str, Any]:
    """Grade surrogates fitted on `train`, a `model`, some `predictions`, or else the campaign `name`'s model.

    Returns what `acquire evaluate --json` prints.
    """
    from acquire.loops import evaluating, judging
    from acquire.loops.exams import Paper
    from acquire.loops.options import Changes, Fixed, name_list

    paper = Paper(test, ood, name_list(hold_out or []), by)
    if sum(source is not None for source in (train, model, predictions, name)) > 1:
        raise InputError("evaluate takes one of TRAIN, --model, --predictions and --name. Leave out the others.")
    if train is not None:
        fixed = Fixed.given(target, id, ignore, text, types, task=task, simulate=True, seed=seed, encoder=encoder)
        chosen: Any = name_list(surrogate or "auto") if isinstance(surrogate, str | None) else surrogate
        chosen = list(chosen) if isinstance(chosen, list | tuple) else [chosen]
        return evaluating.evaluate_surrogates(train, paper, chosen, fixed, Changes(device=device, set=set, audit=0))
    if set or hold_out or (surrogate is not None and model is None):
        raise InputError("--surrogate, --set and --hold-out are for fitting. Give TRAIN, a file of labelled rows.")
    if predictions is not None:
        return judging.evaluate_predictions(predictions, target or "label", paper, id)
    if model is not None:
        given: Any = model if hasattr(model, "about") else load_model(str(model), surrogate=surrogate, device=device)
        return judging.evaluate_model(given, paper, None, target)
    return judging.evaluate_campaign(resume(name, db=db), paper, device, target)


def load_model(
    folder: PathLike, *, surrogate: object = None, network: object = None, device: str | None = None
) -> Predictor:
    """Open an exported model, by default on the CPU. Pass your own `surrogate` or `network` again."""
    from acquire.loops import exporting

    return exporting.load_model(folder, surrogate, network, device)
