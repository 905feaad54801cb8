"""Replays strategies on a labelled pool, over seeds, and counts the labels that each saves against random."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from acquire.data.intake import Rows, read_source
from acquire.errors import InputError
from acquire.evaluation.curves import labels_saved, mean_curve
from acquire.loops import reports
from acquire.loops.changes import whole_number
from acquire.loops.creation import Draft, check_models, draft_campaign
from acquire.loops.fitting import Fitter
from acquire.loops.methods import Role
from acquire.loops.options import Changes, Fixed
from acquire.loops.proposing import Proposer
from acquire.loops.stored import StoredCampaign
from acquire.loops.unattended import simulate
from acquire.models.embedding.cache import Cache
from acquire.notes import held_notes, inform
from acquire.progress import progress_bar
from acquire.storage.database import Database
from acquire.storage.records import Json

_MOST_HELD_OUT = 5000
_LEAST_ROWS = 20
_METRICS = {"classify": ("accuracy", "balanced_accuracy"), "regress": ("rmse", "mae")}


@dataclass(frozen=True)
class Replay:
    """One simulated campaign, which keeps nothing."""

    draft: Draft
    supplied: dict[Role, object]

    def __call__(self) -> dict[int, Json]:
        """The test metrics, by number of labels."""
        database = Database(":memory:")
        stored = StoredCampaign(database, self.draft.save(database, "replay") or 0)
        with held_notes(drop=True):
            simulate(stored, Proposer(stored, Fitter(self.supplied, Cache.of_user())), lambda: None)
        with database.read() as store:
            return {r["done"]: r["metrics"] for r in reports.history(store, stored.id)["rounds"] if r["metrics"]}


def compare(
    pool: Rows,
    test: Rows | None,
    strategies: Sequence[object],
    seeds: int,
    metric: str | None,
    fixed: Fixed,
    changes: Changes,
) -> Json:
    seeds, expected = whole_number("--seeds", seeds, least=1), fixed.expected_columns()
    with held_notes():
        beside = {} if test is None else {"test": read_source(test, expected)}
        draft = draft_campaign(read_source(pool, expected), beside, fixed, replace(changes, set=None))
        draft = draft if test is not None else _with_held_out_rows(draft)
        known = _METRICS[draft.settings.task]
        if (metric := (metric or known[0]).strip().lower()) not in known:
            raise InputError(f"--metric {metric} does not suit this task. Use {' or '.join(known)}.")
        arms = _arms(draft, [*strategies, "random"], changes)

    curves: dict[str, list[dict[int, float]]] = {name: [] for name in arms}
    with progress_bar("Replaying", seeds * len(arms)) as update:
        for seed in range(draft.seed, draft.seed + seeds):
            for name, arm in arms.items():
                found = replace(arm, draft=replace(arm.draft, seed=seed))()
                curves[name].append({labels: metrics[metric] for labels, metrics in found.items()})
                update(advance=1)
    means = {name: mean_curve(found) for name, found in curves.items()}
    sign = 1 if draft.settings.task == "classify" else -1
    return {
        "metric": metric,
        "seeds": seeds,
        "test_rows": len(draft.parts["test"]),
        "results": [
            {"strategy": name, "curve": curve, **labels_saved(curve, means["random"], sign)}
            for name, curve in means.items()
        ],
    }


def _arms(draft: Draft, strategies: Sequence[object], changes: Changes) -> dict[str, Replay]:
    """A setting goes to the strategies that have it, and must suit one."""
    arms, refusals = {}, defaultdict(list)
    for strategy in strategies:
        change = replace(changes, strategy=strategy, set=None)
        settings = change.applied_to(draft.settings)
        for key, value in (changes.set or {}).items():
            try:
                settings = replace(change, set={key: value}).applied_to(settings)
            except InputError as error:
                refusals[key].append(error)
        check_models(draft.pool, settings, changes, is_new=False)
        arms[settings.strategy.strip("<>")] = Replay(replace(draft, settings=settings), change.supplied())
    if errors := next((errors for errors in refusals.values() if len(errors) == len(strategies)), None):
        raise errors[0]
    return arms


def _with_held_out_rows(draft: Draft) -> Draft:
    part = draft.parts["pool"]
    labelled = np.flatnonzero(draft.pool.is_labelled)
    if len(labelled) < _LEAST_ROWS:
        raise InputError(f"The pool has {len(labelled)} labelled rows, and a comparison needs {_LEAST_ROWS}. Add more.")
    order = np.random.default_rng(draft.seed).permutation(labelled)
    held, kept = map(np.sort, np.split(order, [min(len(order) // 4, _MOST_HELD_OUT)]))
    inform(f"With no --test, {len(held):,} random rows of the pool are held out to grade by.")
    return replace(draft, parts=draft.parts | {"pool": part.take(kept), "test": part.take(held)})
