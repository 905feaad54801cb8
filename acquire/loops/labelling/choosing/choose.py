"""The steps from a fitted model to a batch: the strategy, its request, its rows, and their reasons."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from acquire.data.pools.pool import Pool, Positions
from acquire.errors import AcquireError, counted, listed
from acquire.loops.core.reasons import LIKELIEST, is_audit
from acquire.loops.labelling.choosing.fit import Encoded, Fitter
from acquire.loops.labelling.quality.audit import split_open_rows
from acquire.loops.labelling.quality.goals import is_finishing
from acquire.loops.labelling.snapshot import Snapshot
from acquire.loops.labelling.stored import rows_of
from acquire.models.fitted import Model
from acquire.notes import note
from acquire.registry import Method
from acquire.storage.records import Json, ProposalRecord
from acquire.strategies import Batch, Request
from acquire.strategies.base import needs_model
from acquire.strategies.pool.margin import Margin
from acquire.strategies.pool.model_free import CoverPool
from acquire.surrogates.base import HasFeatures, HasParts

_FEW_CLASSES, _MOST_LIKELIEST = 9, 5


def strategy_of(snapshot: Snapshot, fitter: Fitter) -> tuple[Method, Json]:
    """The strategy for this round, and why, if the user left that open or it cannot be theirs."""
    settings, strategy = snapshot.settings, fitter.method(snapshot, "strategy")
    if needs_model(strategy.instance) and not snapshot.is_ready:
        return Method("strategy", "coverage", CoverPool()), {"strategy": "no two different answers are known"}
    if settings.strategy != "auto":
        return strategy, {}
    if settings.find is not None:
        return strategy, {"strategy": f"likeliest, to find the rows of class {settings.find!r} early"}
    if is_finishing(settings) and not settings.overrides.get(strategy.name):
        why = "margin, as the least sure rows are the likeliest to be wrong"
        return Method("strategy", "margin", Margin(spread="top")), {"strategy": why}
    return strategy, {"strategy": settings.target_task.why_strategy}


def random_proposals(snapshot: Snapshot, rows: list[int], reason: Json) -> list[ProposalRecord]:
    ids = snapshot.pool.ids(rows)
    return [
        ProposalRecord(id, snapshot.next_round, row, reason=dict(reason)) for id, row in zip(ids, rows, strict=True)
    ]


def request_of(
    snapshot: Snapshot, encoded: Encoded, model: Model | None, taken_rows: Positions, device: torch.device
) -> Request:
    """Build the strategy's request, but for its open rows and its size."""
    pending = rows_of(p for p in snapshot.proposals if p.state == "pending" and not is_audit(p))
    request = Request(
        features=encoded.features,
        open_rows=taken_rows[:0],
        taken_rows=taken_rows,
        pending_rows=np.array(pending, dtype=np.int64),
        size=0,
        seed=snapshot.seed("select"),
        device=device,
        targets=encoded.targets,
        sought=snapshot.settings.find,
        is_image=encoded.layout.image is not None,
    )
    if model is None:
        return request
    return replace(
        request,
        features=model.inputs(encoded.features),
        targets=None if encoded.targets is None else model.inputs(encoded.targets),
        draws=model.draw(),
        likelihood=model.target.likelihood,
        predictive=model.predictive(),
        given_suggestions=partial(model.map_pool, encoded.features) if model.suggestions else None,
        learned=model.posterior.features if isinstance(model.posterior, HasFeatures) else None,
        answers=model.target.encode(list(snapshot.training.values())),
        classes=model.target.classes or (),
    )


