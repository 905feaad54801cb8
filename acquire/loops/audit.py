"""Audit rows: a random sample of the pool, which grades the model and never trains it.

Each row has a fixed random number. Strategies leave alone the rows whose number is below the audit's share, or the
sample would lack the hard rows that they take. The audit asks for those rows from the lowest number up.
"""

import math

import numpy as np
from numpy.typing import NDArray

from acquire.data.pool import Positions
from acquire.loops.snapshot import Snapshot
from acquire.loops.stored import rows_of
from acquire.loops.tally import AUDIT
from acquire.seeds import derive_seed
from acquire.storage.records import Json


def split_open_rows(snapshot: Snapshot, open_rows: Positions, size: int) -> tuple[Positions, Positions]:
    """The audit's rows for a batch of `size`, and the rows among which a strategy may choose the others."""
    if not (share := snapshot.settings.audit):
        return open_rows[:0], open_rows
    numbers = _numbers(snapshot)[open_rows]
    asked = sum(proposal.round is not None for proposal in snapshot.proposals)
    due = math.floor(share * (asked + size) + 1e-9) - math.floor(share * asked + 1e-9)
    reserved = int(np.count_nonzero(numbers < share))
    due = max(due, size - (len(open_rows) - reserved))
    aside = np.flatnonzero(numbers < share) if due <= reserved else np.argsort(numbers)[:due]
    return open_rows[aside[np.argsort(numbers[aside])[:due]]], np.delete(open_rows, aside)


def overtaken(snapshot: Snapshot, open_rows: Positions, size: int) -> dict[str, Json]:
    """New reasons, by id, for the rows that a strategy took under a lower share, and that the audit now reaches."""
    if not (share := snapshot.settings.audit):
        return {}
    numbers = _numbers(snapshot)
    picked = [p for p in snapshot.proposals if p.round is not None and p.state != "skipped" and AUDIT not in p.reason]
    reserved = [(p, numbers[row]) for p, row in zip(picked, rows_of(picked), strict=True) if numbers[row] < share]
    if not reserved:  # The usual case, which need not split the pool.
        return {}
    reach = numbers[split_open_rows(snapshot, open_rows, size)[0]].max(initial=0)
    return {proposal.key: proposal.reason | {AUDIT: True} for proposal, number in reserved if number < reach}


def _numbers(snapshot: Snapshot) -> NDArray[np.float64]:
    return np.random.default_rng(derive_seed(snapshot.record.seed, "audit")).random(len(snapshot.pool))
