"""A round: read the campaign, fit and choose outside any transaction, then claim the batch."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch

from acquire.data.encoding import fit_encoder
from acquire.data.features import Features
from acquire.data.pool import Pool, Positions
from acquire.errors import AcquireError
from acquire.loops.answers import answers_by_row
from acquire.loops.devices import find_device
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.methods import ROLES, Method, Role, load_method
from acquire.loops.reports import answers_version, budget_left, last_round
from acquire.loops.stored import StoredCampaign
from acquire.models.fitted import Model
from acquire.seeds import derive_seed
from acquire.storage.records import CampaignRecord, Json, ProposalRecord, RoundRecord
from acquire.storage.store import Store
from acquire.strategies import Batch, Request
from acquire.strategies.model_free import cover_pool


@dataclass(frozen=True)
class _Snapshot:
    """Everything that a round depends on."""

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
        proposed[[p.position for p in self.proposals if p.position is not None]] = True
        if self.settings.simulate:
            return np.flatnonzero(self.pool.is_labelled & ~proposed), np.flatnonzero(proposed)
        taken = self.pool.is_labelled | proposed
        return np.flatnonzero(~taken), np.flatnonzero(taken)

    def needs_grading(self) -> bool:
        return self.test is not None and (self.record.grade or {}).get("version") != self.version

    def settled_round(self) -> int | None:
        """The round that the answers run up to: all are in for it and those before, and none for a later one."""
        last = last_round(p for p in self.proposals if p.state != "pending")
        waiting = any(p.state == "pending" and p.round and p.round <= last for p in self.proposals)
        return last if last and not waiting else None


class Proposer:
    def __init__(self, stored: StoredCampaign, supplied: Mapping[Role, object]) -> None:
        self._stored = stored
        self._supplied = supplied
        self._encoded: tuple[Pool, Pool | None, Features, Features | None] | None = None

    def propose(
        self, *, size: int | None = None, holder: str | None = None, device: str | None = None
    ) -> list[ProposalRecord]:
        """Store and return the next batch, and grade the answers so far. Empty if there is nothing to ask."""
        stored = self._stored
        while True:
            with stored.database.read() as store:
                record = store.campaign(stored.id)
                settings = LabellingSettings.of(record)
                snapshot = _Snapshot(
                    record,
                    replace(settings, batch=size or settings.batch, device=device or settings.device),
                    stored.pool(store),
                    stored.test(store),
                    store.proposals(stored.id),
                    answers_version(store, stored.id),
                )
            grade, round, batch = self._play(snapshot, holder)
            if grade is None and round is None:
                return []
            with stored.database.write() as store:
                if round is not None and not self._still_free(store, round, batch):
                    continue  # Another process got there first; choose again, around its rows.
                if round is not None:
                    store.add_round(stored.id, round)
                    store.add_proposals(stored.id, batch)
                if grade is not None:
                    store.update_campaign(stored.id, grade=grade)
                    if settled := snapshot.settled_round():
                        store.grade_round(stored.id, settled, grade)
            return batch

    def _still_free(self, store: Store, round: RoundRecord, batch: list[ProposalRecord]) -> bool:
        proposals = store.proposals(self._stored.id)
        left = budget_left(store.campaign(self._stored.id).budget, proposals)
        return (
            last_round(proposals) < round.number
            and (left is None or left >= len(batch))
            and {proposal.key for proposal in batch}.isdisjoint(proposal.key for proposal in proposals)
        )

    @torch.inference_mode(False)  # The caller's own model may be in it.
    def _play(
        self, snapshot: _Snapshot, holder: str | None
    ) -> tuple[Json | None, RoundRecord | None, list[ProposalRecord]]:
        settings = snapshot.settings
        answers = answers_by_row(settings, snapshot.pool, snapshot.proposals)
        open_rows, taken_rows = snapshot.open_and_taken()
        left = budget_left(snapshot.record.budget, snapshot.proposals)
        size = min(settings.batch, len(open_rows), settings.batch if left is None else left)
        ready = len(set(answers.values())) > 1
        grading = ready and snapshot.needs_grading()
        if not size and not grading:
            return None, None, []

        surrogate, strategy = (self._method(role, settings) for role in ROLES)
        needs_model = getattr(strategy.instance, "needs_model", True)
        device = find_device(settings.device)
        features, test_features = self._features(snapshot)
        model, grade, fit_seconds = None, None, 0.0
        if grading or (ready and needs_model):
            started = time.perf_counter()
            x = torch.from_numpy(features[np.array(list(answers))]).to(device)
            model = Model.fit(surrogate.instance, settings.task, x, list(answers.values()), snapshot.seed("model"))
            fit_seconds = time.perf_counter() - started
        if grading:
            assert model and snapshot.test and test_features is not None
            metrics = model.grade(test_features, snapshot.test.labels.to_pylist())
            grade = {"metrics": metrics, "labels": len(answers), "version": snapshot.version}
        if not size:
            return grade, None, []

        started = time.perf_counter()
        request = Request(
            features=features,
            open_rows=open_rows,
            taken_rows=taken_rows,
            size=size,
            seed=snapshot.seed("select"),
            device=device,
            draws=model.draw() if model and needs_model else None,
            likelihood=model.target.likelihood if model and needs_model else None,
        )
        covering = needs_model and not ready
        batch = cover_pool(request) if covering else strategy.instance.select(request)
        select_seconds = time.perf_counter() - started

        details = {
            "settings": {"surrogate": surrogate.settings, "strategy": {} if covering else strategy.settings},
            "diagnostics": dict(model.posterior.diagnostics) if model else {},
        }
        name = "coverage" if covering else strategy.name
        number = snapshot.next_round
        round = RoundRecord(number, name, surrogate.name, str(device), fit_seconds, select_seconds, details)
        rows = _checked_rows(batch, request, name)
        reasons = model.predict(features, np.array(rows)) if model else [{} for _ in rows]
        if batch.scores is not None:
            reasons = [{"score": float(score), **reason} for score, reason in zip(batch.scores, reasons, strict=True)]
        chosen = zip(snapshot.pool.ids(rows), rows, reasons, strict=True)
        return grade, round, [ProposalRecord(id, number, row, reason=why, holder=holder) for id, row, why in chosen]

    def _method(self, role: Role, settings: LabellingSettings) -> Method:
        method = load_method(role, getattr(settings, role), settings.folder, self._supplied.get(role))
        return method.changed(settings.overrides.get(method.name, {}))

    def _features(self, snapshot: _Snapshot) -> tuple[Features, Features | None]:
        pool, test = snapshot.pool, snapshot.test
        if self._encoded is None or self._encoded[0] is not pool or self._encoded[1] is not test:
            encoder = fit_encoder(pool)
            self._encoded = pool, test, encoder(pool), encoder(test) if test else None
        return self._encoded[2:]


def _checked_rows(batch: Batch, request: Request, strategy: str) -> list[int]:
    rows = [int(row) for row in batch.rows]
    if not 0 < len(set(rows)) == len(rows) <= request.size or not np.isin(rows, request.open_rows).all():
        raise AcquireError(f"The strategy {strategy} must choose from 1 to {request.size} distinct open rows.")
    return rows
