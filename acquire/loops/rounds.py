"""The work of a labelling round, from a snapshot of the campaign: fit, grade, choose. Nothing is stored here."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch

from acquire.data.encoding import fit_encoder
from acquire.data.features import Features
from acquire.data.pool import Pool, Positions
from acquire.errors import AcquireError
from acquire.loops.answers import answers_by_row
from acquire.loops.devices import find_device
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.methods import ROLES, Method, Role, method_of
from acquire.loops.stored import rows_of
from acquire.loops.tally import budget_left, last_round
from acquire.models.fitted import Model
from acquire.seeds import derive_seed
from acquire.storage.records import CampaignRecord, Json, ProposalRecord, RoundRecord
from acquire.strategies import Batch, Request
from acquire.strategies.model_free import CoverPool


@dataclass(frozen=True)
class Snapshot:
    """Everything that a round depends on. `version` is that of the answers."""

    record: CampaignRecord
    settings: LabellingSettings
    pool: Pool
    test: Pool | None
    proposals: list[ProposalRecord]
    version: int

    @property
    def next_round(self) -> int:
        return last_round(self.proposals) + 1

    def seed(self, purpose: str) -> int:
        return derive_seed(self.record.seed, self.next_round, purpose)

    def open_and_taken(self) -> tuple[Positions, Positions]:
        proposed = np.zeros(len(self.pool), dtype=bool)
        proposed[rows_of(self.proposals)] = True
        if self.settings.simulate:
            return np.flatnonzero(self.pool.is_labelled & ~proposed), np.flatnonzero(proposed)
        taken = self.pool.is_labelled | proposed
        return np.flatnonzero(~taken), np.flatnonzero(taken)

    def batch_size(self, open_rows: int) -> int:
        left = budget_left(self.record.budget, self.proposals)
        return min(self.settings.batch, open_rows, open_rows if left is None else left)

    def needs_grading(self) -> bool:
        return self.test is not None and (self.record.grade or {}).get("version") != self.version


@dataclass(frozen=True)
class Outcome:
    """A grade of the answers so far, if one was due, and a round with its batch, if rows could be asked for."""

    grade: Json | None = None
    round: RoundRecord | None = None
    batch: list[ProposalRecord] = field(default_factory=list)


class Rounds:
    """Keeps the encoded rows from one round to the next. `supplied` are methods passed as objects."""

    def __init__(self, supplied: Mapping[Role, object]) -> None:
        self._supplied = supplied
        self._encoded: tuple[Pool, Pool | None, Features, Features | None] | None = None

    @torch.inference_mode(False)  # The caller's own model may be in it.
    def play(self, snapshot: Snapshot) -> Outcome:
        settings = snapshot.settings
        answers = answers_by_row(settings, snapshot.pool, snapshot.proposals)
        open_rows, taken_rows = snapshot.open_and_taken()
        size = snapshot.batch_size(len(open_rows))
        ready = len(set(answers.values())) > 1
        grading = ready and snapshot.needs_grading()
        if not size and not grading:
            return Outcome()

        surrogate, strategy = (method_of(settings, role, self._supplied) for role in ROLES)
        if _needs_model(strategy) and not ready:
            strategy = Method("strategy", "coverage", CoverPool())
        device = find_device(settings.device)
        features, test_features = self._features(snapshot)
        model, grade, fit_seconds = None, None, 0.0
        if grading or _needs_model(strategy):
            started = time.perf_counter()
            x = torch.from_numpy(features[np.array(list(answers))]).to(device)
            model = Model.fit(surrogate.instance, settings.task, x, list(answers.values()), snapshot.seed("model"))
            fit_seconds = time.perf_counter() - started
        if grading:
            assert model and snapshot.test and test_features is not None
            metrics = model.grade(test_features, snapshot.test.labels.to_pylist())
            grade = {"metrics": metrics, "labels": len(answers), "version": snapshot.version}
        if not size:
            return Outcome(grade)

        started = time.perf_counter()
        guide = model if _needs_model(strategy) else None
        request = Request(
            features=features,
            open_rows=open_rows,
            taken_rows=taken_rows,
            size=size,
            seed=snapshot.seed("select"),
            device=device,
            draws=guide.draw() if guide else None,
            likelihood=guide.target.likelihood if guide else None,
        )
        batch = strategy.instance.select(request)
        seconds = fit_seconds, time.perf_counter() - started
        details = {
            "settings": {"surrogate": surrogate.settings, "strategy": strategy.settings},
            "diagnostics": dict(model.posterior.diagnostics) if model else {},
        }
        round = RoundRecord(snapshot.next_round, strategy.name, surrogate.name, str(device), *seconds, details)
        return Outcome(grade, round, _proposals(batch, request, round, snapshot.pool, model))

    def _features(self, snapshot: Snapshot) -> tuple[Features, Features | None]:
        pool, test = snapshot.pool, snapshot.test
        if self._encoded is None or self._encoded[0] is not pool or self._encoded[1] is not test:
            encoder = fit_encoder(pool)
            self._encoded = pool, test, encoder(pool), encoder(test) if test else None
        return self._encoded[2:]


def _needs_model(strategy: Method) -> bool:
    return getattr(strategy.instance, "needs_model", True)


def _proposals(
    batch: Batch, request: Request, round: RoundRecord, pool: Pool, model: Model | None
) -> list[ProposalRecord]:
    rows = [int(row) for row in batch.rows]
    if not 0 < len(set(rows)) == len(rows) <= request.size or not np.isin(rows, request.open_rows).all():
        raise AcquireError(f"The strategy {round.strategy} must choose from 1 to {request.size} distinct open rows.")
    reasons = model.predict(request.features, np.array(rows)) if model else [{} for _ in rows]
    if batch.scores is not None:
        reasons = [{"score": float(score), **reason} for score, reason in zip(batch.scores, reasons, strict=True)]
    chosen = zip(pool.ids(rows), rows, reasons, strict=True)
    return [ProposalRecord(id, round.number, row, reason=reason) for id, row, reason in chosen]