def rows_by(
    snapshot: Snapshot, strategy: Method, request: Request, open_rows: Positions, size: int, *, reserves: bool
) -> tuple[list[int], Batch]:
    """The audit's rows, and the strategy's. It chooses again if an image among them has been deleted."""
    while True:
        size = min(size, len(open_rows))
        audit_rows, free_rows = split_open_rows(snapshot, open_rows, size, reserves=reserves)
        random_rows = audit_rows if len(audit_rows) else request.audit_rows
        request = replace(request, open_rows=free_rows, audit_rows=random_rows, size=size - len(audit_rows))
        batch = strategy.instance.select(request) if request.size else Batch([])
        rows = [int(row) for row in batch.rows]
        if request.size and not (0 < len(set(rows)) == len(rows) <= request.size and np.isin(rows, free_rows).all()):
            raise AcquireError(f"The strategy {strategy.name} must choose from 1 to {request.size} distinct open rows.")
        if not (deleted := _deleted_images(snapshot.pool, [*audit_rows.tolist(), *rows])):
            return audit_rows.tolist(), Batch(rows, batch.scores)
        note(f"Passed over {counted(len(deleted), 'deleted image')}: {listed(snapshot.pool.ids(deleted), 5)}.")
        open_rows = np.setdiff1d(open_rows, deleted)


def _deleted_images(pool: Pool, rows: Sequence[int]) -> list[int]:
    """An image that has changed, or whose whole folder is gone, is refused."""
    deleted = []
    for name in (name for name, kind in pool.schema.kinds.items() if kind == "image"):
        for row, file in zip(rows, pool.images(name, np.array(rows, dtype=np.int64)), strict=True):
            if file.path.parent.is_dir() and not file.path.exists():
                deleted.append(row)
            else:
                file.content()
    return deleted


def proposals_of(batch: Batch, snapshot: Snapshot, encoded: Encoded, model: Model | None) -> list[ProposalRecord]:
    rows = list(batch.rows)
    reasons = model.predict_pool(encoded.features, np.array(rows, dtype=np.int64)) if model else [{} for _ in rows]
    if model and rows and len(snapshot.settings.classes or model.target.classes or ()) > _FEW_CLASSES:
        ranked = _likeliest(model, encoded, rows)
        reasons = [reason | {LIKELIEST: names} for reason, names in zip(reasons, ranked, strict=True)]
    if snapshot.suggested:
        reasons = [reason | snapshot.suggested.shown(row) for reason, row in zip(reasons, rows, strict=True)]
    if batch.scores is not None:
        reasons = [{"score": float(score), **reason} for score, reason in zip(batch.scores, reasons, strict=True)]
    chosen = zip(snapshot.pool.ids(rows), rows, reasons, strict=True)
    return [ProposalRecord(id, snapshot.next_round, row, reason=reason) for id, row, reason in chosen]


def _likeliest(model: Model, encoded: Encoded, rows: Sequence[int]) -> list[list[str]]:
    """Name each row's likeliest classes, for a person who cannot look through all of them."""
    features, classes, at = encoded.features, model.target.classes or [], np.array(rows, dtype=np.int64)
    scores = model.map_pool(features, lambda logs: logs[0], at) if model.suggestions else model.pooled(features, at)
    ranks = scores.argsort(dim=1, descending=True, stable=True)[:, :_MOST_LIKELIEST]
    return [[classes[number] for number in ranked] for ranked in ranks.tolist()]


def mixed(chosen: list[ProposalRecord], audited: list[ProposalRecord], seed: int) -> list[ProposalRecord]:
    """Audit rows stand anywhere in a batch, so that they get the same care as the others."""
    takes_audited = np.random.default_rng(seed).permutation(len(chosen) + len(audited)) < len(audited)
    sources = iter(chosen), iter(audited)
    return [next(sources[which]) for which in takes_audited.tolist()]


def surrogate_name(surrogate: Method, model: Model | None) -> str:
    """Name the surrogate as a round records it: for a blend, its leading candidate."""
    return model.posterior.leader if model and isinstance(model.posterior, HasParts) else surrogate.name


def details_of(surrogate: Method, strategy: Method, why: Json, model: Model | None) -> Json:
    """What a round stores of how its rows were chosen."""
    diagnostics = dict(model.posterior.diagnostics) if model else {}
    return {
        "settings": {"surrogate": surrogate.settings, "strategy": strategy.settings},
        "why": why | ({"surrogate": diagnostics.pop("why")} if "why" in diagnostics else {}),
        "diagnostics": diagnostics,
    }
