"""Replays strategies on a labelled pool, over seeds, and counts the labels that each saves against random."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from acquire.data.pools.build import Rows, read_source
from acquire.encoders.embedding_cache import Cache
from acquire.errors import InputError
from acquire.evaluation.learning_curves import labels_saved, leads_beyond_chance, mean_curve
from acquire.evaluation.metrics import SHARES, sign_of
from acquire.loops.core.cluster import connected
from acquire.loops.core.options import whole_number
from acquire.loops.labelling.campaign import LabellingCampaign
from acquire.loops.labelling.create import Draft, check_labels, check_models, draft_campaign, with_held_out_rows
from acquire.loops.labelling.options import Changes, Fixed, variants
from acquire.loops.labelling.stored import StoredLabelling
from acquire.notes import held_notes
from acquire.progress import progress_bar
from acquire.registry import Role
from acquire.storage.backend import retried
from acquire.storage.database import Database
from acquire.storage.records import Json
from acquire.tasks import task_named

if TYPE_CHECKING:
    from acquire.studies.downstream import DownstreamModel


@dataclass(frozen=True)
class Replay:
    """One simulated campaign, which keeps nothing."""

    draft: Draft
    method_objects: dict[Role, object]
    downstream: "DownstreamModel | None" = None

    @retried
    def __call__(self) -> dict[int, Json]:
        """Return the test metrics, by number of labels: the downstream model's, or else the surrogate's."""
        database = Database(":memory:")
        stored = StoredLabelling(database, self.draft.save(database, "replay") or 0)
        campaign = LabellingCampaign(stored, self.method_objects, Cache.of_user())
        with held_notes(drop=True):
            campaign.run()
        rounds = campaign.history()["rounds"]
        with database.read() as store:
            # The history leaves out a metric that lacks a class. Strategies can still be compared on the other classes.
            grades = {round.number: round.grade for round in store.rounds(stored.id) if round.grade}
        metrics = {round["done"]: grades[round["round"]]["metrics"] for round in rounds if round["metrics"]}
        if self.downstream is None:
            return metrics
        pool, ids = self.draft.pool, [p["id"] for round in rounds for p in round["proposals"] if p["answer"]]
        picked = [row for id in ids if (row := pool.position(id)) is not None]
        return {labels: self.downstream.metrics(picked[:labels], self.draft.seed) for labels in metrics}


def compare(
    pool: Rows,
    test: Rows | None,
    strategies: Sequence[object],
    seeds: int,
    metric: str | None,
    fixed: Fixed,
    changes: Changes,
    address: str | None,
    model: object = None,
) -> Json:
    fixed.require_one_target("compare")
    seeds, expected = whole_number("--seeds", seeds, least=1), fixed.expected_columns()
    with held_notes():
        extra_rows = {} if test is None else {"test": read_source(test, expected)}
        draft = draft_campaign(source := read_source(pool, expected), extra_rows, fixed, replace(changes, set=None))
        check_labels(draft.pool, draft.settings, source.table.source)
        draft = draft if test is not None else with_held_out_rows(draft)
        known = task_named(draft.settings.task).compared_metrics
        if (metric := (metric or known[0]).strip().lower()) not in known:
            raise InputError(f"--metric {metric} does not suit this task. Use {' or '.join(known)}.")
        arms = _arms(draft, [*strategies, "random"], changes)
        downstream = None if model is None else _downstream(model, draft)

    curves: dict[str, list[dict[int, float]]] = {name: [] for name in arms}
    runs = [
        replace(arm, draft=replace(arm.draft, seed=draft.seed + seed), downstream=downstream)
        for seed in range(seeds)
        for arm in arms.values()
    ]
    with connected(address) as cluster, progress_bar("Replaying", len(runs)) as update:
        # As partials, which Dask does not take apart.
        replayed = (cluster.map if cluster else map)(operator.call, map(partial, runs))
        for name, found in zip([*arms] * seeds, replayed, strict=True):
            curves[name].append({labels: metrics[metric] for labels, metrics in found.items()})
            update(advance=1)
    if not all(map(all, curves.values())):
        raise InputError("A replay ended before it had two different answers to learn from. Raise --budget.")
    is_share, sign, rows = metric in SHARES, sign_of(metric), len(draft.parts["test"])
    means = {name: mean_curve(found, (0.0, 1.0 if is_share else math.inf)) for name, found in curves.items()}
    return {
        "data": source.table.source,
        "test_data": extra_rows["test"].table.source if extra_rows else None,
        "target": draft.settings.target,
        "metric": metric,
        "seeds": seeds,
        "test_rows": rows,
        "model": downstream and downstream.name,
        "model_input": downstream and downstream.form,
        "results": [
            {
                "strategy": name,
                "curve": curve,
                **labels_saved(curve, means["random"], sign),
                "beyond_chance": leads_beyond_chance(curves[name], curves["random"], sign, rows if is_share else None),
            }
            for name, curve in means.items()
        ],
    }


def _downstream(model: object, draft: Draft) -> "DownstreamModel":
    from acquire.studies.downstream import DownstreamModel  # scikit-learn's ensembles are slow to import.

    return DownstreamModel.of(model, draft)


def _arms(draft: Draft, strategies: Sequence[object], changes: Changes) -> dict[str, Replay]:
    arms = {}
    for settings, change in variants(draft.settings, changes, "strategy", strategies):
        check_models(draft.pool, settings, changes)
        arms[settings.strategy.strip("<>")] = Replay(replace(draft, settings=settings), change.method_objects())
    return arms
