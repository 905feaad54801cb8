"""Reads the rows that `evaluate` grades by. Every fault in them shows before anything is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from acquire.data.cells import fold
from acquire.data.intake import Rows, read_source
from acquire.data.labels import Answer, read_classes
from acquire.data.pool import Part, Pool, Schema
from acquire.errors import InputError, listed, suggest
from acquire.evaluation.assessment import Exam
from acquire.loops.creation import part_beside
from acquire.loops.labelling_settings import LabellingSettings
from acquire.loops.stored import test_schema
from acquire.models.embedding.cache import Cache
from acquire.models.encoder import Encoder
from acquire.notes import note

MOST_GROUPS = 100


@dataclass(frozen=True)
class ExamRows:
    test: Pool
    answers: list[Answer]
    groups: list[str] | None
    strangers: list[Pool]

    def exam(self, encoder: Encoder, cache: Cache, device: torch.device) -> Exam:
        x, *others = (encoder(pool, cache, device)[np.arange(len(pool))] for pool in [self.test, *self.strangers])
        return Exam(x, self.answers, self.groups, np.concatenate(others) if others else None, encoder.image)


@dataclass(frozen=True)
class Paper:
    """What the caller gave: `test` rows, `ood` rows, classes to `hold_out` as such, and a column to group `by`."""

    test: Rows | None
    ood: Rows | None
    hold_out: Sequence[str]
    by: str | None

    def read(
        self, schema: Schema, first: Part, settings: LabellingSettings, classes: list[str], otherwise: Part | None
    ) -> ExamRows:
        """`first` is the pool's first part. The rows `otherwise` stand in for `test`."""
        if self.by and schema.shape is None and fold(self.by) not in map(fold, [schema.target, *schema.kinds]):
            schema = replace(schema, kinds=schema.kinds | {self.by: "unused"})
        pool = Pool(schema, [first])
        if self.test is None:
            assert otherwise is not None
            test = Pool(test_schema(schema), [otherwise])
        else:
            source = read_source(self.test, settings.columns)
            if self.by and source.array is None:
                source.table.require(self.by, "--by")
            test = Pool(test_schema(schema), [part_beside("test", source, pool, settings, classes)])
        strangers = []
        if self.hold_out:
            is_held = np.isin(list(map(fold, test.labels.to_pylist())), list(map(fold, self.hold_out)))
            known = {*classes, *test.distinct_labels}
            if stray := next((name for name in self.hold_out if fold(name) not in map(fold, known)), None):
                raise InputError(f"--hold-out: {stray!r} is no class of the test rows. {suggest(stray, sorted(known))}")
            if is_held.all() or not is_held.any():
                raise InputError(f"The test rows must have some of {listed(self.hold_out)}, and some others.")
            strangers.append(replace(test, parts=[test.parts[0].take(np.flatnonzero(is_held))]))
            test = replace(test, parts=[test.parts[0].take(np.flatnonzero(~is_held))])
        if self.ood is not None:
            part = part_beside("targets", read_source(self.ood, settings.columns), pool, settings, classes)
            strangers.append(replace(test, parts=[part]))
        if settings.task == "classify" and (unknown := sorted(set(test.distinct_labels) - set(classes))):
            note(f"The model has no class {listed(unknown, 5)}, so those test rows count as missed. See --hold-out.")
        answers = list(map(settings.read_label, test.labels.to_pylist()))
        return ExamRows(test, answers, self._groups(test), strangers)

    def _groups(self, test: Pool) -> list[str] | None:
        if self.by is None:
            return None
        names = [name for name in test.parts[0].columns if not name.startswith(" ")]
        if (column := next((name for name in names if fold(name) == fold(self.by)), None)) is None:
            raise InputError(f"The test rows have no column {self.by!r} (--by). {suggest(self.by, names)}")
        return groups_of(test.text(column).to_pylist(), column)


def groups_of(cells: list[str], column: str) -> list[str]:
    """Letter case makes no difference."""
    spellings = {fold(cell): cell or "(empty)" for cell in reversed(cells)}
    if len(spellings) > MOST_GROUPS:
        raise InputError(f"--by {column} has {len(spellings):,} values, and the limit is {MOST_GROUPS}. Bin them.")
    return [spellings[fold(cell)] for cell in cells]


def without_classes(pool: Pool, names: Sequence[str], settings: LabellingSettings) -> Pool:
    if not names:
        return pool
    if settings.task != "classify":
        raise InputError("--hold-out names classes, and this is a regression. Use --ood.")
    held = read_classes(names, lambda _: "--hold-out", pool.distinct_labels, closed=False)
    return replace(pool, parts=[pool.parts[0].take(np.flatnonzero(~np.isin(pool.labels.to_pylist(), np.array(held))))])
