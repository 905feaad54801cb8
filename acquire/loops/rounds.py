"""The work of a labelling round, from a snapshot of the campaign: fit, grade, choose. Nothing is stored here."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from acquire.data.pool import Pool, Positions
from acquire.errors import AcquireError, counted, listed
from acquire.loops.audit import overtaken, split_open_rows
from acquire.loops.devices import explaining_memory, find_device
from acquire.loops.fitting import Encoded, Fitter, forecasts
from acquire.loops.grading import audit_predictions, grade_of
from acquire.loops.methods import Method, why_chosen
from acquire.loops.quality import is_goal_met
from acquire.loops.snapshot import Snapshot
from acquire.loops.stored import rows_of
from acquire.loops.tally import AUDIT, FORECASTS, budget_left
from acquire.models.fitted import Classes, Model
from acquire.notes import note
from acquire.storage.records import Json, ProposalRecord, RoundRecord
from acquire.strategies import Batch, Request
from acquire.strategies.model_free import CoverPool


@dataclass(frozen=True)
class Outcome:
    """A grade of the answers so far, if a model was fitted, and a round with its batch, if rows could be asked for.

    `joined` are the new reasons of earlier proposals that have become audit rows.
    """

    grade: Json | None = None
    round: RoundRecord | None = None
    batch: list[ProposalRecord] = field(default_factory=list)
    joined: dict[str, Json] = field(default_factory=dict)


@torch.inference_mode(False)  # The caller's own model may be in it.
@explaining_memory()
def play(snapshot: Snapshot, fitter: Fitter) -> Outcome:
    settings, graded = snapshot.settings, snapshot.record.grade or {}
    open_rows, taken_rows = snapshot.open_and_taken()
    left = 0 if is_goal_met(settings, graded) else budget_left(snapshot.record.budget, snapshot.proposals)
    size = min(settings.batch, len(open_rows), len(open_rows) if left is None else left)
    if joined := overtaken(snapshot, open_rows, size):
        proposals = [replace(p, reason=joined.get(p.key, p.reason)) for p in snapshot.proposals]
        return replace(play(replace(snapshot, proposals=proposals), fitter), joined=joined)
    is_due = snapshot.is_ready and bool(snapshot.test or snapshot.audited) and graded.get("version") != snapshot.version
    if not size and not is_due:
        return Outcome()

    surrogate, strategy = fitter.method(snapshot, "surrogate"), fitter.method(snapshot, "strategy")
    why = {"strategy": why_chosen(settings.task)} if settings.strategy == "auto" else {}
    if _needs_model(strategy) and not snapshot.is_ready:
        strategy, why = Method("strategy", "coverage", CoverPool()), {"strategy": "no two different answers are known"}
    device = find_device(settings.device, is_small=snapshot.is_small)
    encoded = fitter.encoded(snapshot, device)
    model, grade, fit_seconds = None, None, 0.0
    if snapshot.is_ready and (is_due or _needs_model(strategy) or settings.audit or settings.until):
        started = time.perf_counter()
        model = fitter.fit(snapshot, device)
        fit_seconds = time.perf_counter() - started
        grade = grade_of(model, snapshot, encoded)
    if not size or is_goal_met(settings, grade):
        return Outcome(grade)

    started = time.perf_counter()
    request = _request(snapshot, encoded, model if _needs_model(strategy) else None, taken_rows, device)
    audit_rows, batch = _choose(snapshot, strategy, request, open_rows, size)
    seconds = fit_seconds, time.perf_counter() - started
    chosen = _proposals(batch, snapshot, encoded, model)
    audited = [
        ProposalRecord(id, snapshot.next_round, row, reason={AUDIT: True})
        for id, row in zip(snapshot.pool.ids(audit_rows), audit_rows, strict=True)
    ]
    if not chosen and not audited:
        return Outcome(grade)
    diagnostics = dict(model.posterior.diagnostics) if model else {}
    details: Json = {
        "settings": {"surrogate": surrogate.settings, "strategy": strategy.settings},
        "why": why | ({"surrogate": diagnostics.pop("why")} if "why" in diagnostics else {}),
        "diagnostics": diagnostics,
    }
    if model and grade:
        grade[AUDIT] |= audit_predictions(model, encoded, audited)[AUDIT]
        if model.parts:
            told = forecasts(model, encoded.features, rows_of(chosen))
            details[FORECASTS] = {proposal.key: found for proposal, found in zip(chosen, told, strict=True)}
    name = getattr(model and model.posterior, "leader", surrogate.name)
    round = RoundRecord(snapshot.next_round, strategy.name, name, str(device), *seconds, details)
    return Outcome(grade, round, _mixed(chosen, audited, snapshot.seed("mix")))


def _needs_model(strategy: Method) -> bool:
    return getattr(strategy.instance, "needs_model", True)


def _request(
    snapshot: Snapshot, encoded: Encoded, model: Model | None, taken_rows: Positions, device: torch.device
) -> Request:
    """With no open rows or size yet."""
    pending = rows_of(p for p in snapshot.proposals if p.state == "pending" and AUDIT not in p.reason)
    request = Request(
        features=encoded.features,
        open_rows=taken_rows[:0],
        taken_rows=taken_rows,
        pending_rows=np.array(pending, dtype=np.int64),
        size=0,
        seed=snapshot.seed("select"),
        device=device,
        targets=encoded.targets,
        is_image=encoded.layout.image is not None,
    )
    if model is None:
        return request
    return replace(
        request,
        draws=model.draw(),
        likelihood=model.target.likelihood,
        predictive=model.predictive(),
        learned=getattr(model.posterior, "features", None),
        answers=model.target.encode(list(snapshot.training.values())),
        classes=list(map(str, model.target.names)) if isinstance(model.target, Classes) else (),
    )


def _choose(
    snapshot: Snapshot, strategy: Method, request: Request, open_rows: Positions, size: int
) -> tuple[list[int], Batch]:
    """The audit's rows, and the strategy's. It chooses again if an image among them has been deleted."""
    while True:
        size = min(size, len(open_rows))
        audit_rows, free_rows = split_open_rows(snapshot, open_rows, size)
        request = replace(request, open_rows=free_rows, audit_rows=audit_rows, size=size - len(audit_rows))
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


def _proposals(batch: Batch, snapshot: Snapshot, encoded: Encoded, model: Model | None) -> list[ProposalRecord]:
    rows = list(batch.rows)
    reasons = model.predict(encoded.features, np.array(rows, dtype=np.int64)) if model else [{} for _ in rows]
    if batch.scores is not None:
        reasons = [{"score": float(score), **reason} for score, reason in zip(batch.scores, reasons, strict=True)]
    chosen = zip(snapshot.pool.ids(rows), rows, reasons, strict=True)
    return [ProposalRecord(id, snapshot.next_round, row, reason=reason) for id, row, reason in chosen]


def _mixed(chosen: list[ProposalRecord], audited: list[ProposalRecord], seed: int) -> list[ProposalRecord]:
    """Audit rows stand anywhere in a batch, so that they get the same care as the others."""
    is_audit = np.random.default_rng(seed).permutation(len(chosen) + len(audited)) < len(audited)
    sources = iter(chosen), iter(audited)
    return [next(sources[which]) for which in is_audit.tolist()]
