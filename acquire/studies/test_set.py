"""Reads the rows that `evaluate` grades by. Every fault in them shows before anything is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from acquire.data.cells.text import fold
from acquire.data.pools.build import Rows, read_source
from acquire.data.pools.labels import Answer, read_classes
from acquire.data.pools.pool import Part, Pool, Schema
from acquire.encoders.embedding_cache import Cache
from acquire.encoders.encoder import Encoder
from acquire.encoders.words import take
from acquire.errors import InputError, listed, suggest
from acquire.evaluation.summary import TestSet
from acquire.loops.labelling.create import extra_part
from acquire.loops.labelling.settings import LabellingSettings
from acquire.loops.labelling.stored import test_schema
from acquire.notes import note

MOST_GROUPS = 100


@dataclass(frozen=True)
class TestRows:
    """`name` is that of their file, or None if they came with the training rows."""

    test: Pool
    answers: list[Answer]
    groups: list[str] | None
    ood: list[Pool]
    name: str | None

    def test_set(self, encoder: Encoder, cache: Cache, device: torch.device) -> TestSet:
        test, *others = ((encoder(pool, cache, device), np.arange(len(pool))) for pool in [self.test, *self.ood])
        return TestSet(take(test), self.answers, self.groups, take(*others) if others else None, encoder.image)


@dataclass(frozen=True)
class TestSetReader:
    """What the caller gave: `test` rows, `ood` rows, classes to `hold_out` as such, and a column to group `by`."""

    test: Rows | None
    ood: Rows | None
    hold_out: Sequence[str]
    by: str | None

    def read(
        self, schema: Schema, first: Part, settings: LabellingSettings, classes: list[str], otherwise: Part | None
    ) -> TestRows:
        """Read and check the rows. `first` is the pool's first part. The rows `otherwise` stand in for `test`."""
        if self.by and schema.shape is None and fold(self.by) not in map(fold, [schema.target, *schema.kinds]):
            schema = replace(schema, kinds=schema.kinds | {self.by: "unused"})
        pool = Pool(schema, [first])
        if self.test is None:
            assert otherwise is not None
            test, name = Pool(test_schema(schema), [otherwise]), None
        else:
            source = read_source(self.test, settings.columns)
            name = source.table.source
            if self.by and source.array is None:
                source.table.require(self.by, "--by")
            test = Pool(test_schema(schema), [extra_part("test", source, pool, settings, classes)])
        ood = []
        if self.hold_out:
            is_held = np.isin(list(map(fold, test.labels.to_pylist())), list(map(fold, self.hold_out)))
            known = {*classes, *test.distinct_labels}
            if stray := next((name for name in self.hold_out if fold(name) not in map(fold, known)), None):
                raise InputError(f"--hold-out: {stray!r} is no class of the test rows. {suggest(stray, sorted(known))}")
            if is_held.all() or not is_held.any():
                raise InputError(f"The test rows must have some of {listed(self.hold_out)}, and some others.")
            ood.append(replace(test, parts=[test.parts[0].take(np.flatnonzero(is_held))]))
            test = replace(test, parts=[test.parts[0].take(np.flatnonzero(~is_held))])
        if self.ood is not None:
            part = extra_part("targets", read_source(self.ood, settings.columns), pool, settings, classes)
            ood.append(replace(test, parts=[part]))
        answers = list(map(settings.read_label, test.labels.to_pylist()))
        task = settings.target_task
        if unknown := sorted(task.classes_in(answers).keys() - task.classes_in(classes)):
            note(f"The model has no class {listed(unknown, 5)}, so those test rows count as missed. See --hold-out.")
        return TestRows(test, answers, self._groups(test), ood, name)

    def _groups(self, test: Pool) -> list[str] | None:
        if self.by is None:
            return None
        names = [name for name in test.parts[0].columns if not name.startswith(" ")]
        if (column := next((name for name in names if fold(name) == fold(self.by)), None)) is None:
            raise InputError(f"The test rows have no column {self.by!r} (--by). {suggest(self.by, names)}")
        return groups_of(test.text(column).to_pylist(), column)


def groups_of(cells: list[str], column: str) -> list[str]:
    """Return each row's group. Letter case makes no difference."""
    spellings = {fold(cell): cell or "(empty)" for cell in reversed(cells)}
    if len(spellings) > MOST_GROUPS:
        raise InputError(f"--by {column} has {len(spellings):,} values, and the limit is {MOST_GROUPS}. Bin them.")
    return [spellings[fold(cell)] for cell in cells]


def without_classes(pool: Pool, names: Sequence[str], settings: LabellingSettings) -> Pool:
    if not names:
        return pool
    if not (task := settings.target_task).has_one_class:
        raise InputError(f"--hold-out names classes, and this is {task.title}. Use --ood.")
    held = read_classes(names, lambda _: "--hold-out", pool.distinct_labels, closed=False)
    return replace(pool, parts=[pool.parts[0].take(np.flatnonzero(~np.isin(pool.labels.to_pylist(), np.array(held))))])
