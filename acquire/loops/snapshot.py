"""A labelling campaign at one moment: everything that a fit or a round depends on."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from acquire.data.labels import Answer
from acquire.data.pool import Pool, Positions
from acquire.loops.answers import answers_by_row
from acquire.loops.labelling_reports import answers_version
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.stored import StoredCampaign, rows_of
from acquire.loops.tally import AUDIT, FORECASTS, last_round
from acquire.seeds import derive_seed
from acquire.storage.backend import retried
from acquire.storage.records import CampaignRecord, Json, ProposalRecord

_LABELS_FOR_A_GPU, _CELLS_FOR_A_GPU = 300, 10**6


@dataclass(frozen=True)
class Snapshot:
    """`version` is that of the answers. `forecasts` are those of every round."""

    record: CampaignRecord
    settings: LabellingSettings
    pool: Pool
    test: Pool | None
    targets: Pool | None
    proposals: list[ProposalRecord]
    version: int
    forecasts: Json

    @classmethod
    @retried
    def of(cls, stored: StoredCampaign) -> Self:
        with stored.database.read() as store:
            record = store.campaign(stored.id)
            return cls(
                record,
                LabellingSettings.of(record),
                stored.pool(store),
                stored.beside(store, "test"),
                stored.beside(store, "targets"),
                store.proposals(stored.id),
                answers_version(store, stored.id),
                {id: told for r in store.rounds(stored.id) for id, told in r.details.get(FORECASTS, {}).items()},
            )

    @property
    def next_round(self) -> int:
        return last_round(self.proposals) + 1

    def seed(self, purpose: str) -> int:
        return derive_seed(self.record.seed, self.next_round, purpose)

    @cached_property
    def audited(self) -> list[ProposalRecord]:
        return [proposal for proposal in self.proposals if AUDIT in proposal.reason and proposal.state != "skipped"]

    @cached_property
    def answers(self) -> dict[int, Answer]:
        return answers_by_row(self.settings, self.pool, self.proposals)

    @cached_property
    def training(self) -> dict[int, Answer]:
        """The answers that a model may learn from: all but the audit's."""
        held = set(rows_of(self.audited))
        return {row: answer for row, answer in self.answers.items() if row not in held}

    @property
    def is_ready(self) -> bool:
        return len(set(self.training.values())) > 1

    @property
    def is_small(self) -> bool:
        schema = self.pool.schema
        is_table = not schema.embedded and len(schema.shape or ()) < 2
        cells = len(self.pool) * (len(schema.kinds) or math.prod(schema.shape or ()))
        return is_table and len(self.training) < _LABELS_FOR_A_GPU and cells < _CELLS_FOR_A_GPU

    def open_and_taken(self) -> tuple[Positions, Positions]:
        """Audit rows are neither, as they teach the model nothing."""
        proposed = np.zeros(len(self.pool), dtype=bool)
        proposed[rows_of(self.proposals)] = True
        taken = proposed.copy() if self.settings.simulate else self.pool.is_labelled | proposed
        is_open = self.pool.is_labelled & ~proposed if self.settings.simulate else ~taken
        taken[rows_of(self.audited)] = False
        return np.flatnonzero(is_open), np.flatnonzero(taken)
