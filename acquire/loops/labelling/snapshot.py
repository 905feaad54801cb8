"""A labelling campaign at one moment: everything that a fit or a round depends on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from acquire.data.cells.text import flags
from acquire.data.pools.labels import Answer
from acquire.data.pools.pool import Pool, Positions
from acquire.loops.core.budget import last_round
from acquire.loops.core.reasons import FORECASTS, is_audit
from acquire.loops.core.sources import Origin
from acquire.loops.labelling.answering.answers import answers_by_row
from acquire.loops.labelling.groups import group_numbers, in_groups_of
from acquire.loops.labelling.quality.score import Evidence, is_grade_current
from acquire.loops.labelling.quality.tally import DATASET, SUGGESTIONS, Tally, if_open
from acquire.loops.labelling.settings import REPLIES, LabellingSettings
from acquire.loops.labelling.several.grades import own_grade, own_proposals
from acquire.loops.labelling.status import answers_version, setup_of, untrusted_answers, untrusted_by_target
from acquire.loops.labelling.stored import StoredLabelling, rows_of
from acquire.loops.labelling.suggestions.stored import Suggestions
from acquire.seeds import derive_seed
from acquire.storage.backend import retried
from acquire.storage.records import CampaignRecord, Json, PartRecord, ProposalRecord

_LABELS_FOR_A_GPU, _CELLS_FOR_A_GPU = 300, 10**6


@dataclass(frozen=True)
class Snapshot:
    """`version` is that of the answers. `forecasts` are those of every round. See `Evidence` for `untrusted`.

    `replies` are those of the suggester. With several targets, `untrusted_by_target` has each one's `untrusted`, and
    the snapshot of one of them has the campaign's as its `whole`.
    """

    record: CampaignRecord
    settings: LabellingSettings
    pool: Pool
    test: Pool | None
    targets: Pool | None
    proposals: list[ProposalRecord]
    version: int
    forecasts: Json
    untrusted: dict[str, Origin]
    replies: list[PartRecord]
    last_check: Tally | None
    suggestion_tally: Tally | None
    untrusted_by_target: Mapping[str, dict[str, Origin]]
    whole: "Snapshot | None" = None

    @classmethod
    @retried
    def of(cls, stored: StoredLabelling) -> Self:
        with stored.database.read() as store:
            record, check = store.campaign(stored.id), Tally.latest(store, stored.id, DATASET)
            if check and check.part and check.about["is_open"]:
                check = replace(check, content=store.content(check.part))
            return cls(
                record,
                settings := LabellingSettings.of(record),
                stored.pool(store),
                stored.extra_rows(store, "test"),
                stored.extra_rows(store, "targets"),
                store.proposals(stored.id),
                answers_version(store, stored.id),
                {id: told for r in store.rounds(stored.id) for id, told in r.details.get(FORECASTS, {}).items()},
                untrusted_answers(store, stored.id),
                store.parts(stored.id, REPLIES),
                check,
                Tally.latest(store, stored.id, SUGGESTIONS),
                untrusted_by_target(store, stored.id, settings),
            )

    @cached_property
    def each_target(self) -> "list[Snapshot]":
        """The campaign as each target sees it: with its own settings, answers and grade."""
        return [
            replace(
                self,
                record=replace(self.record, grade=own_grade(self.record.grade, one.target)),
                settings=one,
                proposals=own_proposals(self.proposals, one),
                forecasts={id: told[one.target] for id, told in self.forecasts.items() if one.target in told},
                untrusted=self.untrusted_by_target[one.target],
                whole=self,
            )
            for one in self.settings.each_target()
            if self.settings.targets
        ] or [self]

    @cached_property
    def can_be_asked(self) -> NDArray[np.bool_]:
        """Whether each row lacks an answer for some target, or has one for a simulation to reveal."""
        pool, settings = self.pool, (self.whole or self).settings
        if settings.simulate or not settings.targets:
            return np.asarray(pool.is_labelled == settings.simulate)
        partial = pa.array(filter(settings.is_partial, pool.distinct_labels), pa.large_string())
        return ~pool.is_labelled | flags(pc.is_in(pool.labels, partial))

    @property
    def next_round(self) -> int:
        return last_round(self.proposals) + 1

    def seed(self, purpose: str) -> int:
        return derive_seed(self.record.seed, self.next_round, purpose)

    @cached_property
    def audited(self) -> list[ProposalRecord]:
        return [proposal for proposal in self.proposals if is_audit(proposal) and proposal.state != "skipped"]

    @property
    def check(self) -> Tally | None:
        """The check of the data set, if one is open."""
        return if_open(self.last_check, len(self.pool))

    @cached_property
    def answers(self) -> dict[int, Answer]:
        return answers_by_row(self.settings, self.pool, self.proposals)

    @cached_property
    def training(self) -> dict[int, Answer]:
        """The answers that a model may learn from: all but the graded groups', and those that check its labels."""
        checking = {entry.id for entry in self.check.entries if entry.draw} if self.check else set()
        held = set(rows_of([*self.audited, *(p for p in self.proposals if p.key in checking)]))
        if self.settings.group:
            held |= set(np.flatnonzero(np.isin(self.groups, self.groups[rows_of(self.audited)])).tolist())
            held |= set(in_groups_of(self.pool, self.test, self.settings.group).tolist() if self.test else ())
        return {row: answer for row, answer in self.answers.items() if row not in held}

    @cached_property
    def groups(self) -> Positions:
        """The number of each row's group. Without --group, each row is its own."""
        return group_numbers(self.pool, self.settings.group)

    @cached_property
    def suggested(self) -> Suggestions | None:
        if not self.settings.has_suggestions:
            return None
        return Suggestions.of(self.settings, self.pool, self.replies, map(str, self.answers.values()))

    @property
    def prior_classes(self) -> list[str]:
        """The classes that a model knows of by their names or from suggestions, whether answered or not."""
        named = self.settings.classes if self.settings.uses_class_names or self.suggested else None
        return named or (self.suggested.classes if self.suggested else [])

    @property
    def setup(self) -> int:
        return setup_of((self.whole or self).settings, len(self.pool))

    def evidence(self, grade: Json | None = None) -> Evidence:
        """The evidence with this grade, or else with the stored one."""
        grade = grade or self.record.grade or {}
        is_current = is_grade_current(grade, self.version, self.setup)
        classes = self.settings.target_task.classes_in(self.answers.values())
        return Evidence(
            self.settings,
            grade,
            self.proposals,
            len(self.pool),
            is_current,
            classes,
            self.untrusted,
            unanswered=len(self.pool) - len(self.answers),
            check=self.check,
            suggestions=self.suggestion_tally,
        )

    @property
    def is_ready(self) -> bool:
        return any(one.can_fit(one.training) for one in self.each_target)

    @property
    def needs_grading(self) -> bool:
        """Whether there is a model, and rows to grade it by, and its grade is out of date."""
        is_stale = any(one.is_ready and not one.evidence().is_current for one in self.each_target)
        return is_stale and bool(self.test or self.audited)

    @cached_property
    def can_search(self) -> bool:
        """Whether the answers hold a row of the class sought, and one of another."""
        return self.settings.find in (classes := set(self.training.values())) and len(classes) > 1

    def can_fit(self, answers: Mapping[int, Answer]) -> bool:
        """Whether these answers give a model: two different ones do, and with prior knowledge `auto` needs none."""
        if len(distinct := set(answers.values())) > 1:
            return True
        rows = self.suggested.count if self.suggested else 0
        has_prior = self.settings.uses_class_names or (self.settings.surrogate == "auto" and rows > 1)
        return has_prior and len(distinct.union(self.prior_classes)) > 1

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
        is_open = self.can_be_asked & ~proposed
        taken &= ~is_open
        taken[rows_of(self.audited)] = False
        return np.flatnonzero(is_open), np.flatnonzero(taken)
