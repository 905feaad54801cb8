"""Replays strategies on a labelled pool, over seeds, and counts the labels that each saves against random."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from acquire.data.intake import Rows, read_source
from acquire.errors import InputError
from acquire.evaluation.curves import labels_saved, mean_curve
from acquire.loops import reports
from acquire.loops.changes import whole_number
from acquire.loops.cluster import connected
from acquire.loops.creation import Draft, check_labels, check_models, draft_campaign, with_held_out_rows
from acquire.loops.fitting import Fitter
from acquire.loops.methods import Role
from acquire.loops.options import Changes, Fixed, variants
from acquire.loops.proposing import Proposer
from acquire.loops.stored import StoredCampaign
from acquire.loops.unattended import simulate
from acquire.models.embedding.cache import Cache
from acquire.notes import held_notes
from acquire.progress import progress_bar
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.records import Json

_METRICS = {"classify": ("accuracy", "balanced_accuracy"), "regress": ("rmse", "mae")}


@dataclass(frozen=True)
class Replay:
    """One simulated campaign, which keeps nothing."""

    draft: Draft
    supplied: dict[Role, object]

    @retried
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
    address: str | None,
) -> Json:
    seeds, expected = whole_number("--seeds", seeds, least=1), fixed.expected_columns()
    with held_notes():
        beside = {} if test is None else {"test": read_source(test, expected)}
        draft = draft_campaign(source := read_source(pool, expected), beside, fixed, replace(changes, set=None))
        check_labels(draft.pool, draft.settings, source.table.source)
        draft = draft if test is not None else with_held_out_rows(draft)
        known = _METRICS[draft.settings.task]
        if (metric := (metric or known[0]).strip().lower()) not in known:
            raise InputError(f"--metric {metric} does not suit this task. Use {' or '.join(known)}.")
        arms = _arms(draft, [*strategies, "random"], changes)

    curves: dict[str, list[dict[int, float]]] = {name: [] for name in arms}
    runs = [
        replace(arm, draft=replace(arm.draft, seed=draft.seed + seed)) for seed in range(seeds) for arm in arms.values()
    ]
    with connected(address) as cluster, progress_bar("Replaying", len(runs)) as update:
        # As partials, which Dask does not take apart.
        replayed = (cluster.map if cluster else map)(operator.call, map(partial, runs))
        for name, found in zip([*arms] * seeds, replayed, strict=True):
            curves[name].append({labels: metrics[metric] for labels, metrics in found.items()})
            update(advance=1)
    if not all(map(all, curves.values())):
        raise InputError("A replay ended before it had two different answers to learn from. Raise --budget.")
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
    arms = {}
    for settings, change in variants(draft.settings, changes, "strategy", strategies):
        check_models(draft.pool, settings, changes, is_new=False)
        arms[settings.strategy.strip("<>")] = Replay(replace(draft, settings=settings), change.supplied())
    return arms
